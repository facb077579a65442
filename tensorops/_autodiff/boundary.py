"""What goes into a transform, and what comes out of it."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.matrices import MATRICES, as_matrix
from tensorops._autodiff.trees import find_leaves, map_leaves
from tensorops._ext.calls import Value, array_of, as_input, hooks, level_of, private_copy, view_of
from tensorops._ext.tape import Tracker, is_active

SCALARS = (numbers.Number, np.generic)


def check_function(caller: str, f: Any) -> None:
    if not callable(f):
        raise TypeError(f"{caller}: f must be a function, not {type(f).__name__}")


def is_scalar(leaf: Any) -> bool:
    return leaf._is_scalar if isinstance(leaf, Value) else isinstance(leaf, SCALARS)


def as_array(caller: str, name: str, value: Any, cure: str) -> Any:
    """A view of the transform's own, so that the user's array may be reshaped meanwhile."""
    if level_of((value,)) is not None:
        return view_of(value, value._array.view())
    if not isinstance(value, np.ndarray):
        raise TypeError(f"{caller}: {name} must be an ndarray, not {type(value).__name__}. {cure}")
    array = as_input(caller, name, value).view()
    if array.dtype.kind not in "fc":
        raise TypeError(
            f"{caller}: {name} has dtype {array.dtype}, which has no gradient. Use .astype(float)"
        )
    return array


def as_scalar(caller: str, name: str, value: Any) -> Any:
    """A 0-d copy."""
    array = value if isinstance(value, Value) else as_input(caller, name, value)
    if array.ndim:
        raise TypeError(
            f"{caller}: {name} must be a scalar, not {type(value).__name__} of shape "
            f"{array.shape}. Pass an array as Duplicated(x, dx)"
        )
    if array.dtype.kind == "O":
        raise TypeError(f"{caller}: {name} must be a float or complex, not {type(value).__name__}")
    if isinstance(value, Value):
        return private_copy(value)
    return array.astype(array.dtype if array.dtype.kind in "fc" else float)


def track_scalar(level: Tracker, name: str, value: Any, derivative: Any = None) -> Value:
    tracked = level.argument(name, as_scalar(level.caller, name, value), derivative)
    tracked._is_scalar = True
    tracked._is_weak = getattr(value, "_is_weak", not isinstance(value, (np.generic, np.ndarray)))
    return tracked


def track(level: Tracker, name: str, leaf: Any, derivative: Any = None) -> Value:
    """An argument to differentiate, with its tangent or its shadow."""
    if type(leaf) is np.ndarray and leaf.dtype.kind in "fc":  # there may be thousands
        return level.argument(name, leaf.view(), derivative)
    if is_scalar(leaf):
        return track_scalar(level, name, leaf, derivative)
    cure = "Use np.array; if it needs no derivative, let the function close over it"
    tracked = level.argument(name, as_array(level.caller, name, leaf, cure), derivative)
    return as_matrix(tracked) if isinstance(leaf, MATRICES) else tracked


def run(level: Tracker, f: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    for key, argument in (*enumerate(args), *kwargs.items()):
        if not isinstance(argument, Value) or level.lower(argument) is argument:
            for name, leaf in find_leaves((np.ndarray, Value), f"argument {key}", argument):
                if level.lower(leaf) is leaf and not is_scalar(leaf):
                    level.refuse_overlap(name, array_of(leaf))

    def call() -> Any:
        result = f(*args, **kwargs)
        level_of(tracked_leaves(result))  # they may be of a transform that has ended
        return result

    return level.run(call, (), {})


def tracked_leaves(tree: Any) -> list[Value]:
    if isinstance(tree, Value):
        return [tree]
    return [leaf for _, leaf in find_leaves((Value,), "", tree)]


def lowered(level: Tracker, tree: Any) -> Any:
    """The results as the caller sees them."""
    return map_leaves(lambda _, leaf: level.lower(leaf), "", tree)


def settled(given: Any, tree: Any) -> Any:
    """Inside another transform, results stay plain if nothing that it tracks went into them."""
    if hooks.level is None or tracked_leaves(given):
        return tree
    return map_leaves(_plain_if_constant, "", tree)


def _plain_if_constant(_name: str, leaf: Any) -> Any:
    if not isinstance(leaf, Value) or is_active(leaf):
        return leaf
    return leaf.value[()] if leaf._is_scalar else leaf.value.copy("K")
