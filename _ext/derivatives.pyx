"""The public pullbacks and pushforwards of the primitives."""

import numpy as np

from tensorops._ext.slicing import stand_in, stored

cimport numpy as cnp

from tensorops._ext.adjoint cimport (
    Adjoint, accumulate, apart_from, conjugate, is_one_hot, read_scalar, scale,
)
from tensorops._ext.arguments cimport as_flag, as_input, as_output, result_dtype
from tensorops._ext.engine cimport check_update, describe, update
from tensorops._ext.labelling cimport (
    Labelling, add_labelling, contract_labelling, label_scaling, trace_labelling,
)
from tensorops._ext.overlap cimport overlaps, overlaps_itself
from tensorops._ext.core cimport OUT, Signature, Update

cnp.import_array()

cdef object NO_B = object()  # in place of B: the operation has one input


cpdef object as_operand(str caller, str name, object value):
    """`value` as an array that is only read. One-hot arrays and None stay as they are."""
    return value if value is None or is_one_hot(value) else as_input(caller, name, value)


cdef inline int rank_of(object primal, object derivative) except -2:
    if primal is None and derivative is None:
        return -1
    return (derivative if primal is None else primal).ndim


cdef int check_same_shape(str caller, str name, object primal, object derivative) except -1:
    if primal is not None and derivative is not None and primal.shape != derivative.shape:
        raise ValueError(
            f"{caller}: d{name} has shape {derivative.shape}, but {name} has shape {primal.shape}"
        )
    return 0


cdef int check_given(str caller, str name, object primal, str reader, bint is_read) except -1:
    if primal is None and is_read:
        raise TypeError(f"{caller}: {name} is None, but is needed for {reader}")
    return 0


cdef int check_shapes(str caller, Labelling labelling, dC, dA, dB, C, A, B) except -1:
    """Check as the forward call would, where a derivative stands in for a primal that is None."""
    cdef Update problem
    cdef bint binary = B is not NO_B
    check_same_shape(caller, "C", C, dC)
    check_same_shape(caller, "A", A, dA)
    if binary:
        check_same_shape(caller, "B", B, dB)
    left, right = dA if A is None else A, dB if B is None else B
    if left is not None and right is not None:
        describe(
            caller, ("dA" if A is None else "A", "dB" if B is None else "B", "dC"), stand_in(dC),
            stand_in(left), stand_in(right) if binary else None, &labelling.signature, &problem,
        )
    elif dC.ndim != labelling.signature.labels[OUT].count:
        raise ValueError(
            f"{caller}: dC has {dC.ndim} axes, but needs {labelling.signature.labels[OUT].count}"
        )
    return 0


cdef cnp.ndarray as_target(str caller, str name, object cotangent, object primal):
    """The part of dA or dB to add to: a real primal gets the real part alone."""
    if cotangent is None:
        return None
    cdef cnp.ndarray target = as_output(caller, f"d{name}", cotangent)
    if primal is None or (primal.dtype.kind == "c") == cnp.PyArray_ISCOMPLEX(target):
        return target
    if cnp.PyArray_ISCOMPLEX(target):
        return (<object>target).real
    if cnp.PyArray_ISOBJECT(target):
        return target
    raise TypeError(f"{caller}: {name} is complex, so d{name} cannot have dtype {target.dtype}")


cdef object scaled(str caller, object dC, object factor):
    """factor·dC for a dC that cannot be written. What is one-hot or broadcast stays so."""
    cdef Signature same
    if factor == 1:
        return dC
    dtype = result_dtype(caller, stand_in(dC), None, factor, 1)
    if is_one_hot(dC):
        value = scaled(caller, dC._value, factor)
        return type(dC)(value, dC._index, dC._shape)
    if factor == 0:
        return np.broadcast_to(np.zeros((), dtype), dC.shape)
    result = np.empty_like(stored(dC), dtype)
    label_scaling(dC.ndim, &same)
    same.private = True
    update(caller, result, stored(dC), None, &same, factor, 0)
    return result if result.shape == dC.shape else np.broadcast_to(result, dC.shape)


cdef bint is_scalable(object given, object dC) except -1:
    return cnp.PyArray_Check(given) and cnp.PyArray_ISWRITEABLE(dC) and not overlaps_itself(dC)


