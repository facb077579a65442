"""The labelled update on any mix of plain, tracked and one-hot operands."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._ext.arguments import as_input, as_output
from tensorops._ext.general import as_scalar
from tensorops._ext.labelling import Labelling
from tensorops._ext.slicing import Labels, OneHot, cut, hot_box, stand_in
from tensorops._ext.tape import Value, data_of, tape_of

Shape = tuple[int, ...]

_NOTHING = np.zeros((), bool)  # fits every dtype


def as_operand(caller: str, name: str, value: Any) -> Any:
    return value if isinstance(value, (Value, OneHot)) else as_input(caller, name, value)


def as_target(caller: str, name: str, value: Any) -> Any:
    if isinstance(value, Value):
        return value
    if isinstance(value, OneHot):
        raise ValueError(f"{caller}: {name} is a OneElement, which is read-only")
    return as_output(caller, name, value)


def like(operand: Any) -> Any:
    """A plain array with the operand's shape and dtype."""
    return stand_in(data_of(operand))


def zeros(shape: Shape, dtype: Any, sources: Sequence[Any], order: Any = "C") -> Any:
    """A new result, which is tracked if any of its sources is."""
    tape = tape_of(sources)
    result = np.zeros(shape, dtype, order)
    return result if tape is None else tape.adopt(result)


def as_snapshot(value: Any) -> Any:
    """A new 0-d result as the scalar that NumPy would give. Others pass through."""
    if isinstance(value, Value):
        value._is_scalar = value._array.ndim == 0
        return value
    return value[()] if value.ndim == 0 else value


@functools.lru_cache(maxsize=1024)
def aligned(rank: int, rank_a: int, rank_b: int = 0, conj: bool = False) -> Labelling:
    """Element by element, with the last axes aligned as NumPy broadcasts them."""
    last = max(rank, rank_a, rank_b)
    c, a, b = (range(last - count, last) for count in (rank, rank_a, rank_b))
    return Labelling(c, a, b, conj)


def real_part_copy(rank: int) -> Labelling:
    """Element by element, where a real C takes the real part of a complex A."""
    return Labelling(range(rank), range(rank), real_part=True)


def update(
    caller: str, labelling: Labelling, C: Any, A: Any, B: Any, alpha: Any, beta: Any
) -> None:
    """The inputs come from `as_operand`, and C from `as_target`."""
    tape = tape_of((C, A, B, alpha, beta))
    if isinstance(A, OneHot) or isinstance(B, OneHot):
        labelling.check(caller, data_of(C), like(A), like(B), data_of(alpha), data_of(beta))
        c, *inputs = labelling.labels

        def run(target: Any, slices: list[Any], beta: Any) -> None:
            left, right = (*slices, None)[:2]
            update(caller, labelling, target, left, right, alpha, beta)

        operands = [A] if B is None else [A, B]
        update_hot_slice(caller, C, c, operands, inputs[: len(operands)], beta, run)
    elif tape is None:
        labelling.update(caller, C, A, B, alpha, beta)
    else:
        tape.update(caller, labelling, C, A, B, alpha, beta)


def update_hot_slice(
    caller: str,
    C: Any,
    output: Labels,
    operands: Sequence[Any],
    inputs: Sequence[Labels],
    beta: Any,
    run: Callable[[Any, list[Any], Any], Any],
) -> None:
    """`run(C, operands, beta)` where the one-hot operands are non-zero; scale the rest of C.

    In that order, a refused call has written nothing, and the inputs may overlap C.
    """
    if isinstance(beta, Value):
        beta = copy(beta)
    elif np.ndim(beta) == 0:
        beta = as_scalar(beta)
    box = hot_box(operands, inputs)
    slices = [cut(stand_in(x), own, box) for x, own in zip(operands, inputs, strict=True)]
    run(cut(C, output, box), slices, beta)
    if not isinstance(beta, Value) and beta == 1:
        return
    index: list[slice] = []
    for label in output:
        inside = box.get(label)
        if inside is not None:
            scale(caller, C[(*index, slice(inside.start))], beta)
            scale(caller, C[(*index, slice(inside.stop, None))], beta)
        index.append(inside or slice(None))


def scale(caller: str, C: Any, beta: Any) -> None:
    update(caller, aligned(C.ndim, 0), C, _NOTHING, None, 0, beta)


def copy(source: Value, order: Any = "K", conj: bool = False) -> Any:
    """A tracked array with memory of its own."""
    tape, data = tape_of((source,)), source._array
    result = tape.adopt(np.empty_like(data, order=order))
    return tape.update("copy", aligned(data.ndim, data.ndim, 0, conj), result, source, None, 1, 0)
