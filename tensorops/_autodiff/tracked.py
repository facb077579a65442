"""What a differentiated function sees in place of arrays and scalars."""

import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tensorops._autodiff import rules  # noqa: F401  (it fills the registry)
from tensorops._autodiff.matrices import MATRICES, with_matrices
from tensorops._autodiff.pointwise import PYTHON_NUMBERS
from tensorops._autodiff.registry import (
    ATTRIBUTES,
    CREATORS,
    FUNCTIONS,
    MissingAttribute,
    read_data,
    refuse,
    refuse_plain_target,
)
from tensorops._autodiff.ufuncs import (
    has_own_ufuncs,
    into,
    is_readable,
    takes_operators,
    with_keywords,
)
from tensorops._ext.calls import Value, level_of
from tensorops._ext.tape import not_a_sequence, untracked_view

Operator = Callable[[Any, Any], Any]

# Operands that need no closer look.
_FAMILIAR: set[type] = {np.ndarray, *PYTHON_NUMBERS, *np.sctypeDict.values()}


def _is_python_number(operand: Any) -> bool:
    return operand._is_weak if isinstance(operand, Value) else type(operand) in PYTHON_NUMBERS


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    function = FUNCTIONS[ufunc]

    def apply(self: Value) -> Any:
        result = function(self)
        result._is_weak = self._is_weak
        return result

    return apply


def _with_stranger(ufunc: np.ufunc, symbol: Operator, left: Any, right: Any) -> Any:
    """An operator, where one operand is of an unfamiliar type."""
    if takes_operators(left) or takes_operators(right):
        return NotImplemented
    if isinstance(left, MATRICES) or isinstance(right, MATRICES):
        return with_matrices(symbol, left, right)
    if has_own_ufuncs(left) or has_own_ufuncs(right):
        return ufunc(left, right)
    return FUNCTIONS[ufunc](left, right)


def _binary(ufunc: np.ufunc, name: str) -> tuple[Operator, Operator, Operator]:
    """An operator, its reflection and its in-place form. Python's numbers give Python's numbers."""
    function, symbol = FUNCTIONS[ufunc], getattr(operator, name)

    def forward(self: Value, other: Any) -> Any:
        if type(other) not in _FAMILIAR or type(self) is not Tracked:
            return _with_stranger(ufunc, symbol, self, other)
        result = function(self, other)
        if self._is_weak:
            result._is_weak = _is_python_number(other)
        return result

    def reflected(self: Value, other: Any) -> Any:
        if type(other) not in _FAMILIAR or type(self) is not Tracked:
            return _with_stranger(ufunc, symbol, other, self)
        result = function(other, self)
        if self._is_weak:
            result._is_weak = _is_python_number(other)
        return result

    def in_place(self: Value, other: Any) -> Any:
        if self._is_scalar:
            return forward(self, other)
        if type(other) in _FAMILIAR and type(self) is Tracked:
            return into(self, ufunc, (self, other))
        if isinstance(self, MATRICES):
            return with_matrices(getattr(operator, f"i{name}"), self, other)
        if takes_operators(other) and not hasattr(other, "__array_ufunc__"):
            return NotImplemented
        return ufunc(self, other, out=self)

    return forward, reflected, in_place


def _comparison(ufunc: np.ufunc, symbol: Operator) -> Any:
    function = FUNCTIONS[ufunc]

    def compare(self: Value, other: Any) -> Any:
        if type(other) in _FAMILIAR and type(self) is Tracked:
            return function(self, other)
        return _with_stranger(ufunc, symbol, self, other)

    return compare


def _missing_operator(ufunc: np.ufunc) -> tuple[Operator, Operator]:
    """The ufunc refuses by name, unless the other operand takes over."""

    def forward(self: Value, other: Any) -> Any:
        return NotImplemented if takes_operators(other) else ufunc(self, other)

    return forward, lambda self, other: ufunc(other, self)


def _missing_attribute(name: str) -> property:
    return property(lambda self: refuse(f"ndarray.{name}", error=MissingAttribute))


