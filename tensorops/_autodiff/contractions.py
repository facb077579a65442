"""`einsum` and `einsum_`, when an argument is tracked or one-hot."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._autodiff.updates import (
    Shape,
    as_operand,
    as_snapshot,
    as_target,
    copy,
    like,
    real_part_copy,
    update_hot_slice,
    zeros,
)
from tensorops._ext.call_cache import CallCache, freeze, layout_key
from tensorops._ext.einsum import einsum, einsum_, read_conj
from tensorops._ext.labelling import Labelling
from tensorops._ext.program import View
from tensorops._ext.slicing import OneHot, cut
from tensorops._ext.tape import Tape, Value, data_of, factor_kind, tape_of
from tensorops._ext.workspace import Workspace
from tensorops._notation import dtypes
from tensorops._notation.assembly import list_instructions
from tensorops._notation.calls import choose_path, is_fortran, plan_call, slice_to_fit
from tensorops._notation.layout import arrange, memory_order
from tensorops._notation.network import Labels, Network, bind
from tensorops._notation.subscripts import Subscripts

_plans = CallCache()


class _Call(NamedTuple):
    """All that a plan depends on, apart from the arrays' layouts."""

    caller: str
    subscripts: Any
    optimize: Any
    memory_limit: Any
    conj: tuple[bool, ...] | None
    dtype: np.dtype | None
    order: Any
    casting: Any
    factor_kinds: tuple[int, int]
    is_unscaled: bool


class _Step(NamedTuple):
    operands: tuple[int, ...]
    labelling: Labelling
    shape: Shape
    dtype: np.dtype


class _Plan(NamedTuple):
    network: Network
    steps: list[_Step]
    dtype: np.dtype
    casts: dict[int, np.dtype]  # of the operands that `dtype=` narrows
    sliced: Labels  # taken one index at a time, to meet `memory_limit`
    is_direct: bool  # the last step can write into the result
    order: Any


def contract_into(caller: str, C: Any, subscripts: Any, *operands: Any, **options: Any) -> Any:
    return contract(caller, subscripts, *operands, out=as_target(caller, "C", C), **options)


def contract(
    caller: str,
    subscripts: Any,
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: Any = "C",
    casting: Any = "safe",
    optimize: Any = "auto",
    alpha: Any = 1,
    beta: Any = 0,
    conj: Any = None,
    memory_limit: Any = None,
    workspace: Any = None,
) -> Any:
    values = list(operands)
    is_one_hot = False
    for i, x in enumerate(operands):
        if isinstance(x, OneHot):
            is_one_hot = True
        elif not isinstance(x, Value):
            values[i] = as_operand(caller, f"operand {i}", x)
    call = _Call(
        caller,
        subscripts,
        freeze(optimize),
        memory_limit,
        None if conj is None else read_conj(caller, conj, len(values)),
        None if dtype is None else np.dtype(dtype),
        order,
        casting,
        (factor_kind(caller, "alpha", alpha), factor_kind(caller, "beta", beta)),
        not isinstance(alpha, Value) and bool(alpha == 1),
    )
    if out is None and (isinstance(beta, Value) or beta != 0):
        raise ValueError(f"{caller}: beta is {beta}, but there is no out for it to scale")
    if workspace is not None and not isinstance(workspace, Workspace):
        raise TypeError(f"{caller}: workspace must be a Workspace, not {type(workspace).__name__}")
    target = None if out is None else as_target(caller, "out", out)
    if is_one_hot:
        result = _contract_hot_slice(call, values, target, alpha, beta, workspace)
    else:
        result = _contract_tracked(call, values, target, alpha, beta)
    return as_snapshot(result) if out is None else out


def _result_dtype(call: _Call, given: Sequence[np.dtype], out: np.ndarray | None) -> np.dtype:
    if out is not None and call.caller == "einsum_":
        return dtypes.in_place_dtype(call.caller, given, out.dtype)
    target = None if out is None else out.dtype
    return dtypes.numpy_dtype(
        call.caller, given, target, call.dtype, call.casting, call.factor_kinds[0]
    )


def _bind(call: _Call, operands: Sequence[Any], out: Any) -> Network:
    shapes, shape = [x.shape for x in operands], None if out is None else out.shape
    return bind(call.caller, call.subscripts, shapes, shape, in_place=call.caller == "einsum_")


def _contract_hot_slice(
    call: _Call, values: list[Any], out: Any, alpha: Any, beta: Any, workspace: Any
) -> Any:
    network = _bind(call, values, out)
    subscripts = Subscripts(network.inputs, network.output)
    options = {"optimize": call.optimize, "memory_limit": call.memory_limit, "conj": call.conj}
    options |= {"alpha": alpha, "workspace": workspace}
    numpy_options = {"dtype": call.dtype, "order": call.order, "casting": call.casting}
    if out is None:
        dtype = _result_dtype(call, [x.dtype for x in values], None)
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


