"""The nonlinear ufuncs, each by its derivative."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import Pointwise, flat, pointwise, with_rule
from tensorops._autodiff.registry import implements, read_data
from tensorops._ext.calls import Value, array_of, link_elements
from tensorops._ext.tape import note_squares, noted_squares

pointwise(np.sqrt, lambda d, out: d / (2 * out))
pointwise(np.reciprocal, lambda d, out: -d * out * out)
pointwise(np.exp, lambda d, out: d * out)
pointwise(np.expm1, lambda d, x: d * np.exp(x))
pointwise(np.log, lambda d, x: d / x)
pointwise(np.log1p, lambda d, x: d / (1 + x))
pointwise(np.log2, lambda d, x: d / math.log(2) / x)
pointwise(np.log10, lambda d, x: d / math.log(10) / x)
pointwise(np.sin, lambda d, x: d * np.cos(x))
pointwise(np.cos, lambda d, x: -d * np.sin(x))
pointwise(np.tan, lambda d, out: d * (1 + out * out))
pointwise(np.sinh, lambda d, x: d * np.cosh(x))
pointwise(np.cosh, lambda d, x: d * np.sinh(x))
pointwise(np.tanh, lambda d, x: d * _sech_squared(x))
pointwise(np.arcsin, lambda d, x: d / _cos_of_arcsin(x))
pointwise(np.arccos, lambda d, x: -d / _cos_of_arcsin(x))
pointwise(np.arctan, lambda d, x: _over_one_plus_square(d, x))
pointwise(np.hypot, lambda d, x, out: d * over(x, out), lambda d, y, out: d * over(y, out))
pointwise(
    np.arctan2,
    lambda d, x, y: _over_squared_radius(d, y, x),
    lambda d, x, y: -_over_squared_radius(d, x, y),
)

_absolute = with_rule(
    np.absolute,
    Pointwise(
        "absolute", [lambda d, x: (d * np.sign(x).conjugate()).real], [lambda d, x: d * np.sign(x)]
    ),
)
_square = with_rule(np.square, Pointwise("square", [lambda d, x: 2 * d * x]))
_power = with_rule(
    np.power,
    Pointwise(
        "power", [lambda d, x, y: _in_base(d, x, y), lambda d, x, out: _in_exponent(d, x, out)]
    ),
)


@implements(np.absolute)
def absolute(x: Any) -> Any:
    return with_smooth_square(_absolute(x), x, (), False)


def with_smooth_square(lengths: Value, x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """`lengths` are those of `x` along `axes`. At 0 they have no derivative, but their squares do.

    The chain rule would give |x|² a second derivative of 0 there. So where a higher order may be
    taken, a square gets its derivatives from x·conj(x).
    """
    if isinstance(lengths._primal, Value) and not lengths._array.all():
        with np.errstate(all="ignore"):
            note_squares(lengths, (x * x.conjugate()).real.sum(axes, keepdims=keepdims))
    return lengths


@implements(np.square)
def square(x: Any) -> Any:
    return _square(x) if noted_squares(x) is None else _smooth_square(x)


@implements(np.power)
def power(x: Any, y: Any) -> Any:
    if noted_squares(x) is not None and type(y) in (int, float) and y == 2:
        return _smooth_square(x)
    return _power(x, y)


def _smooth_square(lengths: Value) -> Any:
    result = flat(lengths, np.square(read_data(lengths)))
    link_elements("square", result, noted_squares(lengths), None, 1, 0)
    return result


def over(x: Any, length: Any) -> Any:
    """x / length, which is to be 0 where both are."""
    return x / (length + (length == 0))


def _sech_squared(x: Any) -> Any:
    """1 − tanh² would lose every digit in the tails, and cosh would overflow."""
    decay = np.exp(np.copysign(2, -array_of(x).real) * x)
    return 4 * decay / np.square(1 + decay)


def _cos_of_arcsin(x: Any) -> Any:
    """√(1 − x²). The negations keep the sign of a zero imaginary part, which picks the branch."""
    return np.sqrt(-(x - 1)) * np.sqrt(-(-x - 1))


def _over_one_plus_square(d: Any, x: Any) -> Any:
    """d / (1 + x²), where x² may overflow."""
    size = np.abs(array_of(x))
    if size.max(initial=0) < np.sqrt(np.finfo(size.dtype).max) / 2:
        return d / (1 + x * x)
    unit = np.where(np.isfinite(size) & (size > 1), size, 1)
    return d / unit / (np.square(1 / unit) + np.square(x / unit)) / unit


def _over_squared_radius(d: Any, x: Any, y: Any) -> Any:
    radius = np.hypot(x, y)
    return over(d * over(x, radius), radius)


def _in_base(d: Any, x: Any, y: Any) -> Any:
    if type(y) in (int, float) and y == 2:
        return 2 * d * x
    if type(y) in (int, float) and y < 0:
        return d * y * x**y / x  # the slope alone leaves the range long before the value does
    # An exponent of 0 must give 0 and not 0·∞. But a tracked one needs the slope beside 0 as well.
    is_lowered = (y != 0) | (x != 0) if isinstance(y, Value) else y != 0
    slope = y * x ** (y - d.real.dtype.type(1) * is_lowered)
    return _scaled(d, slope) if isinstance(slope, Value) else d * slope


def _in_exponent(d: Any, x: Any, out: Any) -> Any:
    """A base of 0 gives 0. The logarithm is in the result's dtype, which may be complex."""
    return d * out * np.log(x + out.dtype.type(1) * (x == 0))


def _zero_or_product(d: Any, slope: Any) -> Any:
    return d * np.where((d == 0) & ~np.isfinite(slope), 0, slope)


# d·slope, where a zero in `d` also hides an infinite derivative of the slope, as of x^1.5 at 0.
_scaled: Callable[[Any, Any], Any] = with_rule(
    _zero_or_product, Pointwise("power", [lambda d, y: _scaled(d, y), lambda d, x: _scaled(x, d)])
)


def _turn(d: Any, x: Any) -> Any:
    """Only the part of `d` across x turns x/|x|. As a real map, this is its own adjoint."""
    unit = np.sign(x)
    return 1j * unit * over((d * unit.conjugate()).imag, abs(x))


_complex_sign = with_rule(np.sign, Pointwise("sign", [_turn], [_turn]))


@implements(np.sign)
def sign(x: Any) -> Any:
    return _complex_sign(x) if x.dtype.kind == "c" else flat(x, np.sign(read_data(x)))


@implements(np.angle)
def angle(z: Value, deg: bool = False) -> Any:
    radians = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / np.pi) if deg else radians
