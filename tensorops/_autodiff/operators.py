"""Arithmetic on tracked values. NumPy decides shapes and dtypes; what is linear is an update."""

from typing import Any

import numpy as np

from tensorops._autodiff import pointwise
from tensorops._autodiff.contractions import contract
from tensorops._autodiff.updates import aligned, as_operand, as_snapshot, as_target, update, zeros
from tensorops._ext.arguments import as_input
from tensorops._ext.slicing import OneHot, stand_in
from tensorops._ext.tape import Tape, Value, data_of, tape_of

_PYTHON_NUMBERS = (float, int, complex, bool)
_SIGNS: dict[Any, tuple[int, ...]] = {
    np.add: (1, 1),
    np.subtract: (1, -1),
    np.positive: (1,),
    np.negative: (-1,),
    np.conjugate: (1,),
}
COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
ARITHMETIC = {*_SIGNS, np.multiply, np.matmul, *pointwise.RULES}


def _read(caller: str, operand: Any) -> Any:
    """A tracked value, a plain array, or a number."""
    if isinstance(operand, Value) or type(operand) in _PYTHON_NUMBERS:
        return operand
    array = as_input(caller, "an operand", operand)
    return array if array.ndim else array[()]


def plain(operand: Any) -> Any:
    """What the same code would hold without a tape."""
    if isinstance(operand, Value):
        return operand._array.item() if operand._is_weak else operand._array
    return operand


def _is_number(operand: Any) -> bool:
    return not isinstance(operand, (Value, np.ndarray))


def apply(ufunc: Any, *inputs: Any, as_operator: bool = False) -> Any:
    """`ufunc(*inputs)`, of which at least one is tracked; in a product, a one-hot one will do."""
    if ufunc is np.matmul:
        return _matmul(*inputs)
    if ufunc is np.multiply and (isinstance(inputs[0], OneHot) or isinstance(inputs[1], OneHot)):
        return _hot_product(*inputs)
    tape, caller = tape_of(inputs), ufunc.__name__
    operands = [_read(caller, x) for x in inputs]
    if ufunc is np.power and isinstance(operands[1], Value):
        raise TypeError("the exponent of ** must be a constant. Write np.exp(p * np.log(x))")
    arguments = list(map(plain, operands))
    data = np.asarray(ufunc(*arguments))
    result = tape.adopt(data)
    if ufunc in _SIGNS:
        for x, sign in zip(operands, _SIGNS[ufunc], strict=True):
            if isinstance(x, Value):
                labelling = aligned(data.ndim, x._array.ndim, 0, ufunc is np.conjugate)
                tape.link(caller, labelling, result, x, None, sign, 1)
    elif ufunc is np.multiply:
        _link_product(tape, result, *operands)
    elif ufunc is np.divide and _is_number(operands[1]):
        _link_product(tape, result, operands[0], _reciprocal(operands[1], data.dtype))
    else:
        pointwise.record(tape, ufunc, operands, result)
    if not data.ndim:
        result._is_scalar = True
        result._is_weak = as_operator and all(type(x) in _PYTHON_NUMBERS for x in arguments)
    return result


def _reciprocal(divisor: Any, dtype: np.dtype) -> Any:
    if type(divisor) in _PYTHON_NUMBERS and divisor and dtype.char in "dD":
        return 1 / divisor
    return np.divide(1, divisor, dtype=np.result_type(divisor, np.finfo(dtype).dtype, float))


def _link_product(tape: Tape, result: Value, a: Any, b: Any) -> None:
    if _is_number(a):
        a, b = b, a
    rank = result._array.ndim
    if _is_number(b):
        tape.link("multiply", aligned(rank, a.ndim), result, a, None, b, 0)
    else:
        tape.link("multiply", aligned(rank, a.ndim, b.ndim), result, a, b, 1, 0)


def _hot_product(a: Any, b: Any) -> Any:
    a, b = (as_operand("multiply", "an operand", x) for x in (a, b))
    dtype = np.result_type(stand_in(plain(a)), stand_in(plain(b)))
    result = zeros(np.broadcast_shapes(a.shape, b.shape), dtype, (a, b))
    update("multiply", aligned(result.ndim, a.ndim, b.ndim), result, a, b, 1, 1)
    return as_snapshot(result)


