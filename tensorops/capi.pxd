# The C API for Cython. tensorops.h explains it, and lies in `tensorops.get_include()`.

from libc.stddef cimport ptrdiff_t


cdef extern from "tensorops.h":
    int tensorops_import() except -1


cdef extern from "tensorops.h" nogil:
    enum: TENSOROPS_API_VERSION
    enum: TENSOROPS_FLOAT32, TENSOROPS_FLOAT64, TENSOROPS_COMPLEX64, TENSOROPS_COMPLEX128
    enum: TENSOROPS_BAD_ARGUMENT, TENSOROPS_OUT_OF_MEMORY, TENSOROPS_INTERNAL_ERROR

    ctypedef struct tensorops_tensor:
        void* data
        int dtype
        int ndim
        const ptrdiff_t* shape
        const ptrdiff_t* strides
        const int* labels
        int conj

    ctypedef struct tensorops_plan

    int tensorops_update(
        const tensorops_tensor* C, const tensorops_tensor* A, const tensorops_tensor* B,
        const double* alpha, const double* beta,
    )
    int tensorops_plan_create(
        tensorops_plan** plan, const tensorops_tensor* C, const tensorops_tensor* A,
        const tensorops_tensor* B,
    )
    int tensorops_plan_execute(
        const tensorops_plan* plan, void* c, const void* a, const void* b, const double* alpha,
        const double* beta,
    )
    void tensorops_plan_destroy(tensorops_plan* plan)
    const char* tensorops_error()