def _contract_tracked(call: _Call, values: list[Any], out: Any, alpha: Any, beta: Any) -> Any:
    tape = tape_of((*values, out, alpha, beta))
    plan = _find_plan(call, list(map(data_of, values)), data_of(out))
    if isinstance(plan, View):
        source = values[0]
        is_snapshot = source._is_scalar or source.ndim == 0
        return copy(source) if is_snapshot else tape.view(source, _take_view, plan)
    for i, dtype in plan.casts.items():
        values[i] = _cast(tape, call.caller, values[i], dtype)
    if 0 in plan.network.sizes:
        alpha = 0  # an empty sum reads nothing
    if out is None or not plan.is_direct:
        shape = plan.network.shape(plan.network.output)
        allocate = np.zeros if plan.sliced else np.empty
        result = tape.adopt(allocate(shape, plan.dtype, plan.order))
    if plan.is_direct:
        return _run(tape, call.caller, plan, values, result if out is None else out, alpha, beta)
    terms = (*plan.network.inputs, plan.network.output)
    for index in itertools.product(*map(range, plan.network.shape(plan.sliced))):
        box: Any = {x: slice(i, i + 1) for x, i in zip(plan.sliced, index, strict=True)}
        *slices, part = (
            cut(x, term, box) for x, term in zip((*values, result), terms, strict=True)
        )
        _run(tape, call.caller, plan, slices, part, alpha, 1 if plan.sliced else 0)
    if out is None:
        return result
    return tape.update(call.caller, real_part_copy(out.ndim), out, result, None, 1, beta)


def _run(
    tape: Tape, caller: str, plan: _Plan, values: list[Any], out: Any, alpha: Any, beta: Any
) -> Any:
    for step in plan.steps:
        A, B = values[step.operands[0]], None
        if len(step.operands) == 2:
            B = values[step.operands[1]]
        if step is plan.steps[-1]:
            break
        result = tape.adopt(np.empty(step.shape, step.dtype))
        values.append(tape.update(caller, step.labelling, result, A, B, 1, 0))
        for i in step.operands:
            values[i] = None  # it now lives only if a pullback reads it
    return tape.update(caller, step.labelling, out, A, B, alpha, beta)


def _take_view(array: np.ndarray, view: View) -> np.ndarray:
    return view.run([array], None, 1, 0, None)


def _cast(tape: Tape, caller: str, operand: Any, dtype: np.dtype) -> Any:
    if not isinstance(operand, Value):
        return operand.astype(dtype)
    result = tape.adopt(np.empty_like(operand._data, dtype))
    return tape.update(caller, real_part_copy(result._data.ndim), result, operand, None, 1, 0)


def _find_plan(call: _Call, arrays: list[np.ndarray], out: np.ndarray | None) -> _Plan | View:
    key = call, layout_key(arrays, out)
    try:
        plan = _plans.get(key)
    except TypeError:  # an option that cannot be hashed
        return _make_plan(call, arrays, out)
    return _plans.put(key, _make_plan(call, arrays, out), len(arrays)) if plan is None else plan


def _make_plan(call: _Call, arrays: list[np.ndarray], out: np.ndarray | None) -> _Plan | View:
    given = [x.dtype for x in arrays]
    may_view = (
        call.is_unscaled
        and out is None
        and not any(call.conj or ())
        and np.result_type(given[0], dtypes.WEAK_SCALARS[call.factor_kinds[0]]).kind
        == given[0].kind
    )
    # The plan for plain arrays makes every check, so the errors are the same.
    options = call.dtype, call.order, call.casting
    runner = plan_call(*call[:5], options, arrays, out, call.factor_kinds, may_view)
    if isinstance(runner, View):
        return runner
    network, dtype = _bind(call, arrays, out), _result_dtype(call, given, out)
    cast = [t if call.caller == "einsum_" or np.can_cast(t, dtype) else dtype for t in given]
    fortran = is_fortran(call.caller, call.order, arrays)
    if out is not None:
        output_order = memory_order(network.output, out)
    else:
        output_order = network.output[::-1] if fortran else network.output
    path, limit = choose_path(call.caller, network, given, call.optimize, call.memory_limit)
    sliced, part, steps = slice_to_fit(network, path, limit)
    steps = arrange(part, steps, list(map(memory_order, network.inputs, arrays)), output_order)
    conjugated = {i for i, flag in enumerate(call.conj or ()) if flag}
    results = {len(arrays) + len(steps) - 1: dtype}
    return _Plan(
        network,
        [
            _Step(x.operands, _labelling(x.labels, x.conj), x.shape, x.dtype)
            for x in list_instructions(part, steps, cast, dtype, results, conjugated)
        ],
        dtype,
        {i: new for i, new in enumerate(cast) if new != given[i]},
        sliced,
        not sliced and (out is None or dtype.kind == out.dtype.kind),
        "F" if fortran else "C",
    )


def _labelling(labels: Sequence[Labels], conj: Sequence[bool]) -> Labelling:
    a, b = (*labels[:-1], ())[:2]
    return Labelling(labels[-1], a, b, conj[0], conj[-1])
