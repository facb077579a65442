"""The nonlinear operations. NumPy computes them, and their pullbacks go one tile at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._ext.slicing import TILE_ELEMENTS, cut, tiles
from tensorops._ext.tape import Tape

# An input's cotangent, from the result's and from the values that were kept.
Partial = Callable[..., Any]


def _power(dy: Any, x: Any, p: Any) -> Any:
    # At x = 0, an exponent of 0 must give 0 and not 0·∞.
    return dy * np.conj(p * x ** (p - dy.real.dtype.type(1) * (p != 0)))


def _norm(dy: Any, x: Any, y: Any) -> Any:
    return dy * (x / np.where(y == 0, 1, y))


# For each input: its partial, and what that reads among the inputs and the result (-1).
RULES: dict[Any, Sequence[tuple[Partial, tuple[int, ...]]]] = {
    np.sqrt: [(lambda dy, y: dy / (2 * np.conj(y)), (-1,))],
    np.exp: [(lambda dy, y: dy * np.conj(y), (-1,))],
    np.log: [(lambda dy, x: dy / np.conj(x), (0,))],
    np.absolute: [(lambda dy, x: dy * np.sign(x), (0,))],
    np.power: [(_power, (0, 1))],
    np.divide: [
        (lambda dy, b: dy / np.conj(b), (1,)),
        (lambda dy, b, y: -dy * np.conj(y / b), (1, -1)),
    ],
    np.linalg.norm: [(_norm, (0, -1))],
}


def record(tape: Tape, function: Any, inputs: Sequence[Any], result: Any) -> None:
    """Record `result = function(*inputs)`, all of which broadcast against each other."""
    rules, values = RULES[function], [*inputs, result]
    kept: list[Any] = [None] * len(values)
    for x, (_, reads) in zip(inputs, rules, strict=False):
        if tape.is_active(x):
            for i in reads:
                kept[i] = values[i]
    tape.callback(function.__name__, (result,), inputs, kept, functools.partial(_pull, rules))


def _pull(rules: Any, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
    (dy,) = cotangents
    for target, (partial, reads) in zip(targets, rules, strict=False):
        if target is None:
            continue
        arrays = [target, dy, *[values[i] for i in reads]]
        if max(target.size, dy.size) <= TILE_ELEMENTS:
            _add(partial, *arrays)
            continue
        shape = np.broadcast_shapes(target.shape, dy.shape)
        for box in tiles(dict(enumerate(shape, -len(shape)))):
            _add(partial, *[cut(x, range(-x.ndim, 0), box) if np.ndim(x) else x for x in arrays])


def _add(partial: Partial, target: np.ndarray, *arrays: Any) -> None:
    term = partial(*arrays)
    if term.dtype.kind != target.dtype.kind:
        term = term.real
    if term.shape != target.shape:
        spread = [i for i in range(-term.ndim, 0) if -i > target.ndim or target.shape[i] == 1]
        term = term.sum(axis=tuple(spread)).reshape(target.shape)
    target += term
