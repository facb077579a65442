# The public in-place operations and their allocating forms.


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
    """C = β·C + α·op(A).transpose(pA). Returns C."""
    return add("tensoradd_", C, A, pA, conjA, alpha, beta)


def tensorcopy_(C, A, pA, conjA=False, alpha=1):
    """C = α·op(A).transpose(pA). Returns C."""
    return add("tensorcopy_", C, A, pA, conjA, alpha, 0)


def tensortrace_(C, A, p, q, conjA=False, alpha=1, beta=0):
    """C = β·C + α·tr op(A). Returns C.

    Axis q[0][i] of A is traced with axis q[1][i], and axis i of C is axis p[i] of A.
    """
    return trace("tensortrace_", C, A, p, q, conjA, alpha, beta)


def tensorcontract_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0, *, backend=None):
    """C = β·C + α·Σ op(A)·op(B). Returns C.

    pA is (free, contracted) and pB is (contracted, free). The product has the axes
    pA[0] + pB[1], and axis i of C is its axis pAB[i]. `backend` is None (choose), "blas" or
    "native" (no BLAS call).
    """
    return contract(
        "tensorcontract_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend, False
    )


def tensorproduct_(C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0):
    """C = β·C + α·op(A) ⊗ op(B): `tensorcontract_` with nothing contracted. Returns C."""
    return contract("tensorproduct_", C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, None, True)


def tensorcopy(A, pA, conjA=False, alpha=1):
    """α·op(A).transpose(pA), as a new C-ordered array."""
    return add("tensorcopy", NEW, A, pA, conjA, alpha, 0)


def tensortrace(A, p, q, conjA=False, alpha=1):
    """α·tr op(A), as a new C-ordered array. See `tensortrace_`."""
    return trace("tensortrace", NEW, A, p, q, conjA, alpha, 0)


def tensorcontract(A, pA, conjA, B, pB, conjB, pAB, alpha=1, *, backend=None):
    """α·Σ op(A)·op(B), as a new C-ordered array. See `tensorcontract_`."""
    return contract(
        "tensorcontract", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, backend, False
    )


def tensorproduct(A, pA, conjA, B, pB, conjB, pAB, alpha=1):
    """α·op(A) ⊗ op(B), as a new C-ordered array. See `tensorproduct_`."""
    return contract("tensorproduct", NEW, A, pA, conjA, B, pB, conjB, pAB, alpha, 0, None, True)


def tensoradd(A, pA, conjA, B, pB, conjB, alpha=1, beta=1):
    """α·op(A).transpose(pA) + β·op(B).transpose(pB), as a new C-ordered array."""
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
    """The value of a 0-d array."""
    C = as_operand("tensorscalar", "C", C)
    if C.ndim:
        raise ValueError(f"tensorscalar: C must be 0-d, but has shape {C.shape}")
    return as_result(private_copy(C) if isinstance(C, Value) else array_of(C))
