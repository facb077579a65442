"""All the gradients of an einsum, by walking its contraction tree backwards."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff import einsum_arguments as arguments
from tensorops._autodiff.updates import as_operand
from tensorops._ext.arguments import as_input
from tensorops._ext.call_cache import CallCache, all_arrays, as_inputs, freeze, layout_key
from tensorops._ext.einsum import einsum_
from tensorops._ext.hooks import dispatch
from tensorops._ext.program import Program
from tensorops._ext.slicing import OneHot, cut, hot_box, narrow
from tensorops._notation.assembly import assemble, list_instructions
from tensorops._notation.calls import choose_path
from tensorops._notation.dtypes import promote
from tensorops._notation.layout import arrange, memory_order
from tensorops._notation.network import Labels, bind
from tensorops._notation.steps import StepList, plan_steps, unique
from tensorops._notation.subscripts import Subscripts, read_call

_CALLER = "einsum_vjp"

Gradients = tuple[Any, ...]

_plans = CallCache()


def einsum_vjp(
    subscripts: Any, *operands: Any, argnums: Any = None, optimize: Any = "auto"
) -> tuple[np.ndarray, Callable[[Any], Gradients]]:
    """The einsum `y`, and `pullback(dy)`, which gives a gradient for each of `argnums` (or all).

    The pullback reuses the intermediates of the forward pass and may be called many times.
    The operands must not change until then.
    """
    if type(subscripts) is not str:
        subscripts, operands = read_call(_CALLER, subscripts, operands)
    wanted = None if argnums is None else _read_argnums(argnums, len(operands))
    if not all_arrays(operands):
        options = {"argnums": argnums, "optimize": optimize}
        result = dispatch(einsum_vjp, operands, (subscripts, *operands), options)
        if result is not NotImplemented:
            return result
        arguments.refuse_tracked(_CALLER, operands)
        if wanted is not None and any(isinstance(x, OneHot) for x in operands):
            return _vjp_of_hot_slice(subscripts, operands, wanted, optimize)
    values = as_inputs(_CALLER, operands)
    key: Any = (subscripts, wanted, freeze(optimize), layout_key(values))
    try:
        plan = _plans.get(key)
    except TypeError:  # `optimize` is not hashable
        plan = key = None
    if plan is None:
        plan = _Plan(subscripts, values, wanted, optimize)
        if key is not None:
            _plans.put(key, plan, 3 * len(values))
    if plan.forward is None:
        values.append(np.zeros(plan.shape, plan.dtype))
    else:
        plan.forward.extend(values)
    return values.pop(), lambda dy: plan.pull_back(values, dy)


def _read_argnums(argnums: Any, count: int) -> tuple[int, ...]:
    positions = argnums if np.iterable(argnums) else (argnums,)
    return tuple([arguments.read_position(_CALLER, "an argnum", i, count) for i in positions])


def _vjp_of_hot_slice(
    subscripts: Any, operands: Sequence[Any], wanted: tuple[int, ...], optimize: Any
) -> tuple[np.ndarray, Callable[[Any], Gradients]]:
    # Its own gradient does not depend on a one-hot operand, so a wanted one selects no slice.
    values = [
        as_input(_CALLER, f"operand {i}", x)
        if i in wanted
        else as_operand(_CALLER, f"operand {i}", x)
        for i, x in enumerate(operands)
    ]
    problem = _Problem(subscripts, values, wanted, optimize)
    labels = Subscripts(problem.network.inputs, problem.network.output)
    y = einsum_(
        np.zeros(problem.shape, problem.dtype), labels, *values, beta=1, optimize=problem.path
    )
    return y, lambda dy: problem.pull_back_slice(values, dy)


class _Problem:
    """A checked call."""

    def __init__(
        self,
        subscripts: Any,
        operands: Sequence[Any],
        wanted: tuple[int, ...] | None,
        optimize: Any,
    ) -> None:
        self.network = bind(_CALLER, subscripts, [x.shape for x in operands])
        self.count = len(operands)
        self.wanted = tuple(range(self.count)) if wanted is None else wanted
        self.dtypes = [x.dtype for x in operands]
        self.shape, self.dtype = self.network.shape(self.network.output), promote(self.dtypes)
        for i in self.wanted:
            arguments.check_gradient_dtype(_CALLER, i, self.dtypes[i], self.dtype)
        self.path, _ = choose_path(_CALLER, self.network, self.dtypes, optimize, None)

    def read_cotangent(self, dy: Any) -> Any:
        arguments.refuse_tracked(_CALLER, [dy])
        return arguments.read_cotangent(_CALLER, dy, self.shape)

    def pull_back_slice(self, operands: Sequence[Any], dy: Any) -> Gradients:
        """Differentiate only the slice of the network that the one-hot arrays select."""
        if dy is None:
            return (None,) * len(self.wanted)
        inputs, output = self.network.inputs, self.network.output
        factors, terms = [*operands, self.read_cotangent(dy)], [*inputs, output]
        *slices, dy = narrow(factors, terms)
        labels = Subscripts(inputs, output)
        _, pullback = einsum_vjp(labels, *slices, argnums=self.wanted, optimize=self.path)
        box, gradients = hot_box(factors, terms), self.zeros()
        for i, gradient, part in zip(self.wanted, gradients, pullback(dy), strict=True):
            cut(gradient, inputs[i], box)[...] = part
        return gradients

    def zeros(self) -> Gradients:
        shape, inputs = self.network.shape, self.network.inputs
        return tuple(np.zeros(shape(inputs[i]), self.dtypes[i]) for i in self.wanted)


class _Plan(_Problem):
    """The programs of both passes. The cotangent `dy` takes the number that `y` had."""

    def __init__(
        self,
        subscripts: Any,
        operands: Sequence[np.ndarray],
        wanted: tuple[int, ...] | None,
        optimize: Any,
    ) -> None:
        super().__init__(subscripts, operands, wanted, optimize)
        network = self.network
        self.forward: Program | None = None  # an empty sum needs none
        if 0 not in network.sizes:
            self._plan_forward(operands)
            self.dense_backward = self._plan_backward(network.output)
            self.broadcast_backwards = CallCache()

    def _plan_forward(self, operands: Sequence[np.ndarray]) -> None:
        network = self.network
        orders = [memory_order(term, x) for term, x in zip(network.inputs, operands, strict=True)]
        self.steps = arrange(network, plan_steps(network, self.path), orders, network.output)
        self.active = set(self.wanted)
        kept = set()
        for result, step in enumerate(self.steps, self.count):
            for value in self.active.intersection(step.operands):
                kept.update(set(step.operands) - {value})
                self.active.add(result)
        results = {self.count + len(self.steps) - 1: self.dtype}
        code = list_instructions(network, self.steps, self.dtypes, self.dtype, results, kept=kept)
        self.dtypes += [instruction.dtype for instruction in code]
        self.forward = assemble(_CALLER, code)

    def _plan_backward(self, dy_labels: Labels) -> tuple[Program, list[int]]:
        """The program, and the numbers of the gradients, for a `dy` that varies along these."""
        network = self.network
        labels = [*network.inputs, *(step.output for step in self.steps[:-1]), dy_labels]
        dy = len(labels) - 1
        plan = StepList(network, labels)
        cotangents = {dy: dy}
        for result in range(dy, self.count - 1, -1):
            operands = self.steps[result - self.count].operands
            for value in operands:
                if value in self.active:
                    factors = [cotangents[result] if i == value else i for i in operands]
                    output = labels[value]
                    if value >= self.count:  # what does not vary stays unstored
                        varying = {label for i in factors for label in plan.labels[i]}
                        output = unique(label for label in output if label in varying)
                    cotangents[value] = plan.contract(factors, output)
        gradients: list[int] = []
        for i in self.wanted:
            at = cotangents[i]
            # One that is asked for twice is copied.
            gradients.append(plan.contract([at], labels[i]) if at in gradients else at)
        results = {at: self.dtypes[i] for at, i in zip(gradients, self.wanted, strict=True)}
        code = list_instructions(
            network,
            plan.steps,
            self.dtypes,
            self.dtype,
            results,
            conjugated=range(dy),
            kept=results,
        )
        return assemble(_CALLER, code, real_part=True), gradients

    def pull_back(self, saved: list[Any], dy: Any) -> Gradients:
        if dy is None:
            return (None,) * len(self.wanted)
        if type(dy) is not np.ndarray or dy.shape != self.shape:
            dy = self.read_cotangent(dy)
            if isinstance(dy, OneHot):
                return self.pull_back_slice(saved[: self.count], dy)
        if self.forward is None:
            return self.zeros()
        backward = self.dense_backward
        if 0 in dy.strides:
            dy, labels = arguments.drop_broadcast_axes(dy, self.network.output)
            backward = self.broadcast_backwards.get(labels) or self.broadcast_backwards.put(
                labels, self._plan_backward(labels), 256
            )
        if dy.dtype is not self.dtype:
            dy = arguments.convert_cotangent(_CALLER, dy, self.dtype)
        program, gradients = backward
        values = [*saved, dy]
        program.extend(values)
        return tuple([values[at] for at in gradients])
