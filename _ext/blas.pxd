from tensorops._ext.kernels cimport Loops, Update
from tensorops._ext.problem cimport IN_A, IN_B


# How BLAS is to read a matrix.
cdef struct Operand:
    char form  # N, T or C
    int leading


# c(n × m) = op(b)(n × k) · op(a)(k × m), column-major.
cdef struct Gemm:
    int dtype
    int m
    int n
    int k
    Operand a
    Operand b
    Operand c


cdef enum:
    NO_GEMV = -1


cdef inline int gemv_matrix(const Gemm* gemm) noexcept nogil:
    """The input that is the matrix, if GEMV can do the product. It conjugates only a transpose."""
    if gemm.m == 1 and gemm.a.form != b"C":
        return IN_B
    if gemm.n == 1 and gemm.a.form != b"C" and gemm.b.form != b"C":
        return IN_A
    return NO_GEMV


cdef void multiply(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, char* c,
    const Update* update,
) noexcept nogil
cdef int hold(int threads) except -1
cdef void release(int threads) noexcept
