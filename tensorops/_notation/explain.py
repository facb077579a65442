"""Describe how an einsum would run."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from opt_einsum import get_symbol

from tensorops._ext.call_cache import as_inputs, has_hook
from tensorops._ext.engine import labelled_plan
from tensorops._ext.hooks import dispatch
from tensorops._ext.program import View, spell_bytes
from tensorops._notation.assembly import Instruction, workspace_bytes
from tensorops._notation.calls import Schedule, schedule_call
from tensorops._notation.network import EllipsisAxis, Labels, Network, Shape
from tensorops._notation.steps import Step
from tensorops._notation.subscripts import read_call, spell

_HEADER = ("step", "operands", "subscripts", "shape", "route", "packed", "flops", "scratch bytes")


def explain(subscripts: Any, *operands: Any) -> str:
    """How `einsum` would run: the path, and the route, flops and scratch bytes of each step.

    Nothing is computed, and no element is read.
    """
    labels, operands = read_call("explain", subscripts, operands)
    result = dispatch(explain, operands, (labels, *operands), {})
    if result is not NotImplemented:
        return str(result)
    arrays = as_inputs(
        "explain", [_stand_in(x.shape, x.dtype) if has_hook(x) else x for x in operands]
    )
    options = "auto", None, None, (None, "K", "safe")
    schedule = schedule_call("explain", labels, *options, arrays, None, (0, 0), may_view=True)
    if isinstance(schedule, View):
        return "path: []\nroute: view\nflops: 0\nscratch bytes: 0"
    if 0 in schedule.network.sizes:
        return "path: []\nroute: scale (an empty sum)\nflops: 0\nscratch bytes: 0"
    return "\n".join(_report(schedule, arrays))


def _report(schedule: Schedule, operands: Sequence[np.ndarray]) -> list[str]:
    network, steps, instructions = (
        _lettered(schedule.network),
        schedule.steps,
        schedule.instructions,
    )
    plans = _engine_plans(instructions, operands, schedule.fortran)
    flops = [_flops(network, s, x.dtype) for s, x in zip(steps, instructions, strict=True)]
    rows = [
        (at + 1, *_describe(network, step, len(operands), plan), count, plan["scratch_bytes"])
        for at, (step, plan, count) in enumerate(zip(steps, plans, flops, strict=True))
    ]
    largest = max((x.nbytes for x in instructions[:-1]), default=0)
    return [
        f"{_spell(network, network.inputs, network.output)} in {schedule.dtype}",
        f"path: {list(schedule.path)}",
        *_table([_HEADER, *rows]),
        f"flops: {sum(flops)}",
        f"scratch bytes: {max(plan['scratch_bytes'] for plan in plans)}",
        f"largest intermediate: {spell_bytes(largest)}",
        f"workspace: {spell_bytes(workspace_bytes(instructions))}",
    ]


def _lettered(network: Network) -> Network:
    """Name the axes under an ellipsis with letters that the user did not use."""
    spare = (x for x in map(get_symbol, itertools.count(26)) if x not in network.names)
    letters: dict[Hashable, str] = {
        x: next(spare) for x in dict.fromkeys(network.names) if isinstance(x, EllipsisAxis)
    }
    return network._replace(names=tuple(letters.get(x, x) for x in network.names))


def _stand_in(shape: Shape, dtype: np.dtype, fortran: bool = False) -> np.ndarray:
    """An array with the shape and strides of a dense one, but no memory. It must not be read."""
    strides, stride = [], np.dtype(dtype).itemsize
    for size in shape if fortran else shape[::-1]:
        strides.append(stride)
        stride *= size
    return as_strided(np.empty(1, dtype), shape, strides if fortran else strides[::-1])


def _engine_plans(
    instructions: Sequence[Instruction], operands: Sequence[np.ndarray], fortran: bool
) -> list[dict[str, Any]]:
    values: list[Any] = list(operands)
    plans = []
    for x in instructions:
        pairs = zip([values[i] for i in x.operands], x.labels, strict=False)
        inputs: list[Any] = [item for pair in pairs for item in pair]
        values.append(None)
        try:
            values[-1] = _stand_in(x.shape, x.dtype, fortran and x.is_result)
            plan = labelled_plan(values[-1], x.labels[-1], *inputs)
        except (ValueError, OverflowError, TypeError):  # this value or an input exceeds 2^63 bytes
            plan = {"route": "too large", "packed": (), "scratch_bytes": 0}
        plans.append(plan)
    return plans


def _flops(network: Network, step: Step, dtype: np.dtype) -> int:
    """Real operations, counting a complex product as 6 and a complex sum as 2."""
    terms = network.elements(x for term in (*step.inputs, step.output) for x in term)
    product, addition = (6, 2) if dtype.kind == "c" else (1, 1)
    sums = terms > network.elements(step.output)
    return terms * (product * (len(step.inputs) - 1) + addition * sums)


def _describe(network: Network, step: Step, count: int, plan: dict[str, Any]) -> tuple[Any, ...]:
    sources = ", ".join(str(i) if i < count else f"step {i - count + 1}" for i in step.operands)
    subscripts = _spell(network, step.inputs, step.output)
    packed = " ".join(plan["packed"]) or "-"
    return sources, subscripts, network.shape(step.output), plan["route"], packed


def _spell(network: Network, inputs: Sequence[Labels], output: Labels) -> str:
    *words, result = (spell(network.names[x] for x in term) for term in (*inputs, output))
    return f"{','.join(words)}->{result}"


def _table(rows: Sequence[Sequence[Any]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows]
