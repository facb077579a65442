"""Fit the cost model's weights to the timings of `benchmarks.time_strategies`."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.optimize import least_squares

import tensorops
from benchmarks.cost_model import summary
from benchmarks.harness import ours
from benchmarks.harness.case import Case
from benchmarks.harness.options import positive_int
from tensorops._ext import core, fitted

CALL_SECONDS = 4.5e-7  # in every timing, and in no estimate
HOPELESS = 3.0  # a strategy this many times slower than the best one is left out
SHARPNESS = 20  # of the smooth stand-in for choosing the lowest estimate
# How much each aim counts, beside the errors of a problem's estimates relative to one another.
LEVEL = 0.3  # the error that they share, which only moves the thread count
REGRET = 3.0
CHANGE = 0.6  # a weight stays where it is unless the timings say otherwise


class Timings(NamedTuple):
    arguments: tuple[Case, list[np.ndarray], np.ndarray]  # of `ours.plan`
    seconds: dict[str, float]


def unfilled(shape: tuple[int, ...], dtype: str, seed: int) -> np.ndarray:
    """The shape and strides of a C-ordered array, which is all that a plan looks at."""
    strides = np.dtype(dtype).itemsize * np.cumprod([1, *shape[:0:-1]])[::-1]
    return as_strided(np.empty(1, dtype), shape, strides[: len(shape)])


def read_timings(row: dict[str, Any]) -> Timings:
    case = Case(**row["case"])
    return Timings((case, case.operands(unfilled), case.initial_output(unfilled)), row["seconds"])


def contenders(problem: Timings) -> dict[str, float]:
    """The strategies that are fast, or that the present weights take to be."""
    estimates = {name: estimate(problem, name) for name in problem.seconds}
    best, lowest = min(problem.seconds.values()), min(estimates.values())
    return {
        name: seconds
        for name, seconds in problem.seconds.items()
        if seconds < HOPELESS * best or estimates[name] < HOPELESS * lowest
    }


def estimate(problem: Timings, strategy: str) -> float:
    core.force_strategy(strategy)
    return ours.plan(*problem.arguments)["seconds"] + CALL_SECONDS


def errors(problem: Timings) -> np.ndarray:
    measured = np.log([*problem.seconds.values()])
    estimated = np.log([estimate(problem, name) for name in problem.seconds])
    behind, seems_behind = measured - measured.min(), estimated - estimated.min()
    relevance = np.exp(-2 * np.minimum(behind, seems_behind))
    relevance /= relevance.sum()
    level = relevance @ (estimated - measured)
    chances = np.exp(-SHARPNESS * seems_behind)
    regret = chances @ behind / chances.sum()
    relative = np.sqrt(relevance) * (estimated - measured - level)
    return np.array([*relative, LEVEL * level, REGRET * regret])


def fit(problems: list[Timings], names: list[str], steps: int) -> dict[str, float]:
    """All the weights, with the named ones fitted."""
    start = [fitted.WEIGHTS[name] for name in names]

    def weights(logs: np.ndarray) -> dict[str, float]:
        return fitted.WEIGHTS | dict(zip(names, np.exp(logs) * start, strict=True))

    def residuals(logs: np.ndarray) -> np.ndarray:
        core.set_weights(weights(logs))
        return np.concatenate([*map(errors, problems), CHANGE * logs])

    logs = least_squares(residuals, np.zeros(len(start)), max_nfev=steps, verbose=2).x
    return {name: float(f"{value:.2g}") for name, value in weights(logs).items()}


def regrets(problems: Iterable[Timings]) -> list[float]:
    """For each problem, the time of the strategy with the lowest estimate over the best time."""
    return [
        p.seconds[min(p.seconds, key=lambda name: estimate(p, name))] / min(p.seconds.values())
        for p in problems
    ]


def save(weights: dict[str, float], path: Path) -> None:
    lines = "".join(f'    "{name}": {value:g},\n' for name, value in weights.items())
    path.write_text(f'"""{fitted.__doc__}"""\n\nWEIGHTS: dict[str, float] = {{\n{lines}}}\n')


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_weights", description=__doc__)
    parser.add_argument("timings", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="such as _ext/fitted.py")
    parser.add_argument("--steps", type=positive_int, default=6, help="of the optimiser")
    parser.add_argument(
        "--only", nargs="+", choices=fitted.WEIGHTS, default=[*fitted.WEIGHTS], metavar="WEIGHT",
        help="fit these and keep the rest",
    )  # fmt: skip
    options = parser.parse_args(arguments)
    problems = [read_timings(json.loads(row)) for row in options.timings.read_text().splitlines()]
    if len(problems) < 5:
        parser.error(f"{options.timings} has {len(problems)} problems, and a fit needs at least 5")
    tensorops.set_num_threads(1)  # as when they were timed
    held_out = problems[::5]
    del problems[::5]
    try:
        print(f"Held out, before: {summary(regrets(held_out))}")
        problems = [p._replace(seconds=contenders(p)) for p in problems]
        weights = fit(problems, options.only, options.steps)
        core.set_weights(weights)
        print(f"Held out, after: {summary(regrets(held_out))}")
    finally:
        core.force_strategy(None)
        core.set_weights(fitted.WEIGHTS)
    save(weights, options.output)


if __name__ == "__main__":
    main()
