"""Lower a network to a program: a step for each pair of its path, and a layout for each value."""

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
    labels, sizes = builder.labels, network.sizes
    uses = [0] * len(sizes)  # by the values that are left, and the output
    for term in (*network.inputs, network.output):
        for label in set(term):
            uses[label] += 1
    # Each value with its first operand, so that factors stay in the order they were written.
    values = [(i, i) for i in range(len(network.inputs))]
    for count, (i, j) in enumerate(numbered_pairs(path), 1):
        (first, left), (_, right) = sorted((values[i], values[j]))
        if count == len(path):
            return left, right
        for label in set(labels[left]).intersection(labels[right]):
            uses[label] -= 1
        kept = unique([x for x in labels[left] + labels[right] if uses[x] > 1 and sizes[x] != 1])
        target = builder.new_intermediate(kept, (left, right))
        builder.contract((left, right), target, (conj.get(left, False), conj.get(right, False)))
        values.append((first, target))
    return (0,)


def memory_order(labels: Labels, array: np.ndarray) -> Labels:
    """An array's labels from the largest stride to the smallest."""
    if array.flags.c_contiguous:
        return unique(labels)
    axes = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    return unique(labels[axis] for axis in axes)


def _arranged(program: Program, outer_orders: Sequence[Labels]) -> Program:
    """With intermediates that are matrices to the steps that read them, and have no unit axes."""
    first, orders = len(outer_orders), [*outer_orders, *program.labels[len(outer_orders) :]]
    if 1 in program.sizes:
        orders = [tuple([x for x in order if program.sizes[x] != 1]) for order in orders]
    for sources, target, _, _ in reversed(program.steps):
        for at, value in enumerate(sources):
            if value >= first:
                partner = orders[sources[1 - at]] if len(sources) == 2 else ()
                orders[value] = _as_matrices(orders[value], partner, orders[target])
    return program._replace(labels=(*program.labels[:first], *orders[first:]))


def _as_matrices(own: Labels, partner: Labels, result: Labels) -> Labels:
    """Group the labels by their role in the step that reads them, each in its neighbour's order.

    The engine vectorises along the result's fastest axis, so that axis comes last here too.
    """
    batch: list[int] = []
    free: list[int] = []
    for label in result:
        if label in own:
            (batch if label in partner else free).append(label)
    summed = dict.fromkeys([x for x in partner + own if x in own and x not in result])
    if tuple(batch[-1:]) == result[-1:]:
        return (*free, *summed, *batch)
    return (*batch, *summed, *free)
