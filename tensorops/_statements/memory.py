"""Refuse a temporary that is sure not to fit, before an earlier term has written anything."""

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorops._ext.calls import spell_bytes
from tensorops._ext.statements import ENTRY
from tensorops._notation.calls import Call, plan_call
from tensorops._statements.slots import Slot

_PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
_WIDEST_ELEMENT = np.dtype(np.clongdouble).itemsize


class _Network(NamedTuple):
    subscripts: str
    arrays: list[Slot]  # the operands, and then the target
    extents: tuple[int, ...]  # of its indices


class Demands:
    """A plan's new arrays, and its products that have intermediates."""

    def __init__(self) -> None:
        self.arrays: list[Slot] = []
        self.networks: list[_Network] = []

    def add_product(self, subscripts: str, arrays: list[Slot]) -> None:
        if len(arrays) > 3:
            symbols = [symbol for symbol in subscripts if symbol not in ",->"]
            extents = dict(zip(symbols, [n for x in arrays for n in x.extents], strict=True))
            self.networks.append(_Network(subscripts, arrays, tuple(extents.values())))

    def safe_extent(self) -> float:
        """There is nothing to check while no extent is larger."""
        extents = [x.extents for x in self.arrays] + [x.extents for x in self.networks]
        rank = max([1, *map(len, extents)])
        return float((_PHYSICAL_MEMORY / _WIDEST_ELEMENT) ** (1 / rank))

    def check(self, shapes: bytes) -> None:
        """`shapes` are those of the given arrays, end to end."""
        sizes = np.frombuffer(shapes, np.intp).tolist()
        for array in self.arrays:
            shape = _shape(array.extents, sizes)
            if (needed := math.prod(shape) * array.dtype.itemsize) > _PHYSICAL_MEMORY:
                raise MemoryError(
                    f"tensor: a new array of {spell_bytes(needed)} ({array.dtype}, shape {shape}) "
                    "does not fit in memory"
                )
        for subscripts, arrays, extents in self.networks:
            if math.prod(_shape(extents, sizes)) * _WIDEST_ELEMENT > _PHYSICAL_MEMORY:
                *operands, target = (
                    np.broadcast_to(np.zeros((), x.dtype), _shape(x.extents, sizes)) for x in arrays
                )
                plan_call(Call(ENTRY, subscripts, may_view=False), operands, target)


def _shape(extents: Sequence[int], sizes: Sequence[int]) -> tuple[int, ...]:
    return tuple([sizes[extent] for extent in extents])
