# The GEMM step, on SciPy's BLAS.

from scipy.linalg.cython_blas cimport (
    cgemm, cgemv, cherk, csyrk, dgemm, dgemv, dsyrk, sgemm, sgemv, ssyrk, zgemm, zgemv, zherk,
    zsyrk,
)

include "blas_integer.pxi"  # written by setup.py

ctypedef float complex complex64
ctypedef double complex complex128

ctypedef fused number:
    float
    double
    complex64
    complex128


cdef void call_gemm(
    const Gemm* gemm, number* a, number* b, number* c, number alpha, number beta
) noexcept nogil:
    cdef blas_int m = gemm.m, n = gemm.n, k = gemm.k
    cdef blas_int lda = gemm.a.leading, ldb = gemm.b.leading, ldc = gemm.c.leading
    cdef char fa = gemm.a.form, fb = gemm.b.form
    if number is float:
        sgemm(&fb, &fa, &n, &m, &k, &alpha, b, &ldb, a, &lda, &beta, c, &ldc)
    elif number is double:
        dgemm(&fb, &fa, &n, &m, &k, &alpha, b, &ldb, a, &lda, &beta, c, &ldc)
    elif number is complex64:
        cgemm(&fb, &fa, &n, &m, &k, &alpha, b, &ldb, a, &lda, &beta, c, &ldc)
    else:
        zgemm(&fb, &fa, &n, &m, &k, &alpha, b, &ldb, a, &lda, &beta, c, &ldc)


cdef inline BlasMatrix transposed(BlasMatrix operand) noexcept nogil:
    operand.form = b"T" if operand.form == b"N" else b"N"
    return operand


cdef void call_gemv(
    const Gemm* gemm, number* a, number* b, number* c, number alpha, number beta
) noexcept nogil:
    cdef BlasMatrix matrix = gemm.b, vector = gemm.a
    cdef blas_int length = gemm.n, c_step = 1
    if gemv_matrix(gemm) == IN_A:  # c is a row, and so the transpose of a column
        matrix, vector, a, b = transposed(gemm.a), transposed(gemm.b), b, a
        length, c_step = gemm.m, gemm.c.leading
    cdef char form = matrix.form
    cdef blas_int rows = length if form == b"N" else gemm.k
    cdef blas_int columns = gemm.k if form == b"N" else length
    cdef blas_int i, ldb = matrix.leading, step = 1 if vector.form == b"N" else vector.leading
    if beta == 0:  # GEMV may apply β with SCAL, which can keep a NaN
        if c_step == 1:
            memset(c, 0, length * sizeof(number))
        else:
            for i in range(length):
                c[i * c_step] = 0
        beta = 1
    if number is float:
        sgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &c_step)
    elif number is double:
        dgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &c_step)
    elif number is complex64:
        cgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &c_step)
    else:
        zgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &c_step)


cdef void call_syrk(
    const Gemm* gemm, number* a, number* b, number* c, number alpha, number beta
) noexcept nogil:
    """The upper triangle of a symmetric product, with real factors. Either input is all of it."""
    cdef BlasMatrix matrix = gemm.b
    cdef number* first = b
    if gemm.conjugates and matrix.form == b"T":
        matrix, first = gemm.a, a
        matrix.form = b"C" if gemm.a.form == b"N" else b"N" if gemm.a.form == b"C" else b"T"
    cdef char lacking = b"T" if gemm.conjugates else b"C"  # the form that HERK or SYRK cannot read
    if matrix.form == lacking:
        call_gemm(gemm, a, b, c, alpha, beta)
        return
    cdef blas_int n = gemm.n, k = gemm.k, lda = matrix.leading, ldc = gemm.c.leading
    cdef char upper = b"U", form = matrix.form
    if number is float:
        ssyrk(&upper, &form, &n, &k, &alpha, first, &lda, &beta, c, &ldc)
    elif number is double:
        dsyrk(&upper, &form, &n, &k, &alpha, first, &lda, &beta, c, &ldc)
    elif number is complex64:
        if gemm.conjugates:
            cherk(&upper, &form, &n, &k, <float*>&alpha, first, &lda, <float*>&beta, c, &ldc)
        else:
            csyrk(&upper, &form, &n, &k, &alpha, first, &lda, &beta, c, &ldc)
    elif gemm.conjugates:
        zherk(&upper, &form, &n, &k, <double*>&alpha, first, &lda, <double*>&beta, c, &ldc)
    else:
        zsyrk(&upper, &form, &n, &k, &alpha, first, &lda, &beta, c, &ldc)


cdef inline void set_factor(number* factor, const double* parts) noexcept nogil:
    if number is complex64:
        (<float*>factor)[0], (<float*>factor)[1] = parts[0], parts[1]
    elif number is complex128:
        (<double*>factor)[0], (<double*>factor)[1] = parts[0], parts[1]
    else:
        factor[0] = parts[0]


cdef void loop_over(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, number* c,
    const Factors* factors, bint on_diagonal,
) noexcept nogil:
    cdef number alpha, beta, one = 1
    cdef number *left
    cdef number *right
    cdef number *out
    cdef const Offsets *outer
    cdef Py_ssize_t i, j
    set_factor(&alpha, factors.alpha)
    set_factor(&beta, factors.beta)
    for i in range(loops.outer.count):
        outer = &loops.outer.at[i]
        out = <number*>(<char*>c + outer.c)
        for j in range(loops.sums.count):
            left = <number*>(a + outer.a + loops.sums.at[j].a)
            right = <number*>(b + outer.b + loops.sums.at[j].b)
            if gemv_matrix(gemm) != NO_GEMV:
                call_gemv(gemm, left, right, out, alpha, one if j else beta)
            elif on_diagonal:
                call_syrk(gemm, left, right, out, alpha, one if j else beta)
            else:
                call_gemm(gemm, left, right, out, alpha, one if j else beta)


cdef void multiply(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, char* c,
    const Factors* factors, bint on_diagonal,
) noexcept nogil:
    """One call of BLAS for each step of the outer loop and of the sums."""
    cdef int own_threads = tensorops_enter_blas()
    if gemm.dtype == FLOAT32:
        loop_over(gemm, loops, a, b, <float*>c, factors, on_diagonal)
    elif gemm.dtype == FLOAT64:
        loop_over(gemm, loops, a, b, <double*>c, factors, on_diagonal)
    elif gemm.dtype == COMPLEX64:
        loop_over(gemm, loops, a, b, <complex64*>c, factors, on_diagonal)
    else:
        loop_over(gemm, loops, a, b, <complex128*>c, factors, on_diagonal)
    tensorops_leave_blas(own_threads)
