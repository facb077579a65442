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

    Parameters
    ----------
    subscripts : str
        As in NumPy, with any letters as labels. NumPy's interleaved form works too.
    *operands : array_like
    out : ndarray, optional
        Receives the result. It may overlap the operands.
    dtype, order, casting : optional
        As in ``numpy.einsum(optimize=False)``. ``order="K"`` promises only a dense layout.
    optimize : str, bool, path, optimizer or tree, default "auto"
        The order of contraction. "auto", True and False all search for one, with an effort that
        follows the contraction's cost. Also the name of one of opt_einsum's searches, a path such
        as ``[(1, 2), (0, 1)]``, an optimizer of opt_einsum or cotengra, or a ``ContractionTree``.
    alpha, beta : scalar, default 1 and 0
        A nonzero `beta` needs `out`. At 0, `out` is not read.
    conj : sequence of bool, optional
        Whether to conjugate each operand.
    memory_limit : int or "max_input", optional
        The most elements in an intermediate. A path that exceeds it runs in slices.
    workspace : Workspace, optional
        Keeps the intermediates' memory between calls.

    Returns
    -------
    ndarray or scalar
        `out`, or a new array. As in NumPy, a 0-d result is a scalar, and a transpose or a diagonal
        of one operand is a view.

    Raises
    ------
    MemoryError
        If an intermediate does not fit in memory. `out` is then unchanged.
    ValueError
        If the subscripts do not match the shapes, or a search or the slices would pass their limit.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A = np.array([[1.0, 2.0], [3.0, 4.0]])
    >>> to.einsum("ij,jk,k->i", A, A, np.ones(2))
    array([17., 37.])
    >>> to.einsum("ij->i", A, out=np.ones(2), alpha=10, beta=1)
    array([31., 71.])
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
    """C = β·C + α·(the Einstein sum of the operands), in place.

    Parameters
    ----------
    C : ndarray
        It may overlap the operands, and be less precise than they are.
    subscripts : str or (input_labels, output_labels)
        The pair takes any hashable labels. An output label may repeat, which writes a diagonal, or
        be in no input, which broadcasts.
    *operands : array_like
    alpha, beta : scalar, default 1 and 0
        `beta` scales all of `C`, off a diagonal too. At 0, `C` is not read.
    conj, optimize, memory_limit, workspace : optional
        As for `einsum`.

    Returns
    -------
    ndarray
        `C`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.einsum_(np.ones((2, 2)), "i->ii", np.array([10.0, 20.0]), beta=2)
    array([[12.,  2.],
           [ 2., 22.]])
    """
    if type(subscripts) is not str:
        subscripts = read_label_pair(subscripts)
    if C is None:
        raise TypeError("einsum_: C must be a writable ndarray, not None")
    return evaluate(
        EINSUM_IN_PLACE, subscripts, operands, C, alpha, beta, conj, optimize, memory_limit,
        workspace,
    )
