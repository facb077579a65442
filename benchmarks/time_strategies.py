"""Time every strategy on random problems, on one thread, for `benchmarks.fit_weights`."""

import argparse
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tqdm import tqdm

import tensorops
from benchmarks import timings
from benchmarks.cost_model import race_strategies
from benchmarks.harness.case import Case
from benchmarks.harness.machine import cpu_name
from benchmarks.harness.options import positive_int
from benchmarks.harness.suites import SUITES, scaled, stored_cases, vary
from tensorops._ext import core

# How often each suite lends its kind of problem. A network lends one of its steps.
SHARES = {
    "contract": 4, "applications": 5, "batched": 3, "permute": 2, "trace": 1.5, "small": 1,
    "networks": 1, "products": 8, "random": 4, "sums": 3, "symmetric": 1.5,
}  # fmt: skip
MOST_PRODUCTS = 5e8  # bounds the time that one problem takes
ROUND_SECONDS = 5e-4


def one_step(network: Case, rng: random.Random) -> Case:
    spec = rng.choice(network.steps).spec
    return replace(network, spec=spec, sizes={x: n for x, n in network.sizes.items() if x in spec})


def with_round_extents(case: Case) -> Case:
    """Whole vectors, and strides that crowd the cache, which odd extents never give."""
    return replace(case, sizes={x: n - n % (8 if n > 8 else 2) for x, n in case.sizes.items()})


def variation(suite: str, rng: random.Random) -> Case:
    template = rng.choice(stored_cases(suite))
    if suite == "networks":
        template = one_step(template, rng)
    case = vary(template, suite, rng)
    if suite != "small" and rng.random() < 0.7:
        case = scaled(case, 10 ** rng.uniform(-4, 0))
    while case.products > MOST_PRODUCTS:
        case = scaled(case, 0.7)
    return with_round_extents(case) if rng.random() < 0.3 else case


def random_problems(seed: int) -> Iterator[Case]:
    rng = random.Random(f"strategies {seed}")
    drawn = {name: suite.source(rng) for name, suite in SUITES.items() if callable(suite.source)}
    while True:
        (suite,) = rng.choices(list(SHARES), list(SHARES.values()))
        case = next(drawn[suite]) if suite in drawn else variation(suite, rng)
        yield replace(case, interface="einsum")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.time_strategies", description=__doc__
    )
    parser.add_argument("output", type=Path, help="a CSV file; one that exists is continued")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=positive_int, default=2400, help="problems in the end")
    options = parser.parse_args(arguments)
    tensorops.set_num_threads(1)
    if not options.output.exists():
        timings.start(options.output, cpu_name(), core.this_machine())
    earlier = timings.read(options.output)
    if earlier.machine != core.this_machine():
        parser.error(f"{options.output} is for {earlier.machine}, not {core.this_machine()}")
    done = len(earlier.problems)
    problems = islice(random_problems(options.seed), done, options.count)
    for case in tqdm(problems, initial=done, total=options.count, unit="problem", disable=None):
        entry = race_strategies(case, rounds=5, round_seconds=ROUND_SECONDS)
        timings.append(options.output, case, entry.seconds)


if __name__ == "__main__":
    main()
