"""What a differentiated function sees in place of arrays and scalars."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from tensorops._autodiff import arrays, operators
from tensorops._autodiff.dispatch import take_over
from tensorops._ext.tape import Value, data_of, not_a_sequence, tape_of


def _unary(ufunc: np.ufunc) -> Callable[[Any], Any]:
    return lambda self: operators.apply(ufunc, self, as_operator=True)


def _binary(ufunc: np.ufunc) -> tuple[Callable[[Any, Any], Any], ...]:
    """An operator, its reflection and its in-place form."""

    def forward(self: Value, other: Any) -> Any:
        return operators.apply(ufunc, self, other, as_operator=True)

    def reflected(self: Value, other: Any) -> Any:
        return operators.apply(ufunc, other, self, as_operator=True)

    def in_place(self: Value, other: Any) -> Any:
        if self._is_scalar:
            return forward(self, other)
        return operators.update_in_place(ufunc, self, other)

    return forward, reflected, in_place


def _compare(ufunc: Any, *inputs: Any, **kwargs: Any) -> Any:
    tape_of(inputs)
    return ufunc(*map(operators.plain, inputs), **kwargs)


def _comparison(ufunc: np.ufunc) -> Any:
    return lambda self, other: _compare(ufunc, self, other)


def _refuse(name: str) -> NoReturn:
    raise TypeError(
        f"{name} is not supported on a tracked value. Write it with tensorops, give it a gradient "
        "with custom_vjp, or apply it to x.value if it needs none"
    )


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
    __tensorops_function__ = take_over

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
        return tape_of((self,)).expose(self)

    @property
    def T(self) -> Any:
        return arrays.transpose(self)

    @property
    def real(self) -> Any:
        return arrays.real(self)

    @real.setter
    def real(self, source: Any) -> None:
        self.real[...] = source

    @property
    def imag(self) -> Any:
        return arrays.imag(self)

    @imag.setter
    def imag(self, source: Any) -> None:
        self.imag[...] = source

    def transpose(self, *axes: Any) -> Any:
        return arrays.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, order: str = "C") -> Any:
        return arrays.reshape(self, shape[0] if len(shape) == 1 else shape, order)

    def copy(self, order: str = "C") -> Any:
        return arrays.duplicate(self, order)

    conj = arrays.conjugate
    sum = arrays.total
    __getitem__ = arrays.get_item
    __setitem__ = arrays.set_item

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
        tape_of((self,))
        return bool(self._array)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __reversed__(self) -> Iterator[Any]:
        return iter(self[::-1])

    def __copy__(self) -> Any:
        return arrays.duplicate(self)

    def __deepcopy__(self, memo: Any) -> Any:
        return arrays.duplicate(self)

    def __repr__(self) -> str:
        return f"Tracked({self._array[()] if self._is_scalar else self._array!r})"

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        tape_of((self,))
        _refuse_plain_target()

    __float__ = __complex__ = __int__ = __array__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        out = kwargs.get("out", (None,))[0]
        tape_of((*inputs, out))
        if method != "__call__":
            _refuse(f"np.{ufunc.__name__}.{method}")
        if ufunc in operators.COMPARISONS and not isinstance(out, Value):
            return _compare(ufunc, *inputs, **kwargs)
        if ufunc not in operators.ARITHMETIC:
            _refuse(f"np.{ufunc.__name__}")
        for keyword in kwargs.keys() - {"out"}:
            _refuse(f"np.{ufunc.__name__} with {keyword}=")
        if out is None:
            return operators.apply(ufunc, *inputs)
        if not isinstance(out, Value):
            _refuse_plain_target()
        if out is inputs[0] and ufunc.nin == 2:
            return operators.update_in_place(ufunc, *inputs)
        result = ufunc(*inputs)
        operators.store(ufunc, out, result)
        return out

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in arrays.QUERIES:
            return function(*map(data_of, args), **kwargs)
        tape_of((self,))
        if function not in arrays.FUNCTIONS:
            _refuse(f"{function.__module__}.{function.__name__}")
        return arrays.FUNCTIONS[function](*args, **kwargs)
