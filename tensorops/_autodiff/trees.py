"""Arguments that are nested lists, tuples and dicts."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

_BRANCHES = (list, tuple, dict)


def map_leaves(function: Callable[[str, Any], Any], name: str, tree: Any) -> Any:
    """Apply `function` inside lists, tuples and dicts. One in which nothing changes is kept."""
    if isinstance(tree, dict):
        keys, old = list(tree), list(tree.values())
    elif isinstance(tree, (list, tuple)):
        keys, old = list(range(len(tree))), list(tree)
    else:
        return function(name, tree)
    new = [map_leaves(function, f"{name}[{k!r}]", x) for k, x in zip(keys, old, strict=True)]
    if all(map(operator.is_, new, old)):
        return tree
    if isinstance(tree, dict):
        return dict(zip(keys, new, strict=True))
    return getattr(tree, "_make", list if isinstance(tree, list) else tuple)(new)


def find_leaves(kinds: tuple[type, ...], name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """The name and value of each leaf of these kinds. The tree may be large, or contain itself."""
    pending, seen, wanted = [(name, tree)], set(), (*kinds, *_BRANCHES)
    while pending:
        name, node = pending.pop()
        if isinstance(node, kinds):
            yield name, node
        elif isinstance(node, _BRANCHES) and id(node) not in seen:
            seen.add(id(node))
            items = node.items() if isinstance(node, dict) else enumerate(node)
            pending += [(f"{name}[{key!r}]", x) for key, x in items if isinstance(x, wanted)]


def contains(kinds: tuple[type, ...], tree: Any) -> bool:
    return any(find_leaves(kinds, "", tree))
