"""Run the steps around a large intermediate in slabs along one label, so that it stays in cache.

Unlike the slices that meet a memory limit, slabs repeat no arithmetic: only steps that have the
label are in their loop.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tensorops._program.form import Labels, Mode, Program, Step

_SLAB_SHARE = 0.5  # of a core's cache, for a slab of the largest intermediate
_WIDEST_SLAB = 16  # times that, where narrower ones will not do
_FEWEST_SLABS = 4  # for each thread, so that they finish at about the same time
_LEAST_BYTES = 8  # in slabs, of an intermediate that is worth cutting
_SHORTEST_RUN = 1 / 128  # of a slab's bytes, up to a page: shorter ones defeat the prefetcher
_PAGE_BYTES = 4096
_WHOLE_VECTORS = 16  # elements
_MOST_REREAD = 1 / 4  # of the bytes that a step touches, in values that every slab goes through
_LEAST_SAVED = 1 / 8  # of the bytes in a loop's values, to be worth cutting a sum into parts


class _Loop(NamedTuple):
    label: int
    width: int
    steps: list[int]  # their positions; all but the last make values that the loop uses up
    saved_bytes: int
    is_sum: bool  # over the slabs, in the last step


def in_slabs(
    program: Program, orders: Mapping[int, Labels], threads: int, cache_bytes: int
) -> Program:
    """With a loop around its largest intermediate, if that pays. Its steps must form a tree.

    `orders` has the labels, slowest first, of the values that are not in C order. `cache_bytes` is
    the size of one core's own cache.
    """
    if program.slices or any(dtype.hasobject for dtype in program.dtypes):  # they may raise
        return program
    tree = _Tree(program, orders, _SLAB_SHARE * cache_bytes)
    largest = max(program.intermediates(), key=tree.nbytes.__getitem__)
    if tree.nbytes[largest] < _LEAST_BYTES * tree.slab_bytes:
        return program
    fewest = _FEWEST_SLABS * threads
    loops = [loop for x in program.labels[largest] if (loop := tree.loop(largest, x, fewest))]
    if not loops:
        return program
    # Of equal ones, the first has the label that is slowest in memory.
    return _with_loop(program, max(loops, key=lambda loop: (loop.saved_bytes, not loop.is_sum)))


class _Tree:
    def __init__(self, program: Program, orders: Mapping[int, Labels], slab_bytes: float) -> None:
        self.program, self.orders, self.slab_bytes = program, orders, slab_bytes
        self.nbytes = [
            dtype.itemsize * math.prod([program.sizes[label] for label in set(labels)])
            for labels, dtype in zip(program.labels, program.dtypes, strict=True)
        ]
        self.maker = {step.target: at for at, step in enumerate(program.steps)}
        self.reader = {x: at for at, step in enumerate(program.steps) for x in step.sources}

    def loop(self, value: int, label: int, fewest: int) -> _Loop | None:
        """In the narrowest slabs that suit the steps which make and read this value."""
        size, nbytes = self.program.sizes[label], self.nbytes[value]
        count = min(size, max(math.ceil(nbytes / self.slab_bytes), fewest))
        while count >= fewest and nbytes / count <= _WIDEST_SLAB * self.slab_bytes:
            width = size // count
            width -= width % _WHOLE_VECTORS if width > 4 * _WHOLE_VECTORS else 0
            if self._can_be_local(value, label, width):
                return self._grown(value, label, width)
            count //= 2
        return None

    def _grown(self, value: int, label: int, width: int) -> _Loop | None:
        """All the steps that hang together with this value through large ones that have `label`."""
        steps: set[int] = set()
        inner, seen, waiting = set(), set(), [value]
        while waiting:
            value = waiting.pop()
            seen.add(value)
            if value not in inner and self._can_be_local(value, label, width):
                inner.add(value)
                for at in {self.maker[value], self.reader[value]} - steps:
                    steps.add(at)
                    waiting += (*self.program.steps[at].sources, self.program.steps[at].target)
        saved = sum(self.nbytes[value] for value in inner)
        is_sum = label not in self.program.labels[self.program.steps[max(steps)].target]
        if is_sum and saved < _LEAST_SAVED * sum(self.nbytes[value] for value in seen):
            return None
        return _Loop(label, width, sorted(steps), saved, is_sum)

    def _can_be_local(self, value: int, label: int, width: int) -> bool:
        return (
            value in self.maker
            and value in self.reader
            and label in self.program.labels[value]
            and self.nbytes[value] > self.slab_bytes
            and self._suits(self.program.steps[self.maker[value]], label, width)
            and self._suits(self.program.steps[self.reader[value]], label, width)
        )

    def _suits(self, step: Step, label: int, width: int) -> bool:
        """Whether the step is about as quick in slabs as it is whole."""
        cut, reread = 0.0, 0
        for value in (*step.sources, step.target):
            if label not in self.program.labels[value]:
                reread += self.nbytes[value]
                continue
            if self._run_bytes(value, label, width) < self._shortest_run(value):
                return False
            cut += self.nbytes[value] * width / self.program.sizes[label]
        return reread <= _MOST_REREAD * cut and self.program.labels[step.target].count(label) < 2

    def _shortest_run(self, value: int) -> float:
        """A small value stays in cache, so any part of it is quick to read."""
        is_large = self.nbytes[value] > self.slab_bytes
        return min(_SHORTEST_RUN * self.slab_bytes, _PAGE_BYTES) if is_large else 0

    def _run_bytes(self, value: int, label: int, width: int) -> int:
        """How much of a slab of the value lies together in memory."""
        order = self.orders.get(value, self.program.labels[value])
        faster = [self.program.sizes[x] for x in order[order.index(label) + 1 :]]
        return self.program.dtypes[value].itemsize * width * math.prod(faster)


def _sum_dtypes(program: Program, steps: list[Step]) -> tuple[np.dtype, np.dtype]:
    """Of one slab's part of the last step's sum, and of their total."""
    computed, root = program.dtypes[steps[-2].target], steps[-1]
    if computed.kind not in "fc":
        return computed, computed
    part = np.result_type(*[program.dtypes[value] for value in (*root.sources, root.target)])
    return part, np.result_type(part, float)


def _with_loop(program: Program, loop: _Loop) -> Program:
    """The other steps run before the loop's last step, or after it, as they did."""
    inside, last = set(loop.steps), loop.steps[-1]
    before = [step for at, step in enumerate(program.steps[:last]) if at not in inside]
    steps, after = [program.steps[at] for at in loop.steps], program.steps[last + 1 :]
    labels, dtypes, root = program.labels, program.dtypes, steps[-1]
    if loop.is_sum:
        # Add up the slabs' parts in double precision, and write the target only at the end.
        part, total = len(labels), len(labels) + 1
        present = {label for source in root.sources for label in labels[source]}
        own = tuple([label for label in dict.fromkeys(labels[root.target]) if label in present])
        labels, dtypes = (*labels, own, own), (*dtypes, *_sum_dtypes(program, steps))
        steps[-1] = root._replace(target=part, mode=Mode.SET)
        steps.append(Step((part,), total, (False,), Mode.SET))
        after = (Step((total,), root.target, (False,), root.mode), *after)
    return program._replace(
        labels=labels,
        dtypes=dtypes,
        steps=(*before, *steps, *after),
        slices=((loop.label, loop.width),),
        loop=(len(before), len(before) + len(steps)),
        side_by_side=True,
    )
