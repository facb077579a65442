"""New buffers, copies, conversions and assignment."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import PYTHON_NUMBERS, read_operand
from tensorops._autodiff.registry import (
    ATTRIBUTES,
    CREATORS,
    implements,
    refuse_plain_target,
    take_view,
)
from tensorops._ext.calls import (
    Level,
    Value,
    array_of,
    as_input,
    as_operand,
    as_target,
    copy_into,
    level_of,
    link_elements,
    new_buffer,
    update_elements,
    view_of,
)
from tensorops._ext.tape import note_use
from tensorops._notation.products import check_broadcast, plain


def adopt(level: Level | None, data: np.ndarray) -> Any:
    """A new array as a tracked constant. A mask stays plain, as that of a comparison is."""
    return data if data.dtype.kind == "b" else new_buffer(level, data)


def link(caller: str, target: Any, source: Any, index: Any = ...) -> None:
    """Record that NumPy has copied `source` into this part of a new array."""
    if isinstance(source, Value) and isinstance(target, Value):
        source = source if target._array.dtype.kind == "c" else source.real
        if index is ...:
            link_elements(caller, target, source, None, 1, 0)
        else:  # β = 1 spares the pullback from clearing the part
            link_elements(caller, view_of(target, target._array[(*index, ...)]), source, None, 1, 1)
    else:
        note_use(level_of((target, source)), source)


# Zeros for `empty_like` too: a NaN in a part that is never written could reach a gradient as 0·NaN.
@implements(np.zeros_like, np.empty_like)
def zeros_like(
    a: Value,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    **more: Any,
) -> Any:
    level, data = level_of((a,)), a._array
    if order == "K" and data.flags.c_contiguous and not more:
        # Unlike `zeros_like`, this leaves untouched pages unmapped.
        shape = data.shape if shape is None else shape
        return adopt(level, np.zeros(shape, data.dtype if dtype is None else dtype))
    return adopt(level, np.zeros_like(data, dtype, order, subok, shape, **more))


@implements(np.ones_like)
def ones_like(a: Value, *args: Any, **options: Any) -> Any:
    return adopt(level_of((a,)), np.ones_like(a._array, *args, **options))


@implements(np.full_like)
def full_like(a: Value, fill_value: Any, *args: Any, **options: Any) -> Any:
    if type(fill_value) in (list, tuple):
        fill_value = as_array("full_like", "fill_value", fill_value)
    data = np.full_like(a._array, plain(fill_value), *args, **options)
    result = adopt(level_of((a, fill_value)), data)
    link("full_like", result, fill_value)
    return result


def _create(function: Callable[..., Any], like: Value, *args: Any, **options: Any) -> Any:
    return adopt(level_of((like,)), function(*args, **options))


CREATORS.update({f: functools.partial(_create, f) for f in (np.zeros, np.ones, np.eye)})
CREATORS[np.empty] = CREATORS[np.zeros]


def _array(like: Value, object: Any, dtype: Any = None, **options: Any) -> Any:
    leaves = list(_leaves(object, ()))
    data = np.array(_without_tracking(object), dtype, **options)
    if options.get("copy", True) is not True and not isinstance(object, (list, tuple)):
        if not isinstance(object, Value):
            data = data.copy("K")  # a tracked array never shares the memory of a plain one
        elif np.may_share_memory(data, object._array):
            return take_view(object, np.array, dtype, **options)
    if data.dtype.kind in "iu" and not any(isinstance(leaf, Value) for _, leaf in leaves):
        return data
    result = adopt(level_of([like, *[leaf for _, leaf in leaves]]), np.asarray(data))
    for index, leaf in leaves:
        leading = data.ndim - len(index) - getattr(leaf, "ndim", 0)  # axes that `ndmin` adds
        link("array", result, leaf, (0,) * leading + index)
    return result


CREATORS[np.array] = _array


def as_array(caller: str, name: str, value: Any) -> Any:
    """`as_operand`, where lists may hold tracked values."""
    try:
        return as_operand(caller, name, value)
    except TypeError:
        leaf = next((leaf for _, leaf in _leaves(value, ()) if isinstance(leaf, Value)), None)
        if leaf is None:
            raise
    return _array(leaf, value)


def _leaves(nest: Any, index: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Any]]:
    """What nested lists hold, each after its index."""
    if isinstance(nest, (list, tuple)):
        for i, item in enumerate(nest):
            yield from _leaves(item, (*index, i))
    else:
        yield index, nest


def _without_tracking(nest: Any) -> Any:
    if isinstance(nest, (list, tuple)):
        return [_without_tracking(item) for item in nest]
    return array_of(nest) if isinstance(nest, Value) else read_operand("array", nest)


@implements(np.copy)
def copy(a: Value, order: Any = "K", subok: bool = False) -> Any:
    """A tracked array with memory of its own."""
    result = new_buffer(level_of((a,)), np.empty_like(a._array, order=order))
    copy_into("copy", result, a)
    return result


@implements(method="copy")
def duplicate(a: Value, order: Any = "C") -> Any:
    """The copy of a scalar is a scalar."""
    result = copy(a, order)
    result._is_scalar, result._is_weak = a._is_scalar, a._is_weak
    return result


ATTRIBUTES["__copy__"] = ATTRIBUTES["__deepcopy__"] = lambda a, memo=None: duplicate(a, "K")


@implements(method="astype")
def astype(a: Value, dtype: Any, *args: Any, **options: Any) -> Any:
    level, data = level_of((a,)), a._array.astype(dtype, *args, **options)
    if data is a._array and not a._is_weak:
        return a
    result = adopt(level, data.copy() if data is a._array else data)
    link("astype", result, a)
    if not isinstance(result, Value):
        return result[()] if a._is_scalar else result
    result._is_scalar = a._is_scalar
    return result


@implements(np.astype)
def _astype(x: Value, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    return astype(x, dtype, copy=copy)


@implements(method="fill")
def fill(a: Value, value: Any) -> None:
    if np.ndim(value):
        raise ValueError(f"fill: the value must be a scalar, not of shape {np.shape(value)}")
    assign(a, value)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    if not isinstance(dst, Value):
        refuse_plain_target()
    source = as_source("copyto", "src", src, dst.dtype)
    given = as_source("copyto", "src", plain(src), dst.dtype).dtype
    if not np.can_cast(given, dst.dtype, casting):
        raise TypeError(f"copyto: cannot cast {given} to {dst.dtype} under the rule {casting!r}")
    if source.dtype.kind == "c" != dst.dtype.kind:
        source = source.astype(dst.dtype)
    if where is not True:
        mask = as_input("copyto", "where", where).astype(bool, casting="safe", copy=False)
        source = np.where(mask, source, dst)
    assign(dst, source)


def as_source(caller: str, name: str, source: Any, dtype: np.dtype) -> Any:
    """A Python number takes the target's precision, which also keeps integers on the fast path."""
    if type(source) in PYTHON_NUMBERS:
        return np.asarray(source, np.result_type(dtype, source))
    return as_array(caller, name, source)


