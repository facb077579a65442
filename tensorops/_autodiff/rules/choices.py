"""Functions that take each element from one operand or another.

Their terms are selected and not multiplied by 0, so a NaN on the other side stays there.
"""

from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import Partial, Pointwise, compute, with_rule
from tensorops._autodiff.registry import implements, read_data
from tensorops._ext.calls import Value, array_of, as_input, level_of, private_copy
from tensorops._ext.tape import apply_rule


def _choice(name: str, partials: list[Partial]) -> Pointwise:
    return Pointwise(name, partials, partials, leaves_gaps=True)


_SIDES = [lambda d, z: np.where(z, d, 0), lambda d, z: np.where(z, 0, d)]
_WHERE = _choice("where", _SIDES)


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    mask = as_input("where", "the condition", read_data(condition)).astype(bool, copy=False)
    if level_of(choices) is None:
        return np.where(mask, *choices)
    (_, x, y), result = compute(np.where, (mask, *choices))
    result._is_scalar = False
    # The user may change their mask before the pullback reads it.
    apply_rule(_WHERE, (x, y, private_copy(mask)), (result,))
    return result


@implements(np.triu)
def triu(m: Value, k: int = 0) -> Any:
    return where(_lower(m, k - 1), np.zeros(1, m.dtype), m)


@implements(np.tril)
def tril(m: Value, k: int = 0) -> Any:
    return where(_lower(m, k), m, np.zeros(1, m.dtype))


def _lower(m: Value, k: int) -> np.ndarray:
    return np.tri(m.shape[-2:][0], m.shape[-1], k, dtype=bool)


def _share(d: Any, own: Any, other: Any, beats: np.ufunc) -> Any:
    """All of `d` where its own operand wins, as a NaN does, and half at a tie."""
    with np.errstate(invalid="ignore"):
        wins, ties = beats(own, other) | (own != own), own == other
    return np.where(wins, d, np.where(ties, d / 2, 0) if np.any(ties) else 0)


def _extremum(ufunc: np.ufunc, beats: np.ufunc) -> None:
    partials = [
        lambda d, x, y: _share(d, array_of(x), array_of(y), beats),
        lambda d, x, y: _share(d, array_of(y), array_of(x), beats),
    ]
    implements(ufunc)(with_rule(ufunc, _choice(ufunc.__name__, partials)))


_extremum(np.maximum, np.greater)
_extremum(np.minimum, np.less)


def _through_top(d: Any, x: Any, low: Any, high: Any) -> Any:
    return _share(d, np.maximum(array_of(x), array_of(low)), array_of(high), np.less)


# Those of minimum(maximum(x, y), z).
_BOUNDS = [
    lambda d, x, y, z: _share(_through_top(d, x, y, z), array_of(x), array_of(y), np.greater),
    lambda d, x, y, z: _share(_through_top(d, x, y, z), array_of(y), array_of(x), np.greater),
    lambda d, x, y, z: _share(d, array_of(z), np.maximum(array_of(x), array_of(y)), np.less),
]
_clip = with_rule(np.clip, _choice("clip", _BOUNDS))
# `plain.clip(tracked, tracked)` calls this ufunc, which has no public name.
implements(np._core.umath.clip)(_clip)  # type: ignore[attr-defined]


@implements(np.clip, method="clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **options: Any) -> Any:
    low, high = options.pop("min", a_min), options.pop("max", a_max)
    if low is None and high is None:
        return np.positive(a, out=out, **options)
    if high is None:
        return np.maximum(a, low, out=out, **options)
    if low is None:
        return np.minimum(a, high, out=out, **options)
    if options:
        return np.minimum(np.maximum(a, low, **options), high, out=out, **options)
    result = _clip(a, low, high)
    return result if out is None else np.positive(result, out=out)
