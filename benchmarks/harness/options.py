"""The command-line options that choose cases."""

import argparse
from dataclasses import replace

from benchmarks.harness.case import Case
from benchmarks.harness.suites import DTYPES, drawn_cases, scaled, stored_cases, with_beta
from benchmarks.harness.worker import usable_cores


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def positive_float(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"must be a positive number, not {text}")
    return float(text)


def thread_count(text: str) -> int:
    if positive_int(text) > (cores := len(usable_cores())):
        raise argparse.ArgumentTypeError(f"{text} threads need more than the {cores} usable cores")
    return int(text)


def add_thread_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-t", "--threads", nargs="+", type=thread_count, default=[1, 2][: len(usable_cores())],
        metavar="N", help="thread counts (default: 1 and 2)",
    )  # fmt: skip


def add_case_options(parser: argparse.ArgumentParser, suites: list[str]) -> None:
    group = parser.add_argument_group("cases")
    add = group.add_argument
    add("-s", "--suite", nargs="+", choices=suites, default=suites, metavar="NAME",
        help=f"any of: {', '.join(suites)} (default: all)")  # fmt: skip
    add("-k", "--case", nargs="+", default=[""], metavar="TEXT",
        help="keep the cases whose name (number and subscripts) contains any TEXT")  # fmt: skip
    add("--dtype", choices=DTYPES, help="use this dtype in every case")
    add("--beta", type=float, help="use this β in every case that has a C")
    add("--seed", type=int, help="draw cases from this seed in place of the stored ones")
    add("--count", type=positive_int, default=8, help="drawn cases for each suite (default: 8)")
    add("--scale", type=positive_float, help="multiply the number of elements by about this")


def chosen_cases(options: argparse.Namespace) -> list[tuple[str, Case]]:
    """Each case that the options select, with the name of its suite."""
    chosen = [
        (suite, adjusted(case, options))
        for suite in options.suite
        for case in (
            stored_cases(suite)
            if options.seed is None
            else drawn_cases(suite, options.seed, options.count)
        )
        if any(text in case.name for text in options.case)
    ]
    if not chosen:
        raise SystemExit(f"No case in {', '.join(options.suite)} matches {options.case}.")
    return chosen


def adjusted(case: Case, options: argparse.Namespace) -> Case:
    if options.dtype:
        case = replace(case, dtype=options.dtype, operand_dtypes=None)
    if options.beta is not None:
        case = with_beta(case, options.beta)
    return scaled(case, options.scale) if options.scale else case
