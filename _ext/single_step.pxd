cimport numpy as cnp

from tensorops._ext.core cimport Signature


cdef class SingleStep:
    cdef Signature signature
    cdef Py_ssize_t operands  # 0 if the subscripts are not of this kind
    cdef bint is_view

    cdef bint has_ranks(self, cnp.ndarray A, cnp.ndarray B) noexcept
    cdef bint fits(self, A, B, C) noexcept
