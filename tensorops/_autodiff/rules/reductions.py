"""Functions that reduce along axes."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensorops._autodiff.pointwise import Pointwise
from tensorops._autodiff.registry import implements
from tensorops._ext.calls import Value, as_result, labelled_update, level_of, new_buffer
from tensorops._ext.tape import apply_rule


def _reduced_axes(a: Value, axis: Any) -> tuple[int, ...]:
    rank = a._array.ndim
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


@implements(np.sum, method="sum")
def total(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    level, data, summed = level_of((a,)), a._array, _reduced_axes(a, axis)
    axes = [i for i in range(data.ndim) if keepdims or i not in summed]
    shape = [1 if i in summed else data.shape[i] for i in axes]
    result = new_buffer(level, np.empty(shape, data.dtype if dtype is None else dtype))
    labels = [i + data.ndim if i in summed else i for i in axes]
    return as_result(labelled_update("sum", result, labels, a, range(data.ndim)))


def _direction(x: Any, length: Any) -> Any:
    return x / (length + (length == 0))


# The result keeps the reduced axes, so each term is broadcast or summed as it is accumulated.
_NORM = Pointwise(
    "norm",
    [lambda d, x, out: (d * _direction(x, out).conjugate()).real],
    [lambda d, x, out: d * _direction(x, out)],
)


@implements(np.linalg.norm)
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    level, data, summed = level_of((x,)), x._array, _reduced_axes(x, axis)
    if ord is not None and (ord, len(summed)) not in ((2, 1), ("fro", 2)):
        raise TypeError(
            f"np.linalg.norm with ord={ord!r} is not supported on a tracked value, only the 2-norm "
            "of vectors and the Frobenius norm. Write it with abs and sum, or with custom_vjp"
        )
    result = new_buffer(level, np.array(np.linalg.norm(data, ord, axis, keepdims=True), order="C"))
    apply_rule(_NORM, (x,), (result,))
    if not keepdims:
        result = result[(*[0 if i in summed else slice(None) for i in range(data.ndim)], ...)]
    return as_result(result)
