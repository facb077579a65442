"""Judge the planner: the time of the plan it chooses over that of the best forced strategy."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import geometric_mean

from tqdm import tqdm

import tensorops
from benchmarks.harness import ours
from benchmarks.harness.arrays import reused_array
from benchmarks.harness.case import Case
from benchmarks.harness.contender import Entry
from benchmarks.harness.measure import ROUND_SECONDS, seconds_per_call
from benchmarks.harness.options import (
    add_case_options,
    add_thread_option,
    chosen_cases,
    positive_float,
    positive_int,
)
from benchmarks.harness.race import FIRST_CUT
from benchmarks.harness.tables import duration, on_threads, short_name, table, times
from tensorops._ext import core

SUITES = ["contract", "applications", "permute", "trace", "batched", "small"]
BAD_CHOICE = 1.25
# Some strategies take minutes where they do not belong. Trusting the model's own estimate to
# leave one out is circular, so it has to be this many times the best measured time.
PATIENCE = 3.0


@contextmanager
def forced(strategy: str) -> Iterator[None]:
    core.force_strategy(strategy)
    try:
        yield
    finally:
        core.force_strategy(None)


def race_strategies(
    case: Case, rounds: int, patience: float = PATIENCE, round_seconds: float = ROUND_SECONDS
) -> Entry:
    """The time of each strategy that applies. The entry's route is the planner's own choice."""
    operands, C = case.operands(reused_array), case.initial_output(reused_array)
    (call,) = ours.ways(case, operands, C).values()
    entry = Entry(route=ours.plan(case, operands, C)["strategy"])
    hopefuls = list(core.STRATEGIES)
    for _ in range(rounds):
        for strategy in dict.fromkeys([entry.route, *hopefuls]):
            with forced(strategy):
                plan = ours.plan(case, operands, C)
                if plan["strategy"] == strategy and plan["seconds"] < patience * entry.best + 3e-4:
                    seconds = seconds_per_call(call, round_seconds)
                    entry.seconds[strategy] = min(seconds, entry.seconds.get(strategy, seconds))
        # A quick call's first time is mostly cache misses, so it is no reason to drop it.
        hopefuls = entry.ways_within(FIRST_CUT * entry.best + 1e-4)
    return entry


def regret(entry: Entry) -> float:
    return entry.seconds[entry.route] / entry.best


def row(suite: str, case: Case, entry: Entry) -> dict[str, str]:
    return {
        "suite": suite,
        "case": short_name(case.name),
        "dtype": case.dtype,
        "β": f"{case.beta:g}",
        "chosen": entry.route,
        "best": entry.best_way,
        "chosen/best": times(regret(entry)),
        "chosen's time": duration(entry.seconds[entry.route]),
        "raced": str(len(entry.seconds)),
    }


def summary(regrets: list[float]) -> str:
    return (
        f"geometric mean {times(geometric_mean(regrets))}, worst {times(max(regrets))}, "
        f"{sum(ratio > BAD_CHOICE for ratio in regrets)} of {len(regrets)} above {BAD_CHOICE}×"
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cost_model", description=__doc__)
    add_case_options(parser, SUITES)
    add_thread_option(parser)
    parser.add_argument("--rounds", type=positive_int, default=3)
    parser.add_argument(
        "--patience", type=positive_float, default=PATIENCE,
        help="skip a strategy estimated at this many times the best time (default: %(default)g)",
    )  # fmt: skip
    options = parser.parse_args(arguments)
    cases = chosen_cases(options)
    for threads in options.threads:
        tensorops.set_num_threads(threads)
        progress = tqdm(cases, unit="case", disable=None)
        entries = [race_strategies(case, options.rounds, options.patience) for _, case in progress]
        print(table([row(*chosen, entry) for chosen, entry in zip(cases, entries, strict=True)]))
        print(f"\nChosen over best, {on_threads(threads)}: {summary([*map(regret, entries)])}\n")


if __name__ == "__main__":
    main()
