"""The general path: any dtype, byte order and alignment, one converted tile at a time.

Arrays arrive with one axis for each of the problem's, of extent 1 where they do not vary.
"""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

TILE_ELEMENTS = 1 << 16
# Two input tiles and their reshaped copies, a product, a sum and two temporaries.
SCRATCH_BYTES = 8 * TILE_ELEMENTS * np.dtype(np.clongdouble).itemsize

_BLAS_TYPES = "fdFD"

_Tile = tuple[slice, ...]


def as_scalar(factor: Any) -> Any:
    """α or β as a number, which later writes to C cannot change."""
    return factor if isinstance(factor, numbers.Number) else np.asarray(factor)[()]


def check_integer_factors(caller: str, dtype: np.dtype, alpha: Any, beta: Any) -> None:
    limits = np.iinfo(dtype)
    for name, factor in (("alpha", alpha), ("beta", beta)):
        if not limits.min <= int(factor) <= limits.max:
            raise ValueError(f"{caller}: {name} is {factor}, which is out of range for {dtype}")


def check_blas_types(caller: str, dtypes: Sequence[np.dtype]) -> None:
    working = _working_type(dtypes)
    if working.char not in _BLAS_TYPES:
        raise ValueError(f"{caller}: backend='blas' cannot compute in dtype {working}")


def scale(C: np.ndarray, beta: Any) -> None:
    """C = β·C."""
    beta = as_scalar(beta)
    if beta == 0:
        C[...] = 0
    elif beta != 1 and C.dtype == object:
        C[...] = _scaled(C, beta)
    elif beta != 1:
        np.multiply(C, _factor(beta, _working_type([C.dtype])), out=C, casting="same_kind")


def update(
    extents: Sequence[int],
    C: np.ndarray,
    A: np.ndarray,
    B: np.ndarray | None,
    conj: tuple[bool, bool],
    alpha: Any,
    beta: Any,
    fast_update: Callable[..., Any],
    backend: str | None,
) -> None:
    """C = β·C + α·Σ op(A)·op(B), summed where C has extent 1. No extent is 0."""
    inputs = [A] if B is None else [A, B]
    working = _working_type([X.dtype for X in (*inputs, C)])
    if isinstance(alpha, (complex, np.complexfloating)):
        working = np.result_type(working, 0j)
    summed = [axis for axis, size in enumerate(C.shape) if size == 1]
    kept = [axis for axis, size in enumerate(C.shape) if size != 1]
    sizes = _tile_sizes(extents, summed, inputs)
    # Arithmetic on objects can fail at any element, and C must then be as it was.
    target = np.empty_like(C) if C.dtype == object else C
    for tile in _tiles(extents, sizes, kept, (slice(None),) * len(extents)):
        total = None
        for box in _tiles(extents, sizes, summed, tile):
            factors = [
                _load(X, box, summed, working, flag) for X, flag in zip(inputs, conj, strict=False)
            ]
            term = _product(factors, summed, fast_update, backend)
            total = term if total is None else np.asarray(total + term, working)
        assert total is not None
        target[(*tile, ...)] = _combine(C[(*tile, ...)], total, alpha, beta)
    if target is not C:
        C[...] = target


def _working_type(dtypes: Sequence[np.dtype]) -> np.dtype:
    """The dtype to compute in. The last of `dtypes` is C's."""
    if dtypes[-1].kind in "iu":
        # Wrapping commutes with sums and products, and int64 with uint64 would go to float.
        return dtypes[-1].newbyteorder("=")
    promoted = np.result_type(*dtypes).newbyteorder("=")
    return np.dtype(np.float32) if promoted == np.float16 else promoted


def _tile_sizes(
    extents: Sequence[int], summed: Sequence[int], inputs: Sequence[np.ndarray]
) -> list[int]:
    """Halve the longest side of each array's tile until the tile is small enough."""
    sizes = list(extents)
    axes = range(len(extents))
    spans = [[i for i in axes if X.shape[i] > 1 or i in summed] for X in inputs]
    for span in (*spans, [i for i in axes if i not in summed]):
        while math.prod(sizes[i] for i in span) > TILE_ELEMENTS:
            longest = max(span, key=sizes.__getitem__)
            sizes[longest] = (sizes[longest] + 1) // 2
    return sizes


