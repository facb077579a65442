"""`einsum` and `einsum_`, when an argument is tracked or one-hot."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.plans import Call, Plan, make_plan
from tensorops._autodiff.updates import (
    as_snapshot,
    as_target,
    copy,
    like,
    real_part_copy,
    update_hot_slice,
    zeros,
)
from tensorops._ext.call_cache import CallCache
from tensorops._ext.einsum import einsum, einsum_
from tensorops._ext.program import View
from tensorops._ext.slicing import cut, stand_in
from tensorops._ext.tape import Tape, Value, data_of, tape_of
from tensorops._ext.taped_einsum import read_call, run_steps
from tensorops._notation.calls import is_fortran
from tensorops._notation.subscripts import Subscripts

_plans = CallCache()


def contract(
    caller: str, subscripts: Any, operands: Sequence[Any], out: Any, options: dict[str, Any]
) -> Any:
    """`options` are keywords of `einsum`, whose defaults apply but for `order="C"`."""
    target = None if out is None else as_target(caller, "out", out)
    values, alpha, beta, call, layout = read_call(caller, subscripts, operands, target, options)
    tape = tape_of((*values, target, alpha, beta))
    if layout is None or tape is None:
        workspace = options.get("workspace")
        result = _contract_hot_slice(Call(*call), values, target, alpha, beta, workspace)
    else:
        plan = _find_plan(call, layout, values, target)
        result = _contract_tracked(tape, caller, plan, values, target, alpha, beta)
    if out is not None:
        return out
    return as_snapshot(result) if caller in ("einsum", "matmul") else result


def _contract_hot_slice(
    call: Call, values: list[Any], out: Any, alpha: Any, beta: Any, workspace: Any
) -> Any:
    network = call.bind(values, out)
    subscripts = Subscripts(network.inputs, network.output)
    options = {"optimize": call.optimize, "memory_limit": call.memory_limit, "conj": call.conj}
    options |= {"alpha": stand_in(alpha), "workspace": workspace}
    numpy_options = {"dtype": call.dtype, "order": call.order, "casting": call.casting}
    if out is None:
        dtype = call.result_dtype([x.dtype for x in values], None)
        order = "F" if is_fortran(call.caller, call.order, list(map(like, values))) else "C"
        out, beta = zeros(network.shape(network.output), dtype, (*values, alpha), order), 1
        numpy_options |= {"dtype": dtype, "casting": "unsafe"}  # both were checked just now

    def run(target: Any, slices: list[Any], beta: Any) -> None:
        if call.caller == "einsum_":
            einsum_(target, subscripts, *slices, beta=beta, **options)
        else:
            einsum(subscripts, *slices, out=target, beta=beta, **numpy_options, **options)

    update_hot_slice(call.caller, out, network.output, values, network.inputs, beta, run)
    return out


def _find_plan(call: tuple[Any, ...], layout: bytes, values: list[Any], out: Any) -> Plan | View:
    key: Any = call, layout
    try:
        plan = _plans.get(key)
    except TypeError:  # an option that cannot be hashed
        plan = key = None
    if plan is None:
        plan = make_plan(Call(*call), list(map(data_of, values)), data_of(out))
        if key is not None:
            _plans.put(key, plan, len(values))
    return plan


def _contract_tracked(
    tape: Tape, caller: str, plan: Plan | View, values: list[Any], out: Any, alpha: Any, beta: Any
) -> Any:
    if not isinstance(plan, Plan):
        (source,) = values
        return tape.view(source, _take_view, plan) if source.ndim else copy(source)
    for i, dtype in plan.casts.items():
        values[i] = _cast(tape, caller, values[i], dtype)
    if 0 in plan.network.sizes:
        alpha = 0  # an empty sum reads nothing
    result = out
    if out is None or not plan.is_direct:
        allocate = np.zeros if plan.sliced else np.empty
        result = tape.adopt(allocate(plan.shape, plan.dtype, plan.order))
    if plan.is_direct:
        return run_steps(tape, caller, plan.steps, values, result, alpha, beta)
    arrays = list(zip((*values, result), (*plan.network.inputs, plan.network.output), strict=True))
    for index in itertools.product(*map(range, plan.network.shape(plan.sliced))):
        box: Any = {x: slice(i, i + 1) for x, i in zip(plan.sliced, index, strict=True)}
        *slices, part = (cut(x, labels, box) for x, labels in arrays)
        run_steps(tape, caller, plan.steps, slices, part, alpha, 1 if plan.sliced else 0)
    if out is None:
        return result
    return tape.update(caller, real_part_copy(out.ndim), out, result, None, 1, beta)


def _take_view(array: np.ndarray, view: View) -> np.ndarray:
    return view.run([array], None, 1, 0, None)


def _cast(tape: Tape, caller: str, operand: Any, dtype: np.dtype) -> Any:
    if not isinstance(operand, Value):
        return operand.astype(dtype)
    result = tape.adopt(np.empty_like(operand._array, dtype))
    return tape.update(caller, real_part_copy(result._array.ndim), result, operand, None, 1, 0)
