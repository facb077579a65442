"""Check a call and plan it. This runs once for each new combination of arguments."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._ext.program import Runner, View
from tensorops._notation import dtypes, runners
from tensorops._notation.assembly import assemble, list_instructions
from tensorops._notation.layout import arrange, memory_order
from tensorops._notation.network import Labels, Network, bind
from tensorops._notation.paths import Path, find_path, left_to_right, read_optimize
from tensorops._notation.steps import Step, plan_steps
from tensorops._notation.subscripts import read_subscripts


def single_step(subscripts: str) -> tuple[Labels, ...] | None:
    """The labels of the operands and the output, if one update serves whatever their sizes."""
    try:
        terms = read_subscripts("einsum", subscripts).inputs
        network = bind("einsum", subscripts, [(2,) * len(term) for term in terms])
    except ValueError:
        return None  # the full check will say why
    if len(terms) > 2 or any(... in term or len(term) > 64 for term in terms):
        return None
    if len(plan_steps(network, left_to_right(len(terms)))) > 1:
        return None
    return (*network.inputs, network.output)


def plan_call(
    caller: str,
    subscripts: Any,
    optimize: Any,
    memory_limit: Any,
    conj: tuple[bool, ...] | None,
    numpy_options: tuple[np.dtype | None, Any, Any],
    operands: Sequence[np.ndarray],
    out: np.ndarray | None,
    factor_kinds: tuple[int, int],
    may_view: bool,
) -> Runner:
    """What runs this call, and any other with the same options, shapes, strides and dtypes.

    `numpy_options` are dtype, order and casting.
    """
    requested, order, casting = numpy_options
    fortran = is_fortran(caller, order, operands)
    _check_casting(caller, casting)
    in_place = caller == "einsum_"
    shapes = [x.shape for x in operands]
    network = bind(
        caller, subscripts, shapes, None if out is None else out.shape, in_place=in_place
    )
    given = [x.dtype for x in operands]
    path, limit = choose_path(caller, network, given, optimize, memory_limit)
    if may_view and network.is_view:
        return View(network.inputs[0], network.output)
    if out is not None and in_place:
        dtype = dtypes.in_place_dtype(caller, given, out.dtype)
    else:
        target = None if out is None else out.dtype
        dtype = dtypes.numpy_dtype(caller, given, target, requested, casting, factor_kinds[0])
    for name, kind in zip(("alpha", "beta"), factor_kinds, strict=True):
        dtypes.check_factor(caller, name, kind, dtype)
        if out is not None:
            dtypes.check_factor(caller, name, kind, out.dtype)
    cast = [t if in_place or np.can_cast(t, dtype) else dtype for t in given]

    if out is not None:
        output_order = memory_order(network.output, out)
    else:
        output_order = network.output[::-1] if fortran else network.output
    orders = [memory_order(term, x) for term, x in zip(network.inputs, operands, strict=True)]
    sliced, part, steps = slice_to_fit(network, path, limit)
    runner: Runner
    if 0 in network.sizes:
        runner = runners.EmptySum(caller)
    else:
        steps = arrange(part, steps, orders, output_order)
        conjugated = {i for i, flag in enumerate(conj or ()) if flag}
        results = {len(operands) + len(steps) - 1: dtype}
        instructions = list_instructions(part, steps, cast, dtype, results, conjugated)
        runner = assemble(caller, instructions, fortran=fortran)
        if sliced:
            runner = runners.Sliced(caller, runner, network, sliced)
    if sliced and (dtype in (np.float16, object) or (out is not None and out.dtype != dtype)):
        # Partial sums must not be rounded on the way, nor left in `out` by a failure.
        runner = runners.CastResult(runner, dtypes.intermediate_dtype(dtype, [dtype]))
    elif out is not None and not _engine_can_store(dtype, out.dtype, requested):
        runner = runners.CastResult(runner, dtype)
    if out is None and (sliced or 0 in network.sizes):
        runner = runners.NewResult(runner, network.shape(network.output), dtype, fortran)
    return runner if cast == given else runners.CastOperands(runner, cast)


def choose_path(
    caller: str, network: Network, given: Sequence[np.dtype], optimize: Any, memory_limit: Any
) -> tuple[Path, int | None]:
    method, memory_limit = read_optimize(caller, optimize, memory_limit)
    if method == "auto" and any(dtype.hasobject for dtype in given):
        method = left_to_right(len(given))  # products of objects need not commute
    return find_path(caller, network, method, memory_limit)


def slice_to_fit(
    network: Network, path: Path, limit: int | None
) -> tuple[Labels, Network, list[Step]]:
    """Labels to take one index at a time so as to meet `limit`; that slice; and its steps."""
    sliced: list[int] = []
    while True:
        steps = plan_steps(network, path)
        excess: Counter[int] = Counter()
        for step in steps[:-1] if limit is not None and 0 not in network.sizes else ():
            if limit is not None and network.elements(step.output) > limit:
                excess.update(label for label in step.output if network.sizes[label] > 1)
        if not excess:
            return tuple(sliced), network, steps
        # The label in most of the oversized intermediates; of those, the one with fewest slices.
        sliced.append(max(excess, key=lambda x: (excess[x], -network.sizes[x])))
        sizes = tuple(1 if x == sliced[-1] else n for x, n in enumerate(network.sizes))
        network = network._replace(sizes=sizes)


def _engine_can_store(dtype: np.dtype, target: np.dtype, requested: np.dtype | None) -> bool:
    """Whether the engine, which promotes its inputs with its target, would compute in `dtype`."""
    if np.can_cast(dtype, target, "equiv"):
        return True
    return requested is None and dtype.kind == target.kind


def is_fortran(caller: str, order: Any, operands: Sequence[np.ndarray]) -> bool:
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
