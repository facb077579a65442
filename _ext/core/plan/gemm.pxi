# A call of BLAS, as the planner designs it.

# How BLAS is to read a matrix.
cdef struct BlasMatrix:
    char form  # N, T or C
    int leading


# c(n × m) = op(b)(n × k) · op(a)(k × m), column-major.
cdef struct Gemm:
    int dtype
    int m
    int n
    int k
    BlasMatrix a
    BlasMatrix b
    BlasMatrix c
    bint conjugates  # a symmetric product is Hermitian


cdef enum:
    NO_GEMV = -1


cdef inline int gemv_matrix(const Gemm* gemm) noexcept nogil:
    """The input that is the matrix, if GEMV can do the product. It conjugates only a transpose."""
    if gemm.m == 1 and gemm.a.form != b"C":
        return IN_B
    if gemm.n == 1 and gemm.a.form != b"C" and gemm.b.form != b"C":
        return IN_A
    return NO_GEMV
