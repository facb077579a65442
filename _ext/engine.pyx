"""The one labelled update that every operation lowers to: check it, then send it on its way."""

import numpy as np

from tensorops._ext import general
from tensorops._ext.core import STRATEGIES

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_INCREF
from libc.math cimport isfinite

from tensorops._ext cimport core, signals
from tensorops._ext.arguments cimport (
    COMPLEX, Factor, as_input, as_output, read_factor, read_labels,
)
from tensorops._ext.casting cimport check_factor, check_inputs
from tensorops._ext.core cimport (
    ABSENT, IN_A, IN_B, MAX_DIMS, MAX_LABELS, OTHER_TYPE, OUT, Fault, Job, Labels, Names, Problem,
    Status, Update, clear_signature, has_no_terms, has_repeats, is_complex,
)
from tensorops._ext.fallback cimport PyArray_NewFromDescr, run_general
from tensorops._ext.hooks cimport announce_write
from tensorops._ext.lowering cimport read_backend
from tensorops._ext.overlap cimport core_array, overlaps, private_copy

cnp.import_array()

cdef extern from *:
    """
    static int raise_pending(void) { return -1; }
    """
    int raise_pending() except -1

cdef tuple NAMES = ("A", "B", "C")


cdef int raise_fault(str caller, Status status, const Fault* fault) except -1:
    if status == core.INTERRUPTED:
        return raise_pending()
    kinds = {core.BAD_ARGUMENT: ValueError, core.OUT_OF_MEMORY: MemoryError}
    raise kinds.get(status, SystemError)(f"{caller}: {fault.message.decode()}")


cdef int describe(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, Update* call,
) except -1:
    cdef Names spelled = Names("", "", "")
    cdef Fault fault
    call.arrays[IN_A], call.arrays[IN_B] = core_array(A), core_array(B)
    call.arrays[OUT], call.signature = core_array(C), signature
    call.apart = False
    if core.describe(call, &spelled, &fault):
        a, b, c = [str(name).encode() for name in names]
        spelled = Names(a, b, c)
        raise_fault(caller, core.describe(call, &spelled, &fault), &fault)
    return 0


cdef inline bint is_plainly_typed(const Problem* problem, Factor alpha, Factor beta) noexcept:
    """A quick test that C can hold the update: all is of one fast type, and α and β are finite."""
    cdef const unsigned char* dtype = &problem.dtype[0]
    if dtype[OUT] == OTHER_TYPE or dtype[IN_A] != dtype[OUT]:
        return False
    if dtype[IN_B] != dtype[OUT] and dtype[IN_B] != ABSENT:
        return False
    if COMPLEX in (alpha.kind, beta.kind) and not is_complex(dtype[OUT]):
        return False
    return isfinite(alpha.re + beta.re)


cdef inline int prepare(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta, Update* call,
) except -1:
    cdef Factor a, b
    read_factor(caller, "alpha", alpha, &a)
    read_factor(caller, "beta", beta, &b)
    call.alpha[0], call.alpha[1], call.beta[0], call.beta[1] = a.re, a.im, b.re, b.im
    describe(caller, names, C, A, B, signature, call)
    if not is_plainly_typed(&call.problem, a, b):
        check_factor(caller, "alpha", alpha, &a, names[OUT], C, signature.real_part)
        check_factor(caller, "beta", beta, &b, names[OUT], C, False)
        check_inputs(caller, names, C, A, B, signature)
    return 0


