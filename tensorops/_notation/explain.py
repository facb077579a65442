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
from tensorops._notation.paths import MemoryLimit, Optimize
from tensorops._notation.subscripts import read_call, spell
from tensorops._program import Labels, Program, Shape, Step, count_slices

_EXPLAIN = calls.Entry("explain", like_numpy=True)

_HEADER = ("step", "operands", "subscripts", "shape", "route", "packed", "flops", "scratch bytes")


def explain(
    subscripts: Any,
    *operands: Any,
    out: Any = None,
    optimize: Optimize = "auto",
    memory_limit: MemoryLimit = None,
) -> str:
    """Describe how `einsum` would run. Nothing is computed, and no element is read or written.

    Parameters
    ----------
    subscripts, *operands, out, optimize, memory_limit
        As for `einsum`.

    Returns
    -------
    str
        The path and any slices; for each step, its route, the arrays that it packs, its flops and
        its scratch bytes; and the memory of the intermediates. The layout may change.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A, B, x = np.ones((10, 20)), np.ones((20, 30)), np.ones(30)
    >>> to.explain("ij,jk,k->i", A, B, x).splitlines()[:2]
    ['ij,jk,k->i in float64', 'path: [(1, 2), (0, 1)]']
    """
    labels, operands = read_call("explain", subscripts, operands)
    call = Call(_EXPLAIN, labels, optimize, memory_limit, may_view=out is None)
    return describe(call, operands, out)


def describe(call: Call, operands: Sequence[Any], out: Any, as_dense: bool = False) -> str:
    """With `as_dense`, the operands stand for C-ordered arrays of their shapes."""
    caller = call.entry.caller
    target = None if out is None else calls.as_target(caller, "out", out)
    checked = CheckedCall(call, calls.as_operands(caller, tuple(operands)), target)
    path, limit = checked.path()
    if checked.is_view:
        return "path: []\nroute: view\nflops: 0\nscratch bytes: 0"
    dtype = checked.dtype()
    if 0 in checked.network.sizes:
        return "path: []\nroute: scale (an empty sum)\nflops: 0\nscratch bytes: 0"
    network = _lettered(checked.network)
    heading = f"{_spell(network, network.inputs, network.output)} in {dtype}"
    program = checked.program(path, limit, dtype)
    given = [None if as_dense else x for x in checked.arrays]
    if (stage := checked.stage(program, dtype)) is not None:
        program = program.with_result_dtype(stage)
    elif out is not None:
        given.append(checked.out)
    plans = _engine_plans(program, given, checked.fortran)
    running = checked.in_slabs(calls.Executable(program)).program
    report = _report(network, program, plans, running)
    return "\n".join([heading, f"path: {list(path)}", *report])


def _report(
    network: Network, program: Program, plans: Sequence[dict[str, Any]], running: Program
) -> list[str]:
    """`running` is the program in slabs, if it has any. The table shows its steps whole."""
    flops = [_flops(network, program, step) for step in program.steps]
    names = {step.target: f"step {at}" for at, step in enumerate(program.steps, 1)}
    widths = program.slice_sizes()
    rows: list[Sequence[Any]] = [_HEADER]
    for step, plan, count in zip(program.steps, plans, flops, strict=True):
        product = *_name_step(network, program, step, names), _shape(program, step.target, widths)
        route = plan["route"], " ".join(plan["packed"]) or "-"
        rows.append((len(rows), *product, *route, count, plan["scratch_bytes"]))
    sizes = [n * running.dtypes[value].itemsize for value, n in running.intermediates().items()]
    return [
        *_name_slices(network, running, "slices" if program.slices else "slabs"),
        *_table(rows),
        f"flops: {sum(flops)}",
        f"scratch bytes: {max(plan['scratch_bytes'] for plan in plans)}",
        f"largest intermediate: {calls.spell_bytes(max(sizes, default=0))}",
        f"workspace: {calls.spell_bytes(calls.Executable(running).workspace_bytes)}",
    ]


def _name_slices(network: Network, program: Program, word: str) -> list[str]:
    parts = ", ".join(f"{network.names[label]} by {width}" for label, width in program.slices)
    return [f"{word}: {count_slices(program.sizes, program.slices)} ({parts})"] if parts else []


def _lettered(network: Network) -> Network:
    """Name the axes under an ellipsis with letters that the user did not use."""
    used = set(network.names)
    spare = (x for x in map(get_symbol, itertools.count(26)) if x not in used)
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


def _shape(program: Program, value: int, widths: Sequence[int]) -> Shape:
    return tuple([widths[label] for label in program.labels[value]])


def _engine_plans(
    program: Program, given: Sequence[np.ndarray | None], fortran: bool
) -> list[dict[str, Any]]:
    """Those of the first slice. A value that is not given is dense."""
    widths, box = program.slice_sizes(), {label: slice(0, n) for label, n in program.slices}

    def array(value: int) -> Any:
        whole = given[value] if value < len(given) else None
        dtype, is_result = program.dtypes[value], value in program.results
        if value >= program.given and not is_result:
            return _stand_in(_shape(program, value, widths), dtype)
        if whole is None:
            whole = _stand_in(program.shape(value), dtype, fortran and is_result)
        return calls.cut(whole, program.labels[value], box)

    def plan(step: Step) -> dict[str, Any]:
        signature = program.signature(step).renumbered()
        try:
            pairs = zip(map(array, step.sources), signature.inputs, strict=True)
            inputs: list[Any] = [item for pair in pairs for item in pair]
            return calls.labelled_plan(array(step.target), signature.output, *inputs)
        except (ValueError, OverflowError):  # one of the arrays exceeds 2^63 bytes
            return {"route": "too large", "packed": (), "scratch_bytes": 0}

    return [plan(step) for step in program.steps]


def _flops(network: Network, program: Program, step: Step) -> int:
    """Real operations in all slices, counting a complex product as 6 and a complex sum as 2."""
    inputs, output, _ = program.signature(step)
    labels = {x for term in (*inputs, output) for x in term}
    terms = network.elements(labels)
    product, addition = (6, 2) if program.dtypes[step.target].kind == "c" else (1, 1)
    repeats = count_slices(program.sizes, tuple(x for x in program.slices if x[0] not in labels))
    is_summed = terms > network.elements(output)
    return repeats * terms * (product * (len(inputs) - 1) + addition * is_summed)


def _name_step(
    network: Network, program: Program, step: Step, names: dict[int, str]
) -> tuple[str, str]:
    sources = ", ".join(names.get(source, str(source)) for source in step.sources)
    return sources, _spell(network, *program.signature(step)[:2])


def _spell(network: Network, inputs: Sequence[Labels], output: Labels) -> str:
    *words, result = (spell(network.names[x] for x in term) for term in (*inputs, output))
    return f"{','.join(words)}->{result}"


def _table(rows: Sequence[Sequence[Any]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows]
