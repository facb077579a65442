"""The one labelled update that every operation lowers to: check it, then send it on its way."""

import numpy as np

from tensorops._ext import general

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.math cimport isfinite

from tensorops._ext cimport scratch
from tensorops._ext.arguments cimport COMPLEX, INTEGER, Factor, as_input, as_output, read_factor
from tensorops._ext.casting cimport check_factor, check_inputs
from tensorops._ext.fallback cimport PyArray_NewFromDescr, run_general
from tensorops._ext.hooks cimport announce_write
from tensorops._ext.lowering cimport read_backend
from tensorops._ext.overlap cimport overlaps, private_copy
from tensorops._ext.problem cimport (
    ABSENT, IN_A, IN_B, MAX_DIMS, MAX_LABELS, OTHER_TYPE, OUT, Labels, Problem, clear_signature,
    describe, is_complex, read_labels,
)
from tensorops._ext.routes cimport describe_route, run_problem

cnp.import_array()

cdef tuple NAMES = ("A", "B", "C")


# A checked call. α and β are read once, as they may be 0-d views of C.
cdef struct Call:
    Factor alpha
    Factor beta
    Problem problem


cdef inline bint is_plainly_typed(const Call* call) noexcept:
    """A quick test that C can hold the update: all is of one fast type, and α and β are finite."""
    cdef const unsigned char* dtype = &call.problem.dtype[0]
    if dtype[OUT] == OTHER_TYPE or dtype[IN_A] != dtype[OUT]:
        return False
    if dtype[IN_B] != dtype[OUT] and dtype[IN_B] != ABSENT:
        return False
    if COMPLEX in (call.alpha.kind, call.beta.kind) and not is_complex(dtype[OUT]):
        return False
    return isfinite(call.alpha.re + call.beta.re)


cdef inline int prepare(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta, Call* call,
) except -1:
    read_factor(caller, "alpha", alpha, &call.alpha)
    read_factor(caller, "beta", beta, &call.beta)
    describe(caller, names, C, A, B, signature, &call.problem)
    if not is_plainly_typed(call):
        check_factor(caller, "alpha", alpha, &call.alpha, names[OUT], C, signature.real_part)
        check_factor(caller, "beta", beta, &call.beta, names[OUT], C, False)
        check_inputs(caller, names, C, A, B, signature)
    return 0


