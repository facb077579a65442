# cython: freethreading_compatible=True
from tensorops.capi cimport (
    TENSOROPS_FLOAT64, tensorops_error, tensorops_import, tensorops_tensor, tensorops_update,
)

tensorops_import()


def add_transpose(double[:, :] c, const double[:, :] a):
    cdef int[2] ij = [0, 1], ji = [1, 0]
    cdef double[2] one = [1, 0]
    # &ij[0], since Cython would copy a bare array to where the field points.
    cdef tensorops_tensor C = tensorops_tensor(
        data=&c[0, 0], dtype=TENSOROPS_FLOAT64, ndim=2, labels=&ij[0], conj=False,
        shape=<ptrdiff_t*>c.shape, strides=<ptrdiff_t*>c.strides,
    )
    cdef tensorops_tensor A = tensorops_tensor(
        data=<void*>&a[0, 0], dtype=TENSOROPS_FLOAT64, ndim=2, labels=&ji[0], conj=False,
        shape=<ptrdiff_t*>a.shape, strides=<ptrdiff_t*>a.strides,
    )
    with nogil:
        if tensorops_update(&C, &A, NULL, one, one):
            raise ValueError(tensorops_error().decode())
