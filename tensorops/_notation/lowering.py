"""Lower a network to a program: a step for each pair of its path, and a layout for each value."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tensorops._notation.network import Network
from tensorops._notation.paths import Path, numbered_pairs
from tensorops._program import Builder, Labels, Mode, Program, unique


def lower(
    network: Network,
    path: Path,
    dtypes: Sequence[np.dtype],
    dtype: np.dtype,
    orders: Sequence[Labels] | None = None,
    conj: Sequence[bool] | None = None,
    into: bool = False,
) -> Program:
    """The program for operands of these dtypes, and a result of `dtype`.

    `orders` are the labels of the operands and of the result as they lie in memory; by default, C
    order. With `into`, the result is given after the operands.
    """
    count, terms = len(network.inputs), (*network.inputs, network.output)
    builder = Builder(network.sizes, terms[: count + into], [*dtypes, *[dtype] * into], dtype)
    result = count if into else builder.new_value(network.output, dtype)
    flags = dict(enumerate(conj or ()))
    sources = _contract_pairs(builder, network, path, flags)
    builder.contract(sources, result, tuple([flags.get(i, False) for i in sources]), Mode.SCALED)
    return _arranged(builder.finish([result]), orders or [unique(term) for term in terms])


def _contract_pairs(
    builder: Builder, network: Network, path: Path, conj: dict[int, bool]
) -> tuple[int, ...]:
    """Add the steps of all pairs but the last, and return that one."""
    uses = Counter(label for term in (*network.inputs, network.output) for label in set(term))
    # Each value with its first operand, so that factors stay in the order they were written.
    values = [(i, i) for i in range(len(network.inputs))]
    for count, pair in enumerate(numbered_pairs(path), 1):
        (first, left), (_, right) = sorted(values[i] for i in pair)
        if count == len(path):
            return left, right
        both = builder.labels[left] + builder.labels[right]
        uses.subtract([*set(builder.labels[left]), *set(builder.labels[right])])
        kept = unique(label for label in both if uses[label] and network.sizes[label] != 1)
        uses.update(kept)
        target = builder.new_intermediate(kept, (left, right))
        builder.contract((left, right), target, (conj.get(left, False), conj.get(right, False)))
        values.append((first, target))
    return (0,)


def memory_order(labels: Labels, array: np.ndarray) -> Labels:
    """An array's labels from the largest stride to the smallest."""
    axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return unique(labels[axis] for axis in axes)


def _arranged(program: Program, outer_orders: Sequence[Labels]) -> Program:
    """With intermediates that are matrices to the steps that read them, and have no unit axes."""
    first = len(outer_orders)
    orders = [
        tuple([label for label in order if program.sizes[label] != 1])
        for order in (*outer_orders, *program.labels[first:])
    ]
    for step in reversed(program.steps):
        for value in step.sources:
            if value >= first:
                partner = [x for other in step.sources if other != value for x in orders[other]]
                orders[value] = _as_matrices(orders[value], partner, orders[step.target])
    return program._replace(labels=(*program.labels[:first], *orders[first:]))


def _as_matrices(own: Labels, partner: Sequence[int], result: Labels) -> Labels:
    """Group the labels by their role in the step that reads them, each in its neighbour's order.

    The engine vectorises along the result's fastest axis, so that axis comes last here too.
    """
    batch = tuple(x for x in result if x in own and x in partner)
    free = tuple(x for x in result if x in own and x not in partner)
    summed = unique(x for x in (*partner, *own) if x in own and x not in result)
    return free + summed + batch if batch[-1:] == result[-1:] else batch + summed + free
