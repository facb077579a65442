"""SciPy's BLAS: the GEMM step, and holding its own threads back while ours run."""

import os

from tensorops._ext import openblas

from cpython.pylifecycle cimport Py_AtExit
from scipy.linalg.cython_blas cimport cgemm, cgemv, dgemm, dgemv, sgemm, sgemv, zgemm, zgemv

from tensorops._ext.kernels cimport Offsets
from tensorops._ext.problem cimport COMPLEX64, FLOAT32, FLOAT64, IN_A

include "blas_integer.pxi"  # written by setup.py

cdef extern from "gate.h" nogil:
    int tensorops_gate_install()
    void tensorops_gate_enter()
    void tensorops_gate_leave()
    void tensorops_gate_shut()
    void tensorops_gate_open(int width)
    void tensorops_gate_shut_for_good()
    bint tensorops_can_map(size_t size)

ctypedef float complex complex64
ctypedef double complex complex128

ctypedef fused number:
    float
    double
    complex64
    complex128

cdef enum:
    WIDEST_GATE = 1024
    # A buffer of OpenBLAS takes 32 MiB in SciPy's wheels and 128 MiB by default, and a page more.
    BUFFER_MIB = 129

# The vector width of OpenBLAS's x86 kernels, by the name that it reports.
KERNEL_WIDTHS = {
    "skylakex": 64, "cooperlake": 64, "sapphirerapids": 64, "haswell": 32, "zen": 32,
    "sandybridge": 16, "nehalem": 16, "prescott": 16, "katmai": 16,
}

cdef int (*get_blas_threads)() noexcept nogil
cdef void (*set_blas_threads)(int) noexcept nogil
cdef void* (*take_buffer)(int) noexcept nogil
cdef void (*return_buffer)(void*) noexcept nogil
cdef int most_callers = min(openblas.most_callers() or WIDEST_GATE, WIDEST_GATE)

# The GIL guards these.
cdef int holders = 0  # the threads of all calls under way
cdef int gate_width = 0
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


cdef inline Operand transposed(Operand operand) noexcept nogil:
    operand.form = b"T" if operand.form == b"N" else b"N"
    return operand


cdef void call_gemv(
    const Gemm* gemm, number* a, number* b, number* c, number alpha, number beta
) noexcept nogil:
    cdef Operand matrix = gemm.b, vector = gemm.a
    cdef blas_int length = gemm.n, c_step = 1
    if gemv_matrix(gemm) == IN_A:  # c is a row, and so the transpose of a column
        matrix, vector, a, b = transposed(gemm.a), transposed(gemm.b), b, a
        length, c_step = gemm.m, gemm.c.leading
    cdef char form = matrix.form
    cdef blas_int rows = length if form == b"N" else gemm.k
    cdef blas_int columns = gemm.k if form == b"N" else length
    cdef blas_int i, ldb = matrix.leading, step = 1 if vector.form == b"N" else vector.leading
    if beta == 0:  # GEMV may apply β with SCAL, which can keep a NaN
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
            if gemv_matrix(gemm) != NO_GEMV:
                call_gemv(gemm, left, right, out, alpha, one if j else beta)
            else:
                call_gemm(gemm, left, right, out, alpha, one if j else beta)


cdef void multiply(
    const Gemm* gemm, const Loops* loops, const char* a, const char* b, char* c,
    const Update* update,
) noexcept nogil:
    """One GEMM or GEMV for each step of the outer loop and of the sums."""
    tensorops_gate_enter()
    if gemm.dtype == FLOAT32:
        loop_over(gemm, loops, a, b, <float*>c, update)
    elif gemm.dtype == FLOAT64:
        loop_over(gemm, loops, a, b, <double*>c, update)
    elif gemm.dtype == COMPLEX64:
        loop_over(gemm, loops, a, b, <complex64*>c, update)
    else:
        loop_over(gemm, loops, a, b, <complex128*>c, update)
    tensorops_gate_leave()


cdef void widen_gate(int wanted) noexcept:
    """Admit as many threads as OpenBLAS has buffers for, after mapping more if there is room.

    Left to itself it maps one on first use, and exits the process or spins if that fails.
    """
    global gate_width
    cdef void* taken[WIDEST_GATE]
    cdef int i, count = 0
    tensorops_gate_shut()
    if take_buffer == NULL or return_buffer == NULL:
        gate_width = most_callers
    else:
        while count < wanted and (count < gate_width or tensorops_can_map(BUFFER_MIB << 20)):
            taken[count] = take_buffer(0)
            count += 1
        for i in range(count):
            return_buffer(taken[i])
        gate_width = count
    tensorops_gate_open(gate_width)


cdef int hold(int threads) except -1:
    """Make BLAS ready for that many more of our threads. Its own stay at one until `release`."""
    global holders, threads_before
    cdef int count, wanted = min(holders + threads, most_callers)
    if gate_width < wanted:
        widen_gate(wanted)
    if not gate_width:
        raise MemoryError(f"tensorops cannot map {BUFFER_MIB} MiB for BLAS to work in")
    if set_blas_threads != NULL:
        count = get_blas_threads()
        if holders == 0 or count != 1:
            threads_before = count
        if count != 1:
            set_blas_threads(1)
    holders += threads
    return 0


cdef void release(int threads) noexcept:
    global holders
    if holders:  # none are left in a forked child
        holders -= threads
        # Any other count was set by the user meanwhile.
        if holders == 0 and threads_before != 1 and get_blas_threads() == 1:
            set_blas_threads(threads_before)


def release_after_fork() -> None:
    release(holders)


def description() -> str:
    return " ".join(openblas.text("openblas_get_config").split()) or "SciPy's (not OpenBLAS)"


def vector_bytes() -> int:
    """The vector width of BLAS's kernels, or 0 if it is unknown."""
    return KERNEL_WIDTHS.get(openblas.text("openblas_get_corename").lower(), 0)


def can_hold_threads() -> bool:
    return set_blas_threads != NULL


def caller_limit() -> int:
    """The most threads that are let into BLAS at once."""
    return most_callers


cdef size_t address(str name) except? 0:
    return openblas.address(name)


take_buffer = <void* (*)(int) noexcept nogil>address("blas_memory_alloc")
return_buffer = <void (*)(void*) noexcept nogil>address("blas_memory_free")
if openblas.has_own_pool():
    get_blas_threads = <int (*)() noexcept nogil>address("openblas_get_num_threads")
    set_blas_threads = <void (*)(int) noexcept nogil>address("openblas_set_num_threads")
if tensorops_gate_install():
    raise MemoryError("tensorops cannot register its fork handlers")
widen_gate(1)  # while there is room: with one buffer, every later call can finish
Py_AtExit(tensorops_gate_shut_for_good)
os.register_at_fork(after_in_child=release_after_fork)
