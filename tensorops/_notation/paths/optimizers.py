"""Paths and slices from other libraries' optimizers, and from cotengra's trees."""

import inspect
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import opt_einsum

from tensorops._notation.network import Network
from tensorops._notation.paths.given import Path, as_pairs
from tensorops._notation.paths.options import Axes, Tree
from tensorops._program import Labels, unique


def varying_labels(network: Network) -> tuple[list[Labels], Labels]:
    """Those of each operand and the output. Axes of size 1 would only look like connections."""
    inputs = [unique(x for x in term if network.sizes[x] != 1) for term in network.inputs]
    present = set().union(*inputs)
    return inputs, unique(x for x in network.output if x in present)


def ask(caller: str, network: Network, method: Any, limit: int | None) -> tuple[Path, Axes]:
    """`method` is an optimizer, or the name under which opt_einsum knows one."""
    optimizer: Any = opt_einsum.paths.get_path_fn(method) if isinstance(method, str) else method
    # Optimizers may count on labels being characters.
    terms, kept = varying_labels(network)
    symbols = list(map(opt_einsum.get_symbol, range(len(network.sizes))))
    *inputs, output = (tuple([symbols[x] for x in term]) for term in (*terms, kept))
    sizes = {symbols[x]: max(network.sizes[x], 1) for term in terms for x in term}
    sliced: Iterable[Hashable] = ()
    if not _is_cotengras(optimizer):
        path = _call(optimizer, list(map(frozenset, inputs)), frozenset(output), sizes, limit)
    elif hasattr(optimizer, "search"):  # a call would give the path without its slices
        tree = optimizer.search(inputs, output, sizes)
        path, sliced = tree.get_path(), tree.sliced_inds
    else:
        path = optimizer(inputs, output, sizes)
    named = [[symbols[x] for x in term] for term in network.inputs]
    return _read_path(caller, network, path), _find_axes(named, sliced)


def read_tree(caller: str, network: Network, tree: Tree) -> tuple[Path, Axes]:
    """The tree's labels are matched with the network's by their places, not by their names."""
    if len(tree.inputs) != len(network.inputs):
        raise ValueError(
            f"{caller}: the tree in optimize is for {len(tree.inputs)} operands, "
            f"but there are {len(network.inputs)}"
        )
    for label, info in tree.sliced_inds.items():
        if info.project is not None:
            raise ValueError(
                f"{caller}: the tree in optimize keeps only index {info.project} of its label "
                f"{label!r}; index the operands instead"
            )
    axes = _find_axes(tree.inputs, tree.sliced_inds)
    for i, _ in axes:
        if len(tree.inputs[i]) != len(network.inputs[i]):
            raise ValueError(
                f"{caller}: operand {i} has {len(network.inputs[i])} axes, "
                f"but {len(tree.inputs[i])} in the tree in optimize"
            )
    return _read_path(caller, network, tree.get_path()), axes


def _is_cotengras(optimizer: Any) -> bool:
    """Whether a call runs cotengra's code, which wants ordered labels and takes no limit."""
    function = getattr(optimizer, "func", optimizer)  # inside a functools.partial
    if not inspect.isroutine(function):
        function = type(function).__call__
    return str(getattr(function, "__module__", "")).partition(".")[0] == "cotengra"


def _call(optimizer: Callable[..., Any], inputs: Any, output: Any, sizes: Any, limit: Any) -> Any:
    """By opt_einsum's protocol, in which the limit is the fourth argument."""
    try:
        inspect.signature(optimizer).bind(inputs, output, sizes, limit)
    except TypeError:
        return optimizer(inputs, output, sizes)
    except ValueError:  # it has no signature to read
        pass
    try:
        return optimizer(inputs, output, sizes, limit)
    except RuntimeError:  # how DynamicProgramming says that no path meets the limit; slicing will
        if limit is None:
            raise
        return optimizer(inputs, output, sizes, None)


def _read_path(caller: str, network: Network, path: Any) -> Path:
    try:
        entries = tuple([tuple(map(operator.index, entry)) for entry in path])
    except TypeError:
        raise TypeError(f"{caller}: the optimizer gave {path!r}, which is not a path") from None
    return as_pairs(caller, network, entries)


def _find_axes(inputs: Sequence[Iterable[Hashable]], labels: Iterable[Hashable]) -> Axes:
    places = {x: (i, axis) for i, term in enumerate(inputs) for axis, x in enumerate(term)}
    return tuple(places[label] for label in labels if label in places)
