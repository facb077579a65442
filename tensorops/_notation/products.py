"""NumPy's products on any operands, tracked or one-hot."""

from typing import Any

import numpy as np

from tensorops._ext import calls

_MATMUL = calls.Entry("matmul", like_numpy=True)


def matmul(a: Any, b: Any) -> Any:
    a = calls.as_operand("matmul", "the left operand", a)
    b = calls.as_operand("matmul", "the right operand", b)
    left, right = a.shape, b.shape
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"matmul: cannot multiply shapes {left} and {right}")
    row, column = "i" * (len(left) > 1), "k" * (len(right) > 1)
    return calls.evaluate(_MATMUL, f"...{row}j,...j{column}->...{row}{column}", (a, b))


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
