# `einsum` and `einsum_`, and the spellings of their subscripts.


cdef object MISSING = object()
cdef Entry EINSUM = Entry("einsum", like_numpy=True)
cdef Entry EINSUM_IN_PLACE = Entry("einsum_", in_place=True)

cdef CallCache label_lists = CallCache()  # labels in lists or tuples -> Subscripts


cdef tuple read_interleaved(first, tuple rest):
    """The subscripts and the operands of `einsum(a, labels, b, labels, ...)`."""
    key = integer_terms(first, rest)
    subscripts = None if key is None else label_lists.get(key)
    if subscripts is not None:
        return subscripts, (first,) + rest[1:len(rest) - 1:2]
    subscripts, operands = above.notation.read_call("einsum", first, rest)
    if key is not None:
        label_lists.put(key, subscripts, len(operands))
    return subscripts, operands


cdef tuple integer_terms(first, tuple rest):
    """The label lists as a key, or None if they might not be what they compare equal to."""
    if not has_memory(first):
        return None
    cdef list key = [len(rest)]
    cdef Py_ssize_t i
    for i in range(len(rest)):
        if i % 2 == 0 or i == len(rest) - 1:
            if type(rest[i]) is not list and type(rest[i]) is not tuple:
                return None
            for label in rest[i]:
                if type(label) is not int and label is not Ellipsis:
                    return None
                key.append(label)
            key.append(None)
    return tuple(key)


cdef object read_label_pair(pair):
    """The subscripts of `einsum_(C, (input_labels, output_labels), ...)`."""
    # Other types, such as iterators, may be hashable and yet not read the same twice.
    if type(pair) is not tuple or not is_made_of_tuples(pair):
        return above.notation.read_subscripts("einsum_", pair)
    subscripts = label_lists.get(pair)
    if subscripts is None:
        subscripts = above.notation.read_subscripts("einsum_", pair)
        label_lists.put(pair, subscripts, len(subscripts.inputs))
    return subscripts


cdef bint is_made_of_tuples(tuple pair) except -1:
    if len(pair) != 2 or type(pair[0]) is not tuple or type(pair[1]) is not tuple:
        return False
    for term in <tuple>pair[0]:
        if type(term) is not tuple:
            return False
    return True


def einsum(
    subscripts=MISSING, *operands, out=None, dtype=None, order="K", casting="safe",
    optimize="auto", alpha=1, beta=0, conj=None, memory_limit=None, workspace=None,
):
    """β·out + α·(the Einstein sum of the operands): a drop-in for `numpy.einsum`.

    `conj` has one flag for each operand. `optimize` takes what opt_einsum takes, and
    `memory_limit` is the most elements in an intermediate. A `Workspace` keeps the
    intermediates' memory between calls.
    """
    if type(subscripts) is not str:
        if subscripts is MISSING:
            raise ValueError("einsum: give subscripts and at least one operand")
        subscripts, operands = read_interleaved(subscripts, operands)
    numpy_options = NUMPY_DEFAULTS if order is KEEP_ORDER else C_ORDERED
    if dtype is not None or casting is not SAFE or order is not numpy_options[1]:
        numpy_options = (None if dtype is None else np.dtype(dtype), order, casting)
    return evaluate(
        EINSUM, subscripts, operands, out, alpha, beta, conj, optimize, memory_limit, workspace,
        numpy_options,
    )


# The default is there only to raise NumPy's ValueError, and not Python's TypeError.
einsum.__signature__ = inspect.signature(einsum).replace(
    parameters=[
        parameter.replace(default=parameter.empty) if parameter.default is MISSING else parameter
        for parameter in inspect.signature(einsum).parameters.values()
    ]
)


def einsum_(
    C, subscripts, *operands, alpha=1, beta=0, conj=None, optimize="auto", memory_limit=None,
    workspace=None,
):
    """C = β·C + α·(the Einstein sum of the operands). Returns C.

    `subscripts` is a string, or (input_labels, output_labels) with any hashable labels. An
    output label may repeat, which writes a diagonal, or be in no input, which broadcasts.
    """
    if type(subscripts) is not str:
        subscripts = read_label_pair(subscripts)
    if C is None:
        raise TypeError("einsum_: C must be a writable ndarray, not None")
    return evaluate(
        EINSUM_IN_PLACE, subscripts, operands, C, alpha, beta, conj, optimize, memory_limit,
        workspace,
    )
