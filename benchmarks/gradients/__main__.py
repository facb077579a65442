"""Print a table for each part."""

import argparse
from collections.abc import Callable

from benchmarks import gradients
from benchmarks.gradients import accumulation, circuit, growth, ipeps, operations
from benchmarks.harness.tables import table

PARTS: dict[str, Callable[[], list[dict[str, str]]]] = {
    "operations": operations.operation_rows,
    "checksum": operations.checksum_rows,
    "growth": growth.rows,
    "memory": accumulation.rows,
    "circuit": circuit.rows,
    "ipeps": ipeps.rows,
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.gradients", description=gradients.__doc__
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    for name in parser.parse_args(arguments).only:
        print(table(PARTS[name]()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
