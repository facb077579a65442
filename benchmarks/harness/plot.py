"""Results as a picture: a dot for each case, in a row for each suite."""

from pathlib import Path

import numpy as np

from benchmarks.harness.results import Run, mean_of
from benchmarks.harness.suites import SUITES
from benchmarks.harness.tables import on_threads


def plot(run: Run, path: Path) -> None:
    from matplotlib.figure import Figure

    groups = run.groups()
    suites = list(dict.fromkeys(suite for suite, _ in groups))
    counts = sorted({threads for _, threads in groups})
    figure = Figure(figsize=(9, 1.8 + 0.3 * len(suites) * len(counts)), layout="constrained")
    axes = figure.subplots()
    for (suite, threads), results in groups.items():
        lane, height = counts.index(threads), 0.8 / len(counts)
        middle = suites.index(suite) - 0.4 + (lane + 0.5) * height
        ratios = [result.ratio for result in results if result.ratio is not None]
        spread = middle + np.linspace(-0.3, 0.3, len(ratios)) * height
        axes.scatter(ratios, spread, s=16, color=f"C{lane}", alpha=0.7, label=on_threads(threads))
        if mean := mean_of(ratios):
            axes.plot(mean, middle, "kD", markersize=5, label="geometric mean")
    for row, suite in enumerate(suites):
        axes.vlines(SUITES[suite].target, row - 0.45, row + 0.45, color="C3", label="target")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(suites)), suites)
    axes.set_ylim(len(suites) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)
    borrowed = any(result.borrowed for result in run.results)
    caveat = " (for tuning only: peers from an earlier run)" if borrowed else ""
    axes.set_xlabel(f"best peer's time on the case over tensorops' time{caveat}")
    axes.set_title(run.machines[-1]["cpu"], fontsize=10)
    handles, labels = axes.get_legend_handles_labels()
    legend = dict(sorted(zip(labels, handles, strict=True), key=lambda pair: pair[0]))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=130)
