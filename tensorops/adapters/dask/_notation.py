"""One graph for each step of the program, or of its transpose."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np

from tensorops._notation.derivatives.arguments import (
    check_gradient_dtype,
    convert_cotangent,
    read_position,
)
from tensorops._notation.hosts import Operation, as_input, einsum_program, tensordot_program
from tensorops._notation.subscripts import read_call
from tensorops._program import Program, Step, intermediate_dtype, replaced, transposed
from tensorops.adapters.dask._chunks import default_chunks
from tensorops.adapters.dask._graph import contract

Pullback = Callable[[Any], tuple[da.Array | None, ...]]


def einsum(subscripts: Any, *operands: Any, optimize: Any = "auto") -> da.Array:
    """`dask.array.einsum`, lazily. `optimize` is that of `tensorops.einsum`."""
    return evaluate(*read_einsum("einsum", subscripts, operands, optimize))[0]


def tensordot(a: Any, b: Any, axes: Any = 2) -> da.Array:
    """`dask.array.tensordot`, lazily."""
    arrays = [as_dask("tensordot", "a", a), as_dask("tensordot", "b", b)]
    dtypes = [array.dtype for array in arrays]
    return evaluate(tensordot_program(arrays[0].shape, arrays[1].shape, axes, dtypes), arrays)[0]


def einsum_vjp(
    subscripts: Any, *operands: Any, argnums: Any = None, optimize: Any = "auto"
) -> tuple[da.Array, Pullback]:
    """`tensorops.einsum_vjp`, lazily. Each gradient has its operand's dtype and chunks.

    Compute `y` and the gradients in one `dask.compute`, and they share their intermediates.
    """
    program, arrays = read_einsum("einsum_vjp", subscripts, operands, optimize)
    values = [*arrays, *evaluate(program, arrays, range(len(arrays), len(program.labels)))]
    y = values[len(arrays)]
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
        backward = transposed(program, wanted, program.labels[len(arrays)])
        chunks = {at: arrays[i].chunks for at, i in zip(backward.results, wanted, strict=True)}
        return tuple(evaluate(backward, replaced(values, len(arrays), dy), chunks=chunks))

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
) -> tuple[Program, list[da.Array]]:
    subscripts, operands = read_call(caller, first, rest)
    arrays = [as_dask(caller, f"operand {i}", operand) for i, operand in enumerate(operands)]
    shapes, dtypes = [array.shape for array in arrays], [array.dtype for array in arrays]
    return einsum_program(subscripts, shapes, optimize, dtypes), arrays


def read_argnums(argnums: Any, arrays: Sequence[da.Array], dtype: np.dtype) -> list[int]:
    count = len(arrays)
    listed = range(count) if argnums is None else argnums if np.iterable(argnums) else [argnums]
    wanted = [read_position("einsum_vjp", "an argnum", i, count) for i in listed]
    for i in wanted:
        check_gradient_dtype("einsum_vjp", i, arrays[i].dtype, dtype)
    return wanted


def evaluate(
    program: Program,
    given: Sequence[da.Array],
    results: Iterable[int] | None = None,
    chunks: Mapping[int, Any] | None = None,
) -> list[da.Array]:
    """The program's results, or those named. `chunks` are wanted of some."""
    widest = np.result_type(*(array.dtype for array in given))

    def apply(step: Step, inputs: list[da.Array]) -> da.Array:
        # Partial sums are kept in the widest precision, and rounded once.
        dtype, wanted = program.dtypes[step.target], (chunks or {}).get(step.target)
        working = intermediate_dtype(widest, [dtype])
        return contract(Operation.of(program, step), inputs, working, wanted).astype(dtype)

    chosen = program if results is None else program._replace(results=tuple(results))
    return chosen.interpret(given, apply)
