"""All the gradients of an einsum: the transpose of its program."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorops._ext import calls
from tensorops._ext.calls import CallCache, Executable, Memo, OneHot
from tensorops._ext.tape import checksum
from tensorops._notation.calls import Variants, choose_path, path_finder, within
from tensorops._notation.derivatives import arguments
from tensorops._notation.derivatives.sliced import SlicedPullback
from tensorops._notation.dtypes import promote
from tensorops._notation.lowering import lower, memory_order
from tensorops._notation.network import bind
from tensorops._notation.paths import MemoryLimit, Optimize
from tensorops._notation.subscripts import Subscripts, read_call
from tensorops._program import Labels, Program, Shape, sum_dtype, transposed, unique

_CALLER = "einsum_vjp"

Gradients = tuple[Any, ...]
Checksums = dict[int, int]  # by operand

_passes = CallCache()
_patterns = calls.Patterns()


def einsum_vjp(
    subscripts: Any,
    *operands: Any,
    argnums: Any = None,
    optimize: Optimize = "auto",
    memory_limit: MemoryLimit = None,
    check: bool = True,
) -> tuple[np.ndarray, Callable[[Any], Gradients]]:
    """Compute an einsum, and make the function that gives its gradients.

    Parameters
    ----------
    subscripts, *operands, optimize
        As for `einsum`.
    argnums : int or sequence of int, optional
        The operands whose gradients are wanted; by default, all.
    memory_limit : int or "max_input", optional
        As for `einsum`. If it calls for slices, the pullback runs in the same slices, and computes
        their intermediates again. Otherwise it reuses those of the forward pass.
    check : bool
        Take checksums, so that the pullback raises `RuntimeError` if an operand that it needs has
        changed. Without them, such a change gives wrong gradients.

    Returns
    -------
    y : ndarray
    pullback : callable
        Takes the cotangent of `y` to a tuple of gradients. It may be called many times.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> y, pullback = to.einsum_vjp("i,i->", np.array([1.0, 2.0]), np.array([3.0, 4.0]))
    >>> pullback(1.0)
    (array([3., 4.]), array([1., 2.]))
    """
    if type(subscripts) is not str:
        subscripts, operands = read_call(_CALLER, subscripts, operands)
    wanted = None if argnums is None else _read_argnums(argnums, len(operands))
    values, options = calls.as_operands(_CALLER, operands), (wanted, optimize, memory_limit)
    if not calls.all_arrays(values):
        arguments.refuse_tracked(_CALLER, values)
        # Its own gradient does not depend on a one-hot operand, so a wanted one selects no slice.
        for i in range(len(values)) if wanted is None else wanted:
            values[i] = np.asarray(values[i])
        if not calls.all_arrays(values):
            return _vjp_of_hot_slice(_CheckedVjp(subscripts, values, *options), values, check)
    named = subscripts, wanted, calls.freeze(optimize), memory_limit
    key = named, calls.layout_key(values)
    passes = _passes.get(key)
    if passes is None:
        passes = _patterns.find(named, values)
        if passes is None:
            call = _CheckedVjp(subscripts, values, *options)
            passes = _patterns.keep(named, values, call.variants, _plan(call, values))
        _passes.put(key, passes, 3 * len(values))
    sums = passes.call.checksums(values) if check else None
    y, saved = passes.forward(values)
    return y, lambda dy: _pull_back(passes, saved, sums, dy)


def _read_argnums(argnums: Any, count: int) -> tuple[int, ...]:
    positions = argnums if np.iterable(argnums) else (argnums,)
    return tuple([arguments.read_position(_CALLER, "an argnum", i, count) for i in positions])


def _vjp_of_hot_slice(
    call: "_CheckedVjp", operands: Sequence[Any], check: bool
) -> tuple[np.ndarray, Callable[[Any], Gradients]]:
    sums = call.checksums(operands) if check else None
    y = np.zeros(call.shape, call.dtype)
    calls.einsum_(y, call.labels, *operands, beta=1, **call.options)
    return y, lambda dy: call.pull_back_slice(operands, sums, dy)


class _CheckedVjp:
    def __init__(
        self,
        subscripts: Any,
        operands: Sequence[Any],
        wanted: tuple[int, ...] | None,
        optimize: Any,
        memory_limit: Any,
    ) -> None:
        self.network = bind(_CALLER, subscripts, [x.shape for x in operands])
        self.labels, self.count = Subscripts(*self.network[:2]), len(operands)
        self.wanted = tuple(range(self.count)) if wanted is None else wanted
        self.dtypes = [x.dtype for x in operands]
        self.shape, self.dtype = self.network.shape(self.network.output), promote(self.dtypes)
        for i in self.wanted:
            arguments.check_gradient_dtype(_CALLER, i, self.dtypes[i], self.dtype)
        self.path, self.limit = choose_path(
            _CALLER, self.network, self.dtypes, optimize, memory_limit
        )
        self.options: dict[str, Any] = {"optimize": self.path, "memory_limit": self.limit}
        finder = path_finder(_CALLER, self.network, self.dtypes, optimize, memory_limit)
        self.variants = None if self.limit else Variants(self.network, self.path, finder)
        # The operands that a gradient depends on: each depends on all but its own.
        distinct = set(self.wanted)
        self.factors = [i for i in range(self.count) if len(distinct) > (i in distinct)]

    def resized(self, sizes: Shape) -> "_CheckedVjp":
        twin = copy.copy(self)
        twin.network = self.network._replace(sizes=sizes)
        twin.shape = twin.network.shape(twin.network.output)
        return twin

    def checksums(self, operands: Sequence[Any]) -> Checksums:
        return {i: _checksum(operands[i]) for i in self.factors}

    def read_cotangent(self, dy: Any) -> Any:
        arguments.refuse_tracked(_CALLER, [dy])
        return arguments.read_cotangent(_CALLER, dy, self.shape)

    def pull_back_slice(
        self, operands: Sequence[Any], sums: Checksums | None, dy: Any
    ) -> Gradients:
        """Differentiate only the slice of the network that the one-hot arrays select."""
        if dy is None:
            return (None,) * len(self.wanted)
        inputs, output = self.network.inputs, self.network.output
        factors, terms = [*operands, self.read_cotangent(dy)], [*inputs, output]
        _verify(operands, sums, self.factors)
        *slices, dy = calls.narrow(factors, terms)
        _, pullback = einsum_vjp(
            self.labels, *slices, argnums=self.wanted, check=False, **self.options
        )
        box, gradients = calls.hot_box(factors, terms), self.zeros(self.wanted)
        for i, gradient, part in zip(self.wanted, gradients, pullback(dy), strict=True):
            calls.cut(gradient, inputs[i], box)[...] = part
        return gradients

    def zeros(self, positions: Sequence[int]) -> Gradients:
        shape, inputs = self.network.shape, self.network.inputs
        return tuple(np.zeros(shape(inputs[i]), self.dtypes[i]) for i in positions)


def _checksum(operand: Any) -> int:
    return checksum(operand if type(operand) is np.ndarray else operand._value)


def _verify(operands: Sequence[Any], sums: Checksums | None, needed: Sequence[int]) -> None:
    if sums is None:
        return
    for i in needed:
        if _checksum(operands[i]) != sums[i]:
            raise RuntimeError(
                f"{_CALLER}: operand {i}, which the pullback needs, was changed after the forward "
                "pass. Call the pullback before changing it, or pass a copy"
            )


class _WholePasses:
    """The programs of both passes. The cotangent `dy` takes the number that `y` had."""

    def __init__(
        self, call: _CheckedVjp, code: Executable, dense_backward: Executable, needed: list[int]
    ) -> None:
        self.call, self.needed = call, needed
        self.code, self.dense_backward = (x.check_memory(_CALLER) for x in (code, dense_backward))
        self.backwards = Memo(functools.partial(_transposed, code, call.wanted), most=16)

    @classmethod
    def of(cls, call: _CheckedVjp, program: Program) -> "_WholePasses":
        backward = transposed(program, call.wanted, call.network.output)
        kept = {source for step in backward.steps for source in step.sources}
        needed = [i for i in call.factors if i in kept]
        return cls(call, Executable(program, kept), Executable(backward), needed)

    def resized(self, sizes: Shape) -> "_WholePasses":
        codes = self.code.resized(sizes), self.dense_backward.resized(sizes)
        return _WholePasses(self.call.resized(sizes), *codes, self.needed)

    def forward(self, operands: list[Any]) -> tuple[np.ndarray, list[Any]]:
        values = self.code.run(_CALLER, operands)
        y, values[len(operands)] = values[len(operands)], None
        return y, values

    def backward(self, saved: list[Any], dy: np.ndarray, labels: Labels) -> Gradients:
        code = self.dense_backward if dy.ndim == len(self.call.shape) else self.backwards(labels)
        values = saved.copy()
        values[self.call.count] = dy
        return code.compute(_CALLER, values)


def _transposed(code: Executable, wanted: Sequence[int], dy_labels: Labels) -> Executable:
    return Executable(transposed(code.program, wanted, dy_labels)).check_memory(_CALLER)


class _SlicedPasses:
    """Only the operands are saved."""

    def __init__(self, call: _CheckedVjp, program: Program) -> None:
        self.call, self.distinct = call, unique(call.wanted)
        wide = sum_dtype(call.dtype, program.partial_sums(program.results[0]))
        self.code = Executable(program.with_result_dtype(wide)).check_memory(_CALLER)
        self.pullback = SlicedPullback(program, self.distinct)
        self.needed = self.pullback.needed

    def forward(self, operands: list[Any]) -> tuple[np.ndarray, list[Any]]:
        (y,) = self.code.compute(_CALLER, operands)
        return y.astype(self.call.dtype, copy=False), operands

    def backward(self, saved: list[Any], dy: np.ndarray, labels: Labels) -> Gradients:
        call = self.call
        dropped = [axis for axis, x in enumerate(call.network.output) if x not in labels]
        dy = np.broadcast_to(np.expand_dims(dy, dropped), call.shape)
        found = dict(zip(self.distinct, call.zeros(self.distinct), strict=True))
        self.pullback.add(_CALLER, saved, dy, list(found.values()))
        return tuple(
            found[i].copy() if i in call.wanted[:at] else found[i]
            for at, i in enumerate(call.wanted)
        )


def _plan(call: _CheckedVjp, operands: Sequence[np.ndarray]) -> _WholePasses | _SlicedPasses:
    network = call.network
    orders = [*map(memory_order, network.inputs, operands), network.output]
    program = lower(network, call.path, call.dtypes, call.dtype, orders)
    program = within(_CALLER, program, call.limit)
    return (_SlicedPasses if program.slices else _WholePasses.of)(call, program)


def _pull_back(
    passes: _WholePasses | _SlicedPasses, saved: list[Any], sums: Checksums | None, dy: Any
) -> Gradients:
    call = passes.call
    if type(dy) is not np.ndarray or dy.shape != call.shape:
        dy = None if dy is None else call.read_cotangent(dy)
        if dy is None or isinstance(dy, OneHot):
            return call.pull_back_slice(saved[: call.count], sums, dy)
    labels = call.network.output
    if 0 in dy.strides:
        dy, labels = arguments.drop_broadcast_axes(dy, labels)
    if dy.dtype is not call.dtype:
        dy = arguments.convert_cotangent(_CALLER, dy, call.dtype)
    _verify(saved, sums, passes.needed)
    return passes.backward(saved, dy, labels)
