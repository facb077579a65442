"""Functions that rearrange elements. Each gives a view where NumPy does."""

from typing import Any

import numpy as np

from tensorops._autodiff.registry import ATTRIBUTES, implements, take_view
from tensorops._autodiff.rules.buffers import copy, zeros_like
from tensorops._ext.calls import Value, level_of, link_elements, new_buffer, overlaps, view_of


@implements(np.transpose)
def transpose(a: Value, axes: Any = None) -> Any:
    return a if a._is_scalar and not axes else take_view(a, np.ndarray.transpose, axes)


@implements(np.reshape)
def reshape(a: Value, shape: Any, order: Any = "C") -> Any:
    level = level_of((a,))
    if a._is_scalar:
        a = copy(a)
    data = a._array
    if order in ("A", "a"):
        order = "F" if np.isfortran(data) else "C"
    reshaped = data.reshape(shape, order=order)
    if not reshaped.size or overlaps(reshaped, data):
        return view_of(a, reshaped)
    result = new_buffer(level, reshaped)
    unflattened = view_of(result, reshaped.reshape(data.shape, order=order))
    link_elements("reshape", unflattened, a, None, 1, 0)
    return result


@implements(np.real)
def real(val: Value) -> Any:
    level_of((val,))
    return _part(val, "real") if val._array.dtype.kind == "c" else val


@implements(np.imag)
def imag(val: Value) -> Any:
    if val._array.dtype.kind == "c":
        return _part(val, "imag")
    zero = zeros_like(val)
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
    real=property(real, lambda a, source: real(a).__setitem__(..., source)),
    imag=property(imag, lambda a, source: imag(a).__setitem__(..., source)),
    transpose=lambda a, *axes: transpose(a, _one_or_many(axes) if axes else None),
    reshape=lambda a, *shape, order="C": reshape(a, _one_or_many(shape), order),
)
