"""The tree that a text is parsed into. Each `at` is a place in the text."""

from dataclasses import dataclass
from typing import NamedTuple


class Index(NamedTuple):
    name: str
    at: int


class Number(NamedTuple):
    value: int | float | complex
    at: int


class Reference(NamedTuple):
    """A name, with indices or, if it has no brackets, with None."""

    name: str
    indices: tuple[Index, ...] | None
    at: int


@dataclass(slots=True)
class Group:
    """Terms in parentheses."""

    terms: list["Term"]
    conj: bool
    at: int
    indices: dict[str, int]  # every one inside, with its first place
    has_arrays: bool
    open: tuple[str, ...] = ()  # set by `check_indices`


Factor = Number | Reference | Group


class Term(NamedTuple):
    negative: bool
    factors: list[Factor]
    divisors: list[Factor]
    at: int


class Statement(NamedTuple):
    target: Reference
    assignment: str
    terms: list[Term]  # for -=, with their signs changed
    references: list[Reference]  # on the right, at any depth
    constants: list[Number]  # its numbers, with -1 for each minus and 1.0 for each division


def indices_of(factor: Factor) -> dict[str, int]:
    """The indices that occur in a factor, each with a place."""
    if isinstance(factor, Group):
        return factor.indices
    return dict(factor.indices or ()) if isinstance(factor, Reference) else {}


def has_arrays(factor: Factor) -> bool:
    if isinstance(factor, Group):
        return factor.has_arrays
    return isinstance(factor, Reference) and factor.indices is not None
