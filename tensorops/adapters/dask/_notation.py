"""One graph for each step of the path, and the same steps walked backwards for gradients."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from tensorops._autodiff.einsum_arguments import (
    check_gradient_dtype,
    convert_cotangent,
    read_position,
)
from tensorops._ext.arguments import as_input
from tensorops._notation.dtypes import intermediate_dtype
from tensorops._notation.subscripts import read_call
from tensorops.adapters._steps import Plan, others, plan_einsum, plan_tensordot
from tensorops.adapters.dask._chunks import default_chunks
from tensorops.adapters.dask._graph import contract

Pullback = Callable[[Any], tuple[da.Array | None, ...]]


def einsum(subscripts: Any, *operands: Any, optimize: Any = "auto") -> da.Array:
    """`dask.array.einsum`, lazily. `optimize` is that of `tensorops.einsum`."""
    return list_values(*read_einsum("einsum", subscripts, operands, optimize))[-1]


def tensordot(a: Any, b: Any, axes: Any = 2) -> da.Array:
    """`dask.array.tensordot`, lazily."""
    arrays = [as_dask("tensordot", "a", a), as_dask("tensordot", "b", b)]
    return list_values(plan_tensordot(arrays[0].shape, arrays[1].shape, axes), arrays)[-1]


def einsum_vjp(
    subscripts: Any, *operands: Any, argnums: Any = None, optimize: Any = "auto"
) -> tuple[da.Array, Pullback]:
    """`tensorops.einsum_vjp`, lazily. Each gradient has its operand's dtype and chunks.

    Compute `y` and the gradients in one `dask.compute`, and they share their intermediates.
    """
    plan, arrays = read_einsum("einsum_vjp", subscripts, operands, optimize)
    values = list_values(plan, arrays)
    y = values[-1]
    wanted = read_argnums(argnums, arrays, y.dtype)

    def pullback(dy: Any) -> tuple[da.Array | None, ...]:
        if dy is None:
            return (None,) * len(wanted)
        dy = as_dask("einsum_vjp", "dy", dy)
        if dy.shape != y.shape:
            raise ValueError(f"einsum_vjp: dy has shape {dy.shape}, but y has shape {y.shape}")
        if dy.dtype != y.dtype:
            convert = functools.partial(convert_cotangent, "einsum_vjp", dtype=y.dtype)
            dy = dy.map_blocks(convert, meta=y._meta)
        cotangents = pull_back(plan, values, dy, wanted)
        return tuple(cotangents[i].astype(arrays[i].dtype) for i in wanted)

    return y, pullback


def as_dask(caller: str, name: str, value: Any) -> da.Array:
    if not hasattr(value, "chunks"):
        array = as_input(caller, name, value)
        return da.from_array(array, chunks=default_chunks(array.shape, array.dtype))
    value = da.asarray(value)  # HDF5 and Zarr data stay on disk until a task reads them
    as_input(caller, name, value._meta)  # refuses masked, sparse, GPU and text blocks
    if any(map(math.isnan, value.shape)):
        raise ValueError(f"{caller}: {name} has unknown chunk sizes; call .compute_chunk_sizes()")
    return value


def read_einsum(
    caller: str, first: Any, rest: Sequence[Any], optimize: Any
) -> tuple[Plan, list[da.Array]]:
    subscripts, operands = read_call(caller, first, rest)
    arrays = [as_dask(caller, f"operand {i}", operand) for i, operand in enumerate(operands)]
    return plan_einsum(subscripts, [array.shape for array in arrays], optimize), arrays


def read_argnums(argnums: Any, arrays: Sequence[da.Array], dtype: np.dtype) -> list[int]:
    count = len(arrays)
    listed = range(count) if argnums is None else argnums if np.iterable(argnums) else [argnums]
    wanted = [read_position("einsum_vjp", "an argnum", i, count) for i in listed]
    for i in wanted:
        check_gradient_dtype("einsum_vjp", i, arrays[i].dtype, dtype)
    return wanted


def list_values(plan: Plan, operands: Sequence[da.Array]) -> list[da.Array]:
    """The operands, then the result of each step."""
    dtype = np.result_type(*(operand.dtype for operand in operands))
    values = list(operands)
    for step, sources in zip(*plan, strict=True):
        inputs = [values[source] for source in sources]
        values.append(contract(step, inputs, intermediate_dtype(dtype, [x.dtype for x in inputs])))
    return [*values[:-1], values[-1].astype(dtype)]


def pull_back(
    plan: Plan, values: Sequence[da.Array], dy: da.Array, wanted: Sequence[int]
) -> dict[int, da.Array]:
    """The cotangents of the wanted operands, and of the intermediates that depend on them."""
    numbered = list(enumerate(zip(*plan, strict=True), len(values) - len(plan.steps)))
    needed = set(wanted)
    for number, (_, sources) in numbered:
        if needed.intersection(sources):
            needed.add(number)
    cotangents = {len(values) - 1: dy}
    for number, (step, sources) in reversed(numbered):
        for i, source in enumerate(sources):
            if source in needed:
                primal = values[source]
                inputs = [cotangents[number], *(values[other] for other in others(sources, i))]
                # In y's precision, and real for a real primal.
                dtype = intermediate_dtype(dy.dtype, [primal.dtype])
                backwards = step.transposed(i, primal.shape)
                cotangents[source] = contract(
                    backwards, inputs, dtype, (False, True), primal.chunks
                )
    return cotangents
