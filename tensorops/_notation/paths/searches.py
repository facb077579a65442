"""The searches that `optimize` names, each with a limit on its work."""

import functools
import math
import random
from collections import Counter
from collections.abc import Callable
from typing import Any

import opt_einsum

from tensorops._ext import search
from tensorops._notation.network import Network
from tensorops._notation.paths.given import Path, as_pairs, left_to_right
from tensorops._notation.paths.optimizers import varying_labels

# opt_einsum's greedy searches score every pair of operands that share a label, in a few µs.
_MOST_PAIRS = 10**7
# "branch-1" takes cubic time and recurses once for each operand. Under a limit so does "greedy",
# which therefore searches without one past the second number. Slicing then meets the limit.
_MOST_BRANCHED, _MOST_LIMITED = 500, 100
# These searches slow down as their intermediates gain axes, and this size is past all hope.
_HOPELESS_AXES = 128

_CURE = "use optimize='auto', or give a path"


def _default(caller: str, name: str, network: Network, limit: int | None, effort: float) -> Path:
    is_empty = 0 in network.sizes  # then no step runs
    path = search.best_path(*network[:3], _as_float(limit), 0 if is_empty else effort)
    if path is None and not is_empty:
        raise _out_of_reach(caller, name, network, limit, search.MOST_AXES)
    return path or left_to_right(len(network.inputs))


def _exact(caller: str, name: str, network: Network, limit: int | None) -> Path:
    if len(network.inputs) > search.MOST_EXACT:
        raise _too_many(caller, name, network, search.MOST_EXACT)
    return search.exact_path(*network[:3], _as_float(limit))


def _exhaustive(caller: str, name: str, network: Network, limit: int | None) -> Path:
    if len(network.inputs) <= search.MOST_EXACT:
        return _exact(caller, name, network, limit)
    path = search.connected_path(*network[:3], _as_float(limit))
    if path is None:
        raise ValueError(
            f"{caller}: optimize={name!r} cannot finish on these {len(network.inputs)} operands "
            f"within its limit of {search.MOST_GROUPS} groups and about a second's work; {_CURE}"
        )
    return path


def _greedy(caller: str, name: str, network: Network, limit: int | None, trials: int = 1) -> Path:
    inputs, output = varying_labels(network)
    # It first multiplies operands with equal labels, and ignores a label that all have.
    distinct = set(map(frozenset, inputs))
    degrees = Counter(label for term in distinct for label in term.difference(output))
    pairs = trials * sum(math.comb(n, 2) for n in degrees.values() if n < len(distinct))
    if pairs > _MOST_PAIRS:
        raise ValueError(
            f"{caller}: optimize={name!r} would score {pairs} pairs of operands that share a "
            f"label, and its limit is {_MOST_PAIRS}; {_CURE}"
        )
    return _by_opt_einsum(caller, name, network, limit, jitters=trials > 1)


def _one_branch(caller: str, name: str, network: Network, limit: int | None) -> Path:
    if len(network.inputs) > _MOST_BRANCHED:
        raise _too_many(caller, name, network, _MOST_BRANCHED)
    return _by_opt_einsum(caller, name, network, limit, jitters=False)


def _by_opt_einsum(
    caller: str, name: str, network: Network, limit: int | None, jitters: bool
) -> Path:
    hopeless = math.inf if 0 in network.sizes else 2**_HOPELESS_AXES

    def memory_removed(made: int, left: int, right: int, *_: Any) -> float:
        """opt_einsum's own score for a pair, which also sees each intermediate that it chose."""
        if left > hopeless or right > hopeless:
            raise _out_of_reach(caller, name, network, limit, _HOPELESS_AXES)
        return (made - left - right) * (random.gauss(1.0, 0.01) if jitters else 1)

    # Sets of integers iterate alike in every process, so opt_einsum breaks its ties alike.
    inputs, output = varying_labels(network)
    function: Any = opt_einsum.paths.get_path_fn(name)
    path = function(
        list(map(frozenset, inputs)),
        frozenset(output),
        dict(enumerate(max(size, 1) for size in network.sizes)),
        limit if len(inputs) <= _MOST_LIMITED else None,
        cost_fn=memory_removed,
    )
    return as_pairs(caller, network, tuple(map(tuple, path)))


def _as_float(limit: int | None) -> float:
    return math.inf if limit is None else min(limit, 1e300)


def _too_many(caller: str, name: str, network: Network, most: int) -> ValueError:
    return ValueError(
        f"{caller}: optimize={name!r} takes at most {most} operands, "
        f"but there are {len(network.inputs)}; {_CURE}"
    )


def _out_of_reach(
    caller: str, name: str, network: Network, limit: int | None, axes: int
) -> Exception:
    found = (
        f"{caller}: on these {len(network.inputs)} operands, optimize={name!r} found no path "
        f"without an intermediate of over 2^{axes} elements"
    )
    cure = "give a better path, or contract a smaller network"
    if limit is None:
        return MemoryError(f"{found}, which does not fit in memory; {cure}")
    slices = max(axes - limit.bit_length(), 0)
    return ValueError(f"{found}, which memory_limit would cut into over 2^{slices} slices; {cure}")


SEARCHES: dict[str, Callable[[str, str, Network, int | None], Path]] = {
    "auto": functools.partial(_default, effort=1),
    "auto-hq": functools.partial(_default, effort=10),
    "optimal": _exact,
    **dict.fromkeys(("dp", "dynamic-programming", "branch-all", "branch-2"), _exhaustive),
    "branch-1": _one_branch,
    **dict.fromkeys(("greedy", "eager", "opportunistic"), _greedy),
    "random-greedy": functools.partial(_greedy, trials=32),
    "random-greedy-128": functools.partial(_greedy, trials=128),
}