cdef tuple pull_back(
    str caller, Labelling labelling, dC, dA, dB, C, A, B, alpha, beta, need_dalpha, need_dbeta
):
    """A and B come from `as_operand`. Every argument is checked before the first write."""
    cdef Signature same
    cdef Adjoint job = Adjoint.__new__(Adjoint)
    cdef bint binary = B is not NO_B
    job.caller, job.forward = caller, &labelling.signature
    job.need_dalpha = as_flag(caller, "need_dalpha", need_dalpha)
    job.need_dbeta = as_flag(caller, "need_dbeta", need_dbeta)
    job.alpha, job.beta = read_scalar(caller, "alpha", alpha), read_scalar(caller, "beta", beta)
    job.dC = dC if is_one_hot(dC) else as_input(caller, "dC", dC)
    job.C, job.A, job.B = as_operand(caller, "C", C), A, B if binary else None
    job.dA, job.dB = as_target(caller, "A", dA, A), as_target(caller, "B", dB, job.B)
    check_given(caller, "C", C, "dbeta; pass it, or need_dbeta=False", job.need_dbeta)
    check_given(caller, "A", A, "dalpha; pass it, or need_dalpha=False", job.need_dalpha)
    check_given(caller, "B", B, "dalpha; pass it, or need_dalpha=False", job.need_dalpha)
    check_given(caller, "A", A, "dB", dB is not None)
    check_given(caller, "B", B, "dA", dA is not None)
    check_shapes(caller, labelling, job.dC, job.dA, job.dB, job.C, A, B)
    job.check()
    job.scale_dC = is_scalable(dC, job.dC)
    if job.scale_dC:
        label_scaling(job.dC.ndim, &same)
        check_update(caller, ("dC", None, "dC"), job.dC, job.dC, None, &same, 0, job.beta)
    else:
        dC = scaled(caller, job.dC, conjugate(job.beta))
    job.run()
    if binary:
        return dC, dA, dB, job.dalpha, job.dbeta
    return dC, dA, job.dalpha, job.dbeta


cdef object push_forward(
    str caller, Labelling labelling, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta
):
    """dC = β·dC + dβ·C + α·(dA·B + A·dB) + dα·A·B. The inputs come from `as_operand`."""
    cdef Labelling same = Labelling.__new__(Labelling), labels
    cdef bint binary = B is not NO_B
    if is_one_hot(dC):
        raise ValueError(f"{caller}: dC is a OneElement, which is read-only")
    cdef cnp.ndarray target = as_output(caller, "dC", dC)
    alpha, beta = read_scalar(caller, "alpha", alpha), read_scalar(caller, "beta", beta)
    dalpha, dbeta = read_scalar(caller, "dalpha", dalpha), read_scalar(caller, "dbeta", dbeta)
    C = as_operand(caller, "C", C)
    check_given(caller, "C", C, "the term in dbeta", dbeta != 0)
    check_given(caller, "A", A, "the term in dalpha", dalpha != 0)
    check_given(caller, "B", B, "the term in dalpha", dalpha != 0)
    check_given(caller, "A", A, "the term in dB", dB is not None)
    check_given(caller, "B", B, "the term in dA", dA is not None)
    check_shapes(caller, labelling, target, dA, dB, C, A, B)
    if cnp.PyArray_Check(C) and overlaps(C, target):
        raise ValueError(f"{caller}: dC overlaps C, which must be left alone")
    if not binary:
        B = None
    label_scaling(target.ndim, &same.signature)
    terms = [
        term for term, present in (
            ((same, ("C", None, "dC"), C, None, dbeta), dbeta != 0),
            ((labelling, ("dA", "B", "dC"), dA, B, alpha), dA is not None),
            ((labelling, ("A", "dB", "dC"), A, dB, alpha), dB is not None),
            ((labelling, ("A", "B", "dC"), A, B, dalpha), dalpha != 0),
        ) if present
    ]
    check_update(caller, ("dC", None, "dC"), target, target, None, &same.signature, 0, beta)
    for labels, names, X, Y, factor in terms:
        check_update(caller, names, target, stand_in(X), stand_in(Y), &labels.signature, factor, 1)
    terms = [
        (labels, apart_from(X, target), apart_from(Y, target), factor)
        for labels, _, X, Y, factor in terms
    ]
    for labels, X, Y, factor in terms:
        accumulate(caller, target, X, Y, &labels.signature, factor, beta)
        beta = 1
    scale(caller, target, beta)
    return dC


