"""Time a loop that alternates contractions with np.linalg.svd, against the same loop in NumPy."""

import argparse
from contextlib import closing

import numpy as np

from benchmarks.harness.contender import OURS
from benchmarks.harness.options import add_thread_option, positive_int
from benchmarks.harness.race import Race
from benchmarks.harness.svd_loop import run_loop
from benchmarks.harness.tables import duration, table, times

LIBRARIES = (OURS, "numpy")
LOOP_SECONDS = 0.2


def compare(race: Race, bond: int) -> dict[str, object]:
    best, values = dict.fromkeys(LIBRARIES, float("inf")), {}
    for name in LIBRARIES * race.rounds:
        seconds, values[name] = race.worker(name).ask("call", run_loop, name, bond, LOOP_SECONDS)
        best[name] = min(best[name], seconds)
    np.testing.assert_allclose(values[OURS], values["numpy"], atol=1e-10 * values["numpy"][0])
    return {
        "bond": bond,
        "threads": race.threads,
        "ours": duration(best[OURS]),
        "NumPy": duration(best["numpy"]),
        "ratio": times(best["numpy"] / best[OURS]),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alternating", description=__doc__)
    parser.add_argument("--bond", nargs="+", type=positive_int, default=[32, 128, 256])
    parser.add_argument("--rounds", type=positive_int, default=3)
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    rows = []
    for threads in options.threads:
        with closing(Race(threads, options.rounds)) as race:
            rows += [compare(race, bond) for bond in options.bond]
    print(table(rows))


if __name__ == "__main__":
    main()
