"""Make the table and the plot again from saved results, without timing anything."""

import argparse
from pathlib import Path

from benchmarks.harness.plot import plot
from benchmarks.harness.results import load
from benchmarks.harness.tables import render


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="JSON", help="later files win")
    parser.add_argument("--markdown", action="store_true", help="print Markdown")
    parser.add_argument("--memory", action="store_true", help="add the extra peak memory")
    parser.add_argument("--plot", type=Path, metavar="IMAGE", help="draw the plot in this file")
    options = parser.parse_args(arguments)
    run = load(options.files)
    print(render(run, options.markdown, options.memory))
    if options.plot:
        plot(run, options.plot)


if __name__ == "__main__":
    main()
