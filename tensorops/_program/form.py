"""A program is a list of labelled updates on numbered values."""

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")
Labels = tuple[int, ...]
Shape = tuple[int, ...]


def unique(labels: Iterable[int]) -> Labels:
    return tuple(dict.fromkeys(labels))


def replaced(items: Sequence[T], i: int, item: T) -> tuple[T, ...]:
    return (*items[:i], item, *items[i + 1 :])


def count_slices(sizes: Sequence[int], slices: Iterable[tuple[int, int]]) -> int:
    return math.prod(-(-sizes[label] // width) for label, width in slices)


class Signature(NamedTuple):
    """The labels of y[output] = Σ Π op(x[term]). Output labels may repeat, or be in no input."""

    inputs: tuple[Labels, ...]
    output: Labels
    conj: tuple[bool, ...]

    def transposed(self, i: int) -> "Signature":
        """The pullback to input `i`: it changes places with the output, whose cotangent is read.

        The other inputs are conjugated; and so is the whole, if input `i` was.
        """
        conj = [flag == self.conj[i] for flag in self.conj]
        return Signature(
            replaced(self.inputs, i, self.output), self.inputs[i], replaced(conj, i, self.conj[i])
        )

    def batched(self, axes: Sequence[int | None]) -> "Signature":
        """With one more axis: in each input where `axes` says, and first in the output."""
        new = 1 + max((x for term in (*self.inputs, self.output) for x in term), default=-1)
        inputs = tuple(
            term if axis is None else (*term[:axis], new, *term[axis:])
            for term, axis in zip(self.inputs, axes, strict=True)
        )
        return Signature(inputs, (new, *self.output), self.conj)

    def renumbered(self) -> "Signature":
        """With labels from 0 up, which the engine needs however many a network has."""
        numbers: dict[int, int] = {}
        *inputs, output = (
            tuple([numbers.setdefault(label, len(numbers)) for label in term])
            for term in (*self.inputs, self.output)
        )
        return Signature(tuple(inputs), output, self.conj)


class Mode(enum.IntEnum):
    """What a step does with its product p and its target t. `Executable` knows the numbers."""

    SET = 0  # t = p
    ADD = 1  # t += p
    SCALED = 2  # t = β·t + α·p, with the call's own α and β


class Step(NamedTuple):
    """One update, of one or two sources."""

    sources: tuple[int, ...]
    target: int
    conj: tuple[bool, ...]
    mode: Mode


class Program(NamedTuple):
    sizes: tuple[int, ...]  # of each label
    labels: tuple[Labels, ...]  # of each value
    dtypes: tuple[np.dtype, ...]  # of each value
    given: int  # the first so many values come from the caller, and steps make the others
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    slices: tuple[tuple[int, int], ...] = ()  # a label, and how many of its indices to take at once
    real_part: bool = False  # a real target takes the real part of a complex product
    loop: tuple[int, int | None] = (0, None)  # from and to which step it runs once for each slice
    side_by_side: bool = False  # each thread may run a slice of its own

    def shape(self, value: int) -> Shape:
        return tuple([self.sizes[label] for label in self.labels[value]])

    def slice_sizes(self) -> Sequence[int]:
        """The size of each label within one slice."""
        widths = dict(self.slices)
        return [widths.get(label, size) for label, size in enumerate(self.sizes)]

    def local_values(self) -> set[int]:
        """Those of which only one slice exists at a time: the loop makes them and uses them up."""
        steps = self.steps[slice(*self.loop)] if self.slices else ()
        read = {source for step in steps for source in step.sources}
        return {step.target for step in steps if step.target in read}

    def intermediates(self) -> dict[int, int]:
        """The values that are neither given nor results, each with its elements at any one time."""
        sizes, local, results = (self.sizes, self.slice_sizes()), self.local_values(), self.results
        return {
            value: math.prod([sizes[value in local][label] for label in self.labels[value]])
            for value in sorted(set(range(self.given, len(self.labels))).difference(results))
        }

    def partial_sums(self, value: int) -> int:
        """How many slices add to each element of a value that outlives them."""
        lacking = [(x, width) for x, width in self.slices if x not in self.labels[value]]
        return count_slices(self.sizes, lacking)

    def with_result_dtype(self, dtype: np.dtype) -> "Program":
        return self._replace(dtypes=replaced(self.dtypes, self.results[0], dtype))

    def signature(self, step: Step) -> Signature:
        inputs = tuple([self.labels[source] for source in step.sources])
        return Signature(inputs, self.labels[step.target], step.conj)

    def interpret(self, given: Sequence[T], apply: Callable[[Step, list[T]], T]) -> list[Any]:
        """The results, where `apply` gives each step's product from those of its sources.

        It is for libraries that compute out of place, so no step may add and none is sliced.
        """
        values = dict(enumerate(given))
        last_reader = {source: step for step in self.steps for source in step.sources}
        for step in self.steps:
            values[step.target] = apply(step, [values[source] for source in step.sources])
            for source in step.sources:
                if last_reader[source] is step and source not in self.results:
                    values.pop(source, None)
        return [values[result] for result in self.results]