@not_a_sequence
class Tracked(Value):
    """An array or a scalar inside `grad` or another transform, which makes it.

    NumPy's operators, functions and methods work on it as docs/numpy.md lists, and give the
    values, dtypes and views that they give on plain arrays. Any other raises `TypeError`.

    Attributes
    ----------
    value : numpy.ndarray
        A read-only view of the data, with no gradient.
    shape, dtype, ndim, size
        As for an array.

    Examples
    --------
    >>> import numpy as np
    >>> from tensorops import Tracked, grad
    >>> def f(x):
    ...     assert isinstance(x, Tracked)
    ...     return np.dot(x, x.value)  # the second factor counts as a constant
    >>> grad(f)(np.array([1.0, 2.0]))
    array([1., 2.])
    """

    __slots__ = ()
    locals().update({name: _missing_attribute(name) for name in dir(np.ndarray) if name[0] != "_"})
    locals().update(ATTRIBUTES)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, source: Any) -> None: ...

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @shape.setter
    def shape(self, shape: Any) -> NoReturn:
        raise MissingAttribute("the shape of a tracked value cannot be set. Use x = x.reshape(...)")

    @property
    def dtype(self) -> np.dtype:
        return self._array.dtype

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def value(self) -> np.ndarray:
        """A read-only view with no gradient."""
        return untracked_view(self)

    __neg__ = _unary(np.negative)
    __pos__ = _unary(np.positive)
    __abs__ = _unary(np.absolute)
    __add__, __radd__, __iadd__ = _binary(np.add, "add")
    __sub__, __rsub__, __isub__ = _binary(np.subtract, "sub")
    __mul__, __rmul__, __imul__ = _binary(np.multiply, "mul")
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide, "truediv")
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul, "matmul")
    __pow__, __rpow__, __ipow__ = _binary(np.power, "pow")
    __eq__ = _comparison(np.equal, operator.eq)
    __ne__ = _comparison(np.not_equal, operator.ne)
    __lt__ = _comparison(np.less, operator.lt)
    __le__ = _comparison(np.less_equal, operator.le)
    __gt__ = _comparison(np.greater, operator.gt)
    __ge__ = _comparison(np.greater_equal, operator.ge)
    __floordiv__, __rfloordiv__ = _missing_operator(np.floor_divide)
    __mod__, __rmod__ = _missing_operator(np.remainder)
    __divmod__, __rdivmod__ = _missing_operator(np.divmod)

    def __round__(self, ndigits: int | None = None) -> NoReturn:
        refuse("round")

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(read_data(self))

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(self[::-1])

    def __repr__(self) -> str:
        return f"Tracked({self._array[()] if self._is_scalar else self._array!r})"

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        level_of((self,))
        refuse_plain_target()

    __float__ = __complex__ = __int__ = __array__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        operands = inputs + options.get("out", ()) if options else inputs
        if not _FAMILIAR.issuperset(map(type, operands)):
            if any(map(has_own_ufuncs, operands)):
                return NotImplemented
            if any(isinstance(x, MATRICES) for x in operands):
                return with_matrices(getattr(ufunc, method), *inputs, **options)
        if method != "__call__":
            refuse(f"np.{ufunc.__name__}.{method}")
        if ufunc not in FUNCTIONS:
            refuse(f"np.{ufunc.__name__}")
        return with_keywords(ufunc, inputs, options) if options else FUNCTIONS[ufunc](*inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in CREATORS:
            return CREATORS[function](self, *args, **options)
        if not _FAMILIAR.issuperset(types):
            if not all(map(is_readable, types)):
                return NotImplemented
            if any(issubclass(kind, MATRICES) for kind in types):
                return with_matrices(function, *args, **options)
        if function not in FUNCTIONS:
            level_of((self,))
            refuse(f"{function.__module__}.{function.__name__}")
        return FUNCTIONS[function](*args, **options)


_FAMILIAR.add(Tracked)
