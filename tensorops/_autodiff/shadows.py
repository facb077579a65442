"""`autodiff`, which adds gradients to arrays that the user holds."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorops._autodiff.boundary import (
    as_array,
    as_scalar,
    check_function,
    run,
    settled,
    track,
    track_scalar,
)
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.transforms import check_real_scalar, pull_back_scalar
from tensorops._autodiff.trees import contains, map_leaves
from tensorops._ext.calls import as_output
from tensorops._ext.tape import Tape, as_scalar_if


@dataclass(frozen=True, eq=False)
class Duplicated:
    """An argument of `autodiff`: an array to differentiate, and its shadow.

    Parameters
    ----------
    x : ndarray
        Of a float or complex dtype.
    dx : ndarray
        It gains the gradient. It has the shape and dtype of `x`, in any layout.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> x, dx = np.array([1.0, 2.0]), np.ones(2)
    >>> _ = to.autodiff(lambda x: x @ x, to.Duplicated(x, dx))
    >>> dx
    array([3., 5.])
    """

    x: np.ndarray
    dx: np.ndarray

    def __post_init__(self) -> None:
        x = as_array("Duplicated", "x", self.x, "Use np.array, or Active for a scalar")
        dx = as_output("Duplicated", "dx", self.dx)
        if dx.shape != x.shape:
            raise ValueError(f"Duplicated: dx has shape {dx.shape}, but x has shape {x.shape}")
        if dx.dtype != x.dtype:
            raise TypeError(f"Duplicated: dx has dtype {dx.dtype}, but x has dtype {x.dtype}")


@dataclass(frozen=True, eq=False)
class Active:
    """An argument of `autodiff`: a scalar whose gradient goes into the result's `grads`.

    Parameters
    ----------
    scalar : number

    Examples
    --------
    >>> import tensorops as to
    >>> float(to.autodiff(lambda a: a * a, to.Active(3.0)).grads[0])
    6.0
    """

    scalar: Any

    def __post_init__(self) -> None:
        as_scalar("Active", "the value", self.scalar)


@dataclass(frozen=True)
class _Result:
    value: Any
    grads: tuple[Any, ...]  # one for each `Active`
    cached_bytes: int


def _track(tape: Tape, name: str, argument: Active | Duplicated) -> Any:
    if isinstance(argument, Active):
        return track_scalar(tape, name, argument.scalar)
    if tape.below is not None:
        raise RuntimeError(
            "autodiff: a Duplicated argument cannot be nested in another transform, as its shadow "
            "could not carry the outer derivative. Use grad or vjp there"
        )
    argument.__post_init__()  # arrays can change their shapes and flags
    return track(tape, name, argument.x, np.asarray(argument.dx).view())


def autodiff(f: Callable[..., Any], *args: Any, check: bool = True) -> _Result:
    """Run `f(*args)`, and pull it back into the shadows of its arguments.

    Parameters
    ----------
    f : callable
        If it returns a real scalar, each shadow gains the gradient with respect to its array's
        initial value. If it returns None, the shadows hold the cotangents of the final values on
        entry, and of the initial values on exit.
    *args
        Each is `Duplicated`, `Active` or a constant.
    check : bool
        As in `grad`.

    Returns
    -------
    result
        With `value`, `grads` (one for each `Active`) and `cached_bytes`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> def triple(x):
    ...     x *= 3
    >>> x, dx = np.ones(2), np.array([1.0, 2.0])
    >>> _ = to.autodiff(triple, to.Duplicated(x, dx))
    >>> x, dx
    (array([3., 3.]), array([3., 6.]))
    """
    check_function("autodiff", f)
    is_active: list[bool] = []

    def track_marked(name: str, argument: Any) -> Any:
        if not isinstance(argument, (Active, Duplicated)):
            return argument
        is_active.append(isinstance(argument, Active))
        return _track(tape, name, argument)

    with closing(Tape("autodiff", Tracked, check)) as tape:
        tracked = [
            map_leaves(track_marked, f"argument {i}", x) if contains((Active, Duplicated), x) else x
            for i, x in enumerate(args)
        ]
        result = run(tape, f, tracked, {})
        if result is None:
            tape.finish([], True)
            value, found = None, tape.backward([], [], True, False)
        else:
            check_real_scalar("autodiff", result)
            value, found = pull_back_scalar(tape, result)
        grads = [as_scalar_if(True, g) for g, kept in zip(found, is_active, strict=True) if kept]
        value, grads = settled((), (value, grads))
        return _Result(value, tuple(grads), tape.cached_bytes)
