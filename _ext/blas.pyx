"""SciPy's BLAS: the GEMM step, and holding its own threads back while ours run."""

import ctypes
import os

from scipy.linalg import cython_blas

from libc.string cimport memset
from scipy.linalg.cython_blas cimport cgemm, cgemv, dgemm, dgemv, sgemm, sgemv, zgemm, zgemv

from tensorops._ext.kernels cimport Offsets
from tensorops._ext.problem cimport COMPLEX64, FLOAT32, FLOAT64

ctypedef float complex complex64
ctypedef double complex complex128

ctypedef fused number:
    float
    double
    complex64
    complex128

# SciPy's usual width. Importing from a build with 64-bit integers fails on the signatures.
ctypedef int blas_int

# The vector width of OpenBLAS's x86 kernels, by the name that it reports.
KERNEL_WIDTHS = {
    "skylakex": 64, "cooperlake": 64, "sapphirerapids": 64, "haswell": 32, "zen": 32,
    "sandybridge": 16, "nehalem": 16, "prescott": 16, "katmai": 16,
}

cdef int (*get_blas_threads)() noexcept nogil
cdef void (*set_blas_threads)(int) noexcept nogil
cdef int holders = 0  # calls under way, which the GIL guards
cdef int threads_before = 1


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


cdef void call_gemv(
    const Gemm* gemm, number* a, number* b, number* c, number alpha, number beta
) noexcept nogil:
    cdef char form = gemm.b.form
    cdef blas_int rows = gemm.n if form == b"N" else gemm.k
    cdef blas_int columns = gemm.k if form == b"N" else gemm.n
    cdef blas_int ldb = gemm.b.leading, one = 1
    cdef blas_int step = 1 if gemm.a.form == b"N" else gemm.a.leading
    if beta == 0:  # GEMV may apply β with SCAL, which can keep a NaN
        memset(c, 0, gemm.n * sizeof(number))
        beta = 1
    if number is float:
        sgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &one)
    elif number is double:
        dgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &one)
    elif number is complex64:
        cgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &one)
    else:
        zgemv(&form, &rows, &columns, &alpha, b, &ldb, a, &step, &beta, c, &one)


cdef inline void set_factor(number* factor, const double* parts) noexcept nogil:
    if number is complex64:
        (<float*>factor)[0], (<float*>factor)[1] = parts[0], parts[1]
    elif number is complex128:
        (<double*>factor)[0], (<double*>factor)[1] = parts[0], parts[1]
    else:
        factor[0] = parts[0]


cdef void loop_over(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, number* c,
    const Update* update,
) noexcept nogil:
    cdef number alpha, beta, one = 1
    cdef number *left
    cdef number *right
    cdef number *out
    cdef const Offsets *outer
    cdef Py_ssize_t i, j
    set_factor(&alpha, update.alpha)
    set_factor(&beta, update.beta)
    for i in range(loops.outer.count):
        outer = &loops.outer.at[i]
        out = <number*>(<char*>c + outer.c)
        for j in range(loops.sums.count):
            left = <number*>(a + outer.a + loops.sums.at[j].a)
            right = <number*>(b + outer.b + loops.sums.at[j].b)
            if gemm.m == 1 and gemm.a.form != b"C":
                call_gemv(gemm, left, right, out, alpha, one if j else beta)
            else:
                call_gemm(gemm, left, right, out, alpha, one if j else beta)


cdef void multiply(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, char* c,
    const Update* update,
) noexcept nogil:
    """One GEMM or GEMV for each step of the outer loop and of the sums."""
    if gemm.dtype == FLOAT32:
        loop_over(gemm, loops, a, b, <float*>c, update)
    elif gemm.dtype == FLOAT64:
        loop_over(gemm, loops, a, b, <double*>c, update)
    elif gemm.dtype == COMPLEX64:
        loop_over(gemm, loops, a, b, <complex64*>c, update)
    else:
        loop_over(gemm, loops, a, b, <complex128*>c, update)


cdef void hold_threads() noexcept:
    """Keep BLAS at one thread until every holder has called `release_threads`."""
    global holders, threads_before
    if set_blas_threads == NULL:
        return
    cdef int count = get_blas_threads()
    if holders == 0 or count != 1:
        threads_before = count
    if count != 1:
        set_blas_threads(1)
    holders += 1


cdef void release_threads() noexcept:
    global holders
    if holders:
        holders -= 1
        # Any other count was set by the user meanwhile.
        if holders == 0 and threads_before != 1 and get_blas_threads() == 1:
            set_blas_threads(threads_before)


def release_after_fork() -> None:
    while holders:
        release_threads()


def openblas_function(name: str, result: object = ctypes.c_int) -> object:
    """A function of the OpenBLAS that SciPy is linked to, or None."""
    library = ctypes.CDLL(cython_blas.__file__)  # a look-up here searches its dependencies too
    for prefix in ("scipy_openblas_", "openblas_"):
        if hasattr(library, prefix + name):
            function = getattr(library, prefix + name)
            function.restype = result
            return function
    return None


def openblas_text(name: str) -> str:
    function = openblas_function(name, ctypes.c_char_p)
    return "" if function is None else function().decode()


def description() -> str:
    return " ".join(openblas_text("get_config").split()) or "SciPy's (not OpenBLAS)"


def vector_bytes() -> int:
    """The vector width of BLAS's kernels, or 0 if it is unknown."""
    return KERNEL_WIDTHS.get(openblas_text("get_corename").lower(), 0)


def can_hold_threads() -> bool:
    return set_blas_threads != NULL


cdef size_t address_of(str name) except 0:
    return ctypes.cast(openblas_function(name), ctypes.c_void_p).value


cdef int find_thread_controls() except -1:
    global get_blas_threads, set_blas_threads
    threading = openblas_function("get_parallel")
    # 1 is its own pool. An OpenMP build keeps a count for each thread, and a serial build may
    # not be called from several.
    if threading is not None and threading() == 1:
        get_blas_threads = <int (*)() noexcept nogil>address_of("get_num_threads")
        set_blas_threads = <void (*)(int) noexcept nogil>address_of("set_num_threads")
    return 0


find_thread_controls()
os.register_at_fork(after_in_child=release_after_fork)
