"""Time tensorops against the fastest of its peers on each case."""

import argparse
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from benchmarks.harness import limit
from benchmarks.harness.case import Case
from benchmarks.harness.contender import LIMITS, OURS
from benchmarks.harness.machine import describe_machine
from benchmarks.harness.options import (
    add_case_options,
    add_thread_option,
    chosen_cases,
    positive_int,
)
from benchmarks.harness.plot import plot
from benchmarks.harness.race import Race
from benchmarks.harness.results import Result, Run, load, result_key, save
from benchmarks.harness.suites import SUITES
from benchmarks.harness.tables import render, short_name, times


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    add_case_options(parser, list(SUITES))
    add_thread_option(parser)
    add = parser.add_argument
    add("--rounds", type=positive_int, default=3, help="rounds after the checked call (default: 3)")
    add("--peers-from", nargs="+", type=Path, default=[], metavar="JSON",
        help="for tuning: time only tensorops, and take the rest from earlier runs")  # fmt: skip
    add("--memory", action="store_true", help="show the extra peak memory (as --scale does)")
    add("--no-plot", action="store_true", help="do not draw the plot beside the results")
    add("-o", "--output", type=Path, metavar="JSON", help="default: a new file in bench-results/",
        default=Path("bench-results", f"{datetime.now():%Y%m%d-%H%M%S}.json"))  # fmt: skip
    options = parser.parse_args(arguments)
    if options.output.resolve() in [path.resolve() for path in options.peers_from]:
        parser.error(f"--output would overwrite {options.output}, which --peers-from reads")
    return options


def measure(race: Race, suite: str, case: Case, earlier: dict[str, Result]) -> Result:
    """A case that the earlier results lack is raced in full."""
    if old := earlier.get(result_key(suite, race.threads, case)):
        entries = old.entries | race.run(case, [OURS])
        return Result(suite, race.threads, case, entries, old.missing, borrowed=True)
    missing = [peer for peer in SUITES[suite].peers if find_spec(peer) is None]
    present = [peer for peer in SUITES[suite].peers if peer not in missing]
    limits = [LIMITS[library] for library in limit.libraries(case) if library not in missing]
    return Result(suite, race.threads, case, race.run(case, [OURS, *present, *limits]), missing)


def measure_all(options: argparse.Namespace) -> Iterator[Result]:
    cases = chosen_cases(options)
    earlier = {result.key: result for result in load(options.peers_from).results}
    with tqdm(total=len(cases) * len(options.threads), unit="case", disable=None) as progress:
        for threads in options.threads:
            with closing(Race(threads, options.rounds)) as race:
                for suite, case in cases:
                    result = measure(race, suite, case, earlier)
                    latest = f"{suite} {short_name(case.name)} {times(result.ratio)}"
                    progress.set_postfix_str(latest, refresh=False)
                    progress.update()
                    yield result


def main(arguments: list[str] | None = None) -> int:
    """Returns 1 if tensorops failed on a case or the run was interrupted."""
    options = parse(arguments)
    run, interrupted = Run([describe_machine()], []), False
    try:
        for result in measure_all(options):
            run.results.append(result)
            save(run, options.output)
    except KeyboardInterrupt:
        interrupted = True
    if run.results:
        print(render(run, memory=options.memory or options.scale is not None))
        print(f"\nResults{' up to the interruption' if interrupted else ''}: {options.output}")
        if not options.no_plot:
            plot(run, options.output.with_suffix(".png"))
            print(f"Plot: {options.output.with_suffix('.png')}")
    return int(interrupted or any(result.ours.failures for result in run.results))


if __name__ == "__main__":
    raise SystemExit(main())