def fitted(source: Any, place: np.ndarray, dtype: np.dtype) -> Any:
    """The value of an assignment, as an operand that broadcasts to the shape of `place`."""
    source = as_source("assignment", "the value", source, dtype)
    extra = source.ndim - place.ndim
    if extra > 0 and set(source.shape[:extra]) == {1}:  # NumPy allows such leading axes
        source = source.reshape(source.shape[extra:])
    check_broadcast("assignment", source, place)
    return source


def check_real(caller: str, source: Any, target: Value) -> None:
    if source.dtype.kind == "c" != target._array.dtype.kind:
        raise TypeError(
            f"{caller}: a complex value cannot be stored in an array of dtype {target.dtype}. Take "
            "its .real, or make the array complex with astype"
        )


def assign(target: Value, source: Any) -> None:
    """target[...] = source."""
    caller, source = "assignment", fitted(source, target._array, target._array.dtype)
    as_target(caller, "the target", target)
    check_real(caller, source, target)
    if isinstance(source, Value) and _is_same_view(source, target):
        level_of((target, source))
        return  # the second half of `x[i] += y`
    update_elements(caller, target, source, None, 1, 0)


def _is_same_view(source: Value, target: Value) -> bool:
    first, second = source._array, target._array
    return (
        (first.base is second or first.base is second.base is not None)
        and first.strides == second.strides
        and first.__array_interface__ == second.__array_interface__
        and level_of((source,)) is level_of((target,))
    )


def store(caller: str, target: Value, result: Any) -> None:
    """Put a function's result into its `out`."""
    check_broadcast(caller, result, target._array)
    assign(target, result)


def deliver(caller: str, result: Any, out: Any) -> Any:
    """What a function with `out=` returns. Unlike a ufunc's, its result is never broadcast."""
    if out is None:
        return result
    if not isinstance(out, Value):
        refuse_plain_target()
    if result.shape != out.shape:
        raise ValueError(f"{caller}: cannot store shape {result.shape} in shape {out.shape}")
    assign(as_target(caller, "out", out), result)
    return out


def tracked_like(caller: str, a: Any, out: Any) -> Any:
    """The input of a function, which may be plain if it came here because `out` is tracked."""
    if isinstance(a, Value):
        return a
    if not isinstance(out, Value):
        refuse_plain_target()
    data = as_input(caller, "a", a)
    return new_buffer(level_of((out,)), data.astype(np.result_type(data, out.dtype)))
