"""NumPy's `tensordot` and `transpose`, which with `einsum` make a backend for opt_einsum."""

import operator

import numpy as np

cimport numpy as cnp
from libc.string cimport memset

from tensorops._ext.arguments cimport as_input, result_dtype
from tensorops._ext.call_cache cimport has_hook
from tensorops._ext.einsum cimport offer_as_einsum
from tensorops._ext.engine cimport new_result, update
from tensorops._ext.hooks cimport dispatch
from tensorops._ext.core cimport IN_A, IN_B, MAX_DIMS, OUT, Labels, Signature, clear_signature

cnp.import_array()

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


cdef int lower(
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


cdef str spell(const Labels* labels):
    return "".join([chr(0x100 + labels.at[i]) for i in range(labels.count)])


def tensordot_subscripts(shape_a, shape_b, axes):
    """Check a `tensordot`, and give the subscripts of the same `einsum`."""
    cdef Signature signature
    cdef cnp.ndarray a = np.broadcast_to(False, shape_a), b = np.broadcast_to(False, shape_b)
    lower(axes, a.ndim, a.shape, b.ndim, b.shape, &signature)
    cdef Labels* labels = signature.labels
    return f"{spell(&labels[IN_A])},{spell(&labels[IN_B])}->{spell(&labels[OUT])}"


def tensordot(a, b, axes=2):
    """Contract the last `axes` axes of a with the first of b, or axes[0] of a with axes[1] of b.

    The result is a new C-ordered array with a's other axes, then b's.
    """
    if has_hook(a) or has_hook(b):
        result = dispatch(tensordot, (a, b), (a, b, axes), {})
        if result is NotImplemented:
            shapes = [x.shape if has_hook(x) else np.shape(x) for x in (a, b)]
            result = offer_as_einsum("tensordot", tensordot_subscripts(*shapes, axes), (a, b), {})
        if result is not NotImplemented:
            return result
    cdef Signature signature
    cdef cnp.ndarray A = as_input("tensordot", "a", a), B = as_input("tensordot", "b", b)
    lower(axes, A.ndim, A.shape, B.ndim, B.shape, &signature)
    signature.private = True
    C = new_result(A, B, &signature, result_dtype("tensordot", A, B, 1, 0))
    update("tensordot", C, A, B, &signature, 1, 0)
    return C


def transpose(a, axes=None):
    """A view of `a` with its axes permuted; by default, reversed."""
    if has_hook(a):
        result = dispatch(transpose, (a,), (a, axes), {})
        if result is not NotImplemented:
            return result
    array = <object>as_input("transpose", "a", a)
    try:
        return array.transpose(axes)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"transpose: axes {axes!r} are not a permutation of a's {array.ndim} axes: {error}"
        ) from None
