"""Choose the order of each intermediate's axes."""

from collections.abc import Sequence

import numpy as np

from tensorops._notation.network import Labels, Network
from tensorops._notation.steps import Step, unique


def memory_order(labels: Labels, array: np.ndarray) -> Labels:
    """An array's labels from the largest stride to the smallest."""
    axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return unique(labels[axis] for axis in axes)


def arrange(
    network: Network, steps: Sequence[Step], input_orders: Sequence[Labels], output_order: Labels
) -> list[Step]:
    """The same steps, with intermediates that are matrices to the steps that read them.

    The orders are those of the operands and the output in memory. Intermediates lose their
    axes of size 1.
    """
    first = len(input_orders)
    orders = [
        tuple(label for label in order if network.sizes[label] != 1)
        for order in (*input_orders, *(step.output for step in steps[:-1]), output_order)
    ]
    for result in reversed(range(first, len(orders))):
        operands = steps[result - first].operands
        for value in operands:
            if value >= first:
                partner = [x for other in operands if other != value for x in orders[other]]
                orders[value] = _as_matrices(orders[value], partner, orders[result])
    labels = [*network.inputs, *orders[first:-1], steps[-1].output]
    return [
        Step(step.operands, tuple(labels[i] for i in step.operands), labels[result])
        for result, step in enumerate(steps, first)
    ]


def _as_matrices(own: Labels, partner: Sequence[int], result: Labels) -> Labels:
    """Group the labels by their role in the step that reads them, each in its neighbour's order.

    The engine vectorises along the result's fastest axis, so that axis comes last here too.
    """
    batch = tuple(x for x in result if x in own and x in partner)
    free = tuple(x for x in result if x in own and x not in partner)
    summed = unique(x for x in (*partner, *own) if x in own and x not in result)
    return free + summed + batch if batch[-1:] == result[-1:] else batch + summed + free