cdef int check_update(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1:
    """Raise what `update` would, but write nothing. `names` are those of A, B and C."""
    cdef Update call
    return prepare(caller, names, C, A, B, signature, alpha, beta, &call)


cdef int update(
    str caller, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1:
    """C = β·C + α·Σ op(A)·op(B), as `signature` labels it."""
    cdef Update call
    prepare(caller, NAMES, C, A, B, signature, alpha, beta, &call)
    if cnp.PyArray_SIZE(C) == 0:
        return 0
    if not signature.private:
        announce_write(C)
    if is_fast(&call.problem):
        return run_fast(caller, &call)
    alpha, beta = general.as_scalar(alpha), general.as_scalar(beta)
    if alpha == 0 or has_no_terms(&call.problem):
        general.scale(C, beta)
        return 0
    if overlaps(C, A):
        A = private_copy(A)
    if B is not None and overlaps(C, B):
        B = private_copy(B)
    describe(caller, NAMES, C, A, B, signature, &call)
    if not has_repeats(&signature.labels[OUT]):
        return run_general(&call.problem, C, A, B, alpha, beta, labelled_update)
    before = C.copy() if cnp.PyArray_ISOBJECT(C) else None
    general.scale(C, beta)
    try:
        return run_general(&call.problem, C, A, B, alpha, 1, labelled_update)
    except BaseException:
        if before is not None:
            C[...] = before
        raise


cdef int run_fast(str caller, Update* call) except -1:
    cdef Job job
    cdef Fault fault
    cdef core.Interrupted interrupted = NULL
    cdef Status status = core.plan_job(call, &job, &fault)
    if status == core.SUCCESS and job.time < core.BRIEF and not job.blas_threads:
        status = core.run_job(&job, NULL, &fault)
    elif status == core.SUCCESS:
        if signals.are_handled_here():
            interrupted = signals.handler_raised
        with nogil:
            status = core.run_job(&job, interrupted, &fault)
    core.end_job(&job)
    if status:
        raise_fault(caller, status, &fault)
    return 0 if interrupted == NULL else PyErr_CheckSignals()


cdef inline bint is_fast(const Problem* problem) noexcept:
    return OTHER_TYPE not in (problem.dtype[IN_A], problem.dtype[IN_B], problem.dtype[OUT])


cdef cnp.ndarray new_result(
    cnp.ndarray A, cnp.ndarray B, const Signature* signature, cnp.dtype dtype
):
    """An uninitialised C-ordered C. The inputs have their labels' ranks and all of C's labels."""
    cdef cnp.npy_intp extent[MAX_LABELS]
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef const Labels* left = &signature.labels[IN_A]
    cdef const Labels* right = &signature.labels[IN_B]
    cdef int i
    for i in range(right.count):
        extent[right.at[i]] = 1
    for i in range(left.count):
        extent[left.at[i]] = cnp.PyArray_DIM(A, i)
    for i in range(right.count):
        if cnp.PyArray_DIM(B, i) != 1:
            extent[right.at[i]] = cnp.PyArray_DIM(B, i)
    for i in range(signature.labels[OUT].count):
        shape[i] = extent[signature.labels[OUT].at[i]]
    Py_INCREF(dtype)  # the constructor steals it
    return PyArray_NewFromDescr(
        np.ndarray, dtype, signature.labels[OUT].count, shape, NULL, NULL, 0, NULL
    )


cdef int read_signature(
    str caller, object c, object a, object b, bint conj_a, bint conj_b, object backend,
    Signature* signature,
) except -1:
    clear_signature(signature)
    read_labels(c, &signature.labels[OUT])
    read_labels(a, &signature.labels[IN_A])
    read_labels(b, &signature.labels[IN_B])
    signature.conj[IN_A], signature.conj[IN_B] = conj_a, conj_b
    signature.broadcast = True
    return read_backend(caller, backend, &signature.backend)


def labelled_update(
    str caller, C, c, A, a, B=None, b=(), *, alpha=1, beta=0, bint conj_a=False,
    bint conj_b=False, bint real_part=False, bint private=False, backend=None,
):
    """C[c] = β·C[c] + α·Σ op(A)[a]·op(B)[b], for small integer labels. Size-1 axes broadcast."""
    cdef Signature signature
    read_signature(caller, c, a, b, conj_a, conj_b, backend, &signature)
    signature.real_part, signature.private = real_part, private
    update(
        caller, as_output(caller, "C", C), as_input(caller, "A", A),
        None if B is None else as_input(caller, "B", B), &signature, alpha, beta,
    )
    return C


def labelled_plan(
    cnp.ndarray C not None, c, cnp.ndarray A not None, a, cnp.ndarray B=None, b=(), *,
    beta=0, bint conj_a=False, bint conj_b=False, backend=None, bint apart=True,
) -> dict:
    """How `labelled_update` would run. Only shapes, strides and dtypes are looked at."""
    cdef Signature signature
    cdef Update call
    cdef Job job
    cdef Fault fault
    cdef core.Summary summary
    read_signature("plan", c, a, b, conj_a, conj_b, backend, &signature)
    signature.real_part = True
    prepare("plan", NAMES, C, A, B, &signature, 1, beta, &call)
    if has_no_terms(&call.problem):
        return {"route": "scale", "packed": (), "scratch_bytes": 0}
    if not is_fast(&call.problem):
        return {"route": "general", "packed": (), "scratch_bytes": general.SCRATCH_BYTES}
    call.apart = apart
    cdef Status status = core.plan_job(&call, &job, &fault)
    if status == core.SUCCESS:
        summary = core.summarise(job.passes[job.count - 1].plan)
    core.end_job(&job)
    if status:
        raise_fault("plan", status, &fault)
    return {
        "route": summary.route.decode(),
        "strategy": STRATEGIES[summary.strategy],
        "packed": tuple([name for i, name in enumerate("ABC") if summary.packed >> i & 1]),
        "scratch_bytes": job.scratch_bytes,
        "copied_bytes": job.copied_bytes,
        "threads": summary.threads,
        "tiles": summary.tiles,
        "parts": summary.parts,
        "seconds": 1e-9 * job.time,
    }
