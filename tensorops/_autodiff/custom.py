"""Operations whose pullbacks the user writes."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.boundary import is_scalar
from tensorops._autodiff.registry import Rule
from tensorops._autodiff.trees import contains, map_leaves
from tensorops._ext.calls import (
    Level,
    OneHot,
    Value,
    accumulate,
    array_of,
    as_input,
    copy_into,
    level_of,
    new_buffer,
    overlaps,
)
from tensorops._ext.tape import apply_rule, checksum, is_active, run_aside, write_by_rule

_ONE_DERIVATIVE = (
    "has one reverse derivative only. For jvp or a higher order, write it with NumPy or tensorops"
)


def custom_vjp(rule: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Make an operation from a function and its pullback.

    Parameters
    ----------
    rule : callable
        ``rule(*arrays)`` gets plain arrays, and gives ``(outputs, pullback)``, where `outputs` is
        one array or a tuple. ``pullback(*cotangents)`` gives a tuple with a gradient or None for
        each input. On a tape, `rule` works on copies and its outputs are copied, so that later
        writes change neither.

    Returns
    -------
    callable
        The operation. It has one reverse derivative, and raises `TypeError` where more is needed.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> rounded = to.custom_vjp(lambda x: (np.round(x), lambda dy: (dy,)))
    >>> float(to.grad(lambda x: rounded(x) ** 2)(2.6))
    6.0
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
        copies: list[tuple[Any, np.ndarray, int]] = []
        private = map_leaves(functools.partial(_private, copies), "", (inputs, options))
        returned, pullback = run_aside(lambda: _call(name, rule, *private))
        is_tuple = isinstance(returned, (tuple, list))
        outputs = [_adopt(level, name, x) for x in (returned if is_tuple else [returned])]
        user_rule = _UserRule(name, pullback, outputs, level.below is not None)
        apply_rule(user_rule, inputs, outputs)
        for original, copy, content in copies:
            if checksum(copy) != content:
                _write_back(name, original, copy, inputs)
        return getattr(returned, "_make", tuple)(outputs) if is_tuple else outputs[0]

    return operation


def _private(copies: list[tuple[Any, np.ndarray, int]], _name: str, value: Any) -> Any:
    data = array_of(value) if isinstance(value, Value) else value
    if not isinstance(data, np.ndarray):
        return value
    copy = data.copy(order="K")
    if data.flags.writeable and not is_scalar(value):
        copies.append((value, np.asarray(copy), checksum(copy)))
    return copy


def _write_back(name: str, original: Any, copy: np.ndarray, inputs: Sequence[Any]) -> None:
    """The rule changed its argument, as it would have off the tape."""
    if not isinstance(original, Value):
        copy_into(name, np.asarray(original), copy)
        return
    cause = "overwrote an argument, and the result depends on that. Return it as an output instead"
    others = [x for x in inputs if isinstance(x, Value) and x is not original]
    write_by_rule(
        _NoDerivative(name, cause), others, original, lambda array, *_: np.copyto(array, copy)
    )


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
    is_number = not data.ndim and not isinstance(output, np.ndarray)
    if data.dtype.kind in "biu":  # a rank or a pivot has no gradient
        return data[()] if is_number else data
    value = level.adopt(data)
    value._is_scalar = is_number
    return value


class _NoDerivative(Rule):
    """Marks values whose derivative is unknown. That is an error only if it is needed."""

    def __init__(self, name: str, cause: str) -> None:
        self.name, self.message = name, f"{name} {cause}"

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        if any(x is not None and (is_active(x) or array_of(x).any()) for x in cotangents):
            raise TypeError(self.message)

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        raise TypeError(self.message)


class _UserRule(_NoDerivative):
    is_foreign = True

    def __init__(
        self, name: str, pullback: Callable[..., Any], outputs: Sequence[Any], is_nested: bool
    ) -> None:
        super().__init__(name, _ONE_DERIVATIVE)
        self.pullback, self.is_nested = pullback, is_nested
        self.forms = [(x.shape, x.dtype) for x in outputs]

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        """Only to know whether an outer transform's derivative passes through them."""
        return range(len(active)) if self.is_nested else ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        name = self.name
        given = [
            np.zeros(*form) if x is None else array_of(x).copy() if isinstance(x, Value) else x
            for x, form in zip(cotangents, self.forms, strict=True)
        ]
        sources = [x for x in (*cotangents, *values) if is_active(x)]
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
            if sources:
                gradient = new_buffer(
                    level_of(sources),
                    np.array(gradient, target.dtype if np.isrealobj(gradient) else None),
                )
                apply_rule(_NoDerivative(name, _ONE_DERIVATIVE), sources, [gradient])
            accumulate(name, target, gradient)
