"""`np.matrix` as an operand. It makes matrices, whose `*`, `**` and indexing are not an array's.

A call runs on plain copies first, which shows what NumPy makes of it. That is slow, and right.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._ext.calls import Value, view_of
from tensorops._ext.tape import not_a_sequence
from tensorops._notation.products import plain


class MatrixMark:
    """A base of the tracked values that would be an `np.matrix`."""

    __slots__ = ()


MATRICES = (np.matrix, MatrixMark)


def with_matrices(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """`function(*args, **options)`, where some of the arguments are matrices."""
    if function in (operator.mul, operator.imul) and all(np.ndim(plain(x)) for x in args):
        function = _product if function is operator.mul else _in_place(_product)
    elif function in (operator.pow, operator.ipow) and isinstance(args[0], MATRICES):
        power = np.linalg.matrix_power
        function = power if function is operator.pow else _in_place(power)
    with np.errstate(all="ignore"):
        expected = function(*_map(_plain_copy, args), **_map(_plain_copy, options))
    return _shaped_as(expected, function(*_map(_as_array, args), **_map(_as_array, options)))


def _product(a: Any, b: Any) -> Any:
    return np.dot(a, b if np.ndim(b) > 1 else np.reshape(b, (1, -1)))


def _in_place(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(target: Any, other: Any) -> Any:
        target[...] = function(target, other)
        return target

    return apply


def _map(function: Callable[[Any], Any], nest: Any) -> Any:
    if type(nest) is dict:
        return {key: _map(function, item) for key, item in nest.items()}
    if type(nest) in (list, tuple):
        return type(nest)(_map(function, item) for item in nest)
    return function(nest)


def _plain_copy(x: Any) -> Any:
    if isinstance(x, Value) and x._is_scalar:
        return plain(x) if x._is_weak else x._array[()]
    if isinstance(x, Value):
        return x._array.copy().view(np.matrix if isinstance(x, MatrixMark) else np.ndarray)
    return x.copy() if isinstance(x, np.ndarray) else x


def _as_array(x: Any) -> Any:
    if isinstance(x, Value) and isinstance(x, MatrixMark):
        return view_of(x, x._array)
    return np.asarray(x) if isinstance(x, np.matrix) else x


def _shaped_as(expected: Any, result: Any) -> Any:
    if isinstance(result, (list, tuple)):
        return getattr(result, "_make", type(result))(map(_shaped_as, expected, result))
    if not isinstance(expected, np.matrix):
        return result
    view = result.reshape(expected.shape)
    return as_matrix(view) if isinstance(view, Value) else view.view(np.matrix)


def as_matrix(value: Value) -> Any:
    """A view of a tracked 2-d array that acts as an `np.matrix`."""
    view = view_of(value, value._array)
    view.__class__ = _matrix_type(view.__class__)
    return view


@functools.cache
def _matrix_type(tracked: type) -> type:
    """A subclass whose methods all go through `with_matrices`. Operators do so by themselves."""

    def method(name: str) -> Callable[..., Any]:
        def call(a: Any, *args: Any, **options: Any) -> Any:
            return getattr(a, name)(*args, **options)

        return lambda *args, **options: with_matrices(call, *args, **options)

    names = {name for name in vars(tracked) if name[0] != "_" and callable(getattr(tracked, name))}
    names |= {"__getitem__", "__neg__", "__pos__", "__abs__", "__copy__", "__deepcopy__"}
    members: dict[str, Any] = {name: method(name) for name in names}
    for name in ("T", "mT", "real", "imag"):
        getter = functools.partial(with_matrices, operator.attrgetter(name))
        members[name] = getattr(tracked, name).getter(getter)
    return not_a_sequence(type("Tracked", (tracked, MatrixMark), {"__slots__": (), **members}))
