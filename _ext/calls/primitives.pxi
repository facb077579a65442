# The public in-place operations.


cdef object NEW = object()  # in place of C: allocate the result


cdef inline object update_or_make(str caller, C, A, B, const Signature* signature, alpha, beta):
    if C is NEW:
        return update_new(caller, &ABC, A, B, signature, alpha)
    apply_update(caller, &ABC, as_target(caller, "C", C), A, B, signature, alpha, beta)
    return C


cdef object add(str caller, C, A, pA, conjA, alpha, beta):
    cdef Signature signature
    A = as_operand(caller, "A", A)
    lower_add(caller, rank_of(A), pA, conjA, &signature)
    return update_or_make(caller, C, A, None, &signature, alpha, beta)


cdef object trace(str caller, C, A, p, q, conjA, alpha, beta):
    cdef Signature signature
    A = as_operand(caller, "A", A)
    lower_trace(caller, rank_of(A), p, q, conjA, &signature)
    return update_or_make(caller, C, A, None, &signature, alpha, beta)


cdef object contract(
    str caller, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend, bint outer_only
):
    cdef Signature signature
    A, B = as_operand(caller, "A", A), as_operand(caller, "B", B)
    lower_contract(caller, rank_of(A), pA, conjA, rank_of(B), pB, conjB, pAB, backend, &signature)
    if outer_only and signature.labels[OUT].count != (
        signature.labels[IN_A].count + signature.labels[IN_B].count
    ):
        raise ValueError(f"{caller}: pA[1] and pB[0] must be empty, not {pA[1]} and {pB[0]}")
    return update_or_make(caller, C, A, B, &signature, alpha, beta)


def tensoradd_(C, A, pA, conjA=False, alpha=1, beta=1):
    """Add a permuted array in place: C = β·C + α·op(A).transpose(pA).

    Parameters
    ----------
    C : ndarray
        The target. It may share memory with `A`, and is not read if β is 0.
    A : array_like
    pA : sequence of int
        Axis i of `C` is axis ``pA[i]`` of `A`. A pair of sequences is read end to end.
    conjA : bool, default False
        Whether op(A) is the conjugate of `A`, or `A` itself.
    alpha, beta : scalar, default 1

    Returns
    -------
    ndarray
        `C` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> M = np.array([[1, 2], [3, 4]])
    >>> to.tensoradd_(M, M, (1, 0)).tolist()
    [[2, 5], [5, 8]]
    """
    return add("tensoradd_", C, A, pA, conjA, alpha, beta)


def tensorcopy_(C, A, pA, conjA=False, alpha=1):
    """Copy a permuted array in place: C = α·op(A).transpose(pA).

    Parameters
    ----------
    C, A, pA, conjA, alpha
        As in `tensoradd_`. The old values of `C` are not read.

    Returns
    -------
    ndarray
        `C` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensorcopy_(np.empty((2, 1)), [[1, 2]], (1, 0), alpha=10).tolist()
    [[10.0], [20.0]]
    """
    return add("tensorcopy_", C, A, pA, conjA, alpha, 0)


def tensortrace_(C, A, p, q, conjA=False, alpha=1, beta=0):
    """Add a partial trace in place: C = β·C + α·tr op(A).

    Parameters
    ----------
    C : ndarray
        The target. It may share memory with `A`, and is not read if β is 0.
    A : array_like
    p : sequence of int
        Axis i of `C` is axis ``p[i]`` of `A`.
    q : pair of sequences of int
        Axis ``q[0][i]`` of `A` is traced with axis ``q[1][i]``.
    conjA : bool, default False
        Whether op(A) is the conjugate of `A`, or `A` itself.
    alpha, beta : scalar, default 1 and 0

    Returns
    -------
    ndarray
        `C` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A = np.arange(8).reshape(2, 2, 2)
    >>> to.tensortrace_(np.empty(2), A, (1,), ((0,), (2,)))  # C[j] = Σ A[i, j, i]
    array([5., 9.])
    """
    return trace("tensortrace_", C, A, p, q, conjA, alpha, beta)


def tensorcontract_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0, *, backend=None):
    """Add a contraction in place: C = β·C + α·Σ op(A)·op(B).

    Parameters
    ----------
    C : ndarray
        The target. It may share memory with `A` or `B`, and is not read if β is 0.
    A, B : array_like
    pA, pB : pair of sequences of int
        The (free, contracted) axes of `A`, and the (contracted, free) axes of `B`.
    conjA, conjB : bool
        Whether op conjugates that operand.
    pAB : sequence of int
        The product has the axes ``pA[0] + pB[1]``, and axis i of `C` is its axis ``pAB[i]``.
    alpha, beta : scalar, default 1 and 0
    backend : {None, "blas", "native"}, optional
        None chooses the faster. "native" makes no BLAS call.

    Returns
    -------
    ndarray
        `C` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> C, M = np.ones((2, 2)), np.array([[1, 2], [3, 4]])
    >>> p = ((0,), (1,))
    >>> to.tensorcontract_(C, M, p, False, M, p, False, (0, 1), beta=1).tolist()  # C += M @ M
    [[8.0, 11.0], [16.0, 23.0]]
    """
    return contract(
        "tensorcontract_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend, False
    )


def tensorproduct_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0):
    """Add an outer product in place: C = β·C + α·op(A) ⊗ op(B).

    Parameters
    ----------
    C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta
        As in `tensorcontract_`, with ``pA[1]`` and ``pB[0]`` empty.

    Returns
    -------
    ndarray
        `C` itself.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> C, u, v = np.empty((2, 2)), [1, 2], [3, 4]
    >>> to.tensorproduct_(C, u, ((0,), ()), False, v, ((), (0,)), False, (0, 1)).tolist()
    [[3.0, 4.0], [6.0, 8.0]]
    """
    return contract("tensorproduct_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, None, True)
