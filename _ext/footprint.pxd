cimport numpy as cnp
from libc.stdint cimport uint64_t


# Where an array lies: within [low, high), and within the first `width` bytes of each `period`.
cdef struct Footprint:
    size_t low
    size_t high
    size_t period
    size_t width


cdef class Place:
    cdef Footprint footprint
    cdef size_t reach  # the highest end in this subtree
    cdef uint64_t priority
    cdef Place left, right


cdef class PlaceIndex:
    cdef Place root
    cdef uint64_t state

    cdef int add(self, Place place, cnp.ndarray array) except -1
    cdef list near(self, cnp.ndarray array)


cdef Footprint footprint_of(cnp.ndarray array) noexcept
cpdef uint64_t checksum(cnp.ndarray array) noexcept
