"""Contract a network written in the physicists' convention."""

import functools
import operator
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from tensorops._ext.calls import Entry, as_operand, evaluate
from tensorops._notation.paths import Path
from tensorops._notation.subscripts import Subscripts
from tensorops._program import Labels, Shape

_NCON = Entry("ncon")


def ncon(
    tensors: Sequence[Any],
    network: Sequence[Sequence[int]],
    conj: Sequence[bool] | None = None,
    *,
    order: Sequence[int] | None = None,
    output: Sequence[int] | None = None,
    optimize: Any = None,
) -> Any:
    """Contract `tensors`, whose axes `network` labels with integers.

    Each positive label joins two axes. They are contracted in ascending order, unless `order`
    lists them otherwise or `optimize` chooses. The result's axes are -1, -2, …, or `output`.
    """
    operands = tuple(tensors)
    optimizes = optimize is not None and optimize is not False
    if order is not None and optimizes:
        raise ValueError("ncon: order and optimize both choose the order; give only one")
    terms = tuple(_read_labels(f"network[{i}]", term) for i, term in enumerate(network))
    if len(terms) != len(operands):
        raise ValueError(f"ncon: there are {len(operands)} tensors, but {len(terms)} label lists")
    subscripts, path = _read_network(
        terms,
        None if order is None else _read_labels("order", order),
        None if output is None else _read_labels("output", output),
    )
    operands = tuple(as_operand("ncon", f"tensor {i}", x) for i, x in enumerate(operands))
    _check_sizes(subscripts, tuple(x.shape for x in operands))
    method = optimize if optimizes else path
    return evaluate(_NCON, subscripts, operands, conj=conj, optimize=method)


def _read_labels(name: str, labels: Any) -> Labels:
    try:
        return tuple(map(operator.index, labels))
    except TypeError:
        raise TypeError(f"ncon: {name} must be a sequence of integers, not {labels!r}") from None


@functools.lru_cache(maxsize=256)
def _read_network(
    terms: tuple[Labels, ...], order: Labels | None, output: Labels | None
) -> tuple[Subscripts, Path]:
    counts = Counter(label for term in terms for label in term)
    for label, count in counts.items():
        if label == 0:
            raise ValueError("ncon: label 0 is neither contracted (positive) nor open (negative)")
        if count != (2 if label > 0 else 1):
            rule = "a positive label joins two" if label > 0 else "a negative label names one"
            raise ValueError(f"ncon: label {label} is on {count} axes, but {rule}")
    summed = _ordered("order", order, sorted(label for label in counts if label > 0))
    kept = _ordered("output", output, sorted((x for x in counts if x < 0), reverse=True))
    return Subscripts(terms, kept), _path_by_labels(terms, summed)


@functools.lru_cache(maxsize=256)
def _check_sizes(subscripts: Subscripts, shapes: tuple[Shape, ...]) -> None:
    """Unlike einsum's labels, a bond does not broadcast."""
    ends: dict[Hashable, tuple[int, int]] = {}
    for i, (term, shape) in enumerate(zip(subscripts.inputs, shapes, strict=True)):
        for label, size in zip(term, shape, strict=True) if len(term) == len(shape) else ():
            first, first_size = ends.setdefault(label, (i, size))
            if size != first_size:
                raise ValueError(
                    f"ncon: label {label} has size {first_size} in tensor {first}, "
                    f"but size {size} in tensor {i}"
                )


def _ordered(name: str, given: Labels | None, default: list[int]) -> Labels:
    if given is not None and sorted(given) != sorted(default):
        raise ValueError(f"ncon: {name} must list each of {default} once, but is {list(given)}")
    return tuple(default) if given is None else given


def _path_by_labels(terms: Sequence[Labels], order: Labels) -> Path:
    """Join the two tensors that hold each label in turn. Outer products come last."""
    waiting = [set(term) for term in terms]
    path = []
    for label in order:
        pair = tuple(i for i, term in enumerate(waiting) if label in term)
        if len(pair) == 2:
            waiting.append(waiting.pop(pair[1]) ^ waiting.pop(pair[0]))
            path.append(pair)
    return (*path, tuple(range(len(waiting)))) if len(waiting) > 1 else tuple(path)
