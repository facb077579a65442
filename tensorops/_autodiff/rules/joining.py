"""Functions that put arrays side by side. NumPy makes the result, and each piece is linked in."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import read_operand
from tensorops._autodiff.registry import implements, refuse
from tensorops._autodiff.rules.buffers import adopt, as_array, deliver, link
from tensorops._ext.calls import Value, level_of
from tensorops._ext.tape import note_use
from tensorops._notation.products import plain


def _read_piece(caller: str, x: Any) -> Any:
    return as_array(caller, "a piece", x) if type(x) in (list, tuple) else read_operand(caller, x)


def _join(function: Any, arrays: Any, axis: Any, out: Any, options: Any) -> tuple[list[Any], Any]:
    """The pieces, and the result as a constant."""
    pieces = [_read_piece(function.__name__, x) for x in arrays]
    if out is not None:
        if options.get("dtype") is not None:
            raise TypeError(f"{function.__name__}: give out or dtype, but not both")
        options["dtype"] = out.dtype
    data = function([plain(x) for x in pieces], axis, **options)
    return pieces, adopt(level_of(pieces), data)


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0, out: Any = None, **options: Any) -> Any:
    pieces, result = _join(np.concatenate, arrays, axis, out, options)
    if axis is None:
        pieces, axis = [np.reshape(x, -1) for x in pieces], 0
    before, start = (slice(None),) * (axis % result.ndim), 0
    for piece in pieces:
        stop = start + piece.shape[axis]
        link("concatenate", result, piece, (*before, slice(start, stop)))
        start = stop
    return deliver("concatenate", result, out)


@implements(np.stack)
def stack(arrays: Any, axis: Any = 0, out: Any = None, **options: Any) -> Any:
    pieces, result = _join(np.stack, arrays, axis, out, options)
    before = (slice(None),) * (axis % result.ndim)
    for i, piece in enumerate(pieces):
        link("stack", result, piece, (*before, i))
    return deliver("stack", result, out)


@implements(np.vstack)
def vstack(tup: Any, **options: Any) -> Any:
    return concatenate([_with_rank(x, 2) for x in tup], 0, **options)


@implements(np.hstack)
def hstack(tup: Any, **options: Any) -> Any:
    pieces = [_with_rank(x, 1) for x in tup]
    return concatenate(pieces, min(pieces[0].ndim - 1, 1), **options)


def _with_rank(x: Any, rank: int) -> Any:
    """With enough leading axes of size 1."""
    x = _read_piece("stack", x)
    return np.reshape(x, (1,) * (rank - np.ndim(x)) + np.shape(x))


@implements(np.block)
def block(arrays: Any) -> Any:
    data = np.block(_plain_blocks(arrays))
    placed = list(_place(arrays, data.ndim - _depth(arrays), data.ndim))
    result = adopt(level_of([piece for piece, _ in placed]), data)
    for piece, index in placed:
        link("block", result, piece, (slice(None),) * (data.ndim - len(index)) + index)
    return result


def _plain_blocks(nest: Any) -> Any:
    if type(nest) is list:
        return [_plain_blocks(item) for item in nest]
    return nest if type(nest) is tuple else plain(read_operand("block", nest))


def _depth(nest: Any) -> int:
    return 1 + _depth(nest[0]) if type(nest) is list else 0


def _place(nest: Any, axis: int, rank: int) -> Iterator[tuple[Any, tuple[slice, ...]]]:
    """Each piece, with its slices of this axis and the later ones."""
    if type(nest) is not list:
        yield nest, ()
        return
    start = 0
    for item in nest:
        inner = list(_place(item, axis + 1, rank))
        stop = start + ((1,) * rank + np.shape(inner[0][0]))[axis - rank]
        yield from ((piece, (slice(start, stop), *index)) for piece, index in inner)
        start = stop


@implements(np.pad)
def pad(array: Value, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    if mode != "constant":
        refuse(f"np.pad with mode={mode!r}", "Write it with slices and np.concatenate")
    data = array._array
    result = adopt(level_of((array,)), np.pad(data, pad_width, **options))
    note_use(level_of((array,)), np.asarray(options.get("constant_values", 0)))
    if isinstance(pad_width, dict):
        given = {axis % data.ndim: width for axis, width in pad_width.items()}
        pad_width = [np.broadcast_to(given.get(axis, 0), 2) for axis in range(data.ndim)]
    starts = np.broadcast_to(pad_width, (data.ndim, 2))[:, 0].tolist()
    link("pad", result, array, [slice(i, i + n) for i, n in zip(starts, data.shape, strict=True)])
    return result
