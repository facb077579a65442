"""Operations whose pullbacks the user writes."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import Rule
from tensorops._autodiff.trees import contains, map_leaves
from tensorops._ext.calls import Level, OneHot, Value, accumulate, as_input, level_of, overlaps
from tensorops._ext.tape import apply_rule


def custom_vjp(rule: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """A new operation from `rule(*arrays) -> (outputs, pullback)`.

    `rule` gets plain arrays, and gives one array or a tuple. `pullback(*cotangents)` gives a tuple
    with a gradient or None for each input. On a tape, `rule` works on copies and its outputs are
    copied, so that later writes change neither.
    """
    name = f"custom_vjp({getattr(rule, '__name__', type(rule).__name__)})"

    @functools.wraps(rule, updated=())
    def operation(*inputs: Any, **options: Any) -> Any:
        if contains((Value,), [options, *(x for x in inputs if not isinstance(x, Value))]):
            raise TypeError(f"{name}: pass each tracked value as a positional argument of its own")
        level = level_of(inputs)
        if level is None:
            returned = _call(name, rule, inputs, options)[0]
            return map_leaves(lambda _, x: _apart(x, inputs), "", returned)
        returned, pullback = _call(name, rule, *map_leaves(_private, "", (inputs, options)))
        is_tuple = isinstance(returned, (tuple, list))
        outputs = [_adopt(level, name, x) for x in (returned if is_tuple else [returned])]
        apply_rule(_UserRule(name, pullback, outputs), inputs, outputs)
        return getattr(returned, "_make", tuple)(outputs) if is_tuple else outputs[0]

    return operation


def _private(_name: str, value: Any) -> Any:
    data = value._array if isinstance(value, Value) else value
    return data.copy(order="K") if isinstance(data, np.ndarray) else data


def _apart(output: Any, inputs: tuple[Any, ...]) -> Any:
    """As on a tape, a write to an output must not reach an input."""
    arrays = [x for x in inputs if isinstance(x, np.ndarray)]
    if isinstance(output, np.ndarray) and any(overlaps(output, x) for x in arrays):
        return output.copy(order="K")
    return output


def _call(name: str, rule: Any, inputs: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    result = rule(*inputs, **options)
    if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
        raise TypeError(f"{name}: the rule must return (outputs, pullback)")
    if contains((Value,), result[0]):
        raise TypeError(f"{name}: the rule used a tracked value that is not one of its arguments")
    return result


def _adopt(level: Level, name: str, output: Any) -> Any:
    data = as_input(name, "an output", output).copy(order="K")
    is_scalar = not data.ndim and not isinstance(output, np.ndarray)
    if data.dtype.kind in "biu":  # a rank or a pivot has no gradient
        return data[()] if is_scalar else data
    value = level.adopt(data)
    value._is_scalar = is_scalar
    return value


class _UserRule(Rule):
    is_foreign = True

    def __init__(self, name: str, pullback: Callable[..., Any], outputs: Sequence[Any]) -> None:
        self.name, self.pullback = name, pullback
        self.forms = [(x.shape, x.dtype) for x in outputs]

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        name = self.name
        given = [
            np.zeros(*form) if x is None else x
            for x, form in zip(cotangents, self.forms, strict=True)
        ]
        gradients = self.pullback(*given)
        if not isinstance(gradients, (tuple, list)):
            raise TypeError(
                f"{name}: the pullback must return a tuple with a gradient or None for each input, "
                f"not {type(gradients).__name__}"
            )
        if len(gradients) != len(targets):
            raise ValueError(
                f"{name}: the pullback returned {len(gradients)} gradients "
                f"for {len(targets)} inputs"
            )
        for i, (gradient, target) in enumerate(zip(gradients, targets, strict=True)):
            if gradient is None or target is None:
                continue
            if not isinstance(gradient, OneHot):
                gradient = as_input(name, f"gradient {i}", gradient)
            if gradient.shape != target.shape:
                raise ValueError(
                    f"{name}: gradient {i} has shape {gradient.shape}, "
                    f"but input {i} has shape {target.shape}"
                )
            accumulate(name, target, gradient)
