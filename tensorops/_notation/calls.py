"""Check a call and plan it. This runs once for each new combination of arguments."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext import calls, core, search
from tensorops._notation import dtypes
from tensorops._notation.derivatives.sliced import SlicedLink
from tensorops._notation.lowering import lower, memory_order
from tensorops._notation.network import MAX_AXES, Network, bind
from tensorops._notation.paths import (
    MOST_UNCACHED,
    Limit,
    Path,
    choose_slices,
    find_path,
    left_to_right,
    read_optimize,
)
from tensorops._notation.subscripts import Subscripts, read_call, read_subscripts
from tensorops._program import Labels, Program, Shape, in_slabs, sliced, sum_dtype

__all__ = ["Call", "plan_call", "read_call", "read_subscripts", "single_step"]  # for the hooks


class Call(NamedTuple):
    """All that a recipe depends on, apart from the operands' shapes, strides and dtypes."""

    entry: calls.Entry
    subscripts: Any
    optimize: Any = "auto"
    memory_limit: Any = None
    conj: tuple[bool, ...] | None = None
    dtype: np.dtype | None = None
    order: Any = "K"
    casting: Any = "safe"
    factor_kinds: tuple[int, int] = (0, 0)  # of α and β
    may_view: bool = True


def single_step(subscripts: Any, ranks: tuple[int, ...] | None) -> tuple[Labels, ...] | None:
    """The labels of the operands and the output, if one update serves whatever their sizes.

    Without `ranks`, an ellipsis stands for no axes.
    """
    try:
        terms = read_subscripts("einsum", subscripts).inputs
        ranks = ranks or tuple(len(term) - (... in term) for term in terms)
        network = bind("einsum", subscripts, [(2,) * rank for rank in ranks])
    except ValueError:
        return None  # the full check will say why
    if len(ranks) > 2 or max(ranks) > MAX_AXES:
        return None
    double = np.dtype(float)
    if len(lower(network, left_to_right(len(ranks)), [double] * len(ranks), double).steps) > 1:
        return None
    return (*network.inputs, network.output)


