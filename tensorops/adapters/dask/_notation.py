"""One graph for each step of the program, or of its transpose."""

import functools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from tensorops._notation.derivatives.arguments import (
    check_gradient_dtype,
    convert_cotangent,
    read_position,
)
from tensorops._notation.hosts import (
    Operation,
    as_input,
    einsum_program,
    refuse_extras,
    tensordot_program,
)
from tensorops._notation.subscripts import Subscripts, read_call
from tensorops._program import Program, Step, intermediate_dtype, replaced, transposed
from tensorops.adapters._keywords import either
from tensorops.adapters.dask._chunks import default_chunks
from tensorops.adapters.dask._graph import contract

Pullback = Callable[[Any], tuple[da.Array | None, ...]]


def einsum(
    subscripts: Any,
    *operands: Any,
    dtype: DTypeLike | None = None,
    optimize: Any = "auto",
    split_every: int | Mapping[int, int] | None = None,
    order: Any = "K",
    casting: Any = "safe",
    out: None = None,
) -> da.Array:
    """`dask.array.einsum`, lazily: y[output] = Σ Π operand[its labels].

    Parameters
    ----------
    subscripts : str
        As in `dask.array.einsum`. Operands and lists of labels may alternate instead.
    *operands : dask.array.Array or array_like
    dtype, casting
        As in `numpy.einsum`.
    optimize : str, path or optimizer, default "auto"
        As in `tensorops.einsum`. The chunks bound the memory, so a limit here is not used.
    split_every : int or dict of int, optional
        The most partial sums that one task adds; of a dict, the product of its values.
    order : {"K", "A", "C", "F"}, default "K"
        The blocks of the result are in C order, unless this is "F".
    out : None

    Returns
    -------
    dask.array.Array

    Examples
    --------
    >>> import dask.array as da
    >>> from tensorops.adapters.dask import einsum
    >>> x = da.arange(4, chunks=2)
    >>> print(einsum("i,i->", x, x, dtype=float).compute())
    14.0
    """
    if out is not None:
        raise TypeError("einsum: the result is lazy, so out must be None; use dask.array.store")
    if str(order).upper() not in ("C", "F", "A", "K", "NONE"):
        raise ValueError(f"einsum: order must be 'C', 'F', 'A' or 'K', not {order!r}")
    labels, arrays = read_operands("einsum", subscripts, operands)
    arrays = converted(arrays, dtype, casting)
    (result,) = evaluate(plan(labels, arrays, optimize), arrays, fan_in=read_fan_in(split_every))
    if str(order).upper() == "F":
        return result.map_blocks(functools.partial(np.asarray, order="F"), meta=result._meta)
    return result


def tensordot(
    lhs: Any = None, rhs: Any = None, axes: Any = 2, *, a: Any = None, b: Any = None
) -> da.Array:
    """`dask.array.tensordot`, lazily: c[i…, j…] = Σ lhs[i…, k…]·rhs[k…, j…].

    Parameters
    ----------
    lhs, rhs : dask.array.Array or array_like
    axes : int or pair, default 2
        As in `tensorops.tensordot`.
    a, b
        NumPy's names for `lhs` and `rhs`.

    Returns
    -------
    dask.array.Array
        With the other axes of `lhs`, and then those of `rhs`.

    Examples
    --------
    >>> import dask.array as da
    >>> from tensorops.adapters.dask import tensordot
    >>> tensordot(da.ones((2, 4), chunks=2), da.arange(4), 1).compute()
    array([6., 6.])
    """
    a, b = either("tensordot", None, lhs=lhs, a=a), either("tensordot", None, rhs=rhs, b=b)
    arrays = [as_dask("tensordot", "a", a), as_dask("tensordot", "b", b)]
    dtypes = [array.dtype for array in arrays]
    return evaluate(tensordot_program(arrays[0].shape, arrays[1].shape, axes, dtypes), arrays)[0]


