"""Norms. The value is NumPy's, but the gradient is right even where that leaves the range."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import Pointwise, flat, wide
from tensorops._autodiff.registry import Rule, implements, read_data, refuse
from tensorops._autodiff.rules.elementwise import over, with_smooth_square
from tensorops._autodiff.rules.reductions import Axes, reduced, reduced_axes, ties
from tensorops._ext.calls import Memo, Value, array_of

# In a finite length above these, no square that counts has lost digits.
_SHORTEST = {code: np.sqrt(np.finfo(code).tiny / np.finfo(code).eps).item() for code in "efdg"}


@implements(np.linalg.norm)
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    axes = reduced_axes(x._array.ndim, axis)
    if ord is not None and len(axes) == 2 and not (isinstance(ord, str) and ord != "nuc"):
        refuse(
            f"np.linalg.norm of a matrix with ord={ord!r}",
            "Write it with np.linalg.svdvals, or with abs, sum and max",
        )
    kept = np.asarray(np.linalg.norm(x._array, ord, axis, keepdims=True))
    order = 2 if ord is None or isinstance(ord, str) else float(ord)
    if order == 0:  # a count
        return flat(x, np.linalg.norm(read_data(x), ord, axis, keepdims))
    is_plain = order == 2 and _is_in_range(kept, x._array, axes)
    rule = _length_rule(axes) if is_plain else _scaled_rule(order, axes)
    result = reduced(rule, x, kept, axes, keepdims)
    return with_smooth_square(result, x, axes, keepdims) if order == 2 else result


def _is_in_range(lengths: np.ndarray, x: np.ndarray, axes: Axes) -> bool:
    if np.count_nonzero(lengths) < lengths.size:  # those of zero vectors are exact
        lengths = lengths[x.any(axes, keepdims=True)]
    shortest = _SHORTEST[lengths.dtype.char]
    values = lengths.ravel().tolist() if lengths.size < 32 else (lengths.min(), lengths.max())
    return all(shortest < value < np.inf for value in values)


@Memo
def _length_rule(axes: Axes) -> Rule:
    return Pointwise(
        "norm",
        [lambda d, x, out: (d * over(x, out).conjugate()).real],
        [lambda d, x, out: d * over(x, out)],
        settings=str(axes),
    )


@Memo
def _scaled_rule(order: float, axes: Axes) -> Rule:
    gradient: Callable[[Any], Any] = functools.partial(_gradient, order, axes)
    return Pointwise(
        "norm",
        [lambda d, x: (d * gradient(x).conjugate()).real],
        [lambda d, x: d * gradient(x)],
        tiled=False,
        leaves_gaps=np.isinf(order),
        settings=f"{order} {axes}",
    )


def _gradient(order: float, axes: Axes, x: Any) -> Any:
    """It does not depend on x's scale, so x is first brought to a scale of 1."""
    if order == 1:
        return np.sign(x)
    sizes = abs(array_of(x))
    if order > 0:
        scale = sizes.max(axes, keepdims=True, initial=0)
    else:
        scale = sizes.min(axes, keepdims=True, initial=np.inf)
    if np.isinf(order):
        chosen, count = ties(sizes, scale, axes)
        return np.where(chosen, np.sign(x) / count, 0)
    # By a power of two, in two steps: a subnormal scale has no reciprocal.
    exponent, one = np.frexp(scale)[1], wide(sizes.dtype).type(1)
    y = x * np.ldexp(one, -(exponent // 2)) * np.ldexp(one, exponent // 2 - exponent)
    if order == 2:
        squares = (y * y.conjugate()).real.sum(axes, keepdims=True)
        return y / np.sqrt(squares + (squares == 0))
    is_zero = (sizes == 0) | (scale == 0)
    ratios = np.where(is_zero, 1, abs(y) / np.where(scale == 0, 1, np.frexp(scale)[0]))
    powers = np.where(is_zero, 0, ratios**order).sum(axes, keepdims=True)
    weights = ratios ** (order - 1) * (powers + (powers == 0)) ** (1 / order - 1)
    return np.where(is_zero, 0, np.sign(x) * weights)