def _matmul(a: Any, b: Any) -> Any:
    a, b = as_operand("matmul", "the left operand", a), as_operand("matmul", "the right operand", b)
    left, right = data_of(a).shape, data_of(b).shape
    if not left or not right or left[-1] != right[-2:][0]:
        raise ValueError(f"matmul: cannot multiply shapes {left} and {right}")
    row, column = "i" * (len(left) > 1), "k" * (len(right) > 1)
    return contract("matmul", f"...{row}j,...j{column}->...{row}{column}", (a, b), None, {})


def _check_fits(caller: str, source: Any, target: Any) -> None:
    shape = source.shape
    if shape != target.shape and (
        len(shape) > target.ndim
        or any(n not in (1, size) for n, size in zip(shape[::-1], target.shape[::-1], strict=False))
    ):
        raise ValueError(f"{caller}: cannot broadcast shape {shape} into shape {target.shape}")


def _as_source(caller: str, name: str, source: Any, dtype: np.dtype) -> Any:
    """A Python number takes the target's precision, which also keeps integers on the fast path."""
    if type(source) in _PYTHON_NUMBERS:
        return np.asarray(source, np.result_type(dtype, source))
    return as_operand(caller, name, source)


def assign(target: Value, source: Any) -> None:
    """target[...] = source."""
    caller, data = "assignment", target._array
    source = _as_source(caller, "the value", source, data.dtype)
    # NumPy lets the source have extra leading axes of size 1.
    if set(source.shape[: max(source.ndim - data.ndim, 0)]) == {1}:
        source = source.reshape(source.shape[source.ndim - data.ndim :])
    _check_fits(caller, source, data)
    if isinstance(source, Value) and data.flags.writeable and _is_same_view(source._array, data):
        tape_of((target, source))
        return  # the second half of `x[i] += y`
    update(caller, aligned(data.ndim, source.ndim), target, source, None, 1, 0)


def _is_same_view(first: np.ndarray, second: np.ndarray) -> bool:
    return (
        (first.base is second or first.base is second.base is not None)
        and first.strides == second.strides
        and first.__array_interface__ == second.__array_interface__
    )


def update_in_place(ufunc: Any, target: Any, other: Any) -> Any:
    """`ufunc(target, other, out=target)`. A plain target can only add or subtract."""
    caller = ufunc.__name__
    C = as_target(caller, "the left operand", target)
    if ufunc is np.add or ufunc is np.subtract:
        source = _as_source(caller, "the right operand", other, C.dtype)
        _check_fits(caller, source, C)
        update(caller, aligned(C.ndim, source.ndim), C, source, None, _SIGNS[ufunc][1], 1)
    elif ufunc is np.multiply or (ufunc is np.divide and not np.ndim(other)):
        _multiply_in_place(ufunc, C, _read(caller, other))
    else:
        store(ufunc, C, apply(ufunc, C, other))
    return target


def store(ufunc: Any, target: Value, result: Any) -> None:
    """Put the result of `ufunc` into its `out`."""
    if ufunc is np.matmul and result.shape != target._array.shape:
        raise ValueError(
            f"matmul: cannot store shape {result.shape} in shape {target._array.shape}"
        )
    _check_fits(ufunc.__name__, result, target._array)
    assign(target, result)


def _multiply_in_place(ufunc: Any, target: Value, other: Any) -> None:
    tape, data, caller = tape_of((target, other)), target._array, ufunc.__name__
    factor = other
    if ufunc is np.divide and _is_number(other):
        factor = _reciprocal(other, data.dtype)
    elif ufunc is np.divide:
        factor = apply(ufunc, data.real.dtype.type(1), other)  # in the target's precision

    def compute() -> None:
        ufunc(data, plain(other), out=data)

    if _is_number(factor):
        tape.update(caller, aligned(data.ndim, data.ndim), target, target, None, 0, factor, compute)
    else:
        _check_fits(caller, factor, data)
        labelling = aligned(data.ndim, data.ndim, factor.ndim)
        tape.update(caller, labelling, target, target, factor, 1, 0, compute)
