# The labelled update on any mix of plain, tracked and one-hot operands. Every call ends here.


cdef inline bint is_tracked_factor(object factor) noexcept:
    return not (
        PyLong_CheckExact(factor) or PyFloat_CheckExact(factor)
    ) and isinstance(factor, Value)


cdef inline int apply_update(
    str caller, const Names* names, C, A, B, const Signature* signature, alpha, beta, compute=None
) except -1:
    """C = β·C + α·Σ op(A)·op(B). C comes from `as_target`, and the inputs from `as_operand`.

    On a tracked C, `compute()` may do the arithmetic in the engine's place.
    """
    if (
        cnp.PyArray_CheckExact(C) and cnp.PyArray_CheckExact(A)
        and (B is None or cnp.PyArray_CheckExact(B))
        and not (is_tracked_factor(alpha) or is_tracked_factor(beta))
    ):
        return update_arrays(
            caller, names, <cnp.ndarray>C, <cnp.ndarray>A, <cnp.ndarray>B, signature, alpha, beta,
            innermost_level(),
        )
    if isinstance(A, OneHot) or isinstance(B, OneHot):
        return update_hot_slice(caller, names, C, A, B, signature, alpha, beta)
    return update_tracked(caller, names, C, A, B, signature, alpha, beta, compute)


cdef int update_tracked(
    str caller, const Names* names, C, A, B, const Signature* signature, alpha, beta, compute
) except -1:
    cdef Level level = higher_level(higher_level(higher_level(None, C), A), B)
    level = higher_level(higher_level(level, alpha), beta)
    check_can_hold(caller, C, level)
    if compute is not DONE:
        check_update(caller, names, C, A, B, signature, alpha, beta)
        announce_write(C, level)
    return level.update(caller, signature, C, A, B, alpha, beta, compute)


cpdef int check_can_hold(str caller, object C, Level level) except -1:
    """Refuse to write data of `level` into a C that would not carry its derivative."""
    if level is None or (isinstance(C, Value) and (<Value>C).level is level):
        return 0
    what = "a value of an outer transform" if isinstance(C, Value) else "a plain ndarray"
    raise TypeError(
        f"{caller}: tracked data cannot be written into {what}, which would lose its gradient. "
        "Make the buffer with np.zeros_like(tracked, shape=...), or pass it as Duplicated"
    )


cdef object new_result(A, B, const Signature* signature, cnp.dtype dtype, Level level):
    """A C-ordered C that `apply_update` is to overwrite. The inputs have all of its labels."""
    cdef cnp.npy_intp extent[MAX_LABELS]
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.ndarray left = array_of(A), right = array_of(B)
    cdef const Labels* labels = &signature.labels[0]
    cdef int i
    for i in range(labels[IN_B].count):
        extent[labels[IN_B].at[i]] = 1
    for i in range(labels[IN_A].count):
        extent[labels[IN_A].at[i]] = cnp.PyArray_DIM(left, i)
    for i in range(labels[IN_B].count):
        if cnp.PyArray_DIM(right, i) != 1:
            extent[labels[IN_B].at[i]] = cnp.PyArray_DIM(right, i)
    for i in range(labels[OUT].count):
        shape[i] = extent[labels[OUT].at[i]]
    if isinstance(A, OneHot) or isinstance(B, OneHot):
        return new_buffer(level, np.zeros([shape[i] for i in range(labels[OUT].count)], dtype))
    return new_buffer(level, new_array(dtype, labels[OUT].count, shape, NULL, NULL, 0))


cdef object update_new(str caller, const Names* names, A, B, const Signature* signature, alpha):
    """α·Σ op(A)·op(B), in a new array."""
    cdef Level level = higher_level(higher_level(higher_level(None, A), B), alpha)
    C = new_result(A, B, signature, result_dtype(caller, A, B, alpha, 0), level)
    # Around a one-hot slice it has zeros already, in pages that need never be touched.
    beta = 1 if isinstance(A, OneHot) or isinstance(B, OneHot) else 0
    apply_update(caller, names, C, A, B, signature, alpha, beta)
    return C


def labelled_update(
    str caller, C, c, A, a, B=None, b=(), *, alpha=1, beta=0, bint conj_a=False,
    bint conj_b=False, bint real_part=False, backend=None, Reversible reversible=None,
):
    """C[c] = β·C[c] + α·Σ op(A)[a]·op(B)[b], for small integer labels. Size-1 axes broadcast."""
    cdef Signature signature
    read_signature(caller, c, a, b, conj_a, conj_b, real_part, backend, &signature)
    apply_update(
        caller, &ABC, as_target(caller, "C", C), as_operand(caller, "A", A),
        None if B is None else as_operand(caller, "B", B), &signature, alpha, beta, reversible,
    )
    return C
