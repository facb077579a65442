# NumPy's `tensordot` and `transpose`, which with `einsum` make a backend for opt_einsum.


cdef enum:
    FREE = 255


cdef int read_axes(str name, object axes, int ndim, Labels* out) except -1:
    """One axis or a sequence of them, made non-negative."""
    cdef int i, axis
    if type(axes) is not tuple and type(axes) is not list and not np.iterable(axes):
        axes = (axes,)
    out.count = 0
    for item in axes:
        if type(item) is not int:
            if not hasattr(item, "__index__"):
                raise TypeError(f"tensordot: the axes of {name} must be integers, not {item!r}")
            item = operator.index(item)
        if not -ndim <= item < ndim:
            raise np.exceptions.AxisError(item, ndim, f"tensordot: {name}")
        axis = item
        axis += ndim if axis < 0 else 0
        for i in range(out.count):
            if out.at[i] == axis:
                raise ValueError(f"tensordot: axis {axis} of {name} is repeated in axes")
        out.at[out.count] = axis
        out.count += 1
    return 0


cdef int read_pairs(object axes, int rank_a, int rank_b, Labels* left, Labels* right) except -1:
    cdef int i
    if type(axes) is tuple or type(axes) is list or (type(axes) is not int and np.iterable(axes)):
        pair = tuple(axes)
        if len(pair) != 2:
            raise ValueError(f"tensordot: axes must be a number or a pair, not {axes!r}")
        read_axes("a", pair[0], rank_a, left)
        read_axes("b", pair[1], rank_b, right)
        if left.count != right.count:
            raise ValueError(f"tensordot: axes has {left.count} for a, but {right.count} for b")
        return 0
    if type(axes) is not int:
        if not hasattr(axes, "__index__"):
            raise TypeError(f"tensordot: axes must be an integer or a pair, not {axes!r}")
        axes = operator.index(axes)
    if not 0 <= axes <= min(rank_a, rank_b):
        raise np.exceptions.AxisError(
            f"tensordot: cannot contract {axes} axes, as a has {rank_a} and b has {rank_b}"
        )
    left.count = right.count = axes
    for i in range(left.count):
        left.at[i], right.at[i] = rank_a - left.count + i, i
    return 0


cdef int lower_tensordot(
    object axes, int rank_a, const cnp.npy_intp* shape_a, int rank_b, const cnp.npy_intp* shape_b,
    Signature* signature,
) except -1:
    cdef Labels left, right
    cdef int i, which, label
    read_pairs(axes, rank_a, rank_b, &left, &right)
    if rank_a + rank_b - 2 * left.count > MAX_DIMS:
        raise ValueError(f"tensordot: the result would have more than NumPy's {MAX_DIMS} axes")
    clear_signature(signature)
    cdef Labels* labels = signature.labels
    labels[IN_A].count, labels[IN_B].count = rank_a, rank_b
    memset(labels[IN_A].at, FREE, MAX_DIMS)
    memset(labels[IN_B].at, FREE, MAX_DIMS)
    for i in range(left.count):
        if shape_a[left.at[i]] != shape_b[right.at[i]]:
            raise ValueError(
                f"tensordot: a axis {left.at[i]} has size {shape_a[left.at[i]]}, "
                f"but is contracted with b axis {right.at[i]} of size {shape_b[right.at[i]]}"
            )
        labels[IN_A].at[left.at[i]] = labels[IN_B].at[right.at[i]] = i
    for which in range(2):
        for i in range(labels[which].count):
            if labels[which].at[i] == FREE:
                label = left.count + labels[OUT].count
                labels[which].at[i] = labels[OUT].at[labels[OUT].count] = label
                labels[OUT].count += 1
    return 0


def tensordot_labels(shape_a, shape_b, axes) -> tuple:
    """Check a `tensordot`, and give the labels of its operands and its result."""
    cdef Signature signature
    cdef cnp.ndarray a = np.broadcast_to(False, shape_a), b = np.broadcast_to(False, shape_b)
    lower_tensordot(axes, a.ndim, a.shape, b.ndim, b.shape, &signature)
    return signature_labels(&signature)


def tensordot(a, b, axes=2):
    """Sum products over pairs of axes, like `numpy.tensordot`: c[i…, j…] = Σ a[i…, k…]·b[k…, j…].

    Parameters
    ----------
    a, b : array_like
    axes : int or pair, default 2
        A number pairs the last so many axes of `a` with the first of `b`. A pair gives the axis or
        axes of `a`, and then those of `b`.

    Returns
    -------
    ndarray
        A new C-ordered array with the other axes of `a`, and then those of `b`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.tensordot(np.array([[1, 2], [3, 4]]), [1, 10], (0, 0))
    array([31, 42])
    """
    cdef Signature signature
    a, b = as_operand("tensordot", "a", a), as_operand("tensordot", "b", b)
    cdef cnp.ndarray A = array_of(a), B = array_of(b)
    lower_tensordot(axes, A.ndim, A.shape, B.ndim, B.shape, &signature)
    return update_new("tensordot", &ABC, a, b, &signature, 1)


def transpose(a, axes=None):
    """Permute axes without a copy, like `numpy.transpose`.

    Parameters
    ----------
    a : array_like
    axes : sequence of int, optional
        Axis i of the result is axis ``axes[i]`` of `a`. By default the axes are reversed.

    Returns
    -------
    ndarray
        A view of `a`. For a new array, use `tensorcopy`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.transpose(np.empty((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    array = as_operand("transpose", "a", a)
    if not cnp.PyArray_Check(array):
        return array.transpose(axes)
    try:
        return array.transpose(axes)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"transpose: axes {axes!r} are not a permutation of a's {array.ndim} axes: {error}"
        ) from None