class CheckedCall:
    """Every check of a call. They hold for any arrays of the same shapes, strides and dtypes."""

    def __init__(self, call: Call, operands: Sequence[Any], out: Any) -> None:
        self.call, self.caller = call, call.entry.caller
        self.arrays, self.out = [calls.array_of(x) for x in operands], calls.array_of(out)
        self.fortran = _is_fortran(self.caller, call.order, self.arrays)
        _check_casting(self.caller, call.casting)
        shapes, shape = [x.shape for x in self.arrays], None if out is None else out.shape
        self.network = bind(
            self.caller, call.subscripts, shapes, shape, in_place=call.entry.in_place
        )
        self.given = [x.dtype for x in self.arrays]

    @property
    def is_view(self) -> bool:
        return self.call.may_view and self.network.is_view

    def path(self) -> tuple[Path, Limit | None]:
        call = self.call
        return choose_path(self.caller, self.network, self.given, call.optimize, call.memory_limit)

    def dtype(self) -> np.dtype:
        """What the call computes in."""
        call, target = self.call, None if self.out is None else self.out.dtype
        if target is not None and call.entry.in_place:
            dtype = dtypes.in_place_dtype(self.caller, self.given, target)
        else:
            options = call.dtype, call.casting, call.factor_kinds[0]
            dtype = dtypes.numpy_dtype(self.caller, self.given, target, *options)
        for holder in (dtype,) if target is None else (dtype, target):
            dtypes.check_factors(self.caller, call.factor_kinds, holder)
        return dtype

    def casts(self, dtype: np.dtype) -> dict[int, np.dtype]:
        """The operands that `dtype=` narrows, which NumPy rounds before it multiplies."""
        given = () if self.call.entry.in_place else self.given
        wider = {own for own in set(given) if not np.can_cast(own, dtype)}
        return {i: dtype for i, own in enumerate(given) if own in wider}

    def orders(self) -> list[Labels]:
        """The labels of the operands and of the result, as they lie in memory."""
        network = self.network
        new_order = network.output[::-1] if self.fortran else network.output
        return [
            *map(memory_order, network.inputs, self.arrays),
            new_order if self.out is None else memory_order(network.output, self.out),
        ]

    def program(self, path: Path, limit: Limit | None, dtype: np.dtype) -> Program:
        casts, into = self.casts(dtype), self.out is not None
        given = [casts.get(i, own) for i, own in enumerate(self.given)]
        program = lower(self.network, path, given, dtype, self.orders(), self.call.conj, into)
        return within(self.caller, program, limit)

    def in_slabs(self, code: calls.Executable) -> calls.Executable:
        """The same, or one that keeps its large intermediates in cache."""
        if not calls.has_large_intermediate(code):
            return code
        orders, threads = dict(enumerate(self.orders())), core.get_threads()
        program = in_slabs(code.program, orders, threads, core.cache_in_use() // threads)
        return calls.Executable(program, fortran=self.fortran)

    def stage(self, program: Program, dtype: np.dtype) -> np.dtype | None:
        """The dtype of an array to compute in, if the result cannot go straight to its place."""
        target = dtype if self.out is None else self.out.dtype
        if program.slices:
            # Partial sums must not be rounded on the way, nor left in `out` by a failure.
            wide = sum_dtype(dtype, program.partial_sums(program.results[0]))
            if dtype.hasobject or not wide == dtype == target:
                return wide
        # The engine promotes its inputs with its target, which need not give `dtype`.
        if np.can_cast(dtype, target, "equiv"):
            return None
        return None if self.call.dtype is None and dtype.kind == target.kind else dtype


class Variants(NamedTuple):
    """How to tell whether a recipe serves a call that differs only in its sizes."""

    network: Network
    path: Path  # the recipe's
    find_path: Callable[[Shape], Path | None]  # from the sizes of the labels


def plan_call(
    call: Call, operands: Sequence[Any], out: Any
) -> tuple[calls.Recipe, Variants | None]:
    checked = CheckedCall(call, operands, out)
    network = checked.network
    if any(isinstance(x, calls.OneHot) for x in operands):
        return OneHotRecipe(call, network, checked.dtype(), checked.fortran), None
    path, limit = checked.path()
    finder = path_finder(checked.caller, network, checked.given, call.optimize, call.memory_limit)
    variants = Variants(network, path, finder)
    if checked.is_view:
        return calls.ViewRecipe(network.inputs[0], network.output), variants
    dtype = checked.dtype()
    program = checked.program(path, limit, dtype)
    stage = checked.stage(program, dtype)
    if stage is not None:
        program = program.with_result_dtype(stage)
    code = calls.Executable(program, fortran=checked.fortran).check_memory(checked.caller)
    link = SlicedLink(program) if program.slices else None
    recipe = calls.ProgramRecipe(code, checked.casts(dtype), stage, dtype, link)
    if calls.has_large_intermediate(code):
        recipe.in_slabs, recipe.cache_bytes = checked.in_slabs(code), core.cache_in_use()
    return recipe, None if program.slices or recipe.cache_bytes else variants


def within(caller: str, program: Program, limit: Limit | None) -> Program:
    """The program, in slices if it needs them."""
    if limit is None or 0 in program.sizes:
        return program
    return sliced(program, choose_slices(caller, program, limit))


class OneHotRecipe(calls.Recipe):
    """Contracts only the slice of the network that its one-hot operands select."""

    def __init__(self, call: Call, network: Network, dtype: np.dtype, fortran: bool) -> None:
        self.call, self.network, self.dtype, self.fortran = call, network, dtype, fortran

    def run(
        self, caller: str, operands: list[Any], out: Any, alpha: Any, beta: Any, workspace: Any
    ) -> Any:
        call, (inputs, output, _, _) = self.call, self.network
        numpy_options = call.dtype, call.order, call.casting
        if out is None:
            zeros = np.zeros(self.network.shape(output), self.dtype, "F" if self.fortran else "C")
            out, beta = calls.new_buffer(calls.level_of((*operands, alpha)), zeros), 1
            numpy_options = self.dtype, "C", "unsafe"  # the conversions have been checked
        beta = calls.snapshot(caller, "beta", beta)
        *slices, target = calls.narrow((*operands, out), (*inputs, output))
        options = call.conj, call.optimize, call.memory_limit, workspace, numpy_options
        calls.evaluate(
            call.entry, Subscripts(inputs, output), tuple(slices), target, alpha, beta, *options
        )
        calls.scale_outside(caller, out, output, calls.hot_box(operands, inputs), beta)
        return out


def choose_path(
    caller: str, network: Network, given: Sequence[np.dtype], optimize: Any, memory_limit: Any
) -> tuple[Path, Limit | None]:
    method, memory_limit = read_optimize(caller, optimize, memory_limit)
    if method == "auto" and any(dtype.hasobject for dtype in given):
        method = left_to_right(len(given))  # products of objects need not commute
    return find_path(caller, network, method, memory_limit)


def path_finder(
    caller: str, network: Network, given: Sequence[np.dtype], optimize: Any, memory_limit: Any
) -> Callable[[Shape], Path | None]:
    """`choose_path` for other sizes of the labels. It gives None if there may be slices."""
    is_default = isinstance(optimize, bool | str | None) and optimize in (None, True, False, "auto")
    is_exact = len(given) <= MOST_UNCACHED and not any(dtype.hasobject for dtype in given)
    if is_default and is_exact and memory_limit is None:
        return functools.partial(search.exact_path, network.inputs, network.output)
    if isinstance(optimize, list):
        optimize = calls.freeze(optimize)  # its owner may change it

    def find(sizes: Shape) -> Path | None:
        resized = network._replace(sizes=sizes)
        path, limit = choose_path(caller, resized, given, optimize, memory_limit)
        return path if limit is None else None

    return find


def _is_fortran(caller: str, order: Any, operands: Sequence[np.ndarray]) -> bool:
    order = "K" if order is None else order.decode() if isinstance(order, bytes) else order
    if not isinstance(order, str):
        raise TypeError(f"{caller}: order must be a string, not {order!r}")
    order = order.upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"{caller}: order must be 'C', 'F', 'A' or 'K', not {order!r}")
    if order in "CF" or not all(x.flags.f_contiguous for x in operands):
        return order == "F"
    return order == "A" or not all(x.flags.c_contiguous for x in operands)


def _check_casting(caller: str, casting: Any) -> None:
    try:
        np.can_cast(bool, bool, casting)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{caller}: {error}") from None
