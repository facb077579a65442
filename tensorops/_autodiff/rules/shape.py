"""Functions that rearrange the elements of one array. Each gives a view where NumPy does."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._autodiff.registry import ATTRIBUTES, FUNCTIONS, Linear, implements, take_view
from tensorops._autodiff.rules.buffers import adopt, copy, duplicate, link, zeros_like
from tensorops._ext.calls import (
    Value,
    as_result,
    level_of,
    link_elements,
    new_buffer,
    overlaps,
    view_of,
)
from tensorops._ext.tape import apply_rule
from tensorops._notation.products import axis_order


def _as_view(function: Callable[..., Any]) -> Callable[..., Any]:
    first = next(iter(inspect.signature(function).parameters))

    def apply(*args: Any, **options: Any) -> Any:
        a, *rest = args or (options.pop(first),)
        view = take_view(a, function, *rest, **options)
        return as_result(view) if a._is_scalar else view

    return apply


_function: Any
for _function in (np.squeeze, np.swapaxes, np.diagonal):
    implements(_function, method=_function.__name__)(_as_view(_function))
for _function in (np.expand_dims, np.moveaxis, np.matrix_transpose):
    implements(_function)(_as_view(_function))


@implements(np.broadcast_to)
def broadcast_to(array: Value, shape: Any, subok: bool = False) -> Any:
    """Unlike the other views, that of a scalar is an array even with no axes."""
    return take_view(array, np.broadcast_to, shape)


@implements(np.transpose)
def transpose(a: Value, axes: Any = None) -> Any:
    return a if a._is_scalar and not axes else take_view(a, np.ndarray.transpose, axes)


@implements(np.flip)
def flip(m: Value, axis: Any = None) -> Any:
    return take_view(m, np.flip, axis) if m._array.ndim else as_result(copy(m))


@implements(np.split)
def split(ary: Value, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    level_of((ary,))
    return [view_of(ary, part) for part in np.split(ary._array, indices_or_sections, axis)]


@implements(np.reshape)
def reshape(
    a: Value, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: Any = None
) -> Any:
    level = level_of((a,))
    source = duplicate(a) if a._is_scalar else a
    data, shape = source._array, newshape if shape is None else shape
    if order in ("A", "a"):
        order = "F" if data.flags.fnc else "C"
    if copy is None:
        reshaped = data.reshape(shape, order=order)
    else:
        reshaped = data.reshape(shape, order=order, copy=copy)
    if not reshaped.size or overlaps(reshaped, data):
        view = view_of(source, reshaped)
        return as_result(view) if a._is_scalar else view
    result = new_buffer(level, reshaped)
    unflattened = view_of(result, reshaped.reshape(data.shape, order=order))
    link_elements("reshape", unflattened, source, None, 1, 0)
    return result


@implements(np.ravel, method="ravel")
def ravel(a: Value, order: Any = "C") -> Any:
    """Unlike `reshape(-1)`, this copies whatever is not contiguous."""
    level_of((a,))
    if a._is_scalar:
        return flatten(a, order)
    flat = a._array.ravel(order)
    return view_of(a, flat) if overlaps(flat, a._array) else _flattened(a, flat, order)


@implements(method="flatten")
def flatten(a: Value, order: Any = "C") -> Any:
    return _flattened(a, a._array.flatten(order), order)


def _flattened(a: Value, flat: np.ndarray, order: Any) -> Any:
    result, data = new_buffer(level_of((a,)), flat), a._array
    if order in ("K", "k"):
        a = transpose(a, axis_order((data.shape, data.strides)))
    elif order in ("F", "f") or (order in ("A", "a") and data.flags.fnc):
        a = transpose(a)
    link("flatten", view_of(result, flat.reshape(a.shape)), a)
    return result


@implements(np.roll)
def roll(a: Value, shift: Any, axis: Any = None) -> Any:
    result = new_buffer(level_of((a,)), np.roll(a._array, shift, axis))
    steps, axes = np.array(shift, int), np.array(axis).tolist()
    rule = Linear(
        "roll",
        lambda d: np.roll(d, steps, axes),
        lambda d: np.roll(d, -steps, axes),
        f"{steps.tolist()} {axes}",
    )
    apply_rule(rule, (a,), (result,))
    return result


@implements(np.diag)
def diag(v: Value, k: int = 0) -> Any:
    if v._array.ndim != 1:
        return take_view(v, np.diag, k)
    result = adopt(level_of((v,)), np.diag(v._array, k))
    corner = result._array[max(-k, 0) :, max(k, 0) :][: v.size, : v.size]
    link_elements("diag", view_of(result, np.einsum("ii->i", corner)), v, None, 1, 1)
    return result


@implements(np.real)
def real(val: Value) -> Any:
    level_of((val,))
    return _part(val, "real") if val._array.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Value) -> Any:
    if val._array.dtype.kind == "c":
        return _part(val, "imag")
    zero = zeros_like(val, order="A")
    zero._array.flags.writeable = False
    zero._is_scalar, zero._is_weak = val._is_scalar, val._is_weak
    return zero


def _part(a: Value, name: str) -> Any:
    part = take_view(a, getattr, name)
    part._is_scalar, part._is_weak = a._is_scalar, a._is_weak
    return part


def _one_or_many(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments


ATTRIBUTES.update(
    T=property(transpose),
    mT=property(FUNCTIONS[np.matrix_transpose]),
    real=property(real, lambda a, source: real(a).__setitem__(..., source)),
    imag=property(imag, lambda a, source: imag(a).__setitem__(..., source)),
    transpose=lambda a, *axes: transpose(a, _one_or_many(axes) if axes else None),
    reshape=lambda a, *shape, **options: reshape(a, _one_or_many(shape), **options),
)
