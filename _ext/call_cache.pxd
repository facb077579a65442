cimport numpy as cnp


cdef class CallCache:
    cdef dict entries
    cdef dict weights
    cdef Py_ssize_t weight

    cpdef object get(self, key)
    cpdef object put(self, key, value, Py_ssize_t operands)


cpdef bytes layout_key(list arrays, cnp.ndarray out=*, int flags=*)
cpdef list as_inputs(str caller, operands)
cpdef bint all_arrays(tuple values) noexcept
cpdef bint has_hook(value) except -1
cpdef object freeze(value)
