"""Run a problem on the four BLAS types, with one plain loop nest."""

cimport numpy as cnp

from tensorops._ext.problem cimport ABSENT, COMPLEX64, FLOAT32, FLOAT64, IN_A, IN_B, OUT, Axis

cnp.import_array()


cdef inline double complex load(const char* at, int dtype, bint conj) noexcept nogil:
    cdef double complex value = 1
    if dtype == FLOAT32:
        value = (<float*>at)[0]
    elif dtype == FLOAT64:
        value = (<double*>at)[0]
    elif dtype == COMPLEX64:
        value = (<float complex*>at)[0]
    elif dtype != ABSENT:
        value = (<double complex*>at)[0]
    return value.conjugate() if conj else value


cdef double complex total(const Problem* p, int axis, char* a, char* b) noexcept nogil:
    cdef double complex result = 0
    cdef Py_ssize_t i
    while axis >= 0 and p.axes[axis].stride[OUT]:
        axis -= 1
    if axis < 0:
        return load(a, p.dtype[IN_A], p.conj[IN_A]) * load(b, p.dtype[IN_B], p.conj[IN_B])
    cdef Axis x = p.axes[axis]
    for i in range(x.extent):
        result += total(p, axis - 1, a + i * x.stride[IN_A], b + i * x.stride[IN_B])
    return result


cdef void walk(
    const Problem* p, int axis, char* a, char* b, char* c, double complex alpha, double complex beta
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double complex value
    cdef Axis x
    while axis >= 0 and not p.axes[axis].stride[OUT]:
        axis -= 1
    if axis >= 0:
        x = p.axes[axis]
        for i in range(x.extent):
            walk(p, axis - 1, a + i * x.stride[0], b + i * x.stride[1], c + i * x.stride[2], alpha, beta)
        return
    value = alpha * total(p, p.rank - 1, a, b)
    if beta != 0:
        value += beta * load(c, p.dtype[OUT], False)
    if p.dtype[OUT] == FLOAT32:
        (<float*>c)[0] = value.real
    elif p.dtype[OUT] == FLOAT64:
        (<double*>c)[0] = value.real
    elif p.dtype[OUT] == COMPLEX64:
        (<float complex*>c)[0] = <float complex>value
    else:
        (<double complex*>c)[0] = value


cdef int run_problem(
    const Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Factor* alpha, const Factor* beta,
) except -1:
    walk(
        problem, problem.rank - 1, cnp.PyArray_BYTES(A), cnp.PyArray_BYTES(A if B is None else B),
        cnp.PyArray_BYTES(C), alpha.re + 1j * alpha.im, beta.re + 1j * beta.im,
    )
    return 0


cdef dict describe_route(const Problem* problem):
    return {"route": "native", "packed": (), "scratch_bytes": 0}
