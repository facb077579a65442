"""Reading and assigning by index."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensorops._autodiff.pointwise import wide
from tensorops._autodiff.registry import Linear, Rule, implements, take_view
from tensorops._autodiff.rules.buffers import assign, deliver, fitted, tracked_like
from tensorops._autodiff.rules.places import (
    Index,
    Places,
    arrays_in,
    last_visits,
    read_index,
    spelling,
)
from tensorops._ext.calls import (
    Value,
    accumulate,
    array_of,
    as_result,
    as_target,
    level_of,
    link_elements,
    new_buffer,
    overlaps,
    overlaps_itself,
    private_copy,
)
from tensorops._ext.tape import apply_rule, write_by_rule


@implements(method="__getitem__")
def get_item(a: Value, index: Any) -> Any:
    index, is_basic = read_index(index)
    if not is_basic:
        return _gather(a, index, a._array[index])
    if ... in index:
        return take_view(a, operator.getitem, index)
    view = take_view(a, operator.getitem, (*index, ...))
    if view._array.ndim:
        return view
    scalar = new_buffer(level_of((a,)), np.array(view._array[()]))
    link_elements("indexing", scalar, view, None, 1, 0)
    return as_result(scalar)


@implements(method="__setitem__")
def set_item(a: Value, index: Any, source: Any) -> None:
    if a._is_scalar:
        raise TypeError("a tracked scalar is a snapshot, and cannot be assigned to")
    index, is_basic = read_index(index)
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
    given, mode = np.asarray(indices, np.intp), "wrap" if mode in ("raise", None) else mode
    places = np.ravel_multi_index((given.ravel(),), (count,), mode).reshape(given.shape)
    index: Index
    if axis is None:
        index = tuple(x.reshape(places.shape) for x in np.unravel_index(places.ravel(), a.shape))
    else:
        index = (*[slice(None)] * axis, places)
    return deliver("take", _gather(a, index, taken), out)


def _gather(a: Value, index: Index, taken: Any) -> Any:
    """Track `taken`, which NumPy has read from a[index]."""
    result = new_buffer(level_of((a,)), np.asarray(taken))
    result._is_scalar = not isinstance(taken, np.ndarray)
    # As inputs, the index's arrays are compared between the two runs of a checkpoint.
    apply_rule(_Gather(index), (a, *arrays_in(index)), (result,))
    return result


class _Gather(Rule):
    name = "indexing"

    def __init__(self, index: Index) -> None:
        self.index, self.settings = index, spelling(index)

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        d, target = cotangents[0], targets[0]
        last = last_visits(target.shape, self.index, d.shape)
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
    as_target("assignment", "the target", a)
    if a.size >= 1024 and 0 < 2 * selection.size <= a.size:
        places = Places(a.shape, index)
        if math.prod(places.form) <= max(16, selection.size // 4096):
            _assign_slices(a, places, source, selection.shape)
            return
    rule = _Scatter(index, last_visits(a.shape, index, selection.shape))
    write_by_rule(rule, (source, *arrays_in(index)), a, rule.write)


def _assign_slices(a: Value, places: Places, source: Any, selected: tuple[int, ...]) -> None:
    """A few places, such as two rows, go one by one. The tape then looks at no more than them."""
    source = np.broadcast_to(private_copy(source) if overlaps(source, a) else source, selected)
    for there, here in places.one_by_one():
        target = get_item(a, there if ... in there else (*there, ...))
        assign(target, source[(*here, ...)].reshape(target.shape))


class _Scatter(Rule):
    """target[index] = source. Of several elements for one place, only the last counts."""

    name = "assignment"

    def __init__(self, index: Index, last: np.ndarray | None) -> None:
        self.index, self.settings = index, spelling(index)
        self.counts = None if last is None else last == np.arange(last.size).reshape(last.shape)

    def write(self, target: Any, source: Any, *arrays: Any) -> None:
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
