"""Time every strategy on random problems, on one thread, for `benchmarks.fit_weights`."""

import argparse
import json
import random
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from tqdm import tqdm

import tensorops
from benchmarks.cost_model import race_strategies
from benchmarks.harness.case import Case
from benchmarks.harness.options import positive_int
from benchmarks.harness.suites import scaled, stored_cases, vary

# How often each suite lends its kind of problem. A network lends one of its steps.
SHARES = {
    "contract": 4, "applications": 5, "batched": 5, "permute": 2, "trace": 2, "small": 1,
    "networks": 2,
}  # fmt: skip
MOST_PRODUCTS = 4e9  # bounds the time that one problem takes
ROUND_SECONDS = 0.002


def one_step(network: Case, rng: random.Random) -> Case:
    spec = rng.choice(network.steps).spec
    return replace(network, spec=spec, sizes={x: n for x, n in network.sizes.items() if x in spec})


def with_round_extents(case: Case) -> Case:
    """Whole vectors, and strides that crowd the cache, which odd extents never give."""
    return replace(case, sizes={x: n - n % (8 if n > 8 else 2) for x, n in case.sizes.items()})


def random_problems(seed: int) -> Iterator[Case]:
    rng = random.Random(f"strategies {seed}")
    while True:
        (suite,) = rng.choices(list(SHARES), list(SHARES.values()))
        template = rng.choice(stored_cases(suite))
        if suite == "networks":
            template = one_step(template, rng)
        case = vary(replace(template, interface="einsum"), suite, rng)
        if suite != "small" and rng.random() < 0.6:
            case = scaled(case, 10 ** rng.uniform(-4, 0))
        while case.products > MOST_PRODUCTS:
            case = scaled(case, 0.7)
        yield with_round_extents(case) if rng.random() < 0.3 else case


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.time_strategies", description=__doc__
    )
    parser.add_argument("output", type=Path, help="the file to append to, one line a problem")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=positive_int, default=1500)
    options = parser.parse_args(arguments)
    tensorops.set_num_threads(1)
    problems = islice(random_problems(options.seed), options.count)
    with options.output.open("a") as output:
        for case in tqdm(problems, total=options.count, unit="problem", disable=None):
            entry = race_strategies(case, rounds=3, round_seconds=ROUND_SECONDS)
            print(json.dumps({"case": asdict(case), "seconds": entry.seconds}), file=output)
            output.flush()


if __name__ == "__main__":
    main()
