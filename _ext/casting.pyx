"""Which inputs and factors C's dtype can hold."""

import numbers

import numpy as np

from tensorops._ext.arithmetic import FAST_TYPES
from tensorops._ext.general import as_scalar, working_type

cimport numpy as cnp
from libc.math cimport isinf

from tensorops._ext.arguments cimport COMPLEX, INTEGER, REAL, Kind, kind_of
from tensorops._ext.core cimport BLAS_BACKEND, IN_A, IN_B, OUT

cnp.import_array()

cdef tuple KIND_NAMES = ("boolean", "an integer", "a float", "complex", "of dtype object")


cdef inline bint fits(Kind kind, cnp.ndarray C, bint real_part) noexcept:
    return kind <= kind_of(C) or (real_part and kind == COMPLEX and kind_of(C) == REAL)


cdef int refuse(str caller, str name, str what, str target, cnp.ndarray C) except -1:
    raise TypeError(
        f"{caller}: {name} is {what}, which cannot be stored in {target} of dtype {C.dtype}"
    )


cdef int check_factor(
    str caller, str name, object value, const Factor* factor, str target, cnp.ndarray C,
    bint real_part,
) except -1:
    """`factor` is `value` as `read_factor` read it, and `target` is C's name."""
    if not fits(factor.kind, C, real_part):
        refuse(caller, name, KIND_NAMES[<int>factor.kind], target, C)
    if isinf(factor.re) and isinstance(as_scalar(value), numbers.Rational):
        if C.dtype.char not in "gGO":
            raise ValueError(f"{caller}: {name} is too large for {target} of dtype {C.dtype}")
    if factor.kind == INTEGER and kind_of(C) == INTEGER:
        limits = np.iinfo(C.dtype)
        if not limits.min <= int(value) <= limits.max:
            raise ValueError(f"{caller}: {name} is {value}, which is out of range for {C.dtype}")
    return 0


cdef inline int check_input(
    str caller, str name, cnp.ndarray X, str target, cnp.ndarray C, bint real_part
) except -1:
    if not fits(kind_of(X), C, real_part):
        refuse(caller, f"{name} ({X.dtype})", KIND_NAMES[<int>kind_of(X)], target, C)
    if cnp.PyArray_ISUNSIGNED(C) and cnp.PyArray_ISSIGNED(X):
        refuse(caller, f"{name} ({X.dtype})", "signed", target, C)
    return 0


cdef int check_inputs(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, const Signature* signature
) except -1:
    """`names` are those of A, B and C; B may be None."""
    check_input(caller, names[IN_A], A, names[OUT], C, signature.real_part)
    if B is not None:
        check_input(caller, names[IN_B], B, names[OUT], C, signature.real_part)
    if signature.backend == BLAS_BACKEND:
        working = working_type([X.dtype for X in (A, B, C) if X is not None])
        if working.char not in FAST_TYPES:
            raise ValueError(f"{caller}: backend='blas' cannot compute in dtype {working}")
    return 0
