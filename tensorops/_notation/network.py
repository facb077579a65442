"""Match subscripts with shapes, giving integer labels that each have one size."""

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorops._notation.subscripts import Subscripts, Term, read_subscripts, spell
from tensorops._program import Labels, Shape

MAX_AXES = 64  # NumPy's limit

_joined = itertools.chain.from_iterable


class Network(NamedTuple):
    """An einsum with no ellipsis and no broadcasting: an axis labelled x has size `sizes[x]`.

    An axis of size 1 that was broadcast has a label of its own, which is summed.
    """

    inputs: tuple[Labels, ...]
    output: Labels
    sizes: tuple[int, ...]
    names: tuple[Hashable, ...]  # what the user called each label

    def shape(self, labels: Iterable[int]) -> Shape:
        return tuple([self.sizes[label] for label in labels])

    def elements(self, labels: Iterable[int]) -> int:
        return math.prod(self.shape(set(labels)))

    @property
    def is_view(self) -> bool:
        """Whether it only permutes one operand, or takes its diagonal."""
        return len(self.inputs) == 1 and sorted(set(self.inputs[0])) == sorted(self.output)


@dataclass(frozen=True)
class EllipsisAxis:
    from_end: int

    def __repr__(self) -> str:
        return f"...[{self.from_end}]"


def bind(
    caller: str,
    subscripts: Any,
    shapes: Sequence[Shape],
    out_shape: Shape | None = None,
    *,
    in_place: bool = False,
    sums_ellipsis: bool = False,
) -> Network:
    """Check subscripts against the operands' shapes, and against the output's if it is given.

    `in_place` allows what only `einsum_` does: output labels that repeat or are in no input.
    `sums_ellipsis` lets the output leave out the ellipsis, as all but NumPy do.
    """
    subscripts = read_subscripts(caller, subscripts)
    network = _bind_plain(subscripts, shapes)
    if network is not None and (out_shape is None or out_shape == network.shape(network.output)):
        return network
    terms, output = _expand(caller, subscripts, shapes, sums_ellipsis)
    if in_place and out_shape and not any(... in term for term in subscripts.inputs):
        output = _fill_ellipsis(subscripts.output, len(out_shape) - len(output))
    sizes = _label_sizes(caller, terms, shapes)
    if not in_place:
        _check_output_labels(caller, output, sizes)
    if out_shape is not None:
        _match_output(caller, "C" if in_place else "out", output, out_shape, sizes)
    if len(output) > MAX_AXES:
        raise ValueError(f"{caller}: the output has {len(output)} axes; NumPy allows {MAX_AXES}")
    numbers: dict[tuple[Hashable, int, int | None], int] = {}

    def number(name: Hashable, size: int, operand: int | None) -> int:
        owner = None if size == sizes[name] else operand
        return numbers.setdefault((name, size, owner), len(numbers))

    inputs = tuple(
        tuple([number(name, size, i) for name, size in zip(term, shape, strict=True)])
        for i, (term, shape) in enumerate(zip(terms, shapes, strict=True))
    )
    labels = tuple([number(name, sizes[name], None) for name in output])
    return Network(inputs, labels, tuple(k[1] for k in numbers), tuple(k[0] for k in numbers))


def _bind_plain(subscripts: Subscripts, shapes: Sequence[Shape]) -> Network | None:
    """The usual case, quickly. None if there is an ellipsis, broadcasting or a mistake."""
    terms, output = subscripts
    if not terms or [*map(len, terms)] != [*map(len, shapes)] or len(output) > MAX_AXES:
        return None
    names, extents = [*_joined(terms)], [*_joined(shapes)]
    sizes = dict(zip(names, extents, strict=True))
    if ... in sizes or [*map(sizes.get, names)] != extents:
        return None
    if len(sizes.keys() & output) != len(output):
        return None
    number = dict(zip(sizes, itertools.count())).__getitem__
    inputs = tuple([tuple(map(number, term)) for term in terms])
    return Network(inputs, tuple(map(number, output)), tuple(sizes.values()), tuple(sizes))


def _expand(
    caller: str, subscripts: Subscripts, shapes: Sequence[Shape], sums_ellipsis: bool
) -> tuple[list[Term], Term]:
    """Give each axis under an ellipsis a label."""
    if len(subscripts.inputs) != len(shapes):
        raise ValueError(
            f"{caller}: the subscripts are for {len(subscripts.inputs)} operands, "
            f"but {len(shapes)} were given"
        )
    if not shapes:
        raise ValueError(f"{caller}: at least one operand is needed")
    terms, widest = [], 0
    for i, (term, shape) in enumerate(zip(subscripts.inputs, shapes, strict=True)):
        named = len(term) - (... in term)
        if named > len(shape) or (named < len(shape) and ... not in term):
            raise ValueError(
                f"{caller}: operand {i} has {len(shape)} axes (shape {tuple(shape)}), "
                f"but its subscripts {spell(term)!r} name {named}"
            )
        terms.append(_fill_ellipsis(term, len(shape) - named))
        widest = max(widest, len(shape) - named)
    if widest and ... not in subscripts.output and not sums_ellipsis:
        raise ValueError(
            f"{caller}: '...' stands for {widest} axes of the operands, "
            f"but the output {spell(subscripts.output)!r} has no '...' to keep them"
        )
    return terms, _fill_ellipsis(subscripts.output, widest)


def _fill_ellipsis(term: Term, count: int) -> Term:
    if ... not in term:
        return term
    at = term.index(...)
    return (*term[:at], *map(EllipsisAxis, range(-count, 0)), *term[at + 1 :])


def _label_sizes(
    caller: str, terms: Sequence[Term], shapes: Sequence[Shape]
) -> dict[Hashable, int]:
    origins: dict[Hashable, tuple[int, int, int]] = {}  # size, operand, axis
    for i, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        for axis, (name, size) in enumerate(zip(term, shape, strict=True)):
            first = term.index(name)
            known = origins.setdefault(name, (size, i, axis))
            if shape[first] != size:  # a diagonal does not broadcast
                known = shape[first], i, first
            elif known[0] == 1:
                origins[name] = size, i, axis
                continue
            elif size in (1, known[0]):
                continue
            raise ValueError(
                f"{caller}: label {name!r} has size {known[0]} in operand {known[1]} "
                f"(axis {known[2]}), but size {size} in operand {i} (axis {axis})"
            )
    return {name: origin[0] for name, origin in origins.items()}


def _check_output_labels(caller: str, output: Term, sizes: dict[Hashable, int]) -> None:
    seen = set()
    for name in output:
        if name not in sizes:
            raise ValueError(
                f"{caller}: output label {name!r} is in no operand (einsum_ can broadcast it)"
            )
        if name in seen:
            raise ValueError(
                f"{caller}: output label {name!r} is repeated (einsum_ can write a diagonal)"
            )
        seen.add(name)


def _match_output(
    caller: str, target: str, output: Term, shape: Shape, sizes: dict[Hashable, int]
) -> None:
    """Check the target's shape. It gives their sizes to the labels that no operand has."""
    if len(output) != len(shape):
        raise ValueError(
            f"{caller}: {target} has {len(shape)} axes (shape {tuple(shape)}), "
            f"but the output {spell(output)!r} has {len(output)}"
        )
    for axis, (name, size) in enumerate(zip(output, shape, strict=True)):
        if sizes.setdefault(name, size) != size:
            raise ValueError(
                f"{caller}: {target} axis {axis} has size {size}, "
                f"but its label {name!r} has size {sizes[name]}"
            )
