"""Gradients of whole functions."""

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.trees import contains, find_leaves, map_leaves
from tensorops._ext.calls import Value, array_of, as_input, as_output, hooks, level_of
from tensorops._ext.tape import Tape


@dataclass(frozen=True, eq=False)
class Duplicated:
    """An array to differentiate, and the shadow of its shape and dtype that gains its gradient."""

    x: np.ndarray
    dx: np.ndarray

    def __post_init__(self) -> None:
        x, dx = _as_array("Duplicated", "x", self.x), as_output("Duplicated", "dx", self.dx)
        if dx.shape != x.shape:
            raise ValueError(f"Duplicated: dx has shape {dx.shape}, but x has shape {x.shape}")
        if dx.dtype != x.dtype:
            raise TypeError(f"Duplicated: dx has dtype {dx.dtype}, but x has dtype {x.dtype}")


@dataclass(frozen=True, eq=False)
class Active:
    """A scalar to differentiate. Its gradient is in the result's `grads`."""

    scalar: Any

    def __post_init__(self) -> None:
        _as_scalar("Active", "the value", self.scalar)


@dataclass(frozen=True)
class _Result:
    value: Any
    grads: tuple[Any, ...]  # one for each `Active`
    cached_bytes: int


def _new_tape(caller: str, check: bool) -> closing[Tape]:
    if hooks.level is not None:
        raise RuntimeError(
            f"{caller}: tapes cannot be nested. For a second derivative, take the gradient of a "
            "function that calls einsum_grad"
        )
    return closing(Tape(caller, Tracked, check))


def _as_array(caller: str, name: str, value: Any) -> np.ndarray:
    """A view of the tape's own, so that the user's array may be reshaped meanwhile."""
    level_of((value,))
    if not isinstance(value, np.ndarray):
        raise TypeError(
            f"{caller}: {name} must be an ndarray, not {type(value).__name__}. Use np.array, or "
            "Active for a scalar"
        )
    array = as_input(caller, name, value).view()
    if array.dtype.kind not in "fc":
        raise TypeError(
            f"{caller}: {name} has dtype {array.dtype}, which has no gradient. Use .astype(float)"
        )
    return array


def _as_scalar(caller: str, name: str, value: Any) -> np.ndarray:
    array = as_input(caller, name, value)
    if array.ndim or array.dtype.kind == "O":
        raise TypeError(
            f"{caller}: {name} must be a scalar, not {type(value).__name__} of shape "
            f"{array.shape}. Pass an array as Duplicated(x, dx)"
        )
    return array.astype(array.dtype if array.dtype.kind in "fc" else float)


def _track_scalar(tape: Tape, caller: str, name: str, value: Any) -> Value:
    tracked = tape.argument(name, _as_scalar(caller, name, value), None)
    tracked._is_scalar = True
    tracked._is_weak = not isinstance(value, (np.generic, np.ndarray))
    return tracked


