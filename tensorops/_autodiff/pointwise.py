"""Ufuncs on tracked values. NumPy computes them, and so decides their shapes and dtypes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import FUNCTIONS, Rule
from tensorops._ext import calls
from tensorops._ext.calls import Value, accumulate, array_of
from tensorops._ext.tape import apply_rule
from tensorops._notation.products import plain

PYTHON_NUMBERS = (float, int, complex, bool)

# From a derivative `d`, and from some of the inputs `x`, `y` and `z` and the result `out`, by name.
Partial = Callable[..., Any]

TILE_ELEMENTS = 1 << 15  # a partial holds a few temporaries of this size
_POSITIONS = {"x": 0, "y": 1, "z": 2, "out": -1}


def read_operand(caller: str, operand: Any) -> Any:
    """A tracked value, a plain array, or a number."""
    if isinstance(operand, Value) or type(operand) in PYTHON_NUMBERS:
        return operand
    array = calls.as_input(caller, "an operand", operand)
    return array if array.ndim else array[()]


def compute(function: Any, inputs: Sequence[Any]) -> tuple[list[Any], Any]:
    """The operands, and NumPy's result as a tracked value that so far is a constant."""
    level = calls.level_of(inputs)
    operands = [x if isinstance(x, Value) else read_operand(function.__name__, x) for x in inputs]
    result = calls.new_buffer(level, np.asarray(function(*map(plain, operands))))
    return operands, calls.as_result(result)


def flat(a: Value, result: Any) -> Any:
    """A result whose derivative in `a` is zero. It is tracked, so that it can serve as a buffer."""
    return calls.as_result(calls.new_buffer(calls.level_of((a,)), np.asarray(result)))


def wide(dtype: np.dtype) -> np.dtype:
    """A dtype in which a long running sum of such values does not stall."""
    return np.promote_types(dtype, np.float64)


class Pointwise(Rule):
    """For each input, a partial gives `d` times the derivative with respect to that input.

    That serves both modes where the function is holomorphic, or is used on real values alone.
    Otherwise the partials are for forward mode, and `pullbacks` for reverse mode.

    Terms are broadcast or summed as they are accumulated, so a reduction that keeps its axes fits
    too. It is not `tiled` if its partials look along those axes.
    """

    def __init__(
        self,
        name: str,
        partials: Sequence[Partial],
        pullbacks: Sequence[Partial] = (),
        tiled: bool = True,
        leaves_gaps: bool = False,
        settings: str = "",
    ) -> None:
        self.name, self.conjugates = name, not pullbacks
        self.tiled, self.leaves_gaps, self.settings = tiled, leaves_gaps, settings
        self.forward = [(partial, _positions(partial)) for partial in partials]
        self.reverse = [(partial, _positions(partial)) for partial in pullbacks or partials]
        self._reads: dict[tuple[bool, ...], set[int]] = {}

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        key = tuple(active)
        if key not in self._reads:
            pairs = zip(self.reverse, active, strict=False)
            self._reads[key] = {i for (_, positions), flag in pairs if flag for i in positions}
        return self._reads[key]

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        d = cotangents[0]
        conjugates = self.conjugates and d.dtype.kind == "c"
        for i, (partial, positions) in enumerate(self.reverse):
            if targets[i] is not None:
                self._add(targets[i], partial, d, [values[j] for j in positions], conjugates)

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        for (partial, positions), d in zip(self.forward, tangents, strict=False):
            if d is not None:
                self._add(targets[0], partial, d, [values[j] for j in positions], False)

    def _add(self, target: Any, partial: Partial, d: Any, factors: list[Any], conj: bool) -> None:
        """Go one tile at a time, so that the temporaries stay in cache."""
        if conj:
            partial = _conjugated(partial)
        is_small = target.size <= 4 * TILE_ELEMENTS >= d.size or not (target.size and d.size)
        if is_small or isinstance(target, Value) or not self.tiled:
            accumulate(self.name, target, _term(partial, d, factors))
            return
        is_narrow_sum = target.size < d.size and target.dtype != wide(target.dtype)
        total = np.zeros(target.shape, wide(target.dtype)) if is_narrow_sum else target
        for box in _slabs(target if target.size > d.size else d):
            term = _term(partial, _tile(d, box), [_tile(x, box) for x in factors])
            accumulate(self.name, _tile(total, box), term)
        if is_narrow_sum:
            accumulate(self.name, target, total)


def _positions(partial: Partial) -> list[int]:
    code = partial.__code__
    return [_POSITIONS[name] for name in code.co_varnames[1 : code.co_argcount]]


def _conjugated(partial: Partial) -> Partial:
    """A pullback multiplies by the conjugate of the derivative."""
    return lambda d, *factors: partial(d.conjugate(), *factors).conjugate()


def _term(partial: Partial, d: Any, factors: list[Any]) -> Any:
    """Where `d` is 0 nothing uses the entry, so its term is 0 even if the derivative is NaN.

    Other zeros of `d` are multiplied as usual, since `d` has derivatives of its own.
    """
    data = array_of(d)
    if data.size < 1024 and np.count_nonzero(data) == data.size:  # cheaper than the test below
        return partial(d, *factors)
    term = _silently(partial, d, factors)
    is_finite = np.isfinite(array_of(term))
    if np.count_nonzero(is_finite) == is_finite.size:
        return term
    is_used = data != 0
    if (is_used & ~is_finite).any():
        partial(data, *map(array_of, factors))  # for NumPy's warnings, which are due after all
    return np.where(is_used | is_finite, term, 0)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _silently(partial: Partial, d: Any, factors: list[Any]) -> Any:
    return partial(d, *factors)


def _slabs(array: np.ndarray) -> Iterable[dict[Any, slice]]:
    """Boxes that follow the array's memory. Axes count from the end, as they broadcast."""
    extents, widths, room = dict(enumerate(array.shape, -array.ndim)), {}, TILE_ELEMENTS
    for axis in sorted(extents, key=lambda axis: abs(array.strides[axis])):
        widths[axis] = min(extents[axis], room)
        room //= widths[axis]
    return calls.boxes(extents, dict(reversed(widths.items())))


def _tile(x: Any, box: dict[Any, slice]) -> Any:
    return calls.cut(x, range(-x.ndim, 0), box) if np.ndim(x) else x


def with_rule(function: Any, rule: Rule) -> Callable[..., Any]:
    """An operation that `function` computes on plain operands, and `rule` differentiates."""

    def apply(*inputs: Any) -> Any:
        operands, result = compute(function, inputs)
        apply_rule(rule, operands, (result,))
        return result

    return apply


def pointwise(ufunc: np.ufunc, *partials: Partial) -> None:
    """Register a ufunc by its derivatives. See `Pointwise`."""
    FUNCTIONS[ufunc] = with_rule(ufunc, Pointwise(ufunc.__name__, partials))
