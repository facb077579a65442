"""Choose the labels to take a part at a time, so that no intermediate exceeds a limit."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tensorops._ext.search import most_sliced_steps
from tensorops._notation.paths.options import Limit
from tensorops._program import Program, count_slices

# In multiplications: starting a step, and reading or writing an element.
_STEP_COST, _ELEMENT_COST = 3e4, 8
_MOST_HALVINGS = 128  # far past the limit on slices, so that a refusal can give their number

Slices = tuple[tuple[int, int], ...]  # a label, and how many of its indices to take at once


def choose_slices(caller: str, program: Program, limit: Limit) -> Slices:
    """Refuses if there are so many that the call would not end."""
    widths = list(program.sizes)
    fixed = {program.labels[operand][axis] for operand, axis in limit.axes}
    for label in fixed:
        widths[label] = 1
    terms = [program.labels[value] for value in program.intermediates()]
    is_met = True
    if limit.elements is not None and _largest(terms, widths) > limit.elements:
        is_met = _narrow(program, widths, limit.elements)
        for label, size in enumerate(program.sizes):
            if is_met and widths[label] < size and label not in fixed:
                widths[label] = _widest(terms, widths, label, size, limit.elements)
    slices = tuple((x, width) for x, width in enumerate(widths) if width < program.sizes[x])
    count, steps = count_slices(program.sizes, slices), len(program.steps)
    products = sum(_elements(term, widths) for term in _step_labels(program))
    most = int(most_sliced_steps(min(products // steps, 1e300)))
    if slices and count * steps > most:
        cause = "optimize" if limit.elements is None else f"memory_limit={limit.elements}"
        power = f"2^{math.log2(count):.3g}"
        number = f"{count} slices ({power})" if is_met else f"over {power} slices"
        raise ValueError(
            f"{caller}: {cause} needs {number} of {steps} steps each, and the limit is {most} "
            "such steps in all; raise memory_limit, or choose another path"
        )
    return slices


def _elements(term: Iterable[int], widths: Sequence[int]) -> int:
    return math.prod([widths[label] for label in term])


def _largest(terms: Iterable[Iterable[int]], widths: Sequence[int]) -> int:
    return max((_elements(term, widths) for term in terms), default=1)


def _step_labels(program: Program) -> list[set[int]]:
    values = ((step.target, *step.sources) for step in program.steps)
    return [{label for value in own for label in program.labels[value]} for own in values]


def _narrow(program: Program, widths: list[int], limit: int) -> bool:
    """Halve widths, each time the one that removes the most excess for the work that it repeats.

    Returns whether the limit is met. The work has a row for each value and each step. Halving a
    label's width doubles the work of the rows that lack it.
    """
    terms = [*map(set, program.labels), *_step_labels(program)]
    rows = np.repeat(np.arange(len(terms)), [len(term) for term in terms])
    labels = np.array([label for term in terms for label in term], np.intp)
    weights = np.where(np.arange(len(terms)) < len(program.labels), _ELEMENT_COST, 1)
    is_limited = np.isin(np.arange(len(terms)), list(program.intermediates()))
    bits = np.log2(np.array(widths, float))
    for _ in range(_MOST_HALVINGS):
        row_bits = np.bincount(rows, bits[labels], len(terms))
        excess = np.where(is_limited, row_bits - math.log2(limit), 0).clip(0, 1)
        if excess.max() < 1e-12:
            return True
        work = weights * np.exp2(row_bits.clip(max=900))
        total = work.sum() + _STEP_COST * len(program.steps)
        repeated = (1 - np.bincount(labels, work[rows], len(bits)) / total).clip(1e-9)
        removed = np.bincount(labels, excess[rows], len(bits)) * (bits > 0)
        label = int(np.argmax(removed / np.log1p(repeated)))
        widths[label] = -(-widths[label] // 2)
        bits[label] = math.log2(widths[label])
    return False


def _widest(
    terms: Sequence[Sequence[int]], widths: Sequence[int], label: int, size: int, limit: int
) -> int:
    """Halving overshoots, and later choices may make an earlier one needless."""
    others = _largest([term for term in terms if label in term], widths) // widths[label]
    parts = -(-size // max(limit // others, 1))
    return -(-size // parts)
