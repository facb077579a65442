"""The general path: any dtype, byte order and alignment, one converted tile at a time.

Arrays arrive with one axis for each of the problem's, of extent 1 where they do not vary.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorops._general.arithmetic import add, combine, product, scaled

TILE_ELEMENTS = 1 << 16
# Two input tiles and their reshaped copies, a product, a sum and two temporaries.
SCRATCH_BYTES = 8 * TILE_ELEMENTS * np.dtype(np.clongdouble).itemsize

_Tile = tuple[slice, ...]


def working_type(dtypes: Sequence[np.dtype]) -> np.dtype:
    """The dtype to compute in. The last of `dtypes` is C's."""
    if dtypes[-1].kind in "iu":
        # Wrapping commutes with sums and products, and int64 with uint64 would go to float.
        return dtypes[-1].newbyteorder("=")
    promoted = np.result_type(*dtypes).newbyteorder("=")
    return np.dtype(np.float32) if promoted == np.float16 else promoted


def scale(C: np.ndarray, beta: Any) -> None:
    """C = β·C."""
    if beta == 0:
        C[...] = 0
    elif beta != 1:
        with _writing(C) as target:
            axes, working = range(C.ndim), working_type([C.dtype])
            sizes = _tile_sizes(C.shape, (), ())
            for tile in _tiles(C.shape, sizes, axes, (slice(None),) * C.ndim):
                _cut(target, tile)[...] = scaled(_cut(C, tile).astype(working), beta)


def update(
    extents: Sequence[int],
    C: np.ndarray,
    A: np.ndarray,
    B: np.ndarray | None,
    conj: tuple[bool, bool],
    alpha: Any,
    beta: Any,
    backend: str | None,
    whole: np.ndarray | None,
) -> None:
    """C = β·C + α·Σ op(A)·op(B), summed where C has extent 1. No extent is 0.

    If C is a diagonal, `whole` is the array that it lies in, all of which β scales.
    """
    if whole is not None and beta != 1:
        with _restored_on_failure(whole):
            scale(whole, beta)
            update(extents, C, A, B, conj, alpha, 1, backend, None)
        return
    inputs = [A] if B is None else [A, B]
    working = working_type([X.dtype for X in (*inputs, C)])
    if isinstance(alpha, (complex, np.complexfloating)):
        working = np.result_type(working, 0j)
    summed = [axis for axis, size in enumerate(C.shape) if size == 1]
    kept = [axis for axis, size in enumerate(C.shape) if size != 1]
    sizes = _tile_sizes(extents, summed, inputs)

    def term(box: _Tile) -> np.ndarray:
        pairs = zip(inputs, conj, strict=False)
        tiles = [_load(X, box, summed, working, flag) for X, flag in pairs]
        return product(tiles, summed, backend)

    with _writing(C) as target:
        for tile in _tiles(extents, sizes, kept, (slice(None),) * len(extents)):
            total = functools.reduce(add, map(term, _tiles(extents, sizes, summed, tile)))
            _cut(target, tile)[...] = combine(_cut(C, tile), total, alpha, beta)


@contextlib.contextmanager
def _restored_on_failure(C: np.ndarray) -> Iterator[None]:
    before = C.copy() if C.dtype == object else None
    try:
        yield
    except BaseException:
        if before is not None:
            C[...] = before
        raise


@contextlib.contextmanager
def _writing(C: np.ndarray) -> Iterator[np.ndarray]:
    """Where to write C's tiles, so that no error leaves it half written."""
    # Arithmetic on objects can fail at any element. On numbers it is as silent as the kernels.
    target = np.empty_like(C) if C.dtype == object else C
    with np.errstate(all="ignore"):
        yield target
    if target is not C:
        C[...] = target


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


def _cut(X: np.ndarray, box: _Tile) -> np.ndarray:
    """X's part of a box, as a view even if it is 0-d."""
    index = [s if size > 1 else slice(None) for s, size in zip(box, X.shape, strict=True)]
    return X[tuple(index)] if index else X


def _load(
    X: np.ndarray, box: _Tile, summed: Sequence[int], working: np.dtype, conj: bool
) -> np.ndarray:
    """A tile of X in the working type, at full length along the summed axes."""
    tile = _cut(X, box).astype(working)
    if conj and X.dtype.kind in "cO":
        np.conjugate(tile, out=tile)
    shape = [box[i].stop - box[i].start if i in summed else n for i, n in enumerate(tile.shape)]
    return tile if tuple(shape) == tile.shape else np.broadcast_to(tile, shape)
