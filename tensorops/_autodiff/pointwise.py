"""The nonlinear operations. NumPy computes them, and their pullbacks go one tile at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._ext.slicing import TILE_ELEMENTS, Box, cut, tiles
from tensorops._ext.tape import Tape

# An input's cotangent, from the result's and from the values that were kept.
Partial = Callable[..., Any]


def _power(dy: Any, x: Any, p: Any) -> Any:
    # At x = 0, an exponent of 0 must give 0 and not 0·∞.
    return dy * (p * x ** (p - dy.real.dtype.type(1) * (p != 0))).conj()


def _norm(dy: Any, x: Any, y: Any) -> Any:
    return dy * (x / np.where(y == 0, 1, y))


# For each input: its partial, and what that reads among the inputs and the result (-1).
RULES: dict[Any, Sequence[tuple[Partial, tuple[int, ...]]]] = {
    np.sqrt: [(lambda dy, y: dy / (2 * y.conj()), (-1,))],
    np.exp: [(lambda dy, y: dy * y.conj(), (-1,))],
    np.log: [(lambda dy, x: dy / x.conj(), (0,))],
    np.absolute: [(lambda dy, x: dy * np.sign(x), (0,))],
    np.power: [(_power, (0, 1))],
    np.divide: [
        (lambda dy, b: dy / b.conj(), (1,)),
        # In this order: for `x /= b`, y is 1/b, and y/b would leave the range long before they do.
        (lambda dy, b, y: -(dy / b.conj()) * y.conj(), (1, -1)),
    ],
    np.linalg.norm: [(_norm, (0, -1))],
}


def record(tape: Tape, function: Any, inputs: Sequence[Any], result: Any) -> None:
    """Record `result = function(*inputs)`, all of which broadcast against each other."""
    rules, values = RULES[function], [*inputs, result]
    kept: list[Any] = [None] * len(values)
    for at, x in enumerate(inputs):
        if tape.is_active(x):
            for i in rules[at][1]:
                kept[i] = values[i]
    tape.callback(function.__name__, (result,), inputs, kept, functools.partial(_pull, rules))


def _pull(rules: Any, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
    (dy,) = cotangents
    for i, target in enumerate(targets):
        if target is None:
            continue
        partial, reads = rules[i]
        arrays = (dy, *map(values.__getitem__, reads))
        if target.size <= TILE_ELEMENTS and dy.size <= TILE_ELEMENTS:
            _add(target, partial(*arrays))
            continue
        shape = np.broadcast_shapes(target.shape, dy.shape)
        for box in tiles(dict(enumerate(shape, -len(shape)))):
            _add(_tile(target, box), partial(*[_tile(x, box) for x in arrays]))


def _tile(x: Any, box: Box) -> Any:
    return cut(x, range(-x.ndim, 0), box) if np.ndim(x) else x


def _add(target: np.ndarray, term: Any) -> None:
    if term.dtype is not target.dtype and target.dtype.kind != "c":
        term = term.real
    if term.shape != target.shape:
        spread = [i for i in range(-term.ndim, 0) if -i > target.ndim or target.shape[i] == 1]
        term = term.sum(axis=tuple(spread)).reshape(target.shape)
    target += term
