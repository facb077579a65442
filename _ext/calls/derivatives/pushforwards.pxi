# The tangent of the labelled update, and the public pushforwards of the primitives.

cdef Names TERM_NAMES[4]
TERM_NAMES[:] = [
    Names("C", "", "dC"), Names("dA", "B", "dC"), Names("A", "dB", "dC"), Names("A", "B", "dC")
]


cdef int add_tangents(
    str caller, const Signature* signature, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta
) except -1:
    """dC = β·dC + dβ·C + α·(dA·B + A·dB) + dα·A·B. A tangent of None is left out."""
    cdef Signature same
    cdef int i
    align(rank_of(dC), rank_of(dC), 0, &same)
    terms = [
        (i, apart_from(X, dC), apart_from(Y, dC), factor)
        for i, (tangent, X, Y, factor) in enumerate((
            (dbeta, C, None, dbeta), (dA, dA, B, alpha), (dB, A, dB, alpha), (dalpha, A, B, dalpha)
        )) if tangent is not None
    ]
    for i, X, Y, factor in terms:
        check_update(caller, &TERM_NAMES[i], dC, X, Y, signature if i else &same, factor, 1)
    for i, X, Y, factor in terms:
        apply_update(caller, &TERM_NAMES[i], dC, X, Y, signature if i else &same, factor, beta)
        beta = 1
    return scale(caller, dC, beta)


cdef object push_forward(
    str caller, const Signature* signature, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta
):
    """The inputs come from `as_optional`. Every argument is checked before the first write."""
    if isinstance(dC, OneHot):
        raise ValueError(f"{caller}: dC is a OneElement, which is read-only")
    cdef cnp.ndarray target = as_output(caller, "dC", dC)
    alpha, beta = plain_factor(caller, "alpha", alpha), plain_factor(caller, "beta", beta)
    dalpha, dbeta = plain_factor(caller, "dalpha", dalpha), plain_factor(caller, "dbeta", dbeta)
    C = as_optional(caller, "C", C)
    check_given(caller, "C", C, "the term in dbeta", dbeta != 0)
    check_given(caller, "A", A, "the term in dalpha", dalpha != 0)
    check_given(caller, "B", B, "the term in dalpha", dalpha != 0)
    check_given(caller, "A", A, "the term in dB", dB is not None)
    check_given(caller, "B", B, "the term in dA", dA is not None)
    check_shapes(caller, signature, target, dA, dB, C, A, B)
    if overlaps(C, target):
        raise ValueError(f"{caller}: dC overlaps C, which must be left alone")
    check_scaling(caller, target, beta)
    add_tangents(
        caller, signature, target, dA, dB, C, A, None if B is NO_B else B, alpha, beta,
        None if dalpha == 0 else dalpha, None if dbeta == 0 else dbeta,
    )
    return dC


def tensoradd_pushforward_(dC, dA, C, A, pA, conjA, alpha, beta, dalpha=0, dbeta=0):
    """The tangent of `tensoradd_`: dC = β·dC + dβ·C + (α·op(dA) + dα·op(A)).transpose(pA).

    Parameters
    ----------
    dC, dA, dalpha, dbeta
        As in `tensorcontract_pushforward_`.
    C, A, pA, conjA, alpha, beta
        The arguments of the forward call, with `C` as it was before it.

    Returns
    -------
    ndarray
        `dC` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensoradd_pushforward_(np.ones(2), [1, 2], None, None, (0,), False, 10, 1)
    array([11., 21.])
    """
    cdef str caller = "tensoradd_pushforward_"
    cdef Signature signature
    A, dA = as_optional(caller, "A", A), as_optional(caller, "dA", dA)
    lower_add(caller, either_rank(A, dA), pA, conjA, &signature)
    return push_forward(caller, &signature, dC, dA, None, C, A, NO_B, alpha, beta, dalpha, dbeta)


def tensortrace_pushforward_(dC, dA, C, A, p, q, conjA, alpha, beta, dalpha=0, dbeta=0):
    """The tangent of `tensortrace_`: dC = β·dC + dβ·C + α·tr op(dA) + dα·tr op(A).

    Parameters
    ----------
    dC, dA, dalpha, dbeta
        As in `tensorcontract_pushforward_`.
    C, A, p, q, conjA, alpha, beta
        The arguments of the forward call, with `C` as it was before it.

    Returns
    -------
    ndarray
        `dC` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> dC, dA = np.zeros(()), np.eye(3)
    >>> to.tensortrace_pushforward_(dC, dA, None, None, (), ((0,), (1,)), False, 2, 0)
    array(6.)
    """
    cdef str caller = "tensortrace_pushforward_"
    cdef Signature signature
    A, dA = as_optional(caller, "A", A), as_optional(caller, "dA", dA)
    lower_trace(caller, either_rank(A, dA), p, q, conjA, &signature)
    return push_forward(caller, &signature, dC, dA, None, C, A, NO_B, alpha, beta, dalpha, dbeta)


def tensorcontract_pushforward_(
    dC, dA, dB, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, dalpha=0, dbeta=0
):
    """The tangent of `tensorcontract_`: dC = β·dC + dβ·C + Σ (α·dA·B + α·A·dB + dα·A·B).

    Each operand and its tangent are conjugated as in the forward call.

    Parameters
    ----------
    dC : ndarray
        The tangent of `C` before the forward call. It is overwritten with that of the result.
    dA, dB : array_like or None
        The tangents of the operands. None is zero.
    C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta
        The arguments of the forward call, with `C` as it was before it. `C` is left alone, and an
        array that no term reads may be None.
    dalpha, dbeta : scalar, default 0
        The tangents of α and β.

    Returns
    -------
    ndarray
        `dC` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> dot = [1, 2], ((), (0,)), False, [3, 4], ((0,), ()), False, ()
    >>> to.tensorcontract_pushforward_(np.zeros(()), [1, 0], [0, 1], None, *dot, 1, 0)
    array(5.)
    """
    cdef str caller = "tensorcontract_pushforward_"
    cdef Signature signature
    A, dA = as_optional(caller, "A", A), as_optional(caller, "dA", dA)
    B, dB = as_optional(caller, "B", B), as_optional(caller, "dB", dB)
    lower_contract(
        caller, either_rank(A, dA), pA, conjA, either_rank(B, dB), pB, conjB, pAB, None, &signature
    )
    return push_forward(caller, &signature, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta)
