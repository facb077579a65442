# The public pullbacks of the primitives.


cdef object NO_B = object()  # in place of B: the operation has one input


cdef object as_optional(str caller, str name, object value):
    """`value` as an array that is only read. One-hot arrays and None stay as they are."""
    return None if value is None else as_untracked(caller, name, value)


cdef object plain_factor(str caller, str name, object value):
    return as_scalar(snapshot(caller, name, value))


cdef inline int either_rank(object primal, object derivative) except -2:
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


cdef int check_shapes(str caller, const Signature* signature, dC, dA, dB, C, A, B) except -1:
    """Check as the forward call would, where a derivative stands in for a primal that is None."""
    cdef Update update
    cdef Names names = ABC
    cdef bint binary = B is not NO_B
    check_same_shape(caller, "C", C, dC)
    check_same_shape(caller, "A", A, dA)
    if binary:
        check_same_shape(caller, "B", B, dB)
    left, right = dA if A is None else A, dB if B is None else B
    if left is not None and right is not None:
        names.c = "dC"
        if A is None:
            names.a = "dA"
        if B is None:
            names.b = "dB"
        describe_arrays(
            caller, &names, array_of(dC), array_of(left), array_of(right) if binary else None,
            signature, &update,
        )
    elif dC.ndim != signature.labels[OUT].count:
        raise ValueError(
            f"{caller}: dC has {dC.ndim} axes, but needs {signature.labels[OUT].count}"
        )
    return 0


cdef cnp.ndarray as_cotangent(str caller, str name, object cotangent, object primal):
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
    if factor == 1:
        return dC
    dtype = result_dtype(caller, array_of(dC), None, factor, 1)
    if isinstance(dC, OneHot):
        value = scaled(caller, dC._value, factor)
        return type(dC)(value, dC._index, dC._shape)
    if factor == 0:
        return np.broadcast_to(np.zeros((), dtype), dC.shape)
    result = np.empty_like(stored(dC), dtype)
    update_elements(caller, result, stored(dC), None, factor, 0)
    return result if result.shape == dC.shape else np.broadcast_to(result, dC.shape)


cdef bint is_scalable(object given, object dC) except -1:
    return cnp.PyArray_Check(given) and cnp.PyArray_ISWRITEABLE(dC) and not overlaps_itself(dC)


cdef int check_scaling(str caller, dC, beta) except -1:
    cdef Signature same
    cdef Names names = Names("dC", "", "dC")
    align(dC.ndim, dC.ndim, 0, &same)
    return check_update(caller, &names, dC, dC, None, &same, 0, beta)


cdef object like_factor(object total, object factor):
    """A 0-d cotangent as a scalar: the real part, for a real factor."""
    if total is None:
        return None
    return total[()] if is_complex_scalar(factor) else total[()].real


cdef tuple pull_back(
    str caller, const Signature* signature, dC, dA, dB, C, A, B, alpha, beta, need_dalpha,
    need_dbeta,
):
    """A and B come from `as_optional`. Every argument is checked before the first write."""
    cdef Adjoint adjoint = Adjoint.__new__(Adjoint)
    cdef bint binary = B is not NO_B
    adjoint.caller, adjoint.forward = caller, signature
    adjoint.need_dalpha = as_flag(caller, "need_dalpha", need_dalpha)
    adjoint.need_dbeta = as_flag(caller, "need_dbeta", need_dbeta)
    adjoint.alpha = plain_factor(caller, "alpha", alpha)
    adjoint.beta = plain_factor(caller, "beta", beta)
    adjoint.dC = as_untracked(caller, "dC", dC)
    adjoint.C, adjoint.A, adjoint.B = as_optional(caller, "C", C), A, B if binary else None
    adjoint.dA = as_cotangent(caller, "A", dA, A)
    adjoint.dB = as_cotangent(caller, "B", dB, adjoint.B)
    check_given(caller, "C", C, "dbeta; pass it, or need_dbeta=False", adjoint.need_dbeta)
    check_given(caller, "A", A, "dalpha; pass it, or need_dalpha=False", adjoint.need_dalpha)
    check_given(caller, "B", B, "dalpha; pass it, or need_dalpha=False", adjoint.need_dalpha)
    check_given(caller, "A", A, "dB", dB is not None)
    check_given(caller, "B", B, "dA", dA is not None)
    check_shapes(caller, signature, adjoint.dC, adjoint.dA, adjoint.dB, adjoint.C, A, B)
    adjoint.check()
    adjoint.scale_dC = is_scalable(dC, adjoint.dC)
    if adjoint.scale_dC:
        check_scaling(caller, adjoint.dC, adjoint.beta)
    else:
        dC = scaled(caller, adjoint.dC, conjugate(adjoint.beta))
    adjoint.run()
    factors = like_factor(adjoint.dalpha, adjoint.alpha), like_factor(adjoint.dbeta, adjoint.beta)
    return (dC, dA, dB, *factors) if binary else (dC, dA, *factors)


