# The forms of the primitives that allocate their result.


def tensorcopy(A, pA, conjA=False, alpha=1):
    """A permuted copy: α·op(A).transpose(pA).

    Parameters
    ----------
    A, pA, conjA, alpha
        As in `tensoradd_`.

    Returns
    -------
    ndarray
        A new C-ordered array, even if it is 0-d.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensorcopy(np.array([[1, 2], [3, 4]]), (1, 0), alpha=2).tolist()
    [[2, 6], [4, 8]]
    """
    return add("tensorcopy", NEW, A, pA, conjA, alpha, 0)


def tensortrace(A, p, q, conjA=False, alpha=1):
    """A partial trace: α·tr op(A).

    Parameters
    ----------
    A, p, q, conjA, alpha
        As in `tensortrace_`.

    Returns
    -------
    ndarray
        A new C-ordered array, even if it is 0-d.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensortrace(np.eye(3), (), ((0,), (1,)))
    array(3.)
    """
    return trace("tensortrace", NEW, A, p, q, conjA, alpha, 0)


def tensorcontract(A, pA, conjA, B, pB, conjB, pAB, alpha=1, *, backend=None):
    """A contraction: α·Σ op(A)·op(B).

    Parameters
    ----------
    A, pA, conjA, B, pB, conjB, pAB, alpha, backend
        As in `tensorcontract_`.

    Returns
    -------
    ndarray
        A new C-ordered array, even if it is 0-d.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> M, v = np.array([[1, 2], [3, 4]]), np.array([1, 10])
    >>> to.tensorcontract(M, ((0,), (1,)), False, v, ((0,), ()), False, (0,))  # M @ v
    array([21, 43])
    """
    return contract(
        "tensorcontract", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, backend, False
    )


def tensorproduct(A, pA, conjA, B, pB, conjB, pAB, alpha=1):
    """An outer product: α·op(A) ⊗ op(B).

    Parameters
    ----------
    A, pA, conjA, B, pB, conjB, pAB, alpha
        As in `tensorcontract_`, with ``pA[1]`` and ``pB[0]`` empty.

    Returns
    -------
    ndarray
        A new C-ordered array, even if it is 0-d.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> u, v = np.array([1, 2]), np.array([3, 4])
    >>> to.tensorproduct(u, ((0,), ()), False, v, ((), (0,)), False, (0, 1)).tolist()
    [[3, 4], [6, 8]]
    """
    return contract("tensorproduct", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, None, True)


def tensoradd(A, pA, conjA, B, pB, conjB, alpha=1, beta=1):
    """A sum of permuted arrays: α·op(A).transpose(pA) + β·op(B).transpose(pB).

    Parameters
    ----------
    A, B : array_like
    pA, pB : sequence of int
        Axis i of the result is axis ``pA[i]`` of `A`, and axis ``pB[i]`` of `B`.
    conjA, conjB : bool
        Whether op conjugates that operand.
    alpha, beta : scalar, default 1

    Returns
    -------
    ndarray
        A new C-ordered array, even if it is 0-d.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> M = np.array([[1, 2], [3, 4]])
    >>> to.tensoradd(M, (0, 1), False, M, (1, 0), False, beta=-1).tolist()  # M - M.T
    [[0, -1], [1, 0]]
    """
    cdef str caller = "tensoradd"
    cdef Signature first, second
    cdef Names names = Names("B", "", "the permuted A")
    A, B = as_operand(caller, "A", A), as_operand(caller, "B", B)
    lower_add(caller, rank_of(A), pA, conjA, &first)
    lower_term(caller, ("B", "pB", "conjB"), rank_of(B), pB, conjB, &second)
    dtype = result_dtype(caller, A, B, alpha, beta)
    C = new_result(A, None, &first, dtype, level_of((A, B, alpha, beta)))
    check_update(caller, &names, C, B, None, &second, 1, beta)
    apply_update(caller, &ABC, C, A, None, &first, alpha, 0)
    apply_update(caller, &names, C, B, None, &second, beta, 1)
    return C


def tensorscalar(C):
    """The value of a 0-d array: C[()].

    Parameters
    ----------
    C : array_like
        An array with no axes, such as the result of a full contraction.

    Returns
    -------
    scalar
        A NumPy scalar of the same dtype, which later writes to `C` do not change.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensorscalar(to.tensortrace(np.eye(3), (), ((0,), (1,))))
    np.float64(3.0)
    """
    C = as_operand("tensorscalar", "C", C)
    if C.ndim:
        raise ValueError(f"tensorscalar: C must be 0-d, but has shape {C.shape}")
    return as_result(private_copy(C) if isinstance(C, Value) else array_of(C))
