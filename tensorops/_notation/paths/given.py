"""Check a path that comes from outside, and make it one of pairs."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeAlias

from tensorops._ext import search
from tensorops._notation.network import Network

# opt_einsum's form: each entry takes those positions out of the list, and appends their product.
Path: TypeAlias = tuple[tuple[int, ...], ...]


def left_to_right(count: int) -> Path:
    return tuple([(0, 1) if left == count else (0, left - 1) for left in range(count, 1, -1)])


def as_pairs(caller: str, network: Network, path: Path) -> Path:
    """Entries of one operand are dropped, and those of more than two are split by a search."""
    count = len(network.inputs)
    if search.is_path_of_pairs(path, count):
        return path
    uses = Counter(label for term in (*network.inputs, network.output) for label in set(term))
    # For each value: its number among the pairs, and its labels.
    values = [(i, set(term)) for i, term in enumerate(network.inputs)]
    pairs: list[tuple[int, int]] = []
    for group in _number_groups(caller, path, count):
        members, terms = [values[i][0] for i in group], [values[i][1] for i in group]
        uses.subtract(label for term in terms for label in term)
        kept = {label for term in terms for label in term if uses[label]}
        uses.update(kept)
        for left, right in search.numbered_pairs(_split(network, terms, kept)):
            pairs.append((members[left], members[right]))
            members.append(count + len(pairs) - 1)
        values.append((members[-1], kept))
        for term in terms:
            term.clear()  # or a long path's labels could take quadratic memory
    return search.positional_pairs(pairs)


def _number_groups(caller: str, path: Path, count: int) -> list[list[int]]:
    """Check a path, and name what each entry takes by number instead of by position."""
    waiting = list(range(count))
    groups: list[list[int]] = []
    for entry in path:
        if not all(0 <= position < len(waiting) for position in entry):
            raise IndexError(
                f"{caller}: entry {entry} of the path is out of range, "
                f"as {len(waiting)} operands are left by then"
            )
        if len(entry) == 0 or len(set(entry)) != len(entry):
            raise ValueError(f"{caller}: entry {entry} of the path is empty or repeats")
        group = [waiting.pop(position) for position in sorted(entry, reverse=True)]
        waiting.append(count + len(groups))
        groups.append(group[::-1])
    if len(waiting) > 1:
        raise RuntimeError(f"{caller}: the path ends with {len(waiting)} operands, not with one")
    return groups


def _split(network: Network, terms: Sequence[set[int]], kept: set[int]) -> Path:
    if len(terms) <= 2:
        return left_to_right(len(terms))
    # Its own labels alone, so that a group's search does not grow with the whole network.
    numbers = {label: i for i, label in enumerate(sorted(set().union(*terms)))}
    *inputs, output = (sorted(numbers[label] for label in term) for term in (*terms, kept))
    return search.best_path(inputs, output, network.shape(numbers)) or left_to_right(len(terms))
