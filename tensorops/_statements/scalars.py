"""The arithmetic that turns a term's scalars into its α.

It gives infinities and NaNs without a warning, as the engine does, since an error here would come
after earlier statements have written.
"""

import numbers
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from tensorops._ext.calls import Value, as_result, copy_into, level_of, new_buffer


def quietly(function: Callable[..., Any]) -> Callable[..., Any]:
    """For NumPy's scalars and tracked ones, which obey `np.errstate`."""
    return np.errstate(all="ignore")(function)


def divide(x: Any, y: Any) -> Any:
    try:
        return x / y
    except ZeroDivisionError:
        return quietly(np.divide)(x, y).item()


def conjugate(x: Any) -> Any:
    return x.conjugate()


class Arithmetic:
    """For a statement of `dtype`. This one works in Python's floats, and so in double precision."""

    divide: Callable[[Any, Any], Any] = staticmethod(divide)
    fit: Callable[[Any], Any] | None = None  # makes a result one that the engine takes
    is_quiet = True

    def __init__(self, dtype: np.dtype) -> None:
        self.dtype = dtype

    def number(self, x: Any) -> Any:
        """A Python number, converted. Raises OverflowError if it is out of range."""
        is_complex = isinstance(x, numbers.Complex) and not isinstance(x, numbers.Real)
        return complex(x) if is_complex else float(x)

    def read(self, array: Any) -> Any:
        """A 0-d array's value, which later writes do not change."""
        return complex(array) if array.dtype.kind == "c" else float(array)

    def read_tracked(self, x: Value) -> Any:
        """In the precision that a plain scalar would have."""
        dtype = np.result_type(x._array.dtype, np.finfo(self.dtype).dtype, float)
        if x._is_scalar and x._array.dtype == dtype:
            return x
        copy = new_buffer(level_of((x,)), np.empty((), dtype))
        copy_into("tensor", copy, x)
        return as_result(copy)


class _Extended(Arithmetic):
    divide = staticmethod(operator.truediv)
    is_quiet = False

    def number(self, x: Any) -> Any:
        if isinstance(x, numbers.Rational):
            return np.longdouble(x.numerator) / np.longdouble(x.denominator)
        return super().number(x) * np.longdouble(1)

    def read(self, array: Any) -> Any:
        return array.astype(np.result_type(array.dtype, np.longdouble))[()]


class _Integer(Arithmetic):
    """Wraps as the arrays do, which also lets an unsigned term be subtracted."""

    def __init__(self, dtype: np.dtype) -> None:
        super().__init__(dtype)
        self.low, self.high = np.iinfo(dtype).min, np.iinfo(dtype).max
        self.fit = lambda x: (x - self.low) % (self.high - self.low + 1) + self.low

    def number(self, x: Any) -> Any:
        if not self.low <= x <= self.high:
            raise OverflowError
        return int(x)

    def read(self, array: Any) -> Any:
        return int(array)


class _Boolean(Arithmetic):
    fit = bool

    def number(self, x: Any) -> Any:
        return int(x)

    def read(self, array: Any) -> Any:
        return int(array)


class _Exact(Arithmetic):
    """For objects, which may be fractions or symbols that a float would spoil."""

    @staticmethod
    def divide(x: Any, y: Any) -> Any:
        return Fraction(x, y) if isinstance(x, int) and isinstance(y, int) else x / y

    def number(self, x: Any) -> Any:
        return x

    def read(self, array: Any) -> Any:
        return array.item()


def arithmetic_for(dtype: np.dtype) -> Arithmetic:
    kinds = {"b": _Boolean, "i": _Integer, "u": _Integer, "O": _Exact}
    return (_Extended if dtype.char in "gG" else kinds.get(dtype.kind, Arithmetic))(dtype)
