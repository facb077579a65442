"""The four operations. What is linear in an operand is recorded as a labelled update."""

import functools
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import PYTHON_NUMBERS, Pointwise, compute, read_operand
from tensorops._autodiff.registry import ATTRIBUTES, FUNCTIONS, IN_PLACE, implements
from tensorops._autodiff.rules.buffers import as_source, check_real, store
from tensorops._ext.calls import OneHot, Value, array_of, level_of, link_elements, update_elements
from tensorops._ext.tape import apply_rule, note_use
from tensorops._notation.products import check_broadcast, multiply_one_hot, plain

_SIGNS = {
    np.add: (1, 1),
    np.subtract: (1, -1),
    np.positive: (1,),
    np.negative: (-1,),
    np.conjugate: (1,),
}
_LIMITS = {"e": 1e4, **dict.fromkeys("fF", 1e37), **dict.fromkeys("dDgG", 1e307)}
_DIVISION = Pointwise(
    "divide",
    # In this order: for `x /= b`, out is 1/b, and out/b would leave the range long before they do.
    [lambda d, y: d / y, lambda d, y, out: -(d / y) * out],
)


def _is_number(operand: Any) -> bool:
    return not isinstance(operand, (Value, np.ndarray))


def _signed_sum(ufunc: np.ufunc, *inputs: Any) -> Any:
    operands, result = compute(ufunc, inputs)
    for x, sign in zip(operands, _SIGNS[ufunc], strict=True):
        if isinstance(x, Value):
            link_elements(ufunc.__name__, result, x, None, sign, 1, ufunc is np.conjugate)
        else:
            note_use(level_of((result,)), x)
    return result


FUNCTIONS.update({ufunc: functools.partial(_signed_sum, ufunc) for ufunc in _SIGNS})


def conjugate(a: Value) -> Any:
    """As the method of an array: a real one is its own conjugate."""
    level_of((a,))
    if a._array.dtype.kind != "c":
        return a
    result = _signed_sum(np.conjugate, a)
    result._is_weak = a._is_weak
    return result


ATTRIBUTES.update(conj=conjugate, conjugate=conjugate)


@implements(np.multiply)
def multiply(a: Any, b: Any) -> Any:
    if isinstance(a, OneHot) or isinstance(b, OneHot):
        return multiply_one_hot(a, b)
    (a, b), result = compute(np.multiply, (a, b))
    if _is_number(a):
        a, b = b, a
    if _is_number(b):
        link_elements("multiply", result, a, None, b, 0)
    else:
        link_elements("multiply", result, a, b, 1, 0)
    return result


@implements(np.divide)
def divide(a: Any, b: Any) -> Any:
    (a, b), result = compute(np.divide, (a, b))
    if _is_number(b) and _has_reciprocal(b, result._array.dtype):
        link_elements("divide", result, a, None, _reciprocal(b, result._array.dtype), 0)
    else:
        apply_rule(_DIVISION, (a, b), (result,))
    return result


def _has_reciprocal(divisor: Any, dtype: np.dtype) -> bool:
    """Whether 1/divisor is well inside the dtype's range, so that a product can stand in."""
    number = divisor if type(divisor) in PYTHON_NUMBERS else complex(divisor)
    limit = _LIMITS[dtype.char]
    return 1 / limit < abs(number.real) + abs(number.imag) < limit


def _reciprocal(divisor: Any, dtype: np.dtype) -> Any:
    if type(divisor) in PYTHON_NUMBERS and dtype.char in "fdFD":
        return 1 / divisor
    return np.divide(1, divisor, dtype=np.result_type(divisor, np.finfo(dtype).dtype, float))


def _add_in_place(ufunc: np.ufunc, target: Value, other: Any) -> None:
    source = as_source(ufunc.__name__, "the right operand", other, target._array.dtype)
    check_broadcast(ufunc.__name__, source, target._array)
    check_real(ufunc.__name__, source, target)
    update_elements(ufunc.__name__, target, source, None, _SIGNS[ufunc][1], 1)


def _scale_in_place(ufunc: np.ufunc, target: Value, other: Any) -> None:
    data, caller = target._array, ufunc.__name__
    factor = other = read_operand(caller, other)
    is_scalar = _is_number(other) or not other.ndim
    if ufunc is np.divide and not (is_scalar and _has_reciprocal(array_of(other), data.dtype)):
        store(caller, target, divide(target, other))
        return
    if ufunc is np.divide and _is_number(other):
        factor = _reciprocal(other, data.dtype)
    elif ufunc is np.divide:
        factor = divide(data.real.dtype.type(1), other)  # in the target's precision

    def by_numpy() -> None:
        ufunc(data, plain(other), out=data)

    if _is_number(factor):
        update_elements(caller, target, target, None, 0, factor, by_numpy)
    else:
        check_broadcast(caller, factor, data)
        update_elements(caller, target, target, factor, 1, 0, by_numpy)


IN_PLACE.update({f: functools.partial(_add_in_place, f) for f in (np.add, np.subtract)})
IN_PLACE.update({f: functools.partial(_scale_in_place, f) for f in (np.multiply, np.divide)})
