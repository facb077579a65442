"""Fit the cost model's weights to recorded timings, for each kind of processor that has some."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from benchmarks import timings
from benchmarks.cost_model import summary
from benchmarks.harness.options import positive_int
from benchmarks.timings import Recording
from tensorops._ext import core, fitted

Weights = dict[str, float]

CALL_SECONDS = 1e-6  # in every timing, and in no estimate
HOPELESS = 2.5  # a strategy that is and seems this many times slower than the best is left out
SHARPNESS = 15  # of the smooth stand-in for choosing the lowest estimate
# How much each aim counts, beside the errors of a problem's estimates relative to one another.
LEVEL = 0.3  # the error that they share, which only moves the thread count
REGRET = 3.0
CHANGE = 0.5  # a weight stays near its first guess unless the timings say otherwise

# Every fit starts here, so that its result depends on the recordings alone.
FIRST_GUESS: Weights = {
    "kernel_call": 30, "ragged_end": 1, "block": 7, "block_store": 1, "multiply_add": 0.15,
    "operand_load": 0.2, "term_latency": 1, "unaligned_load": 0.2, "scattered_row": 0.2,
    "new_page": 0.3, "aliased": 0.2, "long_sides": 0.2, "run": 2, "run_vector": 2, "square": 2,
    "square_vector": 2, "element": 0.9, "term": 0.5, "vector_load": 0.3, "dot_result": 4,
    "scalar_load": 0.09, "lone_element": 3, "scalar_group": 0.8, "blas_setup": 300, "blas_call": 60,
    "blas_multiply_add": 0.17, "blas_packed_element": 0.2, "blas_packed_byte": 0.06,
    "blas_stored_byte": 0.03, "blas_small_dot": 1, "gemv_byte": 0.02, "gemv_column": 0.8,
    "shared_cache": 9, "near_byte": 0.01, "far_byte": 0.06, "write": 0.4, "streamed_byte": 0.01,
    "streamed_ends": 10, "unfetched_run": 3, "tiled_memory": 1.5, "matrix_unhidden": 0.5,
    "blas_unhidden": 0.8,
}  # fmt: skip


class Errors:
    """How far some weights are from explaining a recording."""

    def __init__(self, recording: Recording, weights: Weights) -> None:
        self.machine, self.contenders = recording.machine, []
        planner, measured = core.Planner(**self.machine, weights=weights), []
        for _, problem, seconds, _ in recording.problems:
            times = np.array([*seconds.values()])
            estimates = np.array(planner.estimate(problem, seconds)) + CALL_SECONDS
            near = np.minimum(times / times.min(), estimates / estimates.min()) < HOPELESS
            near &= np.isfinite(estimates)
            self.contenders.append((problem, np.array([*seconds])[near].tolist()))
            measured.append(np.log(times[near]))
        self.counts = [len(times) for times in measured]
        self.starts = np.cumsum([0, *self.counts[:-1]])
        self.measured = np.concatenate(measured)

    def each(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        return reduction.reduceat(values, self.starts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.counts)

    def __call__(self, weights: Weights) -> np.ndarray:
        planner = core.Planner(**self.machine, weights=weights)
        seconds = np.concatenate([planner.estimate(*each) for each in self.contenders])
        estimated, measured = np.log(seconds + CALL_SECONDS), self.measured
        behind = measured - self.spread(self.each(np.minimum, measured))
        seems_behind = estimated - self.spread(self.each(np.minimum, estimated))
        relevance = np.exp(-2 * np.minimum(behind, seems_behind))
        relevance /= self.spread(self.each(np.add, relevance))
        level = self.each(np.add, relevance * (estimated - measured))
        chances = np.exp(-SHARPNESS * seems_behind)
        regret = self.each(np.add, chances * behind) / self.each(np.add, chances)
        relative = np.sqrt(relevance) * (estimated - measured - self.spread(level))
        return np.concatenate([relative, LEVEL * level, REGRET * regret])


def fit(recordings: list[Recording], names: list[str], steps: int) -> Weights:
    """All the weights, with the named ones fitted."""
    start = np.array([FIRST_GUESS[name] for name in names])

    def weights(logs: np.ndarray) -> Weights:
        return FIRST_GUESS | dict(zip(names, np.exp(logs) * start, strict=True))

    def residuals(logs: np.ndarray, parts: list[Errors]) -> np.ndarray:
        return np.concatenate([*(errors(weights(logs)) for errors in parts), CHANGE * logs])

    logs = np.zeros(len(names))
    for _ in range(2):  # the first round changes which strategies seem hopeless
        parts = [Errors(recording, weights(logs)) for recording in recordings]
        logs = least_squares(residuals, logs, max_nfev=steps, args=(parts,)).x
    return {name: float(f"{value:.2g}") for name, value in weights(logs).items()}


def split(recording: Recording) -> tuple[Recording, Recording]:
    """The problems to fit on, and every fifth one, which is kept to judge the fit."""
    used = [problem for number, problem in enumerate(recording.problems) if number % 5]
    return recording._replace(problems=used), recording._replace(problems=recording.problems[::5])


def regrets(recording: Recording, weights: Weights | None = None) -> list[float]:
    planner = core.Planner(**recording.machine, weights=weights)
    return [problem.regret(planner) for problem in recording.problems]


def save(by_kind: dict[str, Weights], path: Path) -> None:
    lines = [f'"""{fitted.__doc__}"""', "", "WEIGHTS: dict[str, dict[str, float]] = {"]
    for kind, weights in sorted(by_kind.items()):
        rows = [f'        "{name}": {value:g},' for name, value in weights.items()]
        lines += [f'    "{kind}": {{', *rows, "    },"]
    path.write_text("\n".join([*lines, "}\n"]))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit_weights", description=__doc__)
    add = parser.add_argument
    add("timings", type=Path, nargs="*", default=timings.RECORDED,
        help="from benchmarks.time_strategies (default: all in benchmarks/timings/)")  # fmt: skip
    add("-o", "--output", type=Path, required=True, help="such as _ext/fitted.py")
    add("--steps", type=positive_int, default=10, help="of the optimiser, in each of two rounds")
    add("--only", nargs="+", choices=FIRST_GUESS, default=[*FIRST_GUESS], metavar="WEIGHT",
        help="fit these, and leave the rest at their first guesses")  # fmt: skip
    options = parser.parse_args(arguments)
    by_kind = defaultdict(list)
    for path in options.timings:
        recording = timings.read(path)
        if len(recording.problems) < 5:
            parser.error(f"{path} has {len(recording.problems)} problems, and a fit needs 5")
        by_kind[recording.machine["kind"]].append(split(recording))
    found = dict(fitted.WEIGHTS)
    for kind, halves in by_kind.items():
        found[kind] = fit([used for used, _ in halves], options.only, options.steps)
        for used, held_out in halves:
            print(f"{used.processor}, fitted on: {summary(regrets(used, found[kind]))}")
            print(f"{used.processor}, held out: {summary(regrets(held_out, found[kind]))}")
    save(found, options.output)


if __name__ == "__main__":
    main()
