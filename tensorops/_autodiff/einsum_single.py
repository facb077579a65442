"""One gradient of an einsum, as another einsum, which the tape can differentiate again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff import einsum_arguments as arguments
from tensorops._autodiff.one_element import OneElement
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.updates import as_operand, zeros
from tensorops._ext.einsum import einsum_
from tensorops._ext.hooks import dispatch
from tensorops._notation.dtypes import promote
from tensorops._notation.network import Labels, bind
from tensorops._notation.subscripts import Subscripts

_CALLER = "einsum_grad"


def einsum_grad(subscripts: Any, operands: Sequence[Any], dy: Any, i: int) -> Any:
    """The gradient for operand `i`, given the cotangent `dy` of the einsum's result.

    It is one einsum, in which that operand and the output change places. Tracked values are
    accepted, so `grad` of it gives Hessian-vector products.
    """
    operands = tuple(operands)
    result = dispatch(einsum_grad, (*operands, dy), (subscripts, operands, dy, i), {})
    if result is not NotImplemented:
        return result
    values = [as_operand(_CALLER, f"operand {at}", x) for at, x in enumerate(operands)]
    network = bind(_CALLER, subscripts, [x.shape for x in values])
    i = arguments.read_position(_CALLER, "i", i, len(values))
    shape, dtype = values[i].shape, values[i].dtype
    y_dtype = promote([x.dtype for x in values])
    arguments.check_gradient_dtype(_CALLER, i, dtype, y_dtype)
    if dy is None:
        return None
    dy = arguments.read_cotangent(_CALLER, dy, network.shape(network.output))
    terms = list(network.inputs)
    values[i], terms[i] = _as_factor(dy, network.output, y_dtype)
    takes_real_part = y_dtype.kind == "c" and dtype.kind != "c"
    dx = zeros(shape, y_dtype if takes_real_part else dtype, values)
    conj = [at != i for at in range(len(values))]
    einsum_(dx, Subscripts(tuple(terms), network.inputs[i]), *values, conj=conj)
    if not takes_real_part:
        return dx
    return einsum_(zeros(shape, dtype, values), "...->...", dx.real)


def _as_factor(dy: Any, labels: Labels, dtype: np.dtype) -> tuple[Any, Labels]:
    """`dy` in the result's dtype, and its labels. It is never made dense."""
    if isinstance(dy, OneElement):
        value = arguments.convert_cotangent(_CALLER, np.asarray(dy.value), dtype)
        return OneElement(value, dy.index, dy.shape), labels
    if isinstance(dy, Tracked):  # the product itself converts the precision
        return (dy.real if dy.dtype.kind == "c" and dtype.kind != "c" else dy), labels
    dy, labels = arguments.drop_broadcast_axes(dy, labels)
    return arguments.convert_cotangent(_CALLER, dy, dtype), labels