def tensoradd_pullback_(dC, dA, C, A, pA, conjA, alpha, beta, *, need_dalpha=True, need_dbeta=True):
    """Pull a cotangent back through `tensoradd_`: dA += op(conj(α)·dC), with `pA` undone.

    Parameters
    ----------
    dC, dA, need_dalpha, need_dbeta
        As in `tensorcontract_pullback_`.
    C, A, pA, conjA, alpha, beta
        The arguments of the forward call, with `C` as it was before it.

    Returns
    -------
    dC, dA, dalpha, dbeta
        As from `tensorcontract_pullback_`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> dC, dA, C, A = np.ones(2), np.zeros(2), np.array([1.0, 2]), np.array([3.0, 4])
    >>> to.tensoradd_pullback_(dC, dA, C, A, (0,), False, 2.0, 0.5)
    (array([0.5, 0.5]), array([2., 2.]), np.float64(7.0), np.float64(3.0))
    """
    cdef str caller = "tensoradd_pullback_"
    cdef Signature signature
    A = as_optional(caller, "A", A)
    lower_add(caller, either_rank(A, None), pA, conjA, &signature)
    return pull_back(
        caller, &signature, dC, dA, None, C, A, NO_B, alpha, beta, need_dalpha, need_dbeta
    )


def tensortrace_pullback_(
    dC, dA, C, A, p, q, conjA, alpha, beta, *, need_dalpha=True, need_dbeta=True
):
    """Pull a cotangent back through `tensortrace_`: dA += op(conj(α)·dC) on the traced diagonal.

    Parameters
    ----------
    dC, dA, need_dalpha, need_dbeta
        As in `tensorcontract_pullback_`. The rest of `dA` is not touched.
    C, A, p, q, conjA, alpha, beta
        The arguments of the forward call, with `C` as it was before it.

    Returns
    -------
    dC, dA, dalpha, dbeta
        As from `tensorcontract_pullback_`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> dC, dA, C, A = np.ones(()), np.zeros((2, 2)), np.zeros(()), np.ones((2, 2))
    >>> _ = to.tensortrace_pullback_(dC, dA, C, A, (), ((0,), (1,)), False, 3.0, 0.0)
    >>> dA.tolist()
    [[3.0, 0.0], [0.0, 3.0]]
    """
    cdef str caller = "tensortrace_pullback_"
    cdef Signature signature
    A = as_optional(caller, "A", A)
    lower_trace(caller, either_rank(A, None), p, q, conjA, &signature)
    return pull_back(
        caller, &signature, dC, dA, None, C, A, NO_B, alpha, beta, need_dalpha, need_dbeta
    )


def tensorcontract_pullback_(
    dC, dA, dB, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, *, need_dalpha=True,
    need_dbeta=True, backend=None,
):
    """Pull a cotangent back through `tensorcontract_`, in place.

    dA += op(Σ conj(α)·dC·conj(op(B))), and likewise dB. Then dC becomes conj(β)·dC.

    Parameters
    ----------
    dC : array_like
        The cotangent of the result. One that is read-only or broadcast is left alone.
    dA, dB : ndarray or None
        The cotangents to add to. None skips that work.
    C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend
        The arguments of the forward call, with `C` as it was before it. An array that nothing
        reads may be None: `C` is read only for dbeta, and `A` only for dB and dalpha.
    need_dalpha, need_dbeta : bool, default True
        False skips that work.

    Returns
    -------
    dC : ndarray
        The cotangent of the old `C`: the argument itself, unless that was left alone.
    dA, dB : ndarray or None
        The arguments themselves.
    dalpha, dbeta : scalar or None
        The cotangents of α and β, which are real for a real factor.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> u, v, du, dv = np.array([1.0, 2]), np.array([3.0, 4]), np.zeros(2), np.zeros(2)
    >>> dot = u, ((), (0,)), False, v, ((0,), ()), False, ()
    >>> to.tensorcontract_pullback_(np.ones(()), du, dv, None, *dot, 1.0, 0.0, need_dbeta=False)
    (array(0.), array([3., 4.]), array([1., 2.]), np.float64(11.0), None)
    """
    cdef str caller = "tensorcontract_pullback_"
    cdef Signature signature
    A, B = as_optional(caller, "A", A), as_optional(caller, "B", B)
    lower_contract(
        caller, either_rank(A, None), pA, conjA, either_rank(B, None), pB, conjB, pAB, backend,
        &signature,
    )
    return pull_back(caller, &signature, dC, dA, dB, C, A, B, alpha, beta, need_dalpha, need_dbeta)
