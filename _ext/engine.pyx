"""The one labelled update that every operation lowers to: check it, then send it on its way."""

import numpy as np

from tensorops._ext import general

cimport numpy as cnp
from cpython.ref cimport Py_INCREF

from tensorops._ext.arguments cimport (
    COMPLEX, INTEGER, REAL, Factor, Kind, as_input, as_output, kind_of, read_factor,
)
from tensorops._ext.hooks cimport announce_write
from tensorops._ext.lowering cimport read_backend
from tensorops._ext.overlap cimport overlaps, private_copy
from tensorops._ext.problem cimport (
    ABSENT, BLAS_BACKEND, IN_A, IN_B, MAX_DIMS, MAX_LABELS, OTHER_TYPE, OUT, Labels,
    Problem, clear_signature, describe, read_labels,
)
from tensorops._ext.routes cimport describe_route, run_problem

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )

cdef tuple NAMES = ("A", "B", "C")
cdef tuple KIND_NAMES = ("boolean", "an integer", "a float", "complex", "of dtype object")


# A checked call. α and β are read once, as they may be 0-d views of C.
cdef struct Call:
    Factor alpha
    Factor beta
    Problem problem


cdef int check_kind(
    str caller, str name, Kind kind, str target, cnp.ndarray C, bint real_part
) except -1:
    if kind > kind_of(C) and not (real_part and kind == COMPLEX and kind_of(C) == REAL):
        raise TypeError(
            f"{caller}: {name} is {KIND_NAMES[<int>kind]}, "
            f"which cannot be stored in {target} of dtype {C.dtype}"
        )
    return 0


cdef int check_input(
    str caller, str name, cnp.ndarray X, str target, cnp.ndarray C, bint real_part
) except -1:
    if kind_of(X) > kind_of(C):
        check_kind(caller, f"{name} ({X.dtype})", kind_of(X), target, C, real_part)
    if cnp.PyArray_ISUNSIGNED(C) and cnp.PyArray_ISSIGNED(X):
        raise TypeError(
            f"{caller}: {name} ({X.dtype}) is signed, "
            f"which cannot be stored in {target} of dtype {C.dtype}"
        )
    return 0


cdef inline int prepare(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta, Call* call,
) except -1:
    read_factor(caller, "alpha", alpha, &call.alpha)
    read_factor(caller, "beta", beta, &call.beta)
    describe(caller, names, C, A, B, signature, &call.problem)
    cdef Kind kind = kind_of(C)
    if call.alpha.kind > kind or call.beta.kind > kind:
        check_kind(caller, "alpha", call.alpha.kind, names[OUT], C, signature.real_part)
        check_kind(caller, "beta", call.beta.kind, names[OUT], C, False)
    if cnp.PyArray_TYPE(A) != cnp.PyArray_TYPE(C):
        check_input(caller, names[IN_A], A, names[OUT], C, signature.real_part)
    if B is not None and cnp.PyArray_TYPE(B) != cnp.PyArray_TYPE(C):
        check_input(caller, names[IN_B], B, names[OUT], C, signature.real_part)
    if kind == INTEGER:
        general.check_integer_factors(caller, C.dtype, alpha, beta)
    if signature.backend == BLAS_BACKEND and not is_fast(&call.problem):
        general.check_blas_types(caller, [X.dtype for X in (A, B, C) if X is not None])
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
    cdef bint copy_a = overlaps(C, A) and not is_in_place(C, A, &call.problem)
    cdef bint copy_b = B is not None and overlaps(C, B)
    cdef bint diagonal = has_repeats(&signature.labels[OUT]) and not equals(&call.beta, 1)
    if copy_a or copy_b or diagonal:
        if copy_a or (diagonal and overlaps(C, A)):
            A = private_copy(A)
        if copy_b:
            B = private_copy(B)
        if diagonal:
            scale(caller, C, beta, &call.beta)
            beta, call.beta = 1, Factor(1, 0, INTEGER)
        describe(caller, NAMES, C, A, B, signature, &call.problem)
    if fast:
        return run_problem(&call.problem, C, A, B, &call.alpha, &call.beta)
    return run_general(&call.problem, C, A, B, alpha, beta)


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


cdef object view_over_axes(const Problem* problem, cnp.ndarray array, int which):
    """`array` with one axis for each of the problem's, of extent 1 where it has no stride."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.npy_intp strides[MAX_DIMS]
    cdef int i
    if array is None:
        return None
    for i in range(problem.rank):
        strides[i] = problem.axes[i].stride[which]
        shape[i] = problem.axes[i].extent if strides[i] else 1
    cdef cnp.dtype dtype = array.dtype
    Py_INCREF(dtype)  # the constructor steals it
    view = PyArray_NewFromDescr(
        np.ndarray, dtype, problem.rank, shape, strides, cnp.PyArray_DATA(array),
        cnp.NPY_ARRAY_WRITEABLE if which == OUT else 0, NULL,
    )
    cnp.set_array_base(view, array)
    return view


cdef int run_general(
    const Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, object alpha, object beta
) except -1:
    general.update(
        [problem.axes[i].extent for i in range(problem.rank)],
        view_over_axes(problem, C, OUT),
        view_over_axes(problem, A, IN_A),
        view_over_axes(problem, B, IN_B),
        (problem.conj[IN_A], problem.conj[IN_B]),
        alpha,
        beta,
        labelled_update,
        (None, "blas", "native")[problem.backend],
    )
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
