# Updates that go element by element, with the last axes aligned as NumPy broadcasts them.


cdef void align(int rank_c, int rank_a, int rank_b, Signature* signature) noexcept:
    cdef int which, i, last = max(rank_c, rank_a, rank_b)
    clear_signature(signature)
    signature.broadcast = True
    signature.labels[IN_A].count, signature.labels[IN_B].count = rank_a, rank_b
    signature.labels[OUT].count = rank_c
    for which in range(3):
        for i in range(signature.labels[which].count):
            signature.labels[which].at[i] = last - signature.labels[which].count + i


cdef inline int rank_of(object operand) except -1:
    return 0 if operand is None else cnp.PyArray_NDIM(<cnp.ndarray?>array_of(operand))


cdef void relabel_unit_axes(Signature* signature, cnp.ndarray C) noexcept:
    """Give C's size-1 axes a label of their own, so that what they were broadcast to is summed."""
    cdef bint used[MAX_LABELS]
    cdef int which, i, spare = 0
    cdef Labels* own = &signature.labels[OUT]
    memset(used, 0, sizeof(used))
    for which in range(3):
        for i in range(signature.labels[which].count):
            if which != OUT or cnp.PyArray_DIM(C, i) != 1:
                used[signature.labels[which].at[i]] = True
    while used[spare]:
        spare += 1
    for i in range(own.count):
        if cnp.PyArray_DIM(C, i) == 1:
            own.at[i] = spare


def update_elements(str caller, C, A, B, alpha, beta, compute=None) -> None:
    """C = β·C + α·A·B, where B may be None. See `apply_update` for the arguments."""
    cdef Signature signature
    align(rank_of(C), rank_of(A), rank_of(B), &signature)
    apply_update(caller, &ABC, C, A, B, &signature, alpha, beta, compute)


def link_elements(str caller, Value C not None, A, B, alpha, beta, bint conj=False) -> None:
    """Record such an update of a new C, which NumPy has computed already."""
    cdef Signature signature
    align(rank_of(C), rank_of(A), rank_of(B), &signature)
    signature.conj[IN_A] = conj
    update_tracked(caller, &ABC, C, A, B, &signature, alpha, beta, DONE)


cpdef int accumulate(str caller, object target, object term) except -1:
    """Add a term to a derivative: summed where the target was broadcast, and real if that is."""
    cdef Signature signature
    if not (has_memory(term) or isinstance(term, OneHot)):
        term = np.asarray(term)
    align(rank_of(target), rank_of(term), 0, &signature)
    relabel_unit_axes(&signature, array_of(target))
    signature.real_part = True
    return apply_update(caller, &ABC, target, term, None, &signature, 1, 1)


cpdef int copy_into(str caller, object target, object source) except -1:
    """target[...] = source, of the same shape, converted as `casting="unsafe"` does."""
    cdef Signature signature
    if isinstance(target, Value) or isinstance(source, Value):
        align(rank_of(target), rank_of(source), 0, &signature)
        signature.real_part = True
        return apply_update(caller, &ABC, target, source, None, &signature, 1, 0)
    # The conversion can fail, and the target must then be as it was.
    converted = source.astype(target.dtype, copy=False)
    announce_write(target, None)
    return cnp.PyArray_CopyInto(target, converted)


cdef int scale(str caller, object X, object factor) except -1:
    """X = factor·X, where a factor of 0 clears NaN too."""
    cdef Signature signature
    if is_constant(factor, 1):
        return 0
    align(rank_of(X), rank_of(X), 0, &signature)
    return apply_update(caller, &ABC, X, X, None, &signature, 0, factor)
