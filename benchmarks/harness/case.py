"""One benchmark problem, and the arrays that it runs on."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import opt_einsum

from benchmarks.harness.arrays import OUTPUT_SEED, Source, random_array

Interface = Literal["primitive", "einsum", "network", "gradient"]


class Step(NamedTuple):
    """One contraction of a path: it removes the operands at `positions` and appends its result."""

    positions: tuple[int, ...]
    spec: str


@dataclass(frozen=True)
class Case:
    """C = β·C + einsum(spec, *operands), called through `interface`."""

    name: str
    spec: str
    sizes: dict[str, int]
    dtype: str = "float64"
    orders: tuple[str, ...] | None = None
    beta: float = 0
    interface: Interface = "primitive"
    operand_dtypes: tuple[str, ...] | None = None  # where they are not all the result's
    twins: bool = False  # whether the two operands are one array

    @property
    def inputs(self) -> list[str]:
        return self.spec.split("->")[0].split(",")

    @property
    def output(self) -> str:
        return self.spec.split("->")[1]

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [self.shape(term) for term in self.inputs]

    @property
    def is_permutation(self) -> bool:
        return len(self.inputs) == 1 and len(self.inputs[0]) == len(self.output)

    @property
    def permutation(self) -> tuple[int, ...]:
        """For each axis of the output, its axis in the first operand."""
        return tuple(self.inputs[0].index(label) for label in self.output)

    @property
    def elements(self) -> int:
        """The elements in the operands and the output together."""
        return sum(self.volume(term) for term in [*self.inputs, self.output])

    @property
    def products(self) -> int:
        """The terms in the sum over all labels at once."""
        return math.prod(self.sizes.values())

    @cached_property
    def steps(self) -> list[Step]:
        """The contraction order that every contender follows. It is pickled with the case."""
        _, info = opt_einsum.contract_path(self.spec, *self.shapes, shapes=True)
        return [Step(tuple(step[0]), step[2]) for step in info.contraction_list]

    @property
    def path(self) -> list[tuple[int, ...]]:
        return [tuple(sorted(step.positions)) for step in self.steps]

    def resized(self, sizes: dict[str, int]) -> "Case":
        """The case with these extents, except that twins keep one shape."""
        if self.twins:
            sizes = sizes | {
                second: sizes[first] for first, second in zip(*self.inputs, strict=True)
            }
        return replace(self, sizes=sizes)

    def shape(self, term: str) -> tuple[int, ...]:
        return tuple(self.sizes[label] for label in term)

    def volume(self, term: str) -> int:
        return math.prod(self.shape(term))

    def operands(self, source: Source = random_array) -> list[np.ndarray]:
        """The inputs, with the same values and layout in every process."""
        arrays = []
        for seed, term in enumerate(self.inputs, start=1):
            order = self.orders[seed - 1] if self.orders else term
            dtype = self.operand_dtypes[seed - 1] if self.operand_dtypes else self.dtype
            array = source(self.shape(order), dtype, seed)
            arrays.append(array if order == term else array.transpose([*map(order.index, term)]))
        return [arrays[0]] * 2 if self.twins else arrays

    def initial_output(self, source: Source = random_array) -> np.ndarray:
        """C before the call. For a gradient case it is the cotangent of the result."""
        return source(self.shape(self.output), self.dtype, OUTPUT_SEED)