def labelled_pullback(
    str caller, Labelling labelling not None, dC, dA, dB, C, A, B, alpha, beta, need_dalpha,
    need_dbeta,
):
    """The pullback of a checked forward call. B is None if it had one input."""
    return pull_back(
        caller, labelling, dC, dA, dB, C, A, NO_B if B is None else B, alpha, beta, need_dalpha,
        need_dbeta,
    )


def tensoradd_pullback_(dC, dA, C, A, pA, conjA, alpha, beta, *, need_dalpha=True, need_dbeta=True):
    """Pull dC back through `tensoradd_`. Returns (dC, dA, dalpha, dbeta).

    See `tensorcontract_pullback_` for the rules.
    """
    cdef str caller = "tensoradd_pullback_"
    A = as_operand(caller, "A", A)
    labelling = add_labelling(caller, rank_of(A, None), pA, conjA)
    return pull_back(
        caller, labelling, dC, dA, None, C, A, NO_B, alpha, beta, need_dalpha, need_dbeta
    )


def tensortrace_pullback_(
    dC, dA, C, A, p, q, conjA, alpha, beta, *, need_dalpha=True, need_dbeta=True
):
    """Pull dC back through `tensortrace_`. Returns (dC, dA, dalpha, dbeta).

    Only the traced diagonal of dA is touched. See `tensorcontract_pullback_` for the rules.
    """
    cdef str caller = "tensortrace_pullback_"
    A = as_operand(caller, "A", A)
    labelling = trace_labelling(caller, rank_of(A, None), p, q, conjA)
    return pull_back(
        caller, labelling, dC, dA, None, C, A, NO_B, alpha, beta, need_dalpha, need_dbeta
    )


def tensorcontract_pullback_(
    dC, dA, dB, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, *, need_dalpha=True,
    need_dbeta=True, backend=None,
):
    """Pull dC back through `tensorcontract_`. Returns (dC, dA, dB, dalpha, dbeta).

    C is its value before the forward call. dA and dB are added to, and dC becomes conj(β)·dC; one
    that is read-only or broadcast is left alone, and the scaled one is returned. A dA or dB of
    None, or a `need_` flag that is false, skips that work and gives None. A primal that nothing
    then reads may be None.
    """
    cdef str caller = "tensorcontract_pullback_"
    A, B = as_operand(caller, "A", A), as_operand(caller, "B", B)
    labelling = contract_labelling(
        caller, rank_of(A, None), pA, conjA, rank_of(B, None), pB, conjB, pAB, backend
    )
    return pull_back(caller, labelling, dC, dA, dB, C, A, B, alpha, beta, need_dalpha, need_dbeta)


def tensoradd_pushforward_(dC, dA, C, A, pA, conjA, alpha, beta, dalpha=0, dbeta=0):
    """Overwrite dC with the tangent of `tensoradd_`'s result, and return it."""
    cdef str caller = "tensoradd_pushforward_"
    A, dA = as_operand(caller, "A", A), as_operand(caller, "dA", dA)
    labelling = add_labelling(caller, rank_of(A, dA), pA, conjA)
    return push_forward(caller, labelling, dC, dA, None, C, A, NO_B, alpha, beta, dalpha, dbeta)


def tensortrace_pushforward_(dC, dA, C, A, p, q, conjA, alpha, beta, dalpha=0, dbeta=0):
    """Overwrite dC with the tangent of `tensortrace_`'s result, and return it."""
    cdef str caller = "tensortrace_pushforward_"
    A, dA = as_operand(caller, "A", A), as_operand(caller, "dA", dA)
    labelling = trace_labelling(caller, rank_of(A, dA), p, q, conjA)
    return push_forward(caller, labelling, dC, dA, None, C, A, NO_B, alpha, beta, dalpha, dbeta)


def tensorcontract_pushforward_(
    dC, dA, dB, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, dalpha=0, dbeta=0
):
    """Overwrite dC with the tangent of `tensorcontract_`'s result, and return it.

    C and dC are the value and the tangent before the forward call; C is left alone. A tangent of
    None is zero, and a primal that nothing reads may be None.
    """
    cdef str caller = "tensorcontract_pushforward_"
    A, dA = as_operand(caller, "A", A), as_operand(caller, "dA", dA)
    B, dB = as_operand(caller, "B", B), as_operand(caller, "dB", dB)
    labelling = contract_labelling(
        caller, rank_of(A, dA), pA, conjA, rank_of(B, dB), pB, conjB, pAB, None
    )
    return push_forward(caller, labelling, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta)
