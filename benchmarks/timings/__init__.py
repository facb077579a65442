"""Recorded timings of every strategy, and how well the planner chooses on them.

A recording is a CSV file. Its first line describes the machine, in JSON. Each row is a case, the
best time in microseconds, and each strategy's time over that; a blank was not timed.
"""

import csv
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from benchmarks.harness.case import Case
from tensorops._ext import core

RECORDED = sorted(Path(__file__).parent.glob("*.csv"))
CASE_COLUMNS = ("spec", "sizes", "dtype", "orders", "beta", "twins", "best")


class Timings(NamedTuple):
    case: Case
    problem: tuple[Any, ...]  # as `core.Planner` takes it
    seconds: dict[str, float]
    known: tuple[str, ...]  # the strategies that there were when it was recorded

    def choice(self, planner: core.Planner) -> str:
        chosen = planner.choose(self.problem)
        if chosen in self.known:
            return chosen
        return self.known[np.argmin(planner.estimate(self.problem, self.known))]

    def regret(self, planner: core.Planner) -> float:
        """The choice's time over the best. One that was not timed counts as the worst that was."""
        chosen = self.seconds.get(self.choice(planner), max(self.seconds.values()))
        return chosen / min(self.seconds.values())


class Recording(NamedTuple):
    processor: str
    machine: dict[str, Any]  # the arguments of `core.Planner`
    problems: list[Timings]


def unfilled(shape: tuple[int, ...], dtype: str, seed: int) -> np.ndarray:
    """The shape and strides of a C-ordered array, which is all that a plan looks at."""
    strides = np.dtype(dtype).itemsize * np.cumprod([1, *shape[:0:-1]])[::-1]
    return as_strided(np.empty(1, dtype), shape, strides[: len(shape)])


def as_problem(case: Case) -> tuple[Any, ...]:
    arrays = [*case.operands(unfilled), case.initial_output(unfilled)]
    places = (0, 1, 2) if len(arrays) == 3 else (0, 2)
    strides = {label: [0, 0, 0] for label, extent in case.sizes.items() if extent > 1}
    dtypes: list[str | None] = [None] * 3
    for place, array, term in zip(places, arrays, [*case.inputs, case.output], strict=True):
        dtypes[place] = array.dtype.name
        for label, stride in zip(term, array.strides, strict=True):
            if label in strides:
                strides[label][place] += stride
    axes = [(case.sizes[label], steps) for label, steps in strides.items()]
    return dtypes, case.beta != 0, case.twins, axes


def read_row(row: dict[str, str]) -> Timings:
    spec, sizes, dtype, orders, beta, twins, best = map(row.pop, CASE_COLUMNS)
    extents = dict(zip(sorted(set(spec) - set(",->")), map(int, sizes.split()), strict=True))
    layouts = tuple(orders.split()) or None
    case = Case(spec, spec, extents, dtype, layouts, float(beta), "einsum", twins=bool(twins))
    seconds = {name: 1e-6 * float(best) * float(ratio) for name, ratio in row.items() if ratio}
    return Timings(case, as_problem(case), seconds, tuple(row))


def read(path: Path) -> Recording:
    with path.open(encoding="utf-8", newline="") as file:
        machine = json.loads(file.readline())
        return Recording(machine.pop("processor"), machine, [*map(read_row, csv.DictReader(file))])


def start(path: Path, processor: str, machine: dict[str, Any]) -> None:
    heading = json.dumps({"processor": processor, **machine})
    path.write_text(f"{heading}\n{','.join([*CASE_COLUMNS, *core.STRATEGIES])}\n", encoding="utf-8")


def append(path: Path, case: Case, seconds: dict[str, float]) -> None:
    best = min(seconds.values())
    sizes = " ".join(str(case.sizes[label]) for label in sorted(case.sizes))
    row = [case.spec, sizes, case.dtype, " ".join(case.orders or ()), f"{case.beta:g}"]
    row += ["1" * case.twins, f"{1e6 * best:.4g}"]
    with path.open("r+", encoding="utf-8", newline="") as file:
        names = file.readlines()[1].strip().split(",")[len(CASE_COLUMNS) :]
        row += [f"{seconds[name] / best:.3g}" if name in seconds else "" for name in names]
        csv.writer(file, lineterminator="\n").writerow(row)
