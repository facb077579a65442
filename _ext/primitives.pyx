"""The public in-place operations and their allocating forms."""

cimport numpy as cnp

from tensorops._ext.arguments cimport as_input, as_output, result_dtype
from tensorops._ext.engine cimport check_update, new_result, update
from tensorops._ext.hooks cimport dispatch, is_plain
from tensorops._ext.lowering cimport (
    lower_add, lower_contract, lower_term, lower_trace, read_backend,
)
from tensorops._ext.core cimport IN_A, IN_B, OUT, Signature

cnp.import_array()

cdef object NEW = object()  # in place of C: allocate the result


cdef inline bint all_plain(object C, object A, object B, object alpha, object beta) noexcept:
    return is_plain(C) and is_plain(A) and is_plain(B) and is_plain(alpha) and is_plain(beta)


cdef inline object offer(object function, tuple args, dict kwargs=None):
    """Let tracked or one-hot arguments take the call over; NotImplemented if none does."""
    return dispatch(function, args, args, {} if kwargs is None else kwargs)


cdef inline object finish(
    str caller, object C, cnp.ndarray A, cnp.ndarray B, Signature* signature, object alpha,
    object beta,
):
    if C is NEW:
        C = new_result(A, B, signature, result_dtype(caller, A, B, alpha, beta))
        signature.private = True
    update(caller, as_output(caller, "C", C), A, B, signature, alpha, beta)
    return C


cdef object add(str caller, C, A, pA, conjA, alpha, beta):
    cdef Signature signature
    cdef cnp.ndarray source = as_input(caller, "A", A)
    lower_add(caller, source.ndim, pA, conjA, &signature)
    return finish(caller, C, source, None, &signature, alpha, beta)


cdef object trace(str caller, C, A, p, q, conjA, alpha, beta):
    cdef Signature signature
    cdef cnp.ndarray source = as_input(caller, "A", A)
    lower_trace(caller, source.ndim, p, q, conjA, &signature)
    return finish(caller, C, source, None, &signature, alpha, beta)


cdef object contract(
    str caller, C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend, bint outer_only
):
    cdef Signature signature
    cdef cnp.ndarray left = as_input(caller, "A", A), right = as_input(caller, "B", B)
    lower_contract(caller, left.ndim, pA, conjA, right.ndim, pB, conjB, pAB, &signature)
    read_backend(caller, backend, &signature.backend)
    if outer_only and signature.labels[OUT].count != (
        signature.labels[IN_A].count + signature.labels[IN_B].count
    ):
        raise ValueError(f"{caller}: pA[1] and pB[0] must be empty, not {pA[1]} and {pB[0]}")
    return finish(caller, C, left, right, &signature, alpha, beta)


def tensoradd_(C, A, pA, conjA=False, alpha=1, beta=1):
    """C = β·C + α·op(A).transpose(pA). Returns C."""
    if not all_plain(C, A, A, alpha, beta):
        result = offer(tensoradd_, (C, A, pA, conjA, alpha, beta))
        if result is not NotImplemented:
            return result
    return add("tensoradd_", C, A, pA, conjA, alpha, beta)


def tensorcopy_(C, A, pA, conjA=False, alpha=1):
    """C = α·op(A).transpose(pA). Returns C."""
    if not all_plain(C, A, A, alpha, alpha):
        result = offer(tensorcopy_, (C, A, pA, conjA, alpha))
        if result is not NotImplemented:
            return result
    return add("tensorcopy_", C, A, pA, conjA, alpha, 0)


def tensortrace_(C, A, p, q, conjA=False, alpha=1, beta=0):
    """C = β·C + α·tr op(A). Returns C.

    Axis q[0][i] of A is traced with axis q[1][i], and axis i of C is axis p[i] of A.
    """
    if not all_plain(C, A, A, alpha, beta):
        result = offer(tensortrace_, (C, A, p, q, conjA, alpha, beta))
        if result is not NotImplemented:
            return result
    return trace("tensortrace_", C, A, p, q, conjA, alpha, beta)


