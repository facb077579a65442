"""Cut labelled arrays down to a box: one tile, or the slice that a one-hot array selects."""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

TILE_ELEMENTS = 1 << 17

Labels = Sequence[Hashable]
Box = Mapping[Hashable, slice]


class OneHot:
    """What the kernels know of `OneElement`."""

    __slots__ = ("_index", "_shape", "_value")

    _index: tuple[int, ...]
    _shape: tuple[int, ...]
    _value: np.ndarray  # 0-d and read-only


def stand_in(operand: Any) -> Any:
    """A one-hot operand as an array of its shape and dtype, for checks. Others pass through."""
    if isinstance(operand, OneHot):
        return np.broadcast_to(operand._value, operand._shape)
    return operand


def cut(array: Any, labels: Labels, box: Box) -> Any:
    """The view of `array` inside `box`. Axes of size 1 broadcast, so they stay whole."""
    whole = slice(None)
    index = [
        whole if size == 1 else box.get(label, whole)
        for label, size in zip(labels, array.shape, strict=True)
    ]
    return array[(*index, ...)]


def hot_box(operands: Sequence[Any], labels: Sequence[Labels]) -> Box:
    """Where the product of the one-hot operands is non-zero. It is empty if they disagree."""
    box: dict[Hashable, slice] = {}
    for operand, own in zip(operands, labels, strict=True):
        if isinstance(operand, OneHot):
            for label, size, at in zip(own, operand._shape, operand._index, strict=True):
                if size > 1 and box.setdefault(label, slice(at, at + 1)) != slice(at, at + 1):
                    box[label] = slice(0, 0)
    return box


def narrow(operands: Sequence[Any], labels: Sequence[Labels]) -> list[Any]:
    """Each operand, or None, cut to `hot_box`. Ranks stay, so the same labels describe them."""
    box = hot_box(operands, labels)
    return [
        None if operand is None else cut(stand_in(operand), own, box)
        for operand, own in zip(operands, labels, strict=True)
    ]


def stored(array: np.ndarray) -> np.ndarray:
    """The view of `array` that has size 1 along its broadcast axes."""
    return array[(*[slice(None if stride else 1) for stride in array.strides], ...)]


def tiles(extents: Mapping[Hashable, int]) -> Iterator[Box]:
    """Boxes of at most TILE_ELEMENTS that cover the extents. The first is the largest."""
    sizes = {label: max(extent, 1) for label, extent in extents.items()}
    while math.prod(sizes.values()) > TILE_ELEMENTS:
        longest = max(sizes, key=sizes.__getitem__)
        sizes[longest] = (sizes[longest] + 1) // 2
    cuts = [
        [slice(at, min(at + sizes[label], extent)) for at in range(0, extent, sizes[label])]
        for label, extent in extents.items()
    ]
    return (dict(zip(extents, box, strict=True)) for box in itertools.product(*cuts))
