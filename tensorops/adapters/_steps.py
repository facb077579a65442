"""An einsum as steps of one or two operands, for libraries that differentiate step by step.

The transpose of a step is a step, and so is a batch of one. That is all that their rules need.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tensorops._ext.engine import labelled_update
from tensorops._ext.tensordot import tensordot_subscripts
from tensorops._notation.layout import arrange
from tensorops._notation.network import Labels, Shape, bind
from tensorops._notation.paths import find_path
from tensorops._notation.steps import plan_steps, unique

T = TypeVar("T")


class Step(NamedTuple):
    """One engine update. As `shape` is given, an output label may repeat or be in no input."""

    inputs: tuple[Labels, ...]
    output: Labels
    shape: Shape
    backend: str | None = None

    def transposed(self, i: int, shape: Shape) -> "Step":
        """From the result's cotangent and the other operand, to that of operand `i`."""
        inputs = (self.output, *others(self.inputs, i))
        return self._replace(inputs=inputs, output=self.inputs[i], shape=tuple(shape))

    def batched(self, axes: Sequence[int | None], size: int) -> "Step":
        """With one more axis: in each operand where `axes` says, and first in the result."""
        new = 1 + max((x for term in (*self.inputs, self.output) for x in term), default=-1)
        inputs = tuple(
            term if axis is None else (*term[:axis], new, *term[axis:])
            for term, axis in zip(self.inputs, axes, strict=True)
        )
        return self._replace(inputs=inputs, output=(new, *self.output), shape=(size, *self.shape))

    def run(
        self,
        out: np.ndarray,
        operands: Sequence[Any],
        conj: Sequence[bool] = (),
        beta: int = 0,
        real_part: bool = True,
    ) -> None:
        """out = β·out + the product, or its real part if `out` is real. `out` is a new array."""
        arguments = [item for pair in zip(operands, self.inputs, strict=True) for item in pair]
        conj_a, conj_b, *_ = *conj, False, False
        labelled_update(
            "einsum",
            out,
            self.output,
            *arguments,
            beta=beta,
            conj_a=conj_a,
            conj_b=conj_b,
            real_part=real_part,
            private=True,
            backend=self.backend,
        )


class Plan(NamedTuple):
    """Values are numbered: first the operands, then the result of each step. Each is read once."""

    steps: tuple[Step, ...]
    sources: tuple[tuple[int, ...], ...]  # the values that each step reads

    def evaluate(self, operands: Sequence[T], apply: Callable[[Step, list[T]], T]) -> T:
        values = dict(enumerate(operands))
        for number, (step, sources) in enumerate(zip(*self, strict=True), len(operands)):
            values[number] = apply(step, [values.pop(source) for source in sources])
        return values[number]


def others(items: Sequence[T], i: int) -> list[T]:
    return [*items[:i], *items[i + 1 :]]


def plan_einsum(subscripts: Any, shapes: Sequence[Shape], optimize: Any) -> Plan:
    """Check subscripts from `read_call` against the shapes of C-ordered operands, and plan."""
    plan = cached_plan if isinstance(optimize, str) else make_plan
    return plan(subscripts, tuple(shapes), optimize)


def plan_tensordot(shape_a: Shape, shape_b: Shape, axes: Any) -> Plan:
    return plan_einsum(tensordot_subscripts(shape_a, shape_b, axes), (shape_a, shape_b), "auto")


def make_plan(subscripts: Any, shapes: tuple[Shape, ...], optimize: Any) -> Plan:
    network = bind("einsum", subscripts, shapes)
    path, limit = find_path("einsum", network, optimize)
    if limit is not None:
        raise ValueError("einsum: the adapters cannot honour a memory limit in optimize")
    orders = [unique(term) for term in network.inputs]
    planned = arrange(network, plan_steps(network, path), orders, network.output)
    steps = []
    for step in planned:
        # The engine's labels are small, however many the network has.
        labels = unique(label for term in (*step.inputs, step.output) for label in term)
        *inputs, output = (tuple(map(labels.index, term)) for term in (*step.inputs, step.output))
        steps.append(Step(tuple(inputs), output, network.shape(step.output)))
    return Plan(tuple(steps), tuple(step.operands for step in planned))


cached_plan = functools.lru_cache(maxsize=256)(make_plan)
