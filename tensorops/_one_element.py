"""Arrays with a single non-zero entry."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from tensorops._ext.calls import OneHot, Value, array_of, as_input, as_target, update_elements
from tensorops._notation.products import check_broadcast, matmul, multiply_one_hot


class OneElement(OneHot, NDArrayOperatorsMixin):
    """An immutable array that is `value` at `index` and zero elsewhere, in O(1) memory.

    It is the cotangent of `y[index]`. As an operand or a cotangent, it costs one slice of the
    other operands. Reshaping, transposing, conjugating and scaling give a `OneElement`; NumPy's
    other functions work on its dense form.

    Parameters
    ----------
    value : scalar
        The entry, which gives the dtype.
    index : int or sequence of int
        Its place. A negative index counts from the end.
    shape : int or sequence of int
        The shape of the array.

    Examples
    --------
    >>> import numpy as np
    >>> from tensorops import OneElement
    >>> e = OneElement(0.5, (1, 0), (2, 3))
    >>> e.T.index
    (0, 1)
    >>> np.array([2.0, 4.0]) @ e
    array([2., 0., 0.])
    """

    __slots__ = ()

    def __init__(self, value: Any, index: Any, shape: Any) -> None:
        self._value = as_input("OneElement", "value", value).copy()
        if self._value.ndim:
            raise ValueError(
                f"OneElement: value must be a scalar, not of shape {self._value.shape}"
            )
        self._value.flags.writeable = False
        index, shape = _integers("index", index), _integers("shape", shape)
        if len(index) != len(shape):
            raise ValueError(
                f"OneElement: index {index} has {len(index)} entries, "
                f"but shape {shape} has {len(shape)}"
            )
        for axis, (at, size) in enumerate(zip(index, shape, strict=True)):
            if not -size <= at < size:
                raise _RangeError(
                    f"OneElement: index {at} is out of range for axis {axis} of size {size}"
                )
        self._index = tuple([at % size for at, size in zip(index, shape, strict=True)])
        self._shape = shape

    @property
    def value(self) -> Any:
        return self._value[()]

    @property
    def index(self) -> tuple[int, ...]:
        return self._index

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def T(self) -> "OneElement":
        return self.transpose()

    def transpose(self, *axes: Any) -> "OneElement":
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else normalize_axis_tuple(given, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"transpose: axes {given} are not a permutation of {self.ndim} axes")
        index, shape = ([values[i] for i in order] for values in (self._index, self._shape))
        return OneElement(self._value, index, shape)

    def reshape(self, *shape: Any, order: str = "C") -> "OneElement":
        if order not in ("C", "F"):
            raise ValueError(f"reshape: order must be 'C' or 'F', not {order!r}")
        new = _fill_unknown(_integers("shape", shape[0] if len(shape) == 1 else shape), self.size)
        step = 1 if order == "C" else -1
        position = 0
        for at, size in zip(self._index[::step], self._shape[::step], strict=True):
            position = position * size + at
        index = []
        for size in new[::-step]:
            position, at = divmod(position, size)
            index.append(at)
        return OneElement(self._value, index[::-step], new)

    def ravel(self, order: str = "C") -> "OneElement":
        return self.reshape(-1, order=order)

    def conj(self) -> "OneElement":
        return OneElement(self._value.conj(), self._index, self._shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a OneElement cannot become an array without allocating one")
        dense = np.zeros(self._shape, self.dtype if dtype is None else dtype)
        dense[self._index] = self.value
        return dense

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        out = kwargs.get("out", ())
        if any(isinstance(x, Value) for x in (*inputs, *out)):
            return NotImplemented
        if any(isinstance(x, OneHot) for x in (*out, *inputs[: method == "at"])):
            raise ValueError("a OneElement is read-only")
        if method == "__call__" and not kwargs and self._stays_one_hot(ufunc, inputs):
            value = ufunc(*[self._value if x is self else x for x in inputs])
            return OneElement(value, self._index, self._shape)
        multiplies = method == "__call__" and not kwargs and ufunc in (np.multiply, np.matmul)
        if multiplies and all(type(x) is np.ndarray or isinstance(x, OneHot) for x in inputs):
            return matmul(*inputs) if ufunc is np.matmul else multiply_one_hot(*inputs)
        adds = method == "__call__" and ufunc in (np.add, np.subtract)
        if adds and list(kwargs) == ["out"] and out[0] is inputs[0]:
            target = as_target(ufunc.__name__, "the left operand", inputs[0])
            check_broadcast(ufunc.__name__, self, target)
            update_elements(ufunc.__name__, target, self, None, 1 if ufunc is np.add else -1, 1)
            return inputs[0]
        dense = [np.asarray(x) if isinstance(x, OneHot) else x for x in inputs]
        return getattr(ufunc, method)(*dense, **kwargs)

    def _stays_one_hot(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> bool:
        if ufunc in (np.negative, np.positive, np.conjugate):
            return True
        scales = ufunc is np.multiply or (ufunc is np.divide and inputs[0] is self)
        return scales and all(
            x is self or (not isinstance(x, OneHot) and np.ndim(x) == 0) for x in inputs
        )

    def __bool__(self) -> bool:
        return bool(array_of(self))  # as for an array, an error unless the size is 1

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self * other

    def __itruediv__(self, other: Any) -> Any:  # type: ignore[misc]
        return self / other

    def __reduce__(self) -> tuple[Any, ...]:
        return OneElement, (self._value, self._index, self._shape)

    def __repr__(self) -> str:
        return f"OneElement({self.value!r}, {self._index}, {self._shape})"


class _RangeError(ValueError, IndexError):
    """A bad argument, and also what indexing an array there would raise; compare `AxisError`."""


def _integers(name: str, given: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise TypeError(f"OneElement: {name} must be integers, not {given!r}") from None


def _fill_unknown(shape: tuple[int, ...], size: int) -> tuple[int, ...]:
    known = math.prod(n for n in shape if n != -1)
    filled = tuple([size // known if n == -1 and known else n for n in shape])
    if shape.count(-1) > 1 or math.prod(filled) != size or min(filled, default=1) < 1:
        raise ValueError(f"reshape: cannot reshape a OneElement of size {size} into shape {shape}")
    return filled
