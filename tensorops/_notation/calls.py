"""Check a call and plan it. This runs once for each new combination of arguments."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext.program import Runner, View
from tensorops._notation import dtypes, runners
from tensorops._notation.assembly import Instruction, assemble, list_instructions
from tensorops._notation.layout import arrange, memory_order
from tensorops._notation.network import MAX_AXES, Labels, Network, bind
from tensorops._notation.paths import Path, find_path, left_to_right, read_optimize
from tensorops._notation.steps import Step, plan_steps
from tensorops._notation.subscripts import read_subscripts


class Schedule(NamedTuple):
    """A checked call, broken into instructions."""

    network: Network
    path: Path
    dtype: np.dtype  # what it computes in
    operand_dtypes: list[np.dtype]  # once `dtype=` has narrowed them
    fortran: bool  # the order of a new result
    sliced: Labels  # taken one index at a time, to meet `memory_limit`
    steps: list[Step]  # of one slice
    instructions: list[Instruction]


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
    if len(plan_steps(network, left_to_right(len(ranks)))) > 1:
        return None
    return (*network.inputs, network.output)


def schedule_call(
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
) -> Schedule | View:
    """Make every check. The answer holds for any arrays of the same shapes, strides and dtypes.

    `numpy_options` are dtype, order and casting; `factor_kinds` are the kinds of α and β.
    """
    requested, order, casting = numpy_options
    fortran = is_fortran(caller, order, operands)
    _check_casting(caller, casting)
    in_place = caller == "einsum_"
    shapes, given = [x.shape for x in operands], [x.dtype for x in operands]
    out_shape, out_dtype = (None, None) if out is None else (out.shape, out.dtype)
    network = bind(caller, subscripts, shapes, out_shape, in_place=in_place)
    path, limit = choose_path(caller, network, given, optimize, memory_limit)
    if may_view and network.is_view:
        return View(network.inputs[0], network.output)

    if out_dtype is not None and in_place:
        dtype = dtypes.in_place_dtype(caller, given, out_dtype)
    else:
        dtype = dtypes.numpy_dtype(caller, given, out_dtype, requested, casting, factor_kinds[0])
    for holder in (dtype,) if out_dtype is None else (dtype, out_dtype):
        dtypes.check_factors(caller, factor_kinds, holder)
    cast = [t if in_place or np.can_cast(t, dtype) else dtype for t in given]

    new_order = network.output[::-1] if fortran else network.output
    output_order = new_order if out is None else memory_order(network.output, out)
    sliced, part, steps = slice_to_fit(network, path, limit)
    steps = arrange(part, steps, list(map(memory_order, network.inputs, operands)), output_order)
    conjugated = {i for i, flag in enumerate(conj or ()) if flag}
    results = {len(operands) + len(steps) - 1: dtype}
    instructions = list_instructions(part, steps, cast, dtype, results, conjugated)
    return Schedule(network, path, dtype, cast, fortran, sliced, steps, instructions)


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
    """What runs the call that `schedule_call` checks."""
    options = optimize, memory_limit, conj, numpy_options
    schedule = schedule_call(caller, subscripts, *options, operands, out, factor_kinds, may_view)
    if isinstance(schedule, View):
        return schedule
    network, dtype, sliced = schedule.network, schedule.dtype, schedule.sliced
    is_empty = 0 in network.sizes
    runner: Runner
    if is_empty:
        runner = runners.EmptySum(caller)
    else:
        runner = assemble(caller, schedule.instructions, fortran=schedule.fortran)
    if sliced:
        runner = runners.Sliced(caller, runner, network, sliced)
    if sliced and (dtype in (np.float16, object) or (out is not None and out.dtype != dtype)):
        # Partial sums must not be rounded on the way, nor left in `out` by a failure.
        runner = runners.CastResult(runner, dtypes.intermediate_dtype(dtype, [dtype]))
    elif out is not None and not _engine_can_store(dtype, out.dtype, numpy_options[0]):
        runner = runners.CastResult(runner, dtype)
    if out is None and (sliced or is_empty):
        runner = runners.NewResult(runner, network.shape(network.output), dtype, schedule.fortran)
    if schedule.operand_dtypes != [x.dtype for x in operands]:
        runner = runners.CastOperands(runner, schedule.operand_dtypes)
    return runner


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
    if limit is None or 0 in network.sizes:
        return (), network, plan_steps(network, path)
    sliced: list[int] = []
    while True:
        steps = plan_steps(network, path)
        oversized = [step.output for step in steps[:-1] if network.elements(step.output) > limit]
        excess = Counter(x for labels in oversized for x in labels if network.sizes[x] > 1)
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
