"""Hand a problem that the kernels cannot read to the general path, as NumPy views."""

from functools import partial

import numpy as np

from tensorops._ext import general

cimport numpy as cnp
from cpython.ref cimport Py_INCREF

from tensorops._ext.core cimport IN_A, IN_B, MAX_DIMS, OUT

cnp.import_array()


cdef object view_over_axes(const Problem* problem, cnp.ndarray array, int which):
    """`array` with one axis for each of the problem's, of extent 1 where it has no stride."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.npy_intp strides[MAX_DIMS]
    cdef int i
    if array is None:
        return None
    for i in range(problem.rank):
        strides[i] = problem.axes[i].stride[which]
        shape[i] = problem.axes[i].extent if strides[i] else 1
    cdef cnp.dtype dtype = array.dtype
    Py_INCREF(dtype)  # the constructor steals it
    view = PyArray_NewFromDescr(
        np.ndarray, dtype, problem.rank, shape, strides, cnp.PyArray_DATA(array),
        cnp.NPY_ARRAY_WRITEABLE if which == OUT else 0, NULL,
    )
    cnp.set_array_base(view, array)
    return view


cdef int run_general(
    const Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, object alpha, object beta,
    object fast_update,
) except -1:
    """`fast_update` is `engine.labelled_update`, for the tiles that convert to a fast type."""
    backend = (None, "blas", "native")[problem.backend]
    general.update(
        [problem.axes[i].extent for i in range(problem.rank)],
        view_over_axes(problem, C, OUT),
        view_over_axes(problem, A, IN_A),
        view_over_axes(problem, B, IN_B),
        (problem.conj[IN_A], problem.conj[IN_B]),
        alpha,
        beta,
        partial(fast_update, "general path", private=True, backend=backend),
    )
    return 0
