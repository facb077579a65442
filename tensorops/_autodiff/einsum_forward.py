"""The derivative of an einsum in one direction, by walking its contraction tree forwards."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff import einsum_arguments as arguments
from tensorops._autodiff.updates import as_operand
from tensorops._ext.einsum import einsum_
from tensorops._ext.hooks import dispatch
from tensorops._notation.assembly import check_intermediate
from tensorops._notation.calls import choose_path
from tensorops._notation.dtypes import intermediate_dtype, promote
from tensorops._notation.layout import arrange
from tensorops._notation.network import Shape, bind
from tensorops._notation.steps import Step, plan_steps, unique
from tensorops._notation.subscripts import Subscripts, read_subscripts

_CALLER = "einsum_jvp"


def einsum_jvp(
    subscripts: Any, operands: Sequence[Any], tangents: Sequence[Any], optimize: Any = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """The einsum `y`, and its derivative `dy` along `tangents`, where None stands for zeros."""
    labels = read_subscripts(_CALLER, subscripts)
    operands, tangents = tuple(operands), tuple(tangents)
    result = dispatch(einsum_jvp, operands + tangents, (labels, operands, tangents, optimize), {})
    if result is not NotImplemented:
        return result
    arguments.refuse_tracked(_CALLER, operands + tangents)
    values = [as_operand(_CALLER, f"operand {i}", x) for i, x in enumerate(operands)]
    network = bind(_CALLER, labels, [x.shape for x in values])
    slopes = _read_tangents(tangents, [x.shape for x in values])
    dtypes = [x.dtype for x in values]
    path, _ = choose_path(_CALLER, network, dtypes, optimize, None)
    y_dtype = promote(dtypes)
    dy_dtype = _tangent_dtype(y_dtype, [dx.dtype for dx in slopes if dx is not None])
    shape = network.shape(network.output)
    if 0 in network.sizes:
        return np.zeros(shape, y_dtype), np.zeros(shape, dy_dtype)
    orders = [unique(term) for term in network.inputs]
    *inner, last = arrange(network, plan_steps(network, path), orders, network.output)
    wide = [intermediate_dtype(dtype, [dtype]) for dtype in (y_dtype, dy_dtype)]
    for step in inner:
        check_intermediate(_CALLER, network.shape(step.output), wide[1])
        _advance(step, network.shape(step.output), wide, values, slopes)
    _advance(last, shape, (y_dtype, dy_dtype), values, slopes)
    return values[-1], np.zeros(shape, dy_dtype) if slopes[-1] is None else slopes[-1]


def _read_tangents(tangents: Sequence[Any], shapes: Sequence[Shape]) -> list[Any]:
    if len(tangents) != len(shapes):
        raise ValueError(f"{_CALLER}: {len(shapes)} operands, but {len(tangents)} tangents")
    slopes = [
        None if dx is None else as_operand(_CALLER, f"tangent {i}", dx)
        for i, dx in enumerate(tangents)
    ]
    for i, (dx, shape) in enumerate(zip(slopes, shapes, strict=True)):
        if dx is not None and dx.shape != shape:
            raise ValueError(
                f"{_CALLER}: tangent {i} has shape {dx.shape}, but its operand has shape {shape}"
            )
    return slopes


def _tangent_dtype(y_dtype: np.dtype, tangents: Sequence[np.dtype]) -> np.dtype:
    """That of `y`, raised to the kind of the tangents. An inexact `y` keeps its precision."""
    dtype = promote([y_dtype, *tangents])
    if y_dtype.kind in "fc" and dtype.kind in "fc":
        return np.result_type(y_dtype, 0j if dtype.kind == "c" else 0.0)
    return dtype


def _advance(
    step: Step, shape: Shape, dtypes: Sequence[np.dtype], values: list[Any], slopes: list[Any]
) -> None:
    """Append the step's result and its tangent, by the product rule, and free what it used."""
    labels = Subscripts(step.inputs, step.output)
    values.append(einsum_(np.empty(shape, dtypes[0]), labels, *(values[i] for i in step.operands)))
    slope = None
    for varied in step.operands:
        if slopes[varied] is not None:
            factors = (slopes[i] if i == varied else values[i] for i in step.operands)
            target = np.empty(shape, dtypes[1]) if slope is None else slope
            slope = einsum_(target, labels, *factors, beta=int(slope is not None))
    slopes.append(slope)
    for i in step.operands:
        values[i] = slopes[i] = None
