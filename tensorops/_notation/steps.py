"""Break a network into steps of one or two operands, each of which is one engine update."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tensorops._notation.network import Labels, Network
from tensorops._notation.paths import Path, numbered_pairs


class Step(NamedTuple):
    """One einsum. Values are numbered: first the operands, then the result of each step."""

    operands: tuple[int, ...]
    inputs: tuple[Labels, ...]
    output: Labels


class StepList:
    """Steps in the making, with the labels of every value."""

    def __init__(self, network: Network, labels: Iterable[Labels]) -> None:
        self.network = network
        self.labels = list(labels)
        self.steps: list[Step] = []

    def contract(self, operands: Sequence[int], output: Labels) -> int:
        """Add the steps of one einsum of one or two values. Returns the result's number."""
        if len(operands) == 2:
            left, right = operands
            operands = self._sum_own(left, right, output), self._sum_own(right, left, output)
        present = {label for value in operands for label in self.labels[value]}
        spreads = self.network.elements(set(output) - present) > 1
        if spreads and self.network.elements(present - set(output)) > 1:
            # Sum once, not once for each copy.
            operands = [self._add(operands, unique(x for x in output if x in present))]
        return self._add(operands, output)

    def _sum_own(self, value: int, partner: int, output: Labels) -> int:
        """Sum the labels that only `value` has, which would multiply the cost of the product."""
        shared = {*self.labels[partner], *output}
        if self.network.elements(set(self.labels[value]) - shared) <= 1:
            return value
        return self._add([value], unique(x for x in self.labels[value] if x in shared))

    def _add(self, operands: Sequence[int], output: Labels) -> int:
        self.steps.append(Step(tuple(operands), tuple(self.labels[i] for i in operands), output))
        self.labels.append(output)
        return len(self.labels) - 1


def plan_steps(network: Network, path: Path) -> list[Step]:
    """The steps along a path from `find_path`. Each value is used once; the last is the output."""
    plan = StepList(network, network.inputs)
    uses = Counter(label for term in (*network.inputs, network.output) for label in set(term))
    # Each value with its first operand, so that factors stay in the order they were written.
    values = [(i, i) for i in range(len(network.inputs))]
    for count, pair in enumerate(numbered_pairs(path), 1):
        (first, left), (_, right) = sorted(values[i] for i in pair)
        uses.subtract([*set(plan.labels[left]), *set(plan.labels[right])])
        kept = unique(
            label
            for label in plan.labels[left] + plan.labels[right]
            if uses[label] and (network.sizes[label] != 1 or label in network.output)
        )
        uses.update(kept)
        output = network.output if count == len(path) else kept
        values.append((first, plan.contract((left, right), output)))
    if not path:
        plan.contract([0], network.output)
    return plan.steps


def unique(labels: Iterable[int]) -> Labels:
    return tuple(dict.fromkeys(labels))
