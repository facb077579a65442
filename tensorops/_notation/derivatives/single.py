"""One gradient of an einsum, as another einsum, which the tape can differentiate again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._ext.calls import OneHot, Value, as_operands, einsum_, level_of, new_buffer
from tensorops._notation.derivatives import arguments
from tensorops._notation.dtypes import promote
from tensorops._notation.network import bind
from tensorops._notation.paths import MemoryLimit
from tensorops._notation.subscripts import Subscripts
from tensorops._program import Labels, Signature

_CALLER = "einsum_grad"


def einsum_grad(
    subscripts: Any,
    operands: Sequence[Any],
    dy: Any,
    i: int,
    *,
    memory_limit: MemoryLimit = None,
) -> Any:
    """Compute one operand's gradient, as an einsum in which it changes places with the output.

    Parameters
    ----------
    subscripts
        As for `einsum`.
    operands : sequence of array_like
        They may be tracked, and so may `dy`: `grad` of this gives Hessian-vector products.
    dy : array_like or None
        The cotangent of the einsum's result.
    i : int
        Which operand.
    memory_limit : int or "max_input", optional
        As for `einsum`.

    Returns
    -------
    ndarray or None
        Of that operand's shape and dtype; or None, if `dy` is.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> to.einsum_grad("i,i->", (np.array([1.0, 2.0]), np.array([3.0, 4.0])), 1.0, 0)
    array([3., 4.])
    """
    values = as_operands(_CALLER, operands)
    network = bind(_CALLER, subscripts, [x.shape for x in values])
    i = arguments.read_position(_CALLER, "i", i, len(values))
    shape, dtype = values[i].shape, values[i].dtype
    y_dtype = promote([x.dtype for x in values])
    arguments.check_gradient_dtype(_CALLER, i, dtype, y_dtype)
    if dy is None:
        return None
    dy = arguments.read_cotangent(_CALLER, dy, network.shape(network.output))
    values[i], dy_labels = _as_factor(dy, network.output, y_dtype)
    inputs, output, conj = Signature(network.inputs, dy_labels, (False,) * len(values)).transposed(
        i
    )
    level, takes_real_part = level_of(values), y_dtype.kind == "c" and dtype.kind != "c"
    dx = new_buffer(level, np.zeros(shape, y_dtype if takes_real_part else dtype))
    einsum_(dx, Subscripts(inputs, output), *values, conj=conj, memory_limit=memory_limit)
    if not takes_real_part:
        return dx
    return einsum_(new_buffer(level, np.empty(shape, dtype)), "...->...", dx.real)


def _as_factor(dy: Any, labels: Labels, dtype: np.dtype) -> tuple[Any, Labels]:
    """`dy` in the result's dtype, and its labels. It is never made dense."""
    if isinstance(dy, OneHot):
        value = arguments.convert_cotangent(_CALLER, dy._value, dtype)
        one_element: Any = type(dy)
        return one_element(value, dy._index, dy._shape), labels
    if isinstance(dy, Value):  # the product itself converts the precision
        return (dy.real if dy.dtype.kind == "c" and dtype.kind != "c" else dy), labels
    dy, labels = arguments.drop_broadcast_axes(dy, labels)
    return arguments.convert_cotangent(_CALLER, dy, dtype), labels
