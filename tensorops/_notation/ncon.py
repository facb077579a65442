"""Contract a network written in the physicists' convention."""

import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, SupportsIndex, TypeVar, overload

from numpy.typing import NDArray

from tensorops._ext.calls import CallCache, Entry, as_operand, evaluate
from tensorops._ext.search import positional_pairs
from tensorops._notation.paths import Optimize, Path
from tensorops._notation.subscripts import Subscripts
from tensorops._program import Labels, Shape

_Output = TypeVar("_Output")

_NCON = Entry("ncon")
# The dtype, order and casting. As with the primitives, `out` may be less precise than the tensors.
_OPTIONS = (None, "C", "same_kind")

_NETWORKS = CallCache()  # the label lists, order and output -> subscripts and path
_MATCHING = CallCache()  # the label lists and shapes that have passed the check of their sizes


@overload
def ncon(
    tensors: Iterable[Any],
    network: Iterable[Iterable[SupportsIndex]],
    conj: Sequence[bool] | None = None,
    *,
    order: Iterable[SupportsIndex] | None = None,
    output: Iterable[SupportsIndex] | None = None,
    optimize: Optimize = None,
    out: None = None,
) -> NDArray[Any]: ...
@overload
def ncon(
    tensors: Iterable[Any],
    network: Iterable[Iterable[SupportsIndex]],
    conj: Sequence[bool] | None = None,
    *,
    order: Iterable[SupportsIndex] | None = None,
    output: Iterable[SupportsIndex] | None = None,
    optimize: Optimize = None,
    out: _Output,
) -> _Output: ...
def ncon(
    tensors: Iterable[Any],
    network: Iterable[Iterable[SupportsIndex]],
    conj: Sequence[bool] | None = None,
    *,
    order: Iterable[SupportsIndex] | None = None,
    output: Iterable[SupportsIndex] | None = None,
    optimize: Optimize = None,
    out: Any = None,
) -> Any:
    """Contract a network whose axes are labelled with integers.

    Parameters
    ----------
    tensors : sequence of array_like
    network : sequence of sequences of int
        The labels of each tensor's axes. A positive label joins two axes of equal size, and a
        negative one names an axis of the result.
    conj : sequence of bool, optional
        Whether to conjugate each tensor.
    order : sequence of int, optional
        The positive labels in the order of their contraction; by default, ascending.
    output : sequence of int, optional
        The negative labels in the order of the result's axes; by default -1, -2, ….
    optimize : optional
        Chooses the order instead, as for `einsum`.
    out : ndarray, optional
        Receives the result. It may overlap the tensors, and be less precise.

    Returns
    -------
    ndarray
        `out`, or a new C-ordered array.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A = np.array([[1, 2], [3, 4]])
    >>> to.ncon([A, A], [[-2, 1], [1, -1]])
    array([[ 7, 15],
           [10, 22]])
    """
    operands = tuple(tensors)
    optimizes = optimize is not None and optimize is not False
    if order is not None and optimizes:
        raise ValueError("ncon: order and optimize both choose the order; give only one")
    terms = tuple(_read_labels(f"network[{i}]", term) for i, term in enumerate(network))
    if len(terms) != len(operands):
        raise ValueError(f"ncon: there are {len(operands)} tensors, but {len(terms)} label lists")
    key = (
        terms,
        None if order is None else _read_labels("order", order),
        None if output is None else _read_labels("output", output),
    )
    subscripts, path = _NETWORKS.get(key) or _NETWORKS.put(key, _read_network(*key), len(terms))
    operands = tuple([as_operand("ncon", f"tensor {i}", x) for i, x in enumerate(operands)])
    shapes = tuple([x.shape for x in operands])
    if not _MATCHING.get((terms, shapes)):
        _check_sizes(subscripts, shapes)
        _MATCHING.put((terms, shapes), True, len(terms))
    method = optimize if optimizes else path
    return evaluate(
        _NCON, subscripts, operands, out, conj=conj, optimize=method, numpy_options=_OPTIONS
    )


def _read_labels(name: str, labels: Any) -> Labels:
    try:
        return tuple(map(operator.index, labels))
    except TypeError:
        raise TypeError(f"ncon: {name} must be a sequence of integers, not {labels!r}") from None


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
    holders: dict[int, list[int]] = {}
    for i, term in enumerate(terms):
        for label in term:
            holders.setdefault(label, []).append(i)
    above = list(range(len(terms)))  # for each value, one that contains it; itself while unused

    def unused(value: int) -> int:
        while above[value] != value:
            above[value] = above[above[value]]
            value = above[value]
        return value

    pairs = []
    for label in order:
        left, right = map(unused, holders[label])
        if left != right:
            above[left] = above[right] = len(above)
            above.append(len(above))
            pairs.append((left, right))
    path, apart = positional_pairs(pairs, len(terms)), len(terms) - len(pairs)
    return (*path, tuple(range(apart))) if apart > 1 else path
