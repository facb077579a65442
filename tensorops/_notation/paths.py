"""The order in which operands are contracted, from opt_einsum or from the user."""

import functools
import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import opt_einsum

from tensorops._notation.network import Network

# opt_einsum's form: each entry takes those positions out of the list, and appends their product.
Path = tuple[tuple[int, ...], ...]

# Under a limit, opt_einsum's search takes cubic time and recurses once for each operand. With
# more operands than this it searches without one, and slicing then meets the limit.
_MAX_LIMITED_SEARCH = 100

# "auto" is exact up to four operands, and may be far off beyond. "dp" looks at up to 3ⁿ pairs of
# subsets, each in about the time of this many multiplications.
_SECOND_OPINION = range(5, 15)
_MULTIPLICATIONS_PER_PAIR = 10**4


def read_optimize(caller: str, optimize: Any, memory_limit: Any) -> tuple[Hashable, Any]:
    """A method's name, an optimizer or a `Path`; and the limit, which NumPy puts in `optimize`."""
    if optimize is None or isinstance(optimize, bool | np.bool_):
        return "auto", memory_limit
    if isinstance(optimize, str):
        try:
            opt_einsum.paths.get_path_fn(optimize)
        except KeyError as error:
            raise KeyError(f"{caller}: optimize: {error.args[0]}") from None
        return optimize, memory_limit
    if callable(optimize):
        return optimize, memory_limit
    try:
        entries = list(optimize)
        if entries and isinstance(entries[0], str):
            method = entries.pop(0)
            if method != "einsum_path":
                (limit,) = entries
                return read_optimize(
                    caller, method, limit if memory_limit is None else memory_limit
                )
        return tuple(tuple(map(operator.index, entry)) for entry in entries), memory_limit
    except (TypeError, ValueError):
        raise TypeError(
            f"{caller}: optimize must be a bool, a method's name, an optimizer or a path, "
            f"not {optimize!r}"
        ) from None


def read_memory_limit(caller: str, network: Network, memory_limit: Any) -> int | None:
    """The most elements in an intermediate, or None for any number."""
    if memory_limit is None:
        return None
    if isinstance(memory_limit, str) and memory_limit == "max_input":
        return max(1, *map(network.elements, (*network.inputs, network.output)))
    if not isinstance(memory_limit, int | float | str | np.integer | np.floating):
        raise TypeError(f"{caller}: memory_limit must be a number, not {memory_limit!r}")
    if memory_limit in (-1, float("inf")):
        return None
    if isinstance(memory_limit, str) or not memory_limit >= 1:
        raise ValueError(
            f"{caller}: memory_limit must be at least 1, None, -1 or 'max_input', "
            f"not {memory_limit!r}"
        )
    return int(memory_limit)


def find_path(
    caller: str, network: Network, optimize: Any = "auto", memory_limit: Any = None
) -> tuple[Path, int | None]:
    """A complete path of pairs, and the limit as a number, which that path may still exceed."""
    method, memory_limit = read_optimize(caller, optimize, memory_limit)
    limit = read_memory_limit(caller, network, memory_limit)
    search = _cached_search if isinstance(method, Hashable) else _search
    return search(caller, network._replace(names=()), method, limit), limit


def left_to_right(count: int) -> Path:
    return tuple((0, 1) if left == count else (0, left - 1) for left in range(count, 1, -1))


def numbered_pairs(path: Path) -> list[tuple[int, ...]]:
    """A path of pairs in which operands keep their numbers, and each product takes the next."""
    return list(opt_einsum.paths.linear_to_ssa(list(path))) if path else []


def _search(caller: str, network: Network, method: Any, limit: int | None) -> Path:
    # Axes of size 1 cost nothing, and would only look like connections.
    terms = [frozenset(x for x in term if network.sizes[x] != 1) for term in network.inputs]
    output = frozenset(network.output) & frozenset().union(*terms)

    def pairs_by(method: Any) -> list[tuple[int, ...]]:
        path = method if isinstance(method, tuple) else _ask(network, terms, output, method, limit)
        return _split_groups(network, terms, output, _number_groups(caller, path, len(terms)))

    pairs = pairs_by(method)
    if method == "auto" and limit is None and len(terms) in _SECOND_OPINION:
        cost = functools.partial(_multiplications, network, terms, output)
        if cost(pairs) > _MULTIPLICATIONS_PER_PAIR * 3 ** len(terms):
            pairs = min(pairs, pairs_by("dp"), key=cost)
    return tuple(opt_einsum.paths.ssa_to_linear(pairs)) if pairs else ()


