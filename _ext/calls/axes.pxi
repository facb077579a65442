# Check the primitives' axis arguments, and turn them into labels.
#
# Each `lower_` function fills a signature. A rank of -1 is taken from the axis lists.


cdef struct AxisList:
    int count
    long at[MAX_DIMS]


cdef inline bint is_sequence(object value) except -1:
    if isinstance(value, (tuple, list)):
        return True
    if PyLong_CheckExact(value):
        return False
    return isinstance(value, range) or (isinstance(value, np.ndarray) and value.ndim > 0)


cdef inline tuple as_tuple(str caller, str name, object value):
    if type(value) is tuple:
        return <tuple>value
    if not is_sequence(value):
        raise TypeError(f"{caller}: {name} must be a tuple, list or array of axes, not {value!r}")
    return tuple(value)


cdef object as_integer(str caller, str name, object value):
    if not isinstance(value, (bool, np.bool_)):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{caller}: the axes in {name} must be integers, not {value!r}")


cdef int append_axes(str caller, str name, object value, AxisList* axes) except -1:
    cdef int overflow
    for item in as_tuple(caller, name, value):
        if axes.count == MAX_DIMS:
            raise ValueError(f"{caller}: {name} lists more than NumPy's {MAX_DIMS} axes")
        if not PyLong_CheckExact(item):
            item = as_integer(caller, name, item)
        axes.at[axes.count] = PyLong_AsLongAndOverflow(item, &overflow)
        if overflow:
            raise ValueError(f"{caller}: axis {item} in {name} is out of range")
        axes.count += 1
    return 0


cdef int append_pair(str caller, str name, object value, AxisList* axes) except -1:
    """Append both halves of a pair, and return where the second begins."""
    cdef tuple pair = as_tuple(caller, name, value)
    if len(pair) != 2 or not is_sequence(pair[0]) or not is_sequence(pair[1]):
        raise ValueError(f"{caller}: {name} must be a pair of axis tuples, not {value!r}")
    append_axes(caller, name, pair[0], axes)
    cdef int split = axes.count
    append_axes(caller, name, pair[1], axes)
    return split


cdef int append_flat_or_pair(str caller, str name, object value, AxisList* axes) except -1:
    cdef tuple items = as_tuple(caller, name, value)
    if items and is_sequence(items[0]):
        return append_pair(caller, name, items, axes)
    return append_axes(caller, name, items, axes)


cdef int check_permutation(str caller, str name, str owner, int rank, AxisList* axes) except -1:
    """Make the axes non-negative, and check that they name each of `rank` axes once."""
    cdef uint64_t seen = 0, bit
    cdef int i
    if rank < 0:
        rank = axes.count
    if axes.count != rank:
        raise ValueError(
            f"{caller}: {axes.count} axes are listed in {name}, but {owner} has {rank}"
        )
    for i in range(rank):
        if not -rank <= axes.at[i] < rank:
            raise ValueError(
                f"{caller}: axis {axes.at[i]} in {name} is out of range: {owner} has {rank} axes"
            )
        if axes.at[i] < 0:
            axes.at[i] += rank
        bit = <uint64_t>1 << axes.at[i]
        if seen & bit:
            raise ValueError(f"{caller}: axis {axes.at[i]} of {owner} is repeated in {name}")
        seen |= bit
    return 0


cdef inline void label_in_order(const AxisList* axes, int first, Labels* labels) noexcept:
    """Give the listed axes the labels first, first + 1, and so on."""
    cdef int i
    labels.count = axes.count
    for i in range(axes.count):
        labels.at[axes.at[i]] = first + i


cdef inline void count_up(int count, Labels* labels) noexcept:
    cdef int i
    labels.count = count
    for i in range(count):
        labels.at[i] = i


cdef int lower_add(str caller, int rank, object pA, object conjA, Signature* signature) except -1:
    return lower_term(caller, ("A", "pA", "conjA"), rank, pA, conjA, signature)


cdef int lower_term(
    str caller, tuple names, int rank, object p, object conj, Signature* signature
) except -1:
    """A permuted operand. `names` are those of the operand, of `p` and of `conj`."""
    cdef AxisList axes
    axes.count = 0
    append_flat_or_pair(caller, names[1], p, &axes)
    check_permutation(caller, names[1], names[0], rank, &axes)
    clear_signature(signature)
    signature.conj[IN_A] = as_flag(caller, names[2], conj)
    label_in_order(&axes, 0, &signature.labels[IN_A])
    count_up(axes.count, &signature.labels[OUT])
    return 0


