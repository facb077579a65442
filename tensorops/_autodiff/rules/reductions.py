"""Sums, products and extremes along axes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensorops._autodiff.pointwise import Pointwise, wide
from tensorops._autodiff.registry import Linear, Rule, implements
from tensorops._autodiff.rules.buffers import deliver, tracked_like
from tensorops._ext.calls import (
    Memo,
    Value,
    array_of,
    as_result,
    labelled_update,
    level_of,
    new_buffer,
    view_of,
)
from tensorops._ext.tape import apply_rule, note_use
from tensorops._notation.products import axis_order, empty_in_order, inverse

Axes = tuple[int, ...]


def reduced_axes(rank: int, axis: Any) -> Axes:
    if axis is None or (rank == 0 and axis in (0, -1)):
        return tuple(range(rank))
    return normalize_axis_tuple(axis, rank)


def reduced(rule: Rule, a: Value, kept: Any, axes: Axes, keepdims: bool) -> Any:
    """Track what NumPy has computed from `a` with keepdims=True."""
    data = np.asarray(kept)
    result = new_buffer(level_of((a,)), data)
    apply_rule(rule, (a,), (result,))
    return as_result(result if keepdims else view_of(result, data.squeeze(axes)))


@implements(np.sum, method="sum")
def total(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    if out is not None:
        a = tracked_like("sum", a, out)
        dtype = np.result_type(a.dtype, out.dtype) if dtype is None else dtype
        return deliver("sum", total(a, axis, dtype, None, keepdims, initial, where), out)
    if where is not True:
        a = _masked(a, where, 0)
    if dtype is not None and not np.can_cast(a.dtype, dtype, "same_kind"):
        a = a.astype(dtype)
    data = a._array
    shape, labels, order = _sum_form(
        data.shape, data.strides, reduced_axes(data.ndim, axis), keepdims
    )
    dtype = data.dtype.type if dtype is None else dtype
    empty = np.empty(shape, dtype) if order is None else empty_in_order(shape, order, dtype)
    result = labelled_update("sum", new_buffer(level_of((a,)), empty), labels, a, range(data.ndim))
    if initial is not None:
        result += initial
    return as_result(result)


@Memo
def _sum_form(shape: Axes, strides: Axes, summed: Axes, keepdims: bool) -> tuple[Any, Any, Any]:
    """The result's shape, its labels, and the order of its axes in memory unless that is C's."""
    axes = [i for i in range(len(shape)) if keepdims or i not in summed]
    order: list[int] = []
    if sum(i not in summed for i in axes) > 1:
        order = [axes.index(i) for i in axis_order((shape, strides)) if i in axes]
    return (
        [1 if i in summed else shape[i] for i in axes],
        [i + len(shape) if i in summed else i for i in axes],
        None if order == sorted(order) else order,
    )


def _masked(a: Value, where: Any, neutral: Any) -> Any:
    mask = np.broadcast_to(np.asarray(where).astype(bool, casting="safe", copy=False), a.shape)
    return np.where(mask, a, np.asarray(neutral, a.dtype))


@implements(np.mean, method="mean")
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    a = tracked_like("mean", a, out)
    axes, dtype = reduced_axes(a.ndim, axis), np.dtype(a.dtype.type if dtype is None else dtype)
    working = np.promote_types(dtype, np.float32) if dtype.kind == "f" else dtype
    count: Any = math.prod(a.shape[i] for i in axes)
    result = total(a, axes, working, None, keepdims, None, where)
    if where is not True:
        count = np.broadcast_to(where, a.shape).sum(axes, keepdims=keepdims)
    result /= count
    return deliver("mean", result.astype(dtype, copy=False), out)


def ties(x: Any, best: Any, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """Where the plain `x` reaches its extreme, which is NaN if it has one, and how many times."""
    chosen = x == best
    if np.isnan(best).any():
        chosen |= np.isnan(x)
    count = np.maximum(chosen.sum(axes, keepdims=True), 1)
    return chosen, count.astype(np.promote_types(x.real.dtype, np.float32))


@Memo
def _extreme_rule(name: str, axes: Axes) -> Rule:
    def partial(d: Any, x: Any, out: Any) -> Any:
        chosen, count = ties(array_of(x), array_of(out), axes)
        return np.where(chosen, d / count, 0)

    return Pointwise(name, [partial], [partial], tiled=False, leaves_gaps=True, settings=str(axes))


def _extreme(name: str, ufunc: np.ufunc) -> Callable[..., Any]:
    def apply(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = tracked_like(name, a, out)
        if where is not True:
            if initial is None:
                raise ValueError(f"{name}: where= needs initial= too")
            a = _masked(a, where, initial)
        axes = reduced_axes(a.ndim, axis)
        kept = ufunc.reduce(a._array, axes, keepdims=True, initial=initial)
        note_use(level_of((a,)), initial)
        return deliver(name, reduced(_extreme_rule(name, axes), a, kept, axes, keepdims), out)

    return apply


implements(np.max, np.amax, method="max")(_extreme("max", np.maximum))
implements(np.min, np.amin, method="min")(_extreme("min", np.minimum))


def _products_of_others(x: Any) -> Any:
    """Along the last axis. Pairs are multiplied in a tree, so nothing is divided by a zero."""
    others, paired = np.ones_like(x), x.shape[-1] // 2 * 2
    if paired:
        even, odd = x[..., 0:paired:2], x[..., 1:paired:2]
        outside = _products_of_others(np.concatenate([even * odd, x[..., paired:]], -1))
        others[..., 0:paired:2] = outside[..., : paired // 2] * odd
        others[..., 1:paired:2] = outside[..., : paired // 2] * even
        others[..., paired:] = outside[..., paired // 2 :]
    return others


@Memo
def _product_rule(axes: Axes) -> Rule:
    def partial(d: Any, x: Any) -> Any:
        kept = [i for i in range(x.ndim) if i not in axes]
        moved = x.transpose([*kept, *axes])
        rows = moved.reshape([*moved.shape[: len(kept)], math.prod(moved.shape[len(kept) :])])
        return d * _products_of_others(rows).reshape(moved.shape).transpose(inverse([*kept, *axes]))

    return Pointwise("prod", [partial], tiled=False, settings=str(axes))


@implements(np.prod, method="prod")
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = _converted("prod", a, dtype, out)
    if where is not True:
        a = _masked(a, where, 1)
    axes = reduced_axes(a.ndim, axis)
    result = reduced(_product_rule(axes), a, a._array.prod(axes, keepdims=True), axes, keepdims)
    if initial is not None:
        result = (result * initial).astype(result.dtype, copy=False)
    return deliver("prod", result, out)


def _converted(caller: str, a: Any, dtype: Any, out: Any) -> Any:
    """The input in the dtype to compute in, which a wider `out` widens."""
    a = tracked_like(caller, a, out)
    if dtype is None and out is not None:
        dtype = np.result_type(a.dtype, out.dtype)
    return a if dtype is None else a.astype(dtype, copy=False)


@implements(np.cumsum, method="cumsum")
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    a = _converted("cumsum", a, dtype, out)
    if axis is None or not a.ndim:
        a, axis = a.reshape(-1), axis or 0
    axis = operator.index(axis)  # a 0-d array could change before the pullback
    result = new_buffer(level_of((a,)), a._array.cumsum(axis))

    def forwards(d: Any) -> Any:
        return d.cumsum(axis, wide(d.dtype))

    def backwards(d: Any) -> Any:
        return np.flip(forwards(np.flip(d, axis)), axis)

    apply_rule(Linear("cumsum", forwards, backwards, str(axis)), (a,), (result,))
    return deliver("cumsum", result, out)
