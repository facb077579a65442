"""Write a program, one contraction of one or two values at a time."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tensorops._program.form import Labels, Mode, Program, Step, replaced, unique

# Each addition may lose half a unit in the last place, so these lose 3·10⁻⁵ at most.
_MOST_SINGLE_SUMS = 512


def intermediate_dtype(dtype: np.dtype, factors: Sequence[np.dtype]) -> np.dtype:
    """The dtype of a product of `factors`, on the way to a result computed in `dtype`."""
    if dtype.char == "e":  # a partial product may overflow where the whole does not
        return np.dtype(np.float32)
    if dtype.kind == "c" and all(factor.kind != "c" for factor in factors):
        return np.finfo(dtype).dtype
    return dtype


def sum_dtype(dtype: np.dtype, terms: int) -> np.dtype:
    """The dtype in which to add up so many terms one by one, for a total of `dtype`."""
    if dtype.char in "efF" and terms > _MOST_SINGLE_SUMS:
        return np.promote_types(dtype, float)
    return intermediate_dtype(dtype, [dtype])


class Builder:
    """Starts from the labels and dtypes of the given values, and computes in `dtype`."""

    def __init__(
        self,
        sizes: tuple[int, ...],
        labels: Iterable[Labels],
        dtypes: Iterable[np.dtype],
        dtype: np.dtype,
    ) -> None:
        self.sizes, self.labels, self.dtypes, self.dtype = sizes, list(labels), list(dtypes), dtype
        self.given = len(self.labels)
        self.steps: list[Step] = []

    def finish(self, results: Iterable[int], real_part: bool = False) -> Program:
        values = tuple(self.labels), tuple(self.dtypes), self.given
        return Program(self.sizes, *values, tuple(self.steps), tuple(results), (), real_part)

    def new_value(self, labels: Labels, dtype: np.dtype) -> int:
        self.labels.append(labels)
        self.dtypes.append(dtype)
        return len(self.labels) - 1

    def new_intermediate(self, labels: Labels, sources: Sequence[int]) -> int:
        factors = [self.dtypes[source] for source in sources]
        return self.new_value(labels, intermediate_dtype(self.dtype, factors))

    def contract(
        self, sources: tuple[int, ...], target: int, conj: tuple[bool, ...], mode: Mode = Mode.SET
    ) -> int:
        """Add an update, after the sums that are cheaper on their own. Returns `target`."""
        output = self.labels[target]
        if len(sources) == 2:
            left, right = set(self.labels[sources[0]]), set(self.labels[sources[1]])
            if left ^ right <= set(output) <= left | right:  # nothing to sum first, as is usual
                self.steps.append(Step(sources, target, conj, mode))
                return target
        for i in range(2 if len(sources) == 2 else 0):
            # A label that one source alone has would multiply the cost of the product.
            shared = {*self.labels[sources[1 - i]], *output}
            if self._varies(set(self.labels[sources[i]]) - shared):
                kept = unique(x for x in self.labels[sources[i]] if x in shared)
                summed = self._intermediate_step(sources[i : i + 1], kept, conj[i : i + 1])
                sources, conj = replaced(sources, i, summed), replaced(conj, i, False)
        present = {label for source in sources for label in self.labels[source]}
        if self._varies(set(output) - present) and self._varies(present - set(output)):
            # Sum once, not once for each copy.
            kept = unique(x for x in output if x in present)
            sources, conj = (self._intermediate_step(sources, kept, conj),), (False,)
        self.steps.append(Step(sources, target, conj, mode))
        return target

    def _varies(self, labels: set[int]) -> bool:
        return bool(labels) and math.prod([self.sizes[label] for label in labels]) > 1

    def _intermediate_step(
        self, sources: tuple[int, ...], labels: Labels, conj: tuple[bool, ...]
    ) -> int:
        target = self.new_intermediate(labels, sources)
        self.steps.append(Step(sources, target, conj, Mode.SET))
        return target