def _tiles(
    extents: Sequence[int], sizes: Sequence[int], axes: Sequence[int], whole: _Tile
) -> Iterator[_Tile]:
    """Cut `whole` along `axes`."""
    for starts in itertools.product(*(range(0, extents[i], sizes[i]) for i in axes)):
        tile = list(whole)
        for i, start in zip(axes, starts, strict=True):
            tile[i] = slice(start, min(start + sizes[i], extents[i]))
        yield tuple(tile)


def _load(
    X: np.ndarray, box: _Tile, summed: Sequence[int], working: np.dtype, conj: bool
) -> np.ndarray:
    """A tile of X in the working type, at full length along the summed axes."""
    index = (cut if size > 1 else slice(None) for cut, size in zip(box, X.shape, strict=True))
    tile = X[(*index, ...)].astype(working)
    if conj and X.dtype.kind in "cO":
        np.conjugate(tile, out=tile)
    shape = [box[i].stop - box[i].start if i in summed else n for i, n in enumerate(tile.shape)]
    return tile if tuple(shape) == tile.shape else np.broadcast_to(tile, shape)


def _product(
    factors: Sequence[np.ndarray],
    summed: Sequence[int],
    fast_update: Callable[..., Any],
    backend: str | None,
) -> np.ndarray:
    """Σ of the product of one or two tiles, with extent 1 along the summed axes."""
    A, B = factors[0], factors[-1]
    axes = range(A.ndim)
    shape = [1 if i in summed else max(A.shape[i], B.shape[i]) for i in axes]
    if len(factors) == 1 and not summed:
        return A
    if A.dtype.char in _BLAS_TYPES:
        kept = [i for i in axes if i not in summed]
        out = np.empty([shape[i] for i in kept], A.dtype)
        operands = [item for X in factors for item in (X, axes)]
        fast_update("general path", out, kept, *operands, private=True, backend=backend)
        return out.reshape(shape)
    if len(factors) == 1:
        return np.add.reduce(A, axis=tuple(summed), dtype=A.dtype.type, keepdims=True)
    return _matmul(A, B, summed).reshape(shape)


def _matmul(A: np.ndarray, B: np.ndarray, summed: Sequence[int]) -> np.ndarray:
    """The product as a stack of matrix products. Its axes are the kept ones, in order."""
    kept = [i for i in range(A.ndim) if i not in summed]
    batch = [i for i in kept if A.shape[i] == B.shape[i]]
    rows = [i for i in kept if A.shape[i] > B.shape[i]]
    columns = [i for i in kept if A.shape[i] < B.shape[i]]
    stack = math.prod(A.shape[i] for i in batch)
    depth = math.prod(A.shape[i] for i in summed)
    left = A.transpose([*batch, *rows, *columns, *summed]).reshape(stack, -1, depth)
    right = B.transpose([*batch, *rows, *columns, *summed]).reshape(stack, -1, depth)
    order = [*batch, *rows, *columns]
    product = np.matmul(left, right.swapaxes(1, 2))
    product = product.reshape([max(A.shape[i], B.shape[i]) for i in order])
    return product.transpose([order.index(i) for i in kept])


def _factor(value: Any, dtype: np.dtype) -> np.ndarray:
    """α or β in the working type. A real one stays real, so that ∞·0 is never formed."""
    if dtype.kind == "c" and value.imag == 0:
        return np.asarray(value.real, np.finfo(dtype).dtype)
    return np.asarray(int(value) if dtype.kind in "iu" else value, dtype)


def _scaled(X: np.ndarray, factor: Any) -> np.ndarray:
    if factor == 1:
        return X
    return np.multiply(_factor(factor, X.dtype), X, out=np.empty_like(X))


def _combine(old: np.ndarray, total: np.ndarray, alpha: Any, beta: Any) -> np.ndarray:
    """β·old + α·total, or its real part for a real `old`."""
    result = _scaled(total, alpha)
    if beta != 0:
        start = _scaled(old.astype(total.dtype), beta)
        result = np.add(start, result, out=start)
    return result.real if result.dtype.kind == "c" and old.dtype.kind != "c" else result
