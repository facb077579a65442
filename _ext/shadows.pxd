cimport numpy as cnp
from libc.stdint cimport uint64_t

from tensorops._ext.footprint cimport PlaceIndex


cdef class Buffer:
    cdef cnp.dtype dtype
    cdef tuple shape
    cdef tuple strides      # None for C order
    cdef Py_ssize_t nbytes
    cdef cnp.ndarray shadow
    cdef bint blank         # the cotangent is zero, whatever the shadow holds
    cdef bint active        # something in it depends on an argument
    cdef bint live          # the result depends on it
    cdef bint exposed       # NumPy can reach its memory
    cdef bint saved         # the keeper has been given a view of it

    cdef int describe(self, cnp.ndarray data) except -1
    cdef cnp.ndarray allocate(self)


cdef class Slot:
    cdef Buffer buffer
    cdef Slot parent        # None for the buffer itself
    cdef object operation, argument
    cdef cnp.ndarray view
    cdef bint whole         # it has every element of the buffer

    cdef cnp.ndarray follow(self, cnp.ndarray shadow, bint remember)
    cdef cnp.ndarray cotangent(self)
    cdef cnp.ndarray for_adding(self, bint* blank)


cdef class Argument(Buffer):
    cdef cnp.ndarray primal
    cdef cnp.ndarray given  # the user's shadow, or None
    cdef bint written, reshaped
    cdef bint misfit        # some view of the primal cannot be taken of the given shadow
    cdef bint watched       # checksums are on
    cdef bint unverified    # it has been read since its checksum was last compared
    cdef bint stale         # the checksum is unknown
    cdef uint64_t expected
    cdef list untracked     # blocks that were written through plain views

    cdef int verify(self) except -1
    cdef int note_read(self, cnp.ndarray view, bint at_once) except -1
    cdef int before_write(self, cnp.ndarray view, bint replaces_all, bint reads) except -1
    cdef int after_write(self, cnp.ndarray view) except -1
    cdef int note_untracked_write(self, cnp.ndarray target) except -1
    cdef int note_reshape(self, Slot reshaped) except -1
    cdef int open(self, bint seeded, bint postpone) except -1
    cdef cnp.ndarray close(self, bint seeded)


cdef class Claims:
    cdef str caller
    cdef PlaceIndex index

    cdef int add(self, object name, cnp.ndarray array, Argument argument) except -1
    cdef int refuse_overlap(self, object name, cnp.ndarray array) except -1
    cdef int note_untracked_write(self, cnp.ndarray target) except -1
