"""Describe how an einsum would run."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from opt_einsum import get_symbol

from tensorops._ext import calls
from tensorops._notation.calls import Call, CheckedCall
from tensorops._notation.network import EllipsisAxis, Network
from tensorops._notation.subscripts import read_call, spell
from tensorops._program import Labels, Program, Shape, Step

_EXPLAIN = calls.Entry("explain", like_numpy=True)

_HEADER = ("step", "operands", "subscripts", "shape", "route", "packed", "flops", "scratch bytes")


def explain(subscripts: Any, *operands: Any) -> str:
    """How `einsum` would run: the path, and the route, flops and scratch bytes of each step.

    Nothing is computed, and no element is read.
    """
    labels, operands = read_call("explain", subscripts, operands)
    checked = CheckedCall(Call(_EXPLAIN, labels), calls.as_operands("explain", operands), None)
    if checked.is_view:
        return "path: []\nroute: view\nflops: 0\nscratch bytes: 0"
    if 0 in checked.network.sizes:
        return "path: []\nroute: scale (an empty sum)\nflops: 0\nscratch bytes: 0"
    return "\n".join(_report(checked))


def _report(checked: CheckedCall) -> list[str]:
    network, (path, limit), dtype = _lettered(checked.network), checked.path(), checked.dtype()
    program = checked.program(path, limit, dtype)
    plans = _engine_plans(program, checked.arrays, checked.fortran)
    flops = [_flops(network, program, step) for step in program.steps]
    names = {step.target: f"step {at}" for at, step in enumerate(program.steps, 1)}
    rows = [
        (at, *_describe(network, program, step, names, plan), count, plan["scratch_bytes"])
        for at, (step, plan, count) in enumerate(zip(program.steps, plans, flops, strict=True), 1)
    ]
    sizes = [n * program.dtypes[value].itemsize for value, n in program.intermediates().items()]
    return [
        f"{_spell(network, network.inputs, network.output)} in {dtype}",
        f"path: {list(path)}",
        *_table([_HEADER, *rows]),
        f"flops: {sum(flops)}",
        f"scratch bytes: {max(plan['scratch_bytes'] for plan in plans)}",
        f"largest intermediate: {calls.spell_bytes(max(sizes, default=0))}",
        f"workspace: {calls.spell_bytes(calls.Executable(program).workspace_bytes)}",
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
    program: Program, operands: Sequence[np.ndarray], fortran: bool
) -> list[dict[str, Any]]:
    plans = []

    def plan_step(step: Step, sources: list[Any]) -> Any:
        signature, made = program.signature(step).renumbered(), step.target
        inputs: list[Any] = [
            item for pair in zip(sources, signature.inputs, strict=True) for item in pair
        ]
        target = None
        try:
            is_fortran = fortran and made in program.results
            target = _stand_in(program.shape(made), program.dtypes[made], is_fortran)
            plans.append(calls.labelled_plan(target, signature.output, *inputs))
        except (ValueError, OverflowError, TypeError):  # this value or an input exceeds 2^63 bytes
            plans.append({"route": "too large", "packed": (), "scratch_bytes": 0})
        return target

    program.interpret(list(operands), plan_step)
    return plans


def _flops(network: Network, program: Program, step: Step) -> int:
    """Real operations, counting a complex product as 6 and a complex sum as 2."""
    inputs, output, _ = program.signature(step)
    terms = network.elements(x for term in (*inputs, output) for x in term)
    product, addition = (6, 2) if program.dtypes[step.target].kind == "c" else (1, 1)
    return terms * (product * (len(inputs) - 1) + addition * (terms > network.elements(output)))


def _describe(
    network: Network, program: Program, step: Step, names: dict[int, str], plan: dict[str, Any]
) -> tuple[Any, ...]:
    sources = ", ".join(names.get(source, str(source)) for source in step.sources)
    subscripts = _spell(network, *program.signature(step)[:2])
    packed = " ".join(plan["packed"]) or "-"
    return sources, subscripts, program.shape(step.target), plan["route"], packed


def _spell(network: Network, inputs: Sequence[Labels], output: Labels) -> str:
    *words, result = (spell(network.names[x] for x in term) for term in (*inputs, output))
    return f"{','.join(words)}->{result}"


def _table(rows: Sequence[Sequence[Any]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows]