cdef int check_update(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1:
    """Raise what `update` would, but write nothing. `names` are those of A, B and C."""
    cdef Call call
    return prepare(caller, names, C, A, B, signature, alpha, beta, &call)


cdef int update(
    str caller, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta,
) except -1:
    """C = β·C + α·Σ op(A)·op(B), as `signature` labels it."""
    cdef Call call
    prepare(caller, NAMES, C, A, B, signature, alpha, beta, &call)
    if cnp.PyArray_SIZE(C) == 0:
        return 0
    if not signature.private:
        announce_write(C)
    cdef bint fast = is_fast(&call.problem)
    if not fast:
        alpha, beta = general.as_scalar(alpha), general.as_scalar(beta)
    if (equals(&call.alpha, 0) if fast else alpha == 0) or is_empty_sum(&call.problem):
        return scale(caller, C, beta, &call.beta)
    cdef bint diagonal = has_repeats(&signature.labels[OUT])
    cdef bint copy_a = overlaps(C, A) and (diagonal or not is_in_place(C, A, &call.problem))
    cdef bint copy_b = B is not None and overlaps(C, B)
    if copy_a or copy_b:
        if copy_a and B is A:
            A = B = private_copy(A)
        else:
            A, B = private_copy(A) if copy_a else A, private_copy(B) if copy_b else B
        describe(caller, NAMES, C, A, B, signature, &call.problem)
    if diagonal and not (equals(&call.beta, 1) if fast else beta == 1):
        return scale_and_add(caller, C, A, B, alpha, beta, &call)
    return run(&call, C, A, B, alpha, beta)


cdef inline int run(
    Call* call, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, object alpha, object beta
) except -1:
    if is_fast(&call.problem):
        return run_problem(&call.problem, C, A, B, &call.alpha, &call.beta)
    return run_general(&call.problem, C, A, B, alpha, beta, labelled_update)


cdef int scale_and_add(
    str caller, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, object alpha, object beta, Call* call
) except -1:
    """For an update of a diagonal, where β applies to all of C."""
    cdef Factor factor = call.beta
    cdef scratch.Block block
    call.beta = Factor(1, 0, INTEGER)
    if is_fast(&call.problem):
        # Get the plan and its scratch, which are both kept, while a failure leaves C whole.
        size = describe_route(&call.problem, &call.alpha, &call.beta)["scratch_bytes"]
        if size:
            scratch.acquire(size, &block)
            scratch.release(&block)
    # Arithmetic on objects can fail at any element.
    before = C.copy() if cnp.PyArray_ISOBJECT(C) else None
    scale(caller, C, beta, &factor)
    try:
        return run(call, C, A, B, alpha, 1)
    except BaseException:
        if before is not None:
            C[...] = before
        raise


cdef inline bint equals(const Factor* factor, double value) noexcept:
    return factor.re == value and factor.im == 0


cdef inline bint is_fast(const Problem* problem) noexcept:
    return OTHER_TYPE not in (problem.dtype[IN_A], problem.dtype[IN_B], problem.dtype[OUT])


cdef inline bint is_empty_sum(const Problem* problem) noexcept:
    cdef int i
    for i in range(problem.rank):
        if problem.axes[i].extent == 0:
            return True
    return False


cdef inline bint has_repeats(const Labels* labels) noexcept:
    cdef int i, j
    for i in range(labels.count):
        for j in range(i):
            if labels.at[i] == labels.at[j]:
                return True
    return False


cdef bint is_in_place(cnp.ndarray C, cnp.ndarray A, const Problem* problem) except -1:
    """Whether each element of C depends on itself alone, so that overlap does no harm."""
    cdef int i
    if problem.dtype[IN_B] != ABSENT or cnp.PyArray_DATA(C) != cnp.PyArray_DATA(A):
        return False
    for i in range(problem.rank):
        if problem.axes[i].stride[IN_A] != problem.axes[i].stride[OUT]:
            return False
    return C.dtype == A.dtype


cdef int scale(str caller, cnp.ndarray C, object beta, const Factor* factor) except -1:
    """C = β·C."""
    cdef Signature signature
    cdef Problem problem
    cdef Factor zero = Factor(0, 0, INTEGER)
    cdef int i
    clear_signature(&signature)
    signature.labels[OUT].count = cnp.PyArray_NDIM(C)
    for i in range(cnp.PyArray_NDIM(C)):
        signature.labels[OUT].at[i] = i
    signature.labels[IN_A] = signature.labels[OUT]
    describe(caller, NAMES, C, C, None, &signature, &problem)
    if not is_fast(&problem):
        general.scale(C, beta)
    elif equals(factor, 0):
        C.fill(0)
    elif not equals(factor, 1):
        run_problem(&problem, C, C, None, factor, &zero)
    return 0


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
    beta=0, bint conj_a=False, bint conj_b=False, backend=None,
) -> dict:
    """How `labelled_update` would run. Only shapes, strides and dtypes are looked at."""
    cdef Signature signature
    cdef Call call
    read_signature("plan", c, a, b, conj_a, conj_b, backend, &signature)
    signature.real_part = True
    prepare("plan", NAMES, C, A, B, &signature, 1, beta, &call)
    if is_empty_sum(&call.problem):
        return {"route": "scale", "packed": (), "scratch_bytes": 0}
    if not is_fast(&call.problem):
        return {"route": "general", "packed": (), "scratch_bytes": general.SCRATCH_BYTES}
    return describe_route(&call.problem, &call.alpha, &call.beta)
