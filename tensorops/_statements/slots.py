"""What is known of each value of a plan: the given ones, constants, and those that it makes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext.statements import ARRAY

PLAIN = -1


class Slot(NamedTuple):
    number: int
    dtype: np.dtype
    extents: tuple[int, ...] = ()  # each is an axis of the given arrays, counted through them all
    depth: int = 0  # of its transform; 0 if it is not tracked
    witness: int = PLAIN  # a given value of the same transform
    sort: int = ARRAY


class Slots:
    def __init__(self, forms: Iterable[tuple[int, int, int, int]]) -> None:
        """`forms` are the rank, dtype, sort and depth of each given value."""
        self.given: list[Slot] = []
        axes = 0
        for number, (rank, code, sort, depth) in enumerate(forms):
            extents, witness = tuple(range(axes, axes + rank)), number if depth else PLAIN
            self.given.append(Slot(number, np.dtype(chr(code)), extents, depth, witness, sort))
            axes += rank
        self.initial: list[Any] = [None] * len(self.given)  # the constants, in their places

    def new(self, dtype: np.dtype, sources: Sequence[Slot], extents: tuple[int, ...] = ()) -> Slot:
        """For a value that is computed from `sources`, and so is tracked as they are."""
        depth, witness = max(((x.depth, x.witness) for x in sources), default=(0, PLAIN))
        self.initial.append(None)
        return Slot(len(self.initial) - 1, dtype, extents, depth, witness)

    def constant(self, value: Any) -> Slot:
        self.initial.append(value)
        return Slot(len(self.initial) - 1, np.asarray(value).dtype)
