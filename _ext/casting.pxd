cimport numpy as cnp

from tensorops._ext.arguments cimport Factor
from tensorops._ext.core cimport Signature


cdef int check_factor(
    str caller, str name, object value, const Factor* factor, str target, cnp.ndarray C,
    bint real_part,
) except -1
cdef int check_inputs(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, const Signature* signature
) except -1
