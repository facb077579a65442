"""Which places of an array an index picks. The work follows the index's size, not the array's."""

import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from tensorops._ext.calls import Value

Index = tuple[Any, ...]

_BASIC = frozenset([int, slice, type(None), type(...)])


def read_index(index: Any) -> tuple[Index, bool]:
    """The index as a tuple, and whether it has no array."""
    items = index if isinstance(index, tuple) else (index,)
    if _BASIC.issuperset(map(type, items)):
        return items, True
    items = tuple(map(_read_item, items))
    return items, _BASIC.issuperset(map(type, items))


def _read_item(item: Any) -> Any:
    """Arrays are copied, since the user may change theirs before the pullback reads it."""
    if type(item) is slice:
        bounds = item.start, item.stop, item.step
        return slice(*[x if x is None else operator.index(x) for x in bounds])
    if type(item) in _BASIC:
        return item
    if isinstance(item, Value):
        raise IndexError("an index must be made of integers or booleans, not of tracked values")
    if isinstance(item, np.ndarray):
        return np.array(item, order="C")
    if hasattr(item, "__index__") and np.ndim(item) == 0 and not isinstance(item, (bool, np.bool)):
        return operator.index(item)
    array = np.array(item, order="C")
    return array if array.size else array.astype(np.intp)


def arrays_in(index: Index) -> list[np.ndarray]:
    return [item for item in index if isinstance(item, np.ndarray)]


def spelling(index: Index) -> str:
    """All of an index but its arrays' contents."""
    return str(["array" if isinstance(item, np.ndarray) else item for item in index])


def _axes_used(item: Any) -> int:
    if isinstance(item, np.ndarray) and item.dtype.kind == "b":
        return item.ndim
    return 0 if item is None or item is ... else 1


class Places:
    """What the arrays of a valid index pick, along the axes that they index.

    `form` is the selection's shape, with size 1 along the axes that come from slices.
    """

    def __init__(self, shape: tuple[int, ...], index: Index) -> None:
        self.index, self.widths = index, [_axes_used(item) for item in index]
        self.coordinates: list[np.ndarray] = []
        self.spans: list[int] = []
        extents, axis = [1] * len(shape), 0
        for item, width in zip(index, self.widths, strict=True):
            if isinstance(item, np.ndarray) and width:
                extents[axis : axis + width] = shape[axis : axis + width]
                self.coordinates += item.nonzero() if item.dtype.kind == "b" else [item]
                self.spans += shape[axis : axis + width]
            axis += len(shape) - sum(self.widths) if item is ... else width
        narrowed: Index = tuple(
            {int: 0, slice: slice(None)}.get(type(item), item) for item in index
        )
        self.form = np.broadcast_to(False, extents)[narrowed].shape

    def one_by_one(self) -> Iterator[tuple[Index, Index]]:
        """For each place, in order, a basic index of the array and one of the selection."""
        columns = [x.ravel().tolist() for x in np.broadcast_arrays(*self.coordinates)]
        for i, position in enumerate(np.ndindex(self.form)):
            at, basic = iter([column[i] for column in columns]), []
            for item, width in zip(self.index, self.widths, strict=True):
                basic += [next(at) for _ in range(width)] if type(item) is np.ndarray else [item]
            pairs = zip(position, self.form, strict=True)
            yield tuple(basic), tuple(slice(None) if size == 1 else j for j, size in pairs)


def last_visits(shape: tuple[int, ...], index: Index, selected: tuple[int, ...]) -> Any:
    """For each element of the selection, the flat position of the last one from the same place.

    None if no place is visited twice.
    """
    may_repeat = any(item.dtype.kind != "b" and item.size > 1 for item in arrays_in(index))
    if not may_repeat or 0 in selected:
        return None
    places = Places(shape, index)
    keys = np.ravel_multi_index(places.coordinates, places.spans, "wrap").ravel()
    count, order = math.prod(places.spans), np.arange(keys.size)
    if count > max(16 * keys.size, 1 << 16):  # too sparse for a table
        keys, count = np.unique(keys, return_inverse=True)[1], keys.size
    table = np.empty(count, np.intp)
    table[keys] = order
    last = table[keys]
    if (last == order).all():
        return None
    positions = np.arange(math.prod(selected)).reshape(selected)
    corner = positions[tuple(map(slice, places.form))]
    return positions + (corner.ravel()[last].reshape(places.form) - corner)
