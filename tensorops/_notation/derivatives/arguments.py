"""The checks and conversions that the derivatives of einsum share."""

import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorops._ext.calls import Value, as_operand
from tensorops._program import Labels, Shape


def refuse_tracked(caller: str, values: Iterable[Any]) -> None:
    if any(isinstance(x, Value) for x in values):
        raise TypeError(
            f"{caller}: tracked values are not accepted; use einsum_grad, which can be "
            "differentiated, or pass x.value to go without a gradient"
        )


def read_position(caller: str, name: str, position: Any, count: int) -> int:
    """The number of an operand, made non-negative."""
    if isinstance(position, bool) or not hasattr(position, "__index__"):
        raise TypeError(f"{caller}: {name} must be an integer, not {position!r}")
    if not -count <= operator.index(position) < count:
        raise ValueError(f"{caller}: {name} is {position}, but there are {count} operands")
    return operator.index(position) % count


def check_gradient_dtype(caller: str, i: int, dtype: np.dtype, y_dtype: np.dtype) -> None:
    """A gradient has its operand's dtype, which must not truncate it."""
    if not (np.can_cast(y_dtype, dtype, "same_kind") or (y_dtype.kind, dtype.kind) == ("c", "f")):
        raise TypeError(
            f"{caller}: operand {i} has dtype {dtype}, which cannot hold a gradient of dtype "
            f"{y_dtype}; convert it with astype, or do not ask for its gradient"
        )


def read_cotangent(caller: str, dy: Any, shape: Shape) -> Any:
    dy = as_operand(caller, "dy", dy)
    if dy.shape != shape:
        raise ValueError(f"{caller}: dy has shape {dy.shape}, but the result has shape {shape}")
    return dy


def drop_broadcast_axes(dy: np.ndarray, labels: Labels) -> tuple[np.ndarray, Labels]:
    """The elements that `dy` really stores, and their labels."""
    varies = [stride != 0 or size == 0 for size, stride in zip(dy.shape, dy.strides, strict=True)]
    stored = dy[(*[slice(None) if flag else 0 for flag in varies], ...)]
    return stored, tuple([label for label, flag in zip(labels, varies, strict=True) if flag])


def convert_cotangent(caller: str, dy: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`dy` in the result's dtype. A real result takes the real part; nothing is truncated."""
    if dy.dtype.kind == "c" and dtype.kind not in "cO":
        dy = dy.real
    with np.errstate(invalid="ignore"):
        converted = dy.astype(dtype, copy=False)
    if dtype.kind in "biu" and converted is not dy and not np.array_equal(converted, dy):
        raise TypeError(
            f"{caller}: dy ({dy.dtype}) has values that the result's dtype {dtype} cannot hold; "
            "convert the operands to floats"
        )
    return converted
