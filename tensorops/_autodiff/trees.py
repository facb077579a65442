"""Arguments and results that are nested lists, tuples and dicts."""

import operator
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

_BRANCHES = (list, tuple, dict)
_REBUILDABLE = (*_BRANCHES, OrderedDict, defaultdict)  # other subclasses may hold more than items


def _keys(branch: Any) -> list[Any]:
    return list(branch if isinstance(branch, dict) else range(len(branch)))


def _rebuilt(branch: Any, keys: list[Any], children: list[Any]) -> Any:
    if isinstance(branch, dict):
        rebuilt = branch.copy() if type(branch) in _REBUILDABLE else {}
        rebuilt.update(zip(keys, children, strict=True))
        return rebuilt
    return getattr(branch, "_make", list if isinstance(branch, list) else tuple)(children)


def map_leaves(function: Callable[[str, Any], Any], name: str, tree: Any) -> Any:
    """Apply `function` inside lists, tuples and dicts. One in which nothing changes is kept."""
    if not isinstance(tree, _BRANCHES):
        return function(name, tree)
    keys = _keys(tree)
    old = [tree[key] for key in keys]
    new = [map_leaves(function, f"{name}[{k!r}]", x) for k, x in zip(keys, old, strict=True)]
    return tree if all(map(operator.is_, new, old)) else _rebuilt(tree, keys, new)


def map_pairs(function: Callable[[str, Any, Any], Any], name: str, tree: Any, other: Any) -> Any:
    """The same, with the leaves of a second tree. There, None stands for a whole branch of None."""
    if not isinstance(tree, _BRANCHES):
        return function(name, tree, other)
    keys = _keys(tree)
    if other is not None and not (
        isinstance(other, dict if isinstance(tree, dict) else (list, tuple))
        and set(_keys(other)) == set(keys)
    ):
        form = (
            f"dict with the keys {keys}" if isinstance(tree, dict) else f"sequence of {len(keys)}"
        )
        raise ValueError(f"{name} must be a {form}, as its value is")
    children = [
        map_pairs(function, f"{name}[{k!r}]", tree[k], None if other is None else other[k])
        for k in keys
    ]
    return _rebuilt(tree, keys, children)


def with_new_branches(tree: Any) -> Any:
    """The same leaves, in containers that a function may rearrange."""
    if type(tree) not in _REBUILDABLE and not hasattr(tree, "_make"):
        return tree
    keys = _keys(tree)
    return _rebuilt(tree, keys, [with_new_branches(tree[key]) for key in keys])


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
