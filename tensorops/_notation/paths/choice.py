"""Get a path from whatever `optimize` is."""

import warnings
from typing import Any

from tensorops._ext import search
from tensorops._ext.calls import CallCache
from tensorops._notation.network import Network
from tensorops._notation.paths import optimizers
from tensorops._notation.paths.given import Path, as_pairs, left_to_right
from tensorops._notation.paths.options import (
    Axes,
    Limit,
    is_tree,
    read_memory_limit,
    read_optimize,
)
from tensorops._notation.paths.searches import SEARCHES

# Up to this many operands, the default search is quicker than remembering its answer.
MOST_UNCACHED = 7

_FOUND = CallCache()


def find_path(
    caller: str, network: Network, optimize: Any = "auto", memory_limit: Any = None
) -> tuple[Path, Limit | None]:
    """A complete path of pairs, and any limit, which that path may need slices to meet."""
    method, memory_limit = read_optimize(caller, optimize, memory_limit)
    if method == "auto" and memory_limit is None and len(network.inputs) <= MOST_UNCACHED:
        return search.exact_path(network.inputs, network.output, network.sizes), None
    elements, axes = read_memory_limit(caller, network, memory_limit)
    if isinstance(method, tuple) and not callable(method):
        path = as_pairs(caller, network, method)
    elif is_tree(method):
        path, axes = optimizers.read_tree(caller, network, method)
    elif len(network.inputs) <= 2:
        path = left_to_right(len(network.inputs))
    else:
        key = network.inputs, network.output, network.sizes, method, elements
        path, axes = _FOUND.get(key) or _FOUND.put(
            key, _search(caller, network, method, elements), len(network.inputs)
        )
    return path, None if elements is None and not axes else Limit(elements, axes)


def _search(caller: str, network: Network, method: Any, limit: int | None) -> tuple[Path, Axes]:
    if isinstance(method, str) and method in SEARCHES:
        return SEARCHES[method](caller, method, network, limit), ()
    return optimizers.ask(caller, network, method, limit)


def warn_of_slices(caller: str, limit: Limit | None) -> None:
    """For a caller that runs every path whole."""
    if limit is not None and limit.axes:
        warnings.warn(
            f"{caller}: the path in optimize has {len(limit.axes)} sliced labels, but runs whole "
            "here, and so needs more memory; tensorops.einsum takes slices, under grad too",
            RuntimeWarning,
            stacklevel=2,
        )
