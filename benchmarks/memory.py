"""Measure the extra peak memory of add, trace and contract on large operands, beside NumPy."""

import argparse
from contextlib import closing

from tqdm import tqdm

from benchmarks.harness.case import Case
from benchmarks.harness.contender import OURS
from benchmarks.harness.options import add_thread_option, positive_float
from benchmarks.harness.race import Race
from benchmarks.harness.suites import large_cases
from benchmarks.harness.tables import mebibytes, table

SCRATCH_LIMIT = 32 * 2**20  # for each thread


def measure(case: Case, threads: int) -> dict[str, str]:
    # The measured call is its process's first, or scratch kept from before would not be counted.
    with closing(Race(threads, rounds=0)) as race:
        race.worker(OURS).ask("skip_warm_up", case.interface)
        entries = race.run(case, [OURS, "numpy"])
    ours = entries[OURS]
    if ours.failures:
        raise SystemExit(f"tensorops failed on {case.name}: {ours.failures}")
    extra = ours.extra_bytes[ours.best_way]
    if extra is None:
        raise SystemExit("This needs Linux, where a process can reset its peak memory.")
    numpys = (count for count in entries["numpy"].extra_bytes.values() if count is not None)
    return {
        "case": case.name,
        "threads": str(threads),
        "route": ours.route,
        "operands and C": mebibytes(8 * case.elements),
        "ours": mebibytes(extra),
        "within limit": "yes" if extra <= threads * SCRATCH_LIMIT else "NO",
        "NumPy's least": mebibytes(min(numpys, default=None)),
    }


def main(arguments: list[str] | None = None) -> int:
    """Returns 1 if a call took more than the limit."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.memory", description=__doc__)
    parser.add_argument("--mebibytes", type=positive_float, default=500, help="of a large operand")
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    runs = [(case, n) for n in options.threads for case in large_cases(options.mebibytes)]
    rows = [measure(case, threads) for case, threads in tqdm(runs, unit="case", disable=None)]
    print(table(rows))
    print(f"\nThe limit is {mebibytes(SCRATCH_LIMIT)} for each thread.")
    return int(any(row["within limit"] != "yes" for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
