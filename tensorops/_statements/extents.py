"""Which axes must have the same extent. A plan holds the pairs, and so serves any sizes."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorops._statements.mistakes import mistake
from tensorops._statements.slots import Slot
from tensorops._statements.syntax import Reference


class Axis(NamedTuple):
    extent: int  # as in `Slot.extents`
    reference: Reference
    number: int

    def __str__(self) -> str:
        return f"{self.reference.name} (axis {self.number})"


class Extents:
    def __init__(self, text: str) -> None:
        self.text = text
        self.pairs: dict[tuple[int, int], tuple[Axis, Axis]] = {}

    def bind(self, reference: Reference, slot: Slot, scope: dict[str, Axis]) -> tuple[str, ...]:
        """Match an array's axes with those that its indices have met. Returns the indices."""
        names, rank = tuple([index.name for index in reference.indices or ()]), len(slot.extents)
        if len(names) != rank:
            axes = "1 axis" if rank == 1 else f"{rank} axes"
            indices = "1 index" if len(names) == 1 else f"{len(names) or 'no'} indices"
            raise mistake(self.text, reference.at, f"{reference.name} has {axes}, but {indices}")
        for number, (name, extent) in enumerate(zip(names, slot.extents, strict=True)):
            axis = Axis(extent, reference, number)
            first = scope.setdefault(name, axis)
            if first.extent != extent:
                self.pairs.setdefault((first.extent, extent), (first, axis))
        return names

    def mismatch(self, pair: tuple[int, int], sizes: Sequence[int]) -> Exception:
        first, second = self.pairs[pair]
        name, at = (second.reference.indices or ())[second.number]
        message = f"index {name} has size {sizes[0]} in {first}, but size {sizes[1]} in {second}"
        return mistake(self.text, at, message)