cdef int lower_trace(
    str caller, int rank, object p, object q, object conjA, Signature* signature
) except -1:
    cdef AxisList axes
    axes.count = 0
    append_flat_or_pair(caller, "p", p, &axes)
    cdef int i, kept = axes.count
    cdef int split = append_pair(caller, "q", q, &axes)
    if split - kept != axes.count - split:
        raise ValueError(
            f"{caller}: q[0] has {split - kept} axes, but q[1] has {axes.count - split}"
        )
    check_permutation(caller, "p and q", "A", rank, &axes)
    clear_signature(signature)
    signature.conj[IN_A] = as_flag(caller, "conjA", conjA)
    label_in_order(&axes, 0, &signature.labels[IN_A])
    for i in range(split - kept):
        signature.labels[IN_A].at[axes.at[split + i]] = kept + i
    count_up(kept, &signature.labels[OUT])
    return 0


cdef int lower_contract(
    str caller, int rankA, object pA, object conjA, int rankB, object pB, object conjB,
    object pAB, object backend, Signature* signature,
) except -1:
    cdef AxisList left, right, order
    left.count = right.count = order.count = 0
    cdef int i, free = append_pair(caller, "pA", pA, &left)
    cdef int summed = append_pair(caller, "pB", pB, &right)
    append_flat_or_pair(caller, "pAB", pAB, &order)
    check_permutation(caller, "pA", "A", rankA, &left)
    check_permutation(caller, "pB", "B", rankB, &right)
    if left.count - free != summed:
        raise ValueError(
            f"{caller}: pA contracts {left.count - free} axes, but pB contracts {summed}"
        )
    check_permutation(caller, "pAB", "the product", free + right.count - summed, &order)
    clear_signature(signature)
    signature.conj[IN_A] = as_flag(caller, "conjA", conjA)
    signature.conj[IN_B] = as_flag(caller, "conjB", conjB)
    # The labels run through A's free axes, the contracted axes, and B's free axes.
    label_in_order(&left, 0, &signature.labels[IN_A])
    label_in_order(&right, free, &signature.labels[IN_B])
    signature.labels[OUT].count = order.count
    for i in range(order.count):
        signature.labels[OUT].at[i] = order.at[i] + (summed if order.at[i] >= free else 0)
    return read_backend(caller, backend, &signature.backend)


cdef int read_backend(str caller, object backend, core.Backend* out) except -1:
    if backend is None:
        out[0] = core.ANY_BACKEND
    elif isinstance(backend, str) and backend in ("blas", "native"):
        out[0] = core.BLAS_BACKEND if backend == "blas" else core.NATIVE_BACKEND
    else:
        raise ValueError(f"{caller}: backend must be None, 'blas' or 'native', not {backend!r}")
    return 0


cdef int read_labels(object labels, Labels* out) except -1:
    out.count = 0
    for label in labels:
        if out.count == MAX_DIMS or not 0 <= label < MAX_LABELS:
            raise ValueError(f"need at most {MAX_DIMS} labels below {MAX_LABELS}, not {labels}")
        out.at[out.count] = label
        out.count += 1
    return 0


cdef int read_signature(
    str caller, c, a, b, bint conj_a, bint conj_b, bint real_part, backend, Signature* signature
) except -1:
    read_labels(c, &signature.labels[OUT])
    read_labels(a, &signature.labels[IN_A])
    read_labels(b, &signature.labels[IN_B])
    signature.conj[IN_A], signature.conj[IN_B] = conj_a, conj_b
    signature.broadcast, signature.real_part = True, real_part
    return read_backend(caller, backend, &signature.backend)


cdef tuple signature_labels(const Signature* signature):
    """Those of A, B and C."""
    cdef const Labels* labels = &signature.labels[0]
    cdef int which, i
    return tuple([
        tuple([labels[which].at[i] for i in range(labels[which].count)]) for which in range(3)
    ])


def trace_labels(str caller, p, q) -> tuple:
    """The labels of A, B and C in `tensortrace_`; or in `tensoradd_`, if `q` is ((), ())."""
    cdef Signature signature
    lower_trace(caller, -1, p, q, False, &signature)
    return signature_labels(&signature)


def contract_labels(str caller, pA, pB, pAB) -> tuple:
    """The labels of A, B and C in `tensorcontract_`."""
    cdef Signature signature
    lower_contract(caller, -1, pA, False, -1, pB, False, pAB, None, &signature)
    return signature_labels(&signature)
