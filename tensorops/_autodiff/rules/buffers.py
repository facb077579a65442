"""New buffers, copies and assignment."""

from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import PYTHON_NUMBERS
from tensorops._autodiff.registry import ATTRIBUTES, implements
from tensorops._ext.calls import (
    Value,
    as_operand,
    as_target,
    copy_into,
    level_of,
    new_buffer,
    update_elements,
)
from tensorops._notation.products import check_broadcast


# Zeros for `empty_like` too: a NaN in a part that is never written could reach a gradient as 0·NaN.
@implements(np.zeros_like, np.empty_like)
def zeros_like(
    a: Value, dtype: Any = None, order: Any = "K", subok: bool = True, shape: Any = None
) -> Any:
    level, data = level_of((a,)), a._array
    if shape is None and order == "K" and data.flags.c_contiguous:
        # Unlike `zeros_like`, this leaves untouched pages unmapped.
        return new_buffer(level, np.zeros(data.shape, data.dtype if dtype is None else dtype))
    return new_buffer(level, np.zeros_like(data, dtype, order, subok, shape))


@implements(np.copy)
def copy(a: Value, order: Any = "K") -> Any:
    """A tracked array with memory of its own."""
    result = new_buffer(level_of((a,)), np.empty_like(a._array, order=order))
    copy_into("copy", result, a)
    return result


@implements(method="copy")
def duplicate(a: Value, order: Any = "C") -> Any:
    """The copy of a scalar is a scalar."""
    result = copy(a, order)
    result._is_scalar, result._is_weak = a._is_scalar, a._is_weak
    return result


ATTRIBUTES["__copy__"] = ATTRIBUTES["__deepcopy__"] = lambda a, memo=None: duplicate(a, "K")


def as_source(caller: str, name: str, source: Any, dtype: np.dtype) -> Any:
    """A Python number takes the target's precision, which also keeps integers on the fast path."""
    if type(source) in PYTHON_NUMBERS:
        return np.asarray(source, np.result_type(dtype, source))
    return as_operand(caller, name, source)


def assign(target: Value, source: Any) -> None:
    """target[...] = source."""
    caller, data = "assignment", target._array
    source = as_source(caller, "the value", source, data.dtype)
    # NumPy lets the source have extra leading axes of size 1.
    if set(source.shape[: max(source.ndim - data.ndim, 0)]) == {1}:
        source = source.reshape(source.shape[source.ndim - data.ndim :])
    check_broadcast(caller, source, data)
    as_target(caller, "the target", target)
    if isinstance(source, Value) and _is_same_view(source, target):
        level_of((target, source))
        return  # the second half of `x[i] += y`
    update_elements(caller, target, source, None, 1, 0)


def _is_same_view(source: Value, target: Value) -> bool:
    first, second = source._array, target._array
    return (
        (first.base is second or first.base is second.base is not None)
        and first.strides == second.strides
        and first.__array_interface__ == second.__array_interface__
        and level_of((source,)) is level_of((target,))
    )


def store(caller: str, target: Value, result: Any) -> None:
    """Put a function's result into its `out`."""
    check_broadcast(caller, result, target._array)
    assign(target, result)
