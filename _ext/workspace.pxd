cimport numpy as cnp


cdef class Arena:
    cdef cnp.ndarray memory
    cdef char* start
    cdef Py_ssize_t size
    cdef dict views  # program -> its intermediates, as views of `memory`

    cdef int reserve(self, Py_ssize_t size) except -1


cdef class Workspace:
    cdef list idle
    cdef object __weakref__

    cdef Arena borrow(self)
    cdef int give_back(self, Arena arena) except -1
