"""Views, copies, reductions and new buffers of tracked values, with NumPy's signatures."""

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensorops._autodiff import pointwise
from tensorops._autodiff.operators import apply, assign
from tensorops._autodiff.updates import aligned, as_operand, as_snapshot, copy, update, zeros
from tensorops._ext.labelling import Labelling
from tensorops._ext.overlap import overlaps, overlaps_itself
from tensorops._ext.tape import Value, tape_of

_FIXED_BOUNDS = frozenset({int, type(None)})


def _view(a: Value, operation: Any, argument: Any) -> Any:
    tape = tape_of((a,))
    return tape.view(copy(a) if a._is_scalar else a, operation, argument)


def _basic_index(index: Any) -> tuple[tuple[Any, ...], bool]:
    """The index in a form that cannot change and always gives a view; whether it had `...`."""
    items = [_basic_item(item) for item in (index if type(index) is tuple else (index,))]
    return (tuple(items), True) if ... in items else ((*items, ...), False)


def _basic_item(item: Any) -> Any:
    if type(item) is int or item is None or item is ...:
        return item
    if type(item) is slice:
        bounds = item.start, item.stop, item.step
        if _FIXED_BOUNDS.issuperset(map(type, bounds)):
            return item
        return slice(*[None if x is None else operator.index(x) for x in bounds])
    if isinstance(item, (bool, np.ndarray)) or not hasattr(item, "__index__"):
        raise TypeError(
            f"a tracked value takes integers, slices, None and ... as an index, not "
            f"{type(item).__name__}. To select or mask, multiply by a constant array"
        )
    return operator.index(item)


def get_item(a: Value, index: Any) -> Any:
    index, has_ellipsis = _basic_index(index)
    view = _view(a, operator.getitem, index)
    return view if has_ellipsis or view._array.ndim else as_snapshot(copy(view))


def set_item(a: Value, index: Any, source: Any) -> None:
    if a._is_scalar:
        raise TypeError("a tracked scalar is a snapshot, and cannot be assigned to")
    assign(_view(a, operator.getitem, _basic_index(index)[0]), source)


def transpose(a: Value, axes: Any = None) -> Any:
    if a._is_scalar and not axes:
        return a
    axes = None if axes is None else normalize_axis_tuple(axes, a._array.ndim)
    return _view(a, np.ndarray.transpose, axes)


def _reshaped(array: np.ndarray, layout: Any) -> np.ndarray:
    shape, order = layout
    return array.reshape(shape, order=order)


def reshape(a: Value, shape: Any, order: Any = "C") -> Any:
    """A view where NumPy would give one, and otherwise a copy."""
    tape = tape_of((a,))
    if a._is_scalar:
        a = copy(a)
    data = a._array
    if order in ("A", "a"):
        order = "F" if np.isfortran(data) else "C"
    reshaped, root = data.reshape(shape, order=order), tape.root(a)
    if reshaped.size and not overlaps(reshaped, data):
        result = tape.adopt(reshaped)
        source = tape.view(result, _reshaped, (data.shape, order))
        tape.link("reshape", aligned(data.ndim, data.ndim), source, a, None, 1, 0)
        return result
    if root is not None and overlaps_itself(root):
        # No shadow has such strides. The argument is read-only, so a copy serves as well.
        return reshape(copy(a, order), shape, order)
    result = tape.view(a, _reshaped, (reshaped.shape, order), reshaped)
    tape.note_reshape(result)
    return result


def duplicate(a: Value, order: Any = "K") -> Any:
    result = copy(a, order)
    result._is_scalar, result._is_weak = a._is_scalar, a._is_weak
    return result


def conjugate(a: Value) -> Any:
    """As the method of an array: a real one is its own conjugate."""
    tape_of((a,))
    return apply(np.conjugate, a, as_operator=True) if a._array.dtype.kind == "c" else a


def real(val: Value) -> Any:
    tape_of((val,))
    return _part(val, "real") if val._array.dtype.kind == "c" else val


def imag(val: Value) -> Any:
    if val._array.dtype.kind == "c":
        return _part(val, "imag")
    zero = zeros_like(val)
    zero._array.flags.writeable = False
    zero._is_scalar, zero._is_weak = val._is_scalar, val._is_weak
    return zero


def _part(a: Value, name: str) -> Any:
    part = _view(a, getattr, name)
    part._is_scalar, part._is_weak = a._is_scalar, a._is_weak
    return part


def _reduced_axes(a: Value, axis: Any) -> tuple[int, ...]:
    rank = a._array.ndim
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def total(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    tape, data, summed = tape_of((a,)), a._array, _reduced_axes(a, axis)
    shape = [1 if i in summed else size for i, size in enumerate(data.shape)]
    axes = [i for i in range(data.ndim) if keepdims or i not in summed]
    result = tape.adopt(np.empty([shape[i] for i in axes], data.dtype if dtype is None else dtype))
    labels = [i + data.ndim if i in summed else i for i in axes]
    tape.update("sum", Labelling(labels, range(data.ndim)), result, a, None, 1, 0)
    return as_snapshot(result)


def vdot(a: Any, b: Any) -> Any:
    a, b = as_operand("vdot", "a", a), as_operand("vdot", "b", b)
    if a.size != b.size:
        raise ValueError(f"vdot: the operands have {a.size} and {b.size} elements")
    if a.shape != b.shape:
        a, b = a.reshape(-1), b.reshape(-1)
    result = zeros((), np.result_type(a.dtype, b.dtype), (a, b))
    update("vdot", aligned(0, a.ndim, b.ndim, True), result, a, b, 1, 0)
    return as_snapshot(result)


def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    tape, data, summed = tape_of((x,)), x._array, _reduced_axes(x, axis)
    if ord is not None and (ord, len(summed)) not in ((2, 1), ("fro", 2)):
        raise TypeError(
            f"np.linalg.norm with ord={ord!r} is not supported on a tracked value, only the 2-norm "
            "of vectors and the Frobenius norm. Write it with abs and sum, or with custom_vjp"
        )
    result = tape.adopt(np.array(np.linalg.norm(data, ord, axis, keepdims=True), order="C"))
    pointwise.record(tape, np.linalg.norm, (x,), result)
    if not keepdims:
        result = result[(*[0 if i in summed else slice(None) for i in range(data.ndim)], ...)]
    return as_snapshot(result)


def zeros_like(
    a: Value, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None
) -> Any:
    tape = tape_of((a,))
    if shape is None and order == "K" and a._array.flags.c_contiguous:
        # Unlike `zeros_like`, this leaves untouched pages unmapped.
        return tape.adopt(np.zeros(a._array.shape, a._array.dtype if dtype is None else dtype))
    return tape.adopt(np.zeros_like(a._array, dtype, order, subok, shape))


def _copy_to_array(a: Value, order: Any = "K") -> Any:
    return copy(a, order)


FUNCTIONS: dict[Any, Any] = {
    # Zeros, as a NaN in a part that is never written could reach a gradient as 0·NaN.
    np.empty_like: zeros_like,
    np.zeros_like: zeros_like,
    np.vdot: vdot,
    np.linalg.norm: norm,
    np.transpose: transpose,
    np.reshape: reshape,
    np.copy: _copy_to_array,
    np.real: real,
    np.imag: imag,
    np.sum: total,
}

# These read only shapes and dtypes.
QUERIES = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj}