_cached_search = functools.lru_cache(maxsize=256)(_search)


def _multiplications(
    network: Network,
    terms: Sequence[frozenset[int]],
    output: frozenset[int],
    pairs: Sequence[tuple[int, ...]],
) -> int:
    waiting, total = dict(enumerate(terms)), 0
    for result, pair in enumerate(pairs, len(terms)):
        left, right = map(waiting.pop, pair)
        waiting[result] = (left | right) & output.union(*waiting.values())
        total += network.elements(waiting[result] | (left & right))
    return total


def _ask(
    network: Network,
    terms: Sequence[frozenset[int]],
    output: frozenset[int],
    method: Any,
    limit: int | None,
) -> Sequence[Sequence[int]]:
    if len(terms) <= 2:
        return [range(len(terms))]
    # Sets of integers iterate alike in every process, so opt_einsum breaks its ties alike.
    # Other optimizers may count on labels being characters.
    built_in = isinstance(method, str)
    if built_in and len(terms) > _MAX_LIMITED_SEARCH:
        limit = None
    name: Any = int if built_in else opt_einsum.get_symbol
    optimizer = opt_einsum.paths.get_path_fn(method) if built_in else method
    try:
        return optimizer(
            [frozenset(map(name, term)) for term in terms],
            frozenset(map(name, output)),
            {name(label): max(network.sizes[label], 1) for term in terms for label in term},
            limit,
        )
    except RuntimeError:  # how "dp" says that no path meets the limit; slicing will
        if limit is None:
            raise
        return _ask(network, terms, output, method, None)


def _number_groups(caller: str, path: Sequence[Sequence[int]], count: int) -> list[list[int]]:
    """Check a path, and name what each entry takes by number instead of by position."""
    waiting = list(range(count))
    groups: list[list[int]] = []
    for entry in path:
        if not all(0 <= position < len(waiting) for position in entry):
            raise IndexError(
                f"{caller}: entry {tuple(entry)} of the path is out of range, "
                f"as {len(waiting)} operands are left by then"
            )
        if len(entry) == 0 or len(set(entry)) != len(entry):
            raise ValueError(f"{caller}: entry {tuple(entry)} of the path is empty or repeats")
        group = [waiting.pop(position) for position in sorted(entry, reverse=True)]
        waiting.append(count + len(groups))
        groups.append(group[::-1])
    if len(waiting) > 1:
        raise RuntimeError(f"{caller}: the path ends with {len(waiting)} operands, not with one")
    return groups


def _split_groups(
    network: Network,
    terms: Sequence[frozenset[int]],
    output: frozenset[int],
    groups: Sequence[Sequence[int]],
) -> list[tuple[int, ...]]:
    """Turn entries of one operand, or of more than two, into numbered pairs."""
    # For each value not yet used: its number among the pairs, and all the labels under it.
    waiting = {i: (i, term) for i, term in enumerate(terms)}
    pairs: list[tuple[int, ...]] = []
    for result, group in enumerate(groups, len(terms)):
        members, labels = map(list, zip(*(waiting.pop(value) for value in group), strict=True))
        inner: list[tuple[int, ...]] = [(0, 1)] if len(group) == 2 else []
        if len(group) > 2:
            needed = output.union(*(term for _, term in waiting.values()))
            kept = needed & frozenset().union(*labels)
            inner = [tuple(pair) for pair in _ask(network, labels, kept, "auto", None)]
        for pair in numbered_pairs(tuple(inner)):
            pairs.append(tuple(members[i] for i in pair))
            members.append(len(terms) + len(pairs) - 1)
        waiting[result] = members[-1], frozenset().union(*labels)
    return pairs
