"""All the gradients of an einsum: the transpose of its program."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._ext import calls
from tensorops._ext.calls import CallCache, Executable, OneHot
from tensorops._notation.calls import choose_path
from tensorops._notation.derivatives import arguments
from tensorops._notation.dtypes import promote
from tensorops._notation.lowering import lower, memory_order
from tensorops._notation.network import bind
from tensorops._notation.paths import warn_of_slices
from tensorops._notation.subscripts import Subscripts, read_call
from tensorops._program import Labels, transposed

_CALLER = "einsum_vjp"

Gradients = tuple[Any, ...]

_passes = CallCache()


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
    values = calls.as_operands(_CALLER, operands)
    if not calls.all_arrays(values):
        arguments.refuse_tracked(_CALLER, values)
        # Its own gradient does not depend on a one-hot operand, so a wanted one selects no slice.
        for i in range(len(values)) if wanted is None else wanted:
            values[i] = np.asarray(values[i])
        if not calls.all_arrays(values):
            return _vjp_of_hot_slice(_CheckedVjp(subscripts, values, wanted, optimize), values)
    key = subscripts, wanted, calls.freeze(optimize), calls.layout_key(values)
    passes = _passes.get(key) or _passes.put(
        key, _Passes(subscripts, values, wanted, optimize), 3 * len(values)
    )
    values = passes.forward.run(_CALLER, values)
    y, values[passes.count] = values[passes.count], None
    return y, lambda dy: passes.pull_back(values, dy)


def _read_argnums(argnums: Any, count: int) -> tuple[int, ...]:
    positions = argnums if np.iterable(argnums) else (argnums,)
    return tuple([arguments.read_position(_CALLER, "an argnum", i, count) for i in positions])


def _vjp_of_hot_slice(
    call: "_CheckedVjp", operands: Sequence[Any]
) -> tuple[np.ndarray, Callable[[Any], Gradients]]:
    labels = Subscripts(call.network.inputs, call.network.output)
    y = calls.einsum_(
        np.zeros(call.shape, call.dtype), labels, *operands, beta=1, optimize=call.path
    )
    return y, lambda dy: call.pull_back_slice(operands, dy)


class _CheckedVjp:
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
        self.path, limit = choose_path(_CALLER, self.network, self.dtypes, optimize, None)
        warn_of_slices(_CALLER, limit)

    def read_cotangent(self, dy: Any) -> Any:
        arguments.refuse_tracked(_CALLER, [dy])
        return arguments.read_cotangent(_CALLER, dy, self.shape)

    def pull_back_slice(self, operands: Sequence[Any], dy: Any) -> Gradients:
        """Differentiate only the slice of the network that the one-hot arrays select."""
        if dy is None:
            return (None,) * len(self.wanted)
        inputs, output = self.network.inputs, self.network.output
        factors, terms = [*operands, self.read_cotangent(dy)], [*inputs, output]
        *slices, dy = calls.narrow(factors, terms)
        labels = Subscripts(inputs, output)
        _, pullback = einsum_vjp(labels, *slices, argnums=self.wanted, optimize=self.path)
        box, gradients = calls.hot_box(factors, terms), self.zeros()
        for i, gradient, part in zip(self.wanted, gradients, pullback(dy), strict=True):
            calls.cut(gradient, inputs[i], box)[...] = part
        return gradients

    def zeros(self) -> Gradients:
        shape, inputs = self.network.shape, self.network.inputs
        return tuple(np.zeros(shape(inputs[i]), self.dtypes[i]) for i in self.wanted)


class _Passes(_CheckedVjp):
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
        orders = [*map(memory_order, network.inputs, operands), network.output]
        self.program = lower(network, self.path, self.dtypes, self.dtype, orders)
        self.backward, self.broadcast_backwards = self._backward(network.output), CallCache()
        kept = {source for step in self.backward.program.steps for source in step.sources}
        self.forward = Executable(self.program, kept).check_memory(_CALLER)

    def _backward(self, dy_labels: Labels) -> Executable:
        return Executable(transposed(self.program, self.wanted, dy_labels)).check_memory(_CALLER)

    def pull_back(self, saved: list[Any], dy: Any) -> Gradients:
        if dy is None:
            return (None,) * len(self.wanted)
        if type(dy) is not np.ndarray or dy.shape != self.shape:
            dy = self.read_cotangent(dy)
            if isinstance(dy, OneHot):
                return self.pull_back_slice(saved[: self.count], dy)
        backward = self.backward
        if 0 in dy.strides:
            dy, labels = arguments.drop_broadcast_axes(dy, self.network.output)
            backward = self.broadcast_backwards.get(labels) or self.broadcast_backwards.put(
                labels, self._backward(labels), 4096
            )
        if dy.dtype is not self.dtype:
            dy = arguments.convert_cotangent(_CALLER, dy, self.dtype)
        values = saved.copy()
        values[self.count] = dy
        return backward.compute(_CALLER, values)