def tensorcontract_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0, *, backend=None):
    """C = β·C + α·Σ op(A)·op(B). Returns C.

    pA is (free, contracted) and pB is (contracted, free). The product has the axes
    pA[0] + pB[1], and axis i of C is its axis pAB[i]. `backend` is None (choose), "blas" or
    "native" (no BLAS call).
    """
    if not all_plain(C, A, B, alpha, beta):
        result = offer(
            tensorcontract_, (C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta), {"backend": backend}
        )
        if result is not NotImplemented:
            return result
    return contract(
        "tensorcontract_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend, False
    )


def tensorproduct_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0):
    """C = β·C + α·op(A) ⊗ op(B): `tensorcontract_` with nothing contracted. Returns C."""
    if not all_plain(C, A, B, alpha, beta):
        result = offer(tensorproduct_, (C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta))
        if result is not NotImplemented:
            return result
    return contract("tensorproduct_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, None, True)


def tensorcopy(A, pA, conjA=False, alpha=1):
    """α·op(A).transpose(pA), as a new C-ordered array."""
    if not all_plain(A, A, A, alpha, alpha):
        result = offer(tensorcopy, (A, pA, conjA, alpha))
        if result is not NotImplemented:
            return result
    return add("tensorcopy", NEW, A, pA, conjA, alpha, 0)


def tensortrace(A, p, q, conjA=False, alpha=1):
    """α·tr op(A), as a new C-ordered array. See `tensortrace_`."""
    if not all_plain(A, A, A, alpha, alpha):
        result = offer(tensortrace, (A, p, q, conjA, alpha))
        if result is not NotImplemented:
            return result
    return trace("tensortrace", NEW, A, p, q, conjA, alpha, 0)


def tensorcontract(A, pA, conjA, B, pB, conjB, pAB, alpha=1, *, backend=None):
    """α·Σ op(A)·op(B), as a new C-ordered array. See `tensorcontract_`."""
    if not all_plain(A, A, B, alpha, alpha):
        result = offer(
            tensorcontract, (A, pA, conjA, B, pB, conjB, pAB, alpha), {"backend": backend}
        )
        if result is not NotImplemented:
            return result
    return contract(
        "tensorcontract", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, backend, False
    )


def tensorproduct(A, pA, conjA, B, pB, conjB, pAB, alpha=1):
    """α·op(A) ⊗ op(B), as a new C-ordered array. See `tensorproduct_`."""
    if not all_plain(A, A, B, alpha, alpha):
        result = offer(tensorproduct, (A, pA, conjA, B, pB, conjB, pAB, alpha))
        if result is not NotImplemented:
            return result
    return contract("tensorproduct", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, None, True)


def tensoradd(A, pA, conjA, B, pB, conjB, alpha=1, beta=1):
    """α·op(A).transpose(pA) + β·op(B).transpose(pB), as a new C-ordered array."""
    if not all_plain(A, A, B, alpha, beta):
        result = offer(tensoradd, (A, pA, conjA, B, pB, conjB, alpha, beta))
        if result is not NotImplemented:
            return result
    cdef str caller = "tensoradd"
    cdef Signature first, second
    cdef cnp.ndarray left = as_input(caller, "A", A), right = as_input(caller, "B", B)
    lower_add(caller, left.ndim, pA, conjA, &first)
    lower_term(caller, ("B", "pB", "conjB"), right.ndim, pB, conjB, &second)
    first.private = second.private = True
    C = new_result(left, None, &first, result_dtype(caller, left, right, alpha, beta))
    check_update(caller, ("B", None, "the permuted A"), C, right, None, &second, 1, beta)
    update(caller, C, left, None, &first, alpha, 0)
    update(caller, C, right, None, &second, beta, 1)
    return C


def tensorscalar(C):
    """The value of a 0-d array."""
    result = NotImplemented if is_plain(C) else offer(tensorscalar, (C,))
    if result is not NotImplemented:
        return result
    array = <object>as_input("tensorscalar", "C", C)
    if array.ndim:
        raise ValueError(f"tensorscalar: C must be 0-d, but has shape {array.shape}")
    return array[()]
