"""Ufuncs on tracked values. NumPy computes them, and so decides their shapes and dtypes."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import FUNCTIONS, Rule
from tensorops._ext import calls
from tensorops._ext.calls import TILE_ELEMENTS, Value, accumulate
from tensorops._ext.tape import apply_rule
from tensorops._notation.products import plain

PYTHON_NUMBERS = (float, int, complex, bool)

# From a derivative `d`, and from some of the inputs `x` and `y` and the result `out`, by name.
Partial = Callable[..., Any]

_POSITIONS = {"x": 0, "y": 1, "out": -1}


def read_operand(caller: str, operand: Any) -> Any:
    """A tracked value, a plain array, or a number."""
    if isinstance(operand, Value) or type(operand) in PYTHON_NUMBERS:
        return operand
    array = calls.as_input(caller, "an operand", operand)
    return array if array.ndim else array[()]


def compute(ufunc: np.ufunc, inputs: Sequence[Any]) -> tuple[list[Any], Any]:
    """The operands, and the ufunc's result as a tracked value that so far is a constant."""
    level = calls.level_of(inputs)
    operands = [read_operand(ufunc.__name__, x) for x in inputs]
    result = calls.new_buffer(level, np.asarray(ufunc(*map(plain, operands))))
    return operands, calls.as_result(result)


class Pointwise(Rule):
    """For each input, a partial gives `d` times the derivative with respect to that input.

    That serves both modes where the function is holomorphic, or is used on real values alone.
    Otherwise the partials are for forward mode, and `pullbacks` for reverse mode.
    """

    def __init__(
        self, name: str, partials: Sequence[Partial], pullbacks: Sequence[Partial] = ()
    ) -> None:
        self.name, self.conjugates = name, not pullbacks
        self.forward = [(partial, _positions(partial)) for partial in partials]
        self.reverse = [(partial, _positions(partial)) for partial in pullbacks or partials]

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return {i for (_, at), flag in zip(self.reverse, active, strict=False) if flag for i in at}

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        for (partial, positions), target in zip(self.reverse, targets, strict=False):
            if target is not None:
                factors = [cotangents[0], *[values[i] for i in positions]]
                self._add(target, partial, factors, self.conjugates)

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        for (partial, positions), tangent in zip(self.forward, tangents, strict=False):
            if tangent is not None:
                self._add(targets[0], partial, [tangent, *[values[i] for i in positions]], False)

    def _add(self, target: Any, partial: Partial, factors: list[Any], conjugates: bool) -> None:
        """Go one tile at a time, so that the temporaries stay in cache."""
        if target.size <= TILE_ELEMENTS >= factors[0].size or isinstance(target, Value):
            accumulate(self.name, target, _term(partial, factors, conjugates))
            return
        shape = np.broadcast_shapes(target.shape, factors[0].shape)
        for box in calls.tiles(dict(enumerate(shape, -len(shape)))):
            term = _term(partial, [_tile(x, box) for x in factors], conjugates)
            accumulate(self.name, _tile(target, box), term)


def _positions(partial: Partial) -> list[int]:
    return [_POSITIONS[name] for name in list(inspect.signature(partial).parameters)[1:]]


def _term(partial: Partial, factors: list[Any], conjugates: bool) -> Any:
    """A pullback multiplies by the conjugate of the derivative."""
    if not conjugates or factors[0].dtype.kind != "c":
        return partial(*factors)
    return partial(factors[0].conjugate(), *factors[1:]).conjugate()


def _tile(x: Any, box: dict[Any, slice]) -> Any:
    return calls.cut(x, range(-x.ndim, 0), box) if np.ndim(x) else x


def pointwise(ufunc: np.ufunc, *partials: Partial, pullbacks: Sequence[Partial] = ()) -> None:
    """Register a ufunc by its derivatives. See `Pointwise`."""
    rule = Pointwise(ufunc.__name__, partials, pullbacks)

    def apply(*inputs: Any) -> Any:
        operands, result = compute(ufunc, inputs)
        apply_rule(rule, operands, (result,))
        return result

    FUNCTIONS[ufunc] = apply
