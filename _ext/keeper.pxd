cimport numpy as cnp
from libc.stdint cimport uint64_t

from tensorops._ext.footprint cimport PlaceIndex


cdef class Saved:
    cdef cnp.ndarray array
    cdef uint64_t checksum
    cdef bint sealed    # the checksum is known, and has yet to be compared
    cdef bint changed
    cdef bint verified

    cdef int verify(self, str caller, bint again) except -1


cdef class Patch:
    cdef cnp.ndarray block, other
    cdef bint undone

    cdef int swap(self) except -1


cdef class Keeper:
    cdef dict regions
    cdef PlaceIndex index
    cdef list log
    cdef list patches
    cdef Py_ssize_t clock
    cdef Py_ssize_t cached_bytes

    cdef object region(self, cnp.ndarray array)
    cdef Saved save(self, cnp.ndarray array, bint sealed, uint64_t content)
    cdef int seal(self, cnp.ndarray array) except -1
    cdef bint holds(self, cnp.ndarray array) except -1
    cdef int protect(self, cnp.ndarray target) except -1
    cdef int patch(self, cnp.ndarray block) except -1
    cdef int redo(self) except -1
