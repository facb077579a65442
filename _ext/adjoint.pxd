cimport numpy as cnp

from tensorops._ext.core cimport Signature


# One pullback of the labelled update. Arrays that are only read may be one-hot.
cdef class Adjoint:
    cdef str caller
    cdef const Signature* forward
    cdef object dC, C, A, B, alpha, beta
    cdef cnp.ndarray dA, dB
    cdef bint blank[2]  # dA or dB stands for zero, whatever its memory holds
    cdef bint need_dalpha, need_dbeta
    cdef bint scale_dC  # in place; otherwise dC is only read
    cdef object dalpha, dbeta

    cdef int check(self) except -1
    cdef int run(self) except -1
    cdef int separate(self) except -1
    cdef int add_cotangent(self, int which) except -1
    cdef int reduce_dalpha(self) except -2


cdef object apart_from(object source, cnp.ndarray target)
cdef object read_scalar(str caller, str name, object value)
cdef bint is_complex_scalar(object value) except -1
cdef object conjugate(object value)
cdef bint is_one_hot(object operand) except -1
cdef int scale(str caller, cnp.ndarray X, object factor) except -1
cdef int accumulate(
    str caller, cnp.ndarray C, object A, object B, const Signature* signature, object alpha,
    object beta,
) except -1