def _run(tape: Tape, caller: str, f: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call `f`, and check that it gives None or a real scalar."""
    for key, argument in (*enumerate(args), *kwargs.items()):
        if not isinstance(argument, Value):
            for name, constant in find_leaves((np.ndarray,), f"argument {key}", argument):
                tape.refuse_overlap(name, constant)

    def call() -> Any:
        result = f(*args, **kwargs)
        level_of((result,))  # it may be of a tape that has ended
        return result

    result = tape.run(call, (), {})
    if result is None:
        return None
    if not isinstance(result, (Value, np.ndarray, np.generic, numbers.Number)):
        raise TypeError(
            f"{caller}: the function must return a real scalar, not {type(result).__name__}"
        )
    data = np.asarray(array_of(result))
    if data.ndim:
        raise ValueError(
            f"{caller}: the function returned an array of shape {data.shape}, but must return a "
            "real scalar. Reduce it, as with .sum(); or write it into a Duplicated argument of "
            "autodiff and return None"
        )
    if data.dtype.kind not in "biuf":
        raise TypeError(
            f"{caller}: the function must return a real scalar, not one of dtype {data.dtype}. "
            "For a complex value, return .real or abs() of it"
        )
    return result


def _value_of(result: Any) -> Any:
    data = array_of(result)
    return data[()] if isinstance(data, np.ndarray) else data


def autodiff(f: Callable[..., Any], *args: Any, check: bool = True) -> _Result:
    """Run `f(*args)` and pull it back. An argument is `Duplicated`, `Active` or a constant.

    If `f` returns a real scalar, each shadow gains the gradient with respect to its array's
    initial value. If it returns None, the shadows hold the cotangents of the final values on
    entry, and of the initial values on exit. `check=False` skips the checksums that find values
    changed through NumPy.

    The result has `value`, `grads` (one for each `Active`) and `cached_bytes`.
    """
    is_active: list[bool] = []

    def track(name: str, argument: Any) -> Any:
        if not isinstance(argument, (Active, Duplicated)):
            return argument
        is_active.append(isinstance(argument, Active))
        if isinstance(argument, Active):
            return _track_scalar(tape, "autodiff", name, argument.scalar)
        argument.__post_init__()  # arrays can change their shapes and flags
        x, dx = _as_array("autodiff", name, argument.x), np.asarray(argument.dx).view()
        return tape.argument(name, x, dx)

    with _new_tape("autodiff", check) as tape:
        tracked = [
            map_leaves(track, f"argument {i}", x) if contains((Active, Duplicated), x) else x
            for i, x in enumerate(args)
        ]
        result = _run(tape, "autodiff", f, tracked, {})
        value = _value_of(result)
        gradients = zip(tape.backward(result), is_active, strict=True)
        return _Result(value, tuple([g[()] for g, kept in gradients if kept]), tape.cached_bytes)


def _read_argnums(caller: str, argnums: Sequence[int], count: int) -> list[int]:
    for position in argnums:
        if not -count <= position < count:
            raise ValueError(f"{caller}: argnums has {position}, but there are {count} arguments")
    positions = [position % count for position in argnums]
    if len(set(positions)) != len(positions):
        raise ValueError(f"{caller}: argnums {tuple(argnums)} names an argument twice")
    return positions


def _differentiate(caller: str, f: Any, argnums: Any, check: bool) -> Callable[..., Any]:
    is_single = not np.iterable(argnums)
    try:
        chosen = [operator.index(i) for i in ([argnums] if is_single else argnums)]
    except TypeError:
        raise TypeError(f"{caller}: argnums must be integers, not {argnums!r}") from None

    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        def track(name: str, leaf: Any) -> Value:
            if isinstance(leaf, (numbers.Number, np.generic)):
                return _track_scalar(tape, caller, name, leaf)
            return tape.argument(name, _as_array(caller, name, leaf), None)

        positions, tracked = _read_argnums(caller, chosen, len(args)), list(args)
        with _new_tape(caller, check) as tape:
            for i in positions:
                tracked[i] = map_leaves(track, f"argument {i}", args[i])
            # `f` may rearrange its lists, so the gradients take their form from a copy.
            form = map_leaves(lambda _, x: x._is_scalar, "", [tracked[i] for i in positions])
            result = _run(tape, caller, f, tracked, kwargs)
            if result is None:
                raise TypeError(f"{caller}: the function must return a real scalar, not None")
            value = _value_of(result)
            found = iter(tape.backward(result))
        gradients = map_leaves(lambda _, bare: next(found)[()] if bare else next(found), "", form)
        return value, gradients[0] if is_single else tuple(gradients)

    return evaluate


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, check: bool = True
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `f`'s value, a real scalar, and its gradient. See `grad`."""
    return functools.wraps(f, updated=())(_differentiate("value_and_grad", f, argnums, check))


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, check: bool = True
) -> Callable[..., Any]:
    """A function that gives the gradient of `f`; a tuple of them if `argnums` is a sequence.

    A differentiated argument is an array, a scalar, or a list of them. Arrays end as `f` left
    them. `check=False` skips the checksums that find values changed through NumPy.
    """
    evaluate = _differentiate("grad", f, argnums, check)
    return functools.wraps(f, updated=())(lambda *args, **kwargs: evaluate(*args, **kwargs)[1])