def einsum_vjp(
    subscripts: Any, *operands: Any, argnums: Any = None, optimize: Any = "auto"
) -> tuple[da.Array, Pullback]:
    """`tensorops.einsum_vjp`, lazily: an einsum y, and the pullback from dy to its operands.

    Compute `y` and the gradients in one `dask.compute`, and they share their intermediates.

    Parameters
    ----------
    subscripts, *operands, optimize
        As in `einsum`.
    argnums : int or sequence of int, optional
        The operands that need a gradient. By default, all.

    Returns
    -------
    y : dask.array.Array
    pullback : callable
        ``pullback(dy)`` is a tuple of lazy gradients, each with its operand's dtype and chunks.

    Examples
    --------
    >>> import dask.array as da
    >>> from tensorops.adapters.dask import einsum_vjp
    >>> y, pullback = einsum_vjp("i,i->", da.ones(3), da.arange(3.0), argnums=0)
    >>> pullback(2.0)[0].compute()
    array([0., 2., 4.])
    """
    labels, arrays = read_operands("einsum_vjp", subscripts, operands)
    program = plan(labels, arrays, optimize)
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
    refuse_extras(caller, name, value)
    value = da.asarray(value)  # HDF5 and Zarr data stay on disk until a task reads them
    as_input(caller, name, value._meta)  # refuses masked, sparse, GPU and text blocks
    if any(map(math.isnan, value.shape)):
        raise ValueError(f"{caller}: {name} has unknown chunk sizes; call .compute_chunk_sizes()")
    return value


def read_operands(
    caller: str, first: Any, rest: Sequence[Any]
) -> tuple[Subscripts, list[da.Array]]:
    subscripts, operands = read_call(caller, first, rest)
    return subscripts, [as_dask(caller, f"operand {i}", x) for i, x in enumerate(operands)]


def converted(arrays: list[da.Array], dtype: DTypeLike | None, casting: Any) -> list[da.Array]:
    """The operands in `dtype`. Without one, the steps promote them a tile at a time."""
    if not arrays:
        return arrays  # `plan` says what is missing
    target = np.result_type(*(x.dtype for x in arrays)) if dtype is None else np.dtype(dtype)
    for i, array in enumerate(arrays):
        if not np.can_cast(array.dtype, target, casting):
            raise TypeError(
                f"einsum: operand {i} cannot be cast from {array.dtype} to {target} "
                f"by the rule {casting!r}"
            )
    return arrays if dtype is None else [array.astype(target) for array in arrays]


def read_fan_in(split_every: int | Mapping[int, int] | None) -> int | None:
    if not split_every:
        return None
    counts = list(split_every.values()) if isinstance(split_every, Mapping) else [split_every]
    if not all(isinstance(count, numbers.Integral) for count in counts):
        raise TypeError(f"einsum: split_every must be an int or a dict of int, not {split_every!r}")
    return max(math.prod(counts), 2)


def plan(subscripts: Subscripts, arrays: Sequence[da.Array], optimize: Any) -> Program:
    match optimize:
        case (str(method), int() | float()):  # NumPy's form with a limit
            optimize = method
    shapes, dtypes = [array.shape for array in arrays], [array.dtype for array in arrays]
    return einsum_program(subscripts, shapes, optimize, dtypes)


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
    fan_in: int | None = None,
) -> list[da.Array]:
    """The program's results, or those named. `chunks` are wanted of some."""
    widest = np.result_type(*(array.dtype for array in given))

    def apply(step: Step, inputs: list[da.Array]) -> da.Array:
        # Partial sums are kept in the widest precision, and rounded once.
        dtype, wanted = program.dtypes[step.target], (chunks or {}).get(step.target)
        working = intermediate_dtype(widest, [dtype])
        return contract(Operation.of(program, step), inputs, working, wanted, fan_in).astype(dtype)

    chosen = program if results is None else program._replace(results=tuple(results))
    return chosen.interpret(given, apply)
