"""The derivatives of a program that runs in slices to save memory. They run in the same slices."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._ext import calls
from tensorops._ext.calls import Executable, Memo
from tensorops._ext.tape import apply_rule
from tensorops._program import Labels, Program, sliced_pullback, sum_dtype, tangent

_MILD_FACTOR = 2.0**24


class SlicedPullback:
    """Keeps no intermediate: it computes those of each slice again."""

    def __init__(self, program: Program, wanted: Sequence[int]) -> None:
        backward = sliced_pullback(program, wanted)
        read = {source for step in backward.steps for source in step.sources}
        self.needed = sorted(read.intersection(range(backward.given - len(wanted) - 1)))
        self.code = Executable(backward)
        self.terms = [backward.partial_sums(gradient) for gradient in backward.results]

    def add(self, caller: str, given: Sequence[Any], dy: Any, targets: Sequence[Any]) -> None:
        """Add each gradient to its target. Of `given`, only the `needed` are read."""
        sums = [_wide_sum(*pair) for pair in zip(targets, self.terms, strict=True)]
        self.code.run(caller, [*given, dy, *sums])
        for target, total in zip(targets, sums, strict=True):
            if total is not target:
                calls.accumulate(caller, target, total)


def _wide_sum(target: Any, terms: int) -> Any:
    """Where to add up the slices: a sum of many terms would stall in low precision."""
    wide = sum_dtype(target.dtype, terms)
    if wide == target.dtype:
        return target
    return calls.new_buffer(calls.level_of((target,)), np.zeros(target.shape, wide))


class SlicedLink:
    """Tells the running transforms of a whole sliced product, so that a tape keeps no slice."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.pullback = Memo(lambda wanted: SlicedPullback(program, wanted), most=8)

    def __call__(self, caller: str, operands: Sequence[Any], product: Any, alpha: Any) -> None:
        apply_rule(_SlicedRule(caller, self, len(operands), alpha), operands, [product])


class _SlicedRule:
    """α·(the program's result), with the methods of `_autodiff.registry.Rule`."""

    is_foreign = False

    def __init__(self, name: str, link: SlicedLink, count: int, alpha: Any) -> None:
        self.name, self.link, self.alpha, program = name, link, alpha, link.program
        self.terms, self.output = program.labels[:count], program.labels[program.results[0]]
        self.leaves_gaps = any(len(set(term)) < len(term) for term in self.terms)
        self.settings = repr((alpha, hash((program.labels, program.steps))))

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return self.link.pullback(tuple(i for i, flag in enumerate(active) if flag)).needed

    def scaled_dtype(self, dtype: np.dtype) -> np.dtype:
        """For a value that differs from the result's size by α, and so may be out of its range."""
        is_mild = 1 / _MILD_FACTOR < abs(self.alpha) < _MILD_FACTOR
        return dtype if is_mild else np.promote_types(dtype, float)

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (dy,), given = cotangents, values[:-1]
        if not calls.array_of(dy).all():
            given = [
                x if x is None else _where_used(x, term, dy, self.output)
                for x, term in zip(given, self.terms, strict=True)
            ]
        wanted = tuple(i for i, target in enumerate(targets) if target is not None)
        if self.alpha != 1:
            data = np.empty_like(calls.array_of(dy), self.scaled_dtype(dy.dtype))
            scaled = calls.new_buffer(calls.level_of((dy,)), data)
            calls.update_elements(self.name, scaled, dy, None, self.alpha.conjugate(), 0)
            dy = scaled
        self.link.pullback(wanted).add(self.name, given, dy, [targets[i] for i in wanted])

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        program, slopes = self.link.program, {i: x for i, x in enumerate(tangents) if x is not None}
        varied = {i: x.dtype for i, x in slopes.items()}
        code = Executable(tangent(program, varied, self.scaled_dtype(targets[0].dtype)))
        unused = [None] * (program.given - len(tangents))
        _, dy = code.compute(self.name, [*values[:-1], *unused, *slopes.values()])
        calls.update_elements(self.name, targets[0], dy, None, self.alpha, 1)


def _where_used(operand: Any, labels: Labels, dy: Any, output: Labels) -> Any:
    """With 0 for each infinity or NaN that meets only zeros of `dy`, as the tape has for a step."""
    if np.isfinite(calls.array_of(calls.stored(operand))).all():
        return operand
    used = np.zeros(operand.shape, bool)
    calls.einsum_(used, ((output,), labels), calls.array_of(dy) != 0)
    return np.where(used | np.isfinite(calls.array_of(operand)), operand, 0)
