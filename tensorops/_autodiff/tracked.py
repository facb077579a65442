"""What a differentiated function sees in place of arrays and scalars."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tensorops._autodiff.pointwise import PYTHON_NUMBERS
from tensorops._autodiff.registry import ATTRIBUTES, FUNCTIONS, IN_PLACE, refuse
from tensorops._autodiff.rules.buffers import store
from tensorops._autodiff.rules.queries import COMPARISONS
from tensorops._ext.calls import Value, as_target, level_of
from tensorops._ext.tape import not_a_sequence, untracked_view

Operator = Callable[[Any, Any], Any]


def _is_python_number(operand: Any) -> bool:
    return operand._is_weak if isinstance(operand, Value) else type(operand) in PYTHON_NUMBERS


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    function = FUNCTIONS[ufunc]

    def apply(self: Value) -> Any:
        result = function(self)
        result._is_weak = self._is_weak
        return result

    return apply


def _binary(ufunc: np.ufunc) -> tuple[Operator, Operator, Operator]:
    """An operator, its reflection and its in-place form. Python's numbers give Python's numbers."""
    function = FUNCTIONS[ufunc]

    def forward(self: Value, other: Any) -> Any:
        result = function(self, other)
        result._is_weak = self._is_weak and _is_python_number(other)
        return result

    def reflected(self: Value, other: Any) -> Any:
        result = function(other, self)
        result._is_weak = self._is_weak and _is_python_number(other)
        return result

    def in_place(self: Value, other: Any) -> Any:
        return forward(self, other) if self._is_scalar else _into(self, ufunc, (self, other))

    return forward, reflected, in_place


def _into(out: Value, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Value:
    """`ufunc(*inputs, out=out)`."""
    as_target(ufunc.__name__, "out", out)
    if out is inputs[0] and ufunc in IN_PLACE:
        IN_PLACE[ufunc](*inputs)
        return out
    result = ufunc(*inputs)
    if ufunc.signature is not None and result.shape != out._array.shape:
        raise ValueError(
            f"{ufunc.__name__}: cannot store shape {result.shape} in shape {out._array.shape}"
        )
    store(ufunc.__name__, out, result)
    return out


def _comparison(ufunc: np.ufunc) -> Any:
    return lambda self, other: FUNCTIONS[ufunc](self, other)


def _refuse_plain_target() -> NoReturn:
    raise TypeError(
        "tracked data cannot become, or be written into, a plain array or number, which would "
        "lose its gradient. Make the buffer with np.zeros_like(tracked, shape=...) or pass it as "
        "Duplicated; use x.value where no gradient is wanted"
    )


@not_a_sequence
class Tracked(Value):
    """An array or a scalar inside `autodiff`, `grad` or `value_and_grad`."""

    __slots__ = ()
    locals().update(ATTRIBUTES)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, index: Any) -> Any: ...
        def __setitem__(self, index: Any, source: Any) -> None: ...

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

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
    __add__, __radd__, __iadd__ = _binary(np.add)
    __sub__, __rsub__, __isub__ = _binary(np.subtract)
    __mul__, __rmul__, __imul__ = _binary(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _binary(np.divide)
    __matmul__, __rmatmul__, __imatmul__ = _binary(np.matmul)
    __pow__, __rpow__, __ipow__ = _binary(np.power)
    __eq__ = _comparison(np.equal)
    __ne__ = _comparison(np.not_equal)
    __lt__ = _comparison(np.less)
    __le__ = _comparison(np.less_equal)
    __gt__ = _comparison(np.greater)
    __ge__ = _comparison(np.greater_equal)

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        level_of((self,))
        return bool(self._array)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(self[::-1])

    def __repr__(self) -> str:
        return f"Tracked({self._array[()] if self._is_scalar else self._array!r})"

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        level_of((self,))
        _refuse_plain_target()

    __float__ = __complex__ = __int__ = __array__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            refuse(f"np.{ufunc.__name__}.{method}")
        if ufunc not in FUNCTIONS:
            refuse(f"np.{ufunc.__name__}")
        if not kwargs:
            return FUNCTIONS[ufunc](*inputs)
        (out,) = kwargs.get("out", (None,))
        level_of((*inputs, out))
        if ufunc in COMPARISONS and not isinstance(out, Value):
            return FUNCTIONS[ufunc](*inputs, **kwargs)
        for keyword in kwargs.keys() - {"out"}:
            refuse(f"np.{ufunc.__name__} with {keyword}=")
        if not isinstance(out, Value):
            _refuse_plain_target()
        return _into(out, ufunc, inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function not in FUNCTIONS:
            level_of((self,))
            refuse(f"{function.__module__}.{function.__name__}")
        return FUNCTIONS[function](*args, **kwargs)
