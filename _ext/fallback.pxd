cimport numpy as cnp

from tensorops._ext.core cimport Problem


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )


cdef int run_general(
    const Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, object alpha, object beta,
    object fast_update,
) except -1
