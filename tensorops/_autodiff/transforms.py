"""Gradients of functions that give a real scalar."""

import functools
import operator
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from tensorops._autodiff.boundary import SCALARS, check_function, lowered, run, settled, track
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.trees import map_leaves
from tensorops._ext.calls import Value, array_of
from tensorops._ext.tape import Tape, as_scalar_if

Result = TypeVar("Result")


def check_real_scalar(caller: str, result: Any) -> None:
    if not isinstance(result, (Value, np.ndarray, *SCALARS)):
        kind = "None" if result is None else type(result).__name__
        raise TypeError(f"{caller}: the function must return a real scalar, not {kind}")
    data = np.asarray(array_of(result))
    if data.ndim:
        raise ValueError(
            f"{caller}: the function returned an array of shape {data.shape}, but must return a "
            "real scalar. Reduce it, as with .sum(); or use vjp"
        )
    if data.dtype.kind not in "biuf":
        raise TypeError(
            f"{caller}: the function must return a real scalar, not one of dtype {data.dtype}. "
            "For a complex value, return .real or abs() of it"
        )


def pull_back_scalar(tape: Tape, result: Any) -> tuple[Any, list[Any]]:
    """The value of a checked result, and the gradient of each argument."""
    value = tape.lower(result)
    if isinstance(value, (Value, np.ndarray)):
        value = value[()]  # type: ignore[index]
    tape.finish([result], False)
    one = np.ones((), result.dtype if isinstance(result, Value) else float)
    return value, tape.backward([result], [one], False, False)


def _read_argnums(caller: str, argnums: Sequence[int], count: int) -> list[int]:
    for position in argnums:
        if not -count <= position < count:
            raise ValueError(f"{caller}: argnums has {position}, but there are {count} arguments")
    positions = [position % count for position in argnums]
    if len(set(positions)) != len(positions):
        raise ValueError(f"{caller}: argnums {tuple(argnums)} names an argument twice")
    return positions


def _split_aux(caller: str, result: Any) -> tuple[Any, Any]:
    if not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise TypeError(f"{caller}: with has_aux, the function must return a pair (scalar, aux)")
    return result[0], result[1]


def form_of(tracked: Any) -> Any:
    """Which leaves are scalars. It is a copy, as the function may rearrange its lists."""
    return map_leaves(lambda _, leaf: leaf._is_scalar, "", tracked)


def in_form(form: Any, gradients: Sequence[Any]) -> Any:
    found = iter(gradients)
    return map_leaves(lambda _, is_scalar: as_scalar_if(is_scalar, next(found)), "", form)


def _differentiate(
    caller: str, f: Any, argnums: Any, check: bool, has_aux: bool
) -> Callable[..., tuple[Any, Any, Any]]:
    """A function that gives the value, the aux and the gradient."""
    check_function(caller, f)
    is_single = not np.iterable(argnums)
    try:
        chosen = [operator.index(i) for i in ([argnums] if is_single else argnums)]
    except TypeError:
        raise TypeError(f"{caller}: argnums must be integers, not {argnums!r}") from None

    def evaluate(*args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        positions, tracked, aux = _read_argnums(caller, chosen, len(args)), list(args), None
        with closing(Tape(caller, Tracked, check)) as tape:
            for i in positions:
                tracked[i] = map_leaves(functools.partial(track, tape), f"argument {i}", args[i])
            form = form_of([tracked[i] for i in positions])
            result = run(tape, f, tracked, kwargs)
            if has_aux:
                result, aux = _split_aux(caller, result)
                aux = lowered(tape, aux)
            check_real_scalar(caller, result)
            value, found = pull_back_scalar(tape, result)
        gradients = in_form(form, found)
        return settled(args, (value, aux, gradients[0] if is_single else tuple(gradients)))

    return evaluate


def value_and_grad(
    f: Callable[..., Result],
    argnums: int | Sequence[int] = 0,
    *,
    check: bool = True,
    has_aux: bool = False,
) -> Callable[..., tuple[Result, Any]]:
    """Make a function that gives the value of `f` and its gradient, from one run.

    Parameters
    ----------
    f, argnums, check, has_aux
        As in `grad`.

    Returns
    -------
    callable
        It takes what `f` takes, and gives ``(value, gradient)``; with `has_aux`,
        ``((value, aux), gradient)``.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> value, gradient = to.value_and_grad(lambda x: x @ x)(np.array([1.0, 2.0]))
    >>> float(value), gradient
    (5.0, array([2., 4.]))
    """
    evaluate = _differentiate("value_and_grad", f, argnums, check, has_aux)

    @functools.wraps(f, updated=())
    def with_gradient(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        value, aux, gradient = evaluate(*args, **kwargs)
        return (value, aux) if has_aux else value, gradient

    return with_gradient


def grad(
    f: Callable[..., Any],
    argnums: int | Sequence[int] = 0,
    *,
    check: bool = True,
    has_aux: bool = False,
) -> Callable[..., Any]:
    """Make a function that gives the gradient of `f`.

    Parameters
    ----------
    f : callable
        It returns a real scalar, and may overwrite its arguments. They end as it left them.
    argnums : int or sequence of int
        Which arguments to differentiate: arrays and scalars, or lists, tuples and dicts of them.
    check : bool
        Whether to take the checksums that find a needed value changed through NumPy.
    has_aux : bool
        Whether `f` returns ``(scalar, aux)``, where `aux` is passed on with no gradient.

    Returns
    -------
    callable
        It takes what `f` takes, and gives a gradient in the form of the argument, or a tuple of
        them if `argnums` is a sequence; with `has_aux`, ``(gradient, aux)``.

    Examples
    --------
    >>> import tensorops as to
    >>> cube = lambda x: x**3
    >>> float(to.grad(cube)(2.0)), float(to.grad(to.grad(cube))(2.0))
    (12.0, 12.0)
    """
    evaluate = _differentiate("grad", f, argnums, check, has_aux)

    @functools.wraps(f, updated=())
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        _, aux, gradient = evaluate(*args, **kwargs)
        return (gradient, aux) if has_aux else gradient

    return gradient_of
