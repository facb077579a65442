from tensorops._ext.kernels cimport Loops, Update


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


cdef void multiply(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, char* c,
    const Update* update,
) noexcept nogil
cdef int hold(int threads) except -1
cdef void release(int threads) noexcept
