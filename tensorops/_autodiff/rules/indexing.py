"""Reading and assigning by index."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensorops._autodiff.pointwise import wide
from tensorops._autodiff.registry import Linear, Rule, implements, take_view
from tensorops._autodiff.rules.buffers import assign, copy, deliver, fitted, tracked_like
from tensorops._ext import tape
from tensorops._ext.calls import (
    Value,
    accumulate,
    array_of,
    as_result,
    level_of,
    new_buffer,
    overlaps_itself,
)
from tensorops._ext.tape import apply_rule

Index = tuple[Any, ...]

_BASIC = frozenset([int, slice, type(None), type(...)])


def _read_index(index: Any) -> tuple[Index, bool]:
    """The index as a tuple, and whether it has no array."""
    items = index if isinstance(index, tuple) else (index,)
    if _BASIC.issuperset(map(type, items)):
        return items, True
    items = tuple(map(_read_item, items))
    return items, _BASIC.issuperset(map(type, items))


def _read_item(item: Any) -> Any:
    """Arrays are copied, since the user may change theirs before the pullback reads it."""
    if type(item) in _BASIC:
        return item
    if isinstance(item, Value):
        raise IndexError("an index must be made of integers or booleans, not of tracked values")
    if isinstance(item, np.ndarray):
        return np.array(item, order="C")
    if hasattr(item, "__index__") and np.ndim(item) == 0 and not isinstance(item, (bool, np.bool)):
        return operator.index(item)
    array = np.array(item, order="C")
    return array if array.size else array.astype(np.intp)


@implements(method="__getitem__")
def get_item(a: Value, index: Any) -> Any:
    index, is_basic = _read_index(index)
    if not is_basic:
        return _gather(a, index, a._array[index])
    if ... in index:
        return take_view(a, operator.getitem, index)
    view = take_view(a, operator.getitem, (*index, ...))
    return view if view._array.ndim else as_result(copy(view))


@implements(method="__setitem__")
def set_item(a: Value, index: Any, source: Any) -> None:
    if a._is_scalar:
        raise TypeError("a tracked scalar is a snapshot, and cannot be assigned to")
    index, is_basic = _read_index(index)
    if is_basic:
        assign(take_view(a, operator.getitem, index if ... in index else (*index, ...)), source)
    else:
        _scatter(a, index, source)


@implements(np.take, method="take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    a = tracked_like("take", a, out)
    taken = a._array.take(indices, axis, mode=mode)
    a = a if a.ndim else a.reshape(1)
    axis = None if axis is None else normalize_axis_index(axis, a.ndim)
    count = max(a.size if axis is None else a.shape[axis], 1)
    places = np.array(indices, np.intp, order="C")
    places = np.asarray(places.clip(0, count - 1) if mode == "clip" else places % count)
    if axis is None:
        index = tuple(x.reshape(places.shape) for x in np.unravel_index(places.ravel(), a.shape))
    else:
        index = (*[slice(None)] * axis, places)
    return deliver("take", _gather(a, index, taken), out)


def _gather(a: Value, index: Index, taken: Any) -> Any:
    """Track `taken`, which NumPy has read from a[index]."""
    result = new_buffer(level_of((a,)), np.asarray(taken))
    result._is_scalar = not isinstance(taken, np.ndarray)
    apply_rule(_Gather(index), (a,), (result,))
    return result


class _Gather(Rule):
    name = "indexing"

    def __init__(self, index: Index) -> None:
        self.index = index

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (d,), (target,) = cotangents, targets
        last = _last_visits(target.shape, self.index, d.shape)
        terms = d if last is None else _pooled(d, last)
        if overlaps_itself(array_of(target)):  # a broadcast view, which cannot be assigned to
            spread = np.zeros_like(target)
            spread[self.index] = terms
            accumulate(self.name, target, spread)
        else:
            target[self.index] += terms

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        accumulate(self.name, targets[0], tangents[0][self.index])


def _scatter(a: Value, index: Index, source: Any) -> None:
    selection = np.broadcast_to(False, a.shape)[index]
    source = fitted(source, selection, a.dtype)
    if not np.can_cast(source.dtype, a.dtype, "same_kind") and source.dtype != object:
        raise TypeError(f"assignment: {source.dtype} cannot be stored in dtype {a.dtype}")
    if not isinstance(source, Value):
        source = np.asarray(source, a.dtype)
    rule = _Scatter(index, _last_visits(a.shape, index, selection.shape))
    tape.write_by_rule(rule, (source,), a, rule.write)


class _Scatter(Rule):
    """target[index] = source. Of several elements for one place, only the last counts."""

    name = "assignment"

    def __init__(self, index: Index, last: np.ndarray | None) -> None:
        self.index = index
        self.counts = None if last is None else last == np.arange(last.size).reshape(last.shape)

    def write(self, target: Any, source: Any) -> None:
        # NumPy goes through the elements in memory order, which must be the order of `counts`.
        target[self.index] = source if self.counts is None else np.copy(source, "C")

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        if targets[0] is None:
            cotangents[0][self.index] = 0
            return
        d = cotangents[0][self.index]
        cotangents[0][self.index] = 0
        accumulate(self.name, targets[0], d if self.counts is None else np.where(self.counts, d, 0))

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        self.write(targets[0], 0 if tangents[0] is None else tangents[0])


def _last_visits(shape: tuple[int, ...], index: Index, taken: tuple[int, ...]) -> Any:
    """For each element taken, the flat position of the last one from the same place.

    None if no place is visited twice. The work follows the size of the index, not of the array.
    """
    if not math.prod(taken) or not any(_has_integers(item) for item in index):
        return None
    extents, reduced = _without_slices(shape, index)
    places = np.empty(extents, np.intp)
    form = places[reduced].shape
    order = np.arange(math.prod(form)).reshape(form)
    places[reduced] = order
    last = places[reduced]
    if (last == order).all():
        return None
    positions = np.arange(math.prod(taken)).reshape(taken)
    corner = positions[tuple(map(slice, form))]
    return positions + (corner.ravel()[last] - corner)


def _has_integers(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind != "b" and item.size > 1


def _without_slices(shape: tuple[int, ...], index: Index) -> tuple[list[int], Index]:
    """The shape and the index, with every axis that no array indexes cut to one element."""
    widths = [_axes_used(item) for item in index]
    extents, axis = [1] * len(shape), 0
    for item, width in zip(index, widths, strict=True):
        if isinstance(item, np.ndarray):
            extents[axis : axis + width] = shape[axis : axis + width]
        axis += len(shape) - sum(widths) if item is ... else width
    return extents, tuple({int: 0, slice: slice(None)}.get(type(item), item) for item in index)


def _axes_used(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return 0 if item is None or item is ... else 1


def _pooled(d: Any, last: np.ndarray) -> Any:
    """Each element replaced by the sum of those from its place. This is its own adjoint."""
    data = array_of(d)
    totals = np.zeros(data.size, wide(data.dtype))
    np.add.at(totals, last.ravel(), data.astype(totals.dtype, order="C", copy=False).ravel())
    result = new_buffer(level_of((d,)), totals[last])

    def pool(d: Any) -> Any:
        return _pooled(d, last)

    apply_rule(Linear("indexing", pool, pool), (d,), (result,))
    return result
