"""NumPy's products on any operands, tracked or one-hot, and the layouts of their results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorops._ext import calls

Shape = tuple[int, ...]

_MATMUL = calls.Entry("matmul", like_numpy=True)


def matmul(a: Any, b: Any) -> Any:
    a = calls.as_operand("matmul", "the left operand", a)
    b = calls.as_operand("matmul", "the right operand", b)
    left, right = a.shape, b.shape
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"matmul: cannot multiply shapes {left} and {right}")
    row, column = "i" * (len(left) > 1), "k" * (len(right) > 1)
    out = _new_stack(a, b) if len(left) > 3 or len(right) > 3 else None
    return calls.evaluate(_MATMUL, f"...{row}j,...j{column}->...{row}{column}", (a, b), out)


def _new_stack(a: Any, b: Any) -> Any:
    """The result of a @ b, if NumPy would not make it C-ordered: its stack follows theirs."""
    if isinstance(a, calls.OneHot) or isinstance(b, calls.OneHot):
        return None
    left, right = calls.array_of(a), calls.array_of(b)
    form = _stack_form(left.shape, left.strides, right.shape, right.strides)
    if form is None:
        return None
    data = empty_in_order(*form, np.result_type(left, right))
    return calls.new_buffer(calls.level_of((a, b)), data)


@calls.Memo
def _stack_form(
    left: Shape, left_strides: Shape, right: Shape, right_strides: Shape
) -> tuple[Shape, Shape] | None:
    try:
        stack = np.broadcast_shapes(left[:-2], right[:-2])
    except ValueError:
        raise ValueError(f"matmul: cannot multiply shapes {left} and {right}") from None
    order = axis_order((left[:-2], left_strides[:-2]), (right[:-2], right_strides[:-2]))
    if list(order) == sorted(order):
        return None
    shape = stack + left[-2:-1] + right[-1:] * (len(right) > 1)
    return shape, (*order, *range(len(stack), len(shape)))


@calls.Memo
def axis_order(*layouts: tuple[Shape, Shape]) -> Shape:
    """The axes, slowest first, of what NumPy makes from arrays of these shapes and strides."""
    outlines = [as_strided(False, np.minimum(shape, 2).astype(int), at) for shape, at in layouts]
    # The iterator lays out its new operand as a ufunc would. Nothing is read.
    strides = np.nditer([*outlines, None], ["zerosize_ok"]).operands[-1].strides
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def empty_in_order(shape: Sequence[int], order: Sequence[int], dtype: Any) -> np.ndarray:
    """A new array whose axes lie in memory in this order, slowest first."""
    return np.empty([shape[i] for i in order], dtype).transpose(inverse(order))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def multiply_one_hot(a: Any, b: Any) -> Any:
    """a * b, where at least one is one-hot."""
    a, b = (calls.as_operand("multiply", "an operand", x) for x in (a, b))
    dtype = np.result_type(calls.array_of(plain(a)), calls.array_of(plain(b)))
    zeros = np.zeros(np.broadcast_shapes(a.shape, b.shape), dtype)
    result = calls.new_buffer(calls.level_of((a, b)), zeros)
    calls.update_elements("multiply", result, a, b, 1, 1)
    return calls.as_result(result)


def plain(operand: Any) -> Any:
    """What the same code would hold without a tape."""
    if isinstance(operand, calls.Value):
        return operand._array.item() if operand._is_weak else operand._array
    return operand


def check_broadcast(caller: str, source: Any, target: Any) -> None:
    shape = source.shape
    if shape != target.shape and (
        len(shape) > target.ndim
        or any(n not in (1, size) for n, size in zip(shape[::-1], target.shape[::-1], strict=False))
    ):
        raise ValueError(f"{caller}: cannot broadcast shape {shape} into shape {target.shape}")
