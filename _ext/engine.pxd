cimport numpy as cnp

from tensorops._ext.core cimport Signature, Update


# C comes from `as_output` and the inputs from `as_input`; B may be None.
cdef int check_update(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1
cdef int describe(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, Update* call,
) except -1
cdef int update(
    str caller, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1
cdef cnp.ndarray new_result(
    cnp.ndarray A, cnp.ndarray B, const Signature* signature, cnp.dtype dtype
)
