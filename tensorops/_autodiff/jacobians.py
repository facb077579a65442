"""Products of a function's Jacobian with a vector, from either side."""

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from tensorops._autodiff.boundary import (
    SCALARS,
    check_function,
    is_scalar,
    lowered,
    run,
    settled,
    track,
)
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.transforms import form_of, in_form
from tensorops._autodiff.trees import map_leaves, map_pairs
from tensorops._ext.calls import Value, array_of, as_operand, new_buffer, overlaps_itself
from tensorops._ext.tape import Forward, Tape, as_scalar_if

Result = TypeVar("Result")

_NUMERIC = (Value, np.ndarray, *SCALARS)


def _read_derivative(name: str, derivative: Any, shape: tuple[int, ...]) -> Any:
    """`name` starts with the caller's."""
    caller, name = name.split(": ", 1)
    operand = as_operand(caller, name, derivative)
    if operand.dtype.kind == "O":
        raise TypeError(f"{caller}: {name} must hold numbers, not {type(derivative).__name__}")
    if operand.shape != shape:
        raise ValueError(f"{caller}: {name} has shape {operand.shape}, but its value has {shape}")
    return operand


def _results(caller: str, tree: Any) -> list[Any]:
    """The leaves, in order."""
    leaves: list[Any] = []

    def note(name: str, leaf: Any) -> Any:
        if leaf is not None and not (
            isinstance(leaf, _NUMERIC) and np.asarray(array_of(leaf)).dtype.kind != "O"
        ):
            raise TypeError(
                f"{caller}: {name} is a {type(leaf).__name__} that may hide tracked values. Return "
                "numeric arrays and scalars, in lists, tuples and dicts"
            )
        leaves.append(leaf)
        return leaf

    map_leaves(note, "the result", tree)
    return leaves


def vjp(
    f: Callable[..., Result], *args: Any, check: bool = True
) -> tuple[Result, Callable[[Any], tuple[Any, ...]]]:
    """Run `f(*args)`, and give a function that pulls a cotangent of its result back.

    Parameters
    ----------
    f : callable
        It may overwrite its arguments. They end as it left them.
    *args
        Arrays and scalars, or lists, tuples and dicts of them; the result of `f` is the same kind.
    check : bool
        As in `grad`.

    Returns
    -------
    y
        The result of `f`.
    pullback : callable
        ``pullback(dy)`` gives a tuple with a gradient for each argument. `dy` has the form of `y`,
        with None for zero. It may be called many times.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> y, pullback = to.vjp(lambda x: x * x, np.array([1.0, 2.0]))
    >>> pullback(np.array([1.0, 10.0]))
    (array([ 2., 40.]),)
    """
    check_function("vjp", f)
    tape, turn = Tape("vjp", Tracked, check), threading.Lock()
    try:
        tracked = [
            map_leaves(functools.partial(track, tape), f"argument {i}", x)
            for i, x in enumerate(args)
        ]
        form = form_of(tracked)
        result = run(tape, f, tracked, {})
        results = _results("vjp", result)
        tape.finish(results, False)
        tape.hand_over(results)
    except BaseException:
        tape.close()
        raise
    y, shapes = lowered(tape, result), _shapes(result)

    def pullback(dy: Any) -> tuple[Any, ...]:
        seeds: list[Any] = []
        map_pairs(lambda *leaf: seeds.append(_seed(*leaf)), "pullback: dy", shapes, dy)
        seeded = [x for x, seed in zip(results, seeds, strict=True) if seed is not None]
        with turn:
            found = tape.backward(seeded, [x for x in seeds if x is not None], False, True)
        return tuple(settled((args, dy), in_form(form, found)))

    weakref.finalize(pullback, tape.close)  # a checkpoint and its tape refer to each other
    return settled(args, y), pullback


def _shapes(result: Any) -> Any:
    """The result's form, with a stand-in of each leaf's shape."""
    return map_pairs(
        lambda _, leaf, _none: (
            None if leaf is None else np.broadcast_to(0, np.shape(array_of(leaf)))
        ),
        "",
        result,
        None,
    )


def _seed(name: str, outline: np.ndarray | None, cotangent: Any) -> Any:
    if outline is None or cotangent is None:
        return None
    return _read_derivative(name, cotangent, outline.shape)


def _may_be_buffer(level: Forward, constant: Any) -> bool:
    """Whether the function could write tracked data into it. Memory is tracked only once."""
    return (
        isinstance(constant, (Value, np.ndarray))
        and constant.dtype.kind in "fc"
        and not is_scalar(constant)
        and not level.has_claimed(array_of(constant))
    )


def _track_with_tangent(level: Forward, name: str, leaf: Any, tangent: Any) -> Any:
    value_name = name.replace("jvp: tangents", "args", 1)
    if tangent is None:
        return track(level, value_name, leaf) if _may_be_buffer(level, leaf) else leaf
    tangent = _read_derivative(name, tangent, np.shape(array_of(leaf)))
    if tangent.dtype.kind == "c" and not np.iscomplexobj(array_of(leaf)):
        raise TypeError(f"{name} is complex, but its value is real")
    return track(level, value_name, leaf, tangent)


def _tangent_of(level: Forward, _name: str, leaf: Any, _none: None) -> Any:
    if leaf is None:
        return None
    tangent = level.tangent(leaf)
    if tangent is None:
        zeros = np.zeros_like(array_of(leaf), subok=False)
        tangent = new_buffer(level.below if zeros.dtype.kind in "fc" else None, zeros)
    elif overlaps_itself(array_of(tangent)):  # that of a broadcast view
        tangent = tangent.copy()
    return as_scalar_if(is_scalar(leaf), tangent)


def jvp(
    f: Callable[..., Result], args: Sequence[Any], tangents: Sequence[Any]
) -> tuple[Result, Result]:
    """Run `f(*args)` along with its derivative in one direction, and keep no tape.

    Parameters
    ----------
    f : callable
        It may overwrite its arguments. They end as it left them.
    args : tuple
        Arrays and scalars, or lists, tuples and dicts of them; the result of `f` is the same kind.
    tangents : tuple
        The direction, in the form of `args`, with None for zero. It is not changed.

    Returns
    -------
    y, dy
        The result, and d/dt ``f(args + t·tangents)`` at the real t = 0.

    Examples
    --------
    A Hessian times a vector:

    >>> import numpy as np, tensorops as to
    >>> x, v = np.array([1.0, 2.0]), np.array([1.0, 0.0])
    >>> to.jvp(to.grad(lambda x: (x**3).sum()), (x,), (v,))[1]
    array([6., 0.])
    """
    check_function("jvp", f)
    for name, values in (("args", args), ("tangents", tangents)):
        if not isinstance(values, (tuple, list)):
            raise TypeError(f"jvp: {name} must be a tuple, not {type(values).__name__}")
    with closing(Forward("jvp", Tracked, True)) as level:
        track_leaf = functools.partial(_track_with_tangent, level)
        result = run(level, f, map_pairs(track_leaf, "jvp: tangents", args, tangents), {})
        level.finish(_results("jvp", result), False)
        dy = map_pairs(functools.partial(_tangent_of, level), "", result, None)
    return settled((args, tangents), (lowered(level, result), dy))
