"""Read the `optimize` and `memory_limit` of a call."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, SupportsIndex, TypeAlias

import numpy as np
import opt_einsum

from tensorops._notation.network import Network

Axes: TypeAlias = tuple[tuple[int, int], ...]  # each is an operand's number and one of its axes


class Tree(Protocol):
    """What is used of cotengra's `ContractionTree`."""

    inputs: Any
    sliced_inds: Any

    def get_path(self) -> Any: ...


Optimize: TypeAlias = (
    bool
    | np.bool_
    | str
    | Iterable[Sequence[SupportsIndex] | str | float]  # a path, or one of NumPy's forms
    | Callable[..., Any]
    | Tree
    | None
)
MemoryLimit: TypeAlias = float | np.integer[Any] | np.floating[Any] | str | None


class Limit(NamedTuple):
    """Why a path may run in slices."""

    elements: int | None  # the most in an intermediate
    axes: Axes = ()  # whose labels an optimizer wants taken one index at a time


def is_tree(optimize: Any) -> bool:
    return hasattr(optimize, "sliced_inds") and hasattr(optimize, "get_path")


def read_optimize(caller: str, optimize: Any, memory_limit: Any) -> tuple[Any, Any]:
    """A search's name, an optimizer, a tree or a path; and the limit, which NumPy puts here."""
    if isinstance(optimize, str):
        if optimize != "auto":
            try:
                opt_einsum.paths.get_path_fn(optimize)
            except KeyError as error:
                raise KeyError(f"{caller}: optimize: {error.args[0]}") from None
        return optimize.lower(), memory_limit
    if optimize is None or isinstance(optimize, bool | np.bool_):
        return "auto", memory_limit
    if callable(optimize) or is_tree(optimize):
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
        return tuple([tuple(map(operator.index, entry)) for entry in entries]), memory_limit
    except (TypeError, ValueError):
        raise TypeError(
            f"{caller}: optimize must be a bool, a method's name, an optimizer or a path, "
            f"not {optimize!r}"
        ) from None


def read_memory_limit(caller: str, network: Network, memory_limit: Any) -> Limit:
    if memory_limit is None:
        return Limit(None)
    if isinstance(memory_limit, Limit):  # an expression's
        return memory_limit
    if isinstance(memory_limit, str) and memory_limit == "max_input":
        return Limit(max(1, *map(network.elements, (*network.inputs, network.output))))
    if not isinstance(memory_limit, int | float | str | np.integer | np.floating):
        raise TypeError(f"{caller}: memory_limit must be a number, not {memory_limit!r}")
    if memory_limit in (-1, float("inf")):
        return Limit(None)
    if isinstance(memory_limit, str) or not memory_limit >= 1:
        raise ValueError(
            f"{caller}: memory_limit must be at least 1, None, -1 or 'max_input', "
            f"not {memory_limit!r}"
        )
    return Limit(int(memory_limit))
