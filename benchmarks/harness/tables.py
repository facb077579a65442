"""Results as plain text or Markdown."""

from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from benchmarks.harness.contender import Entry
from benchmarks.harness.results import Result, Run, mean_of
from benchmarks.harness.suites import SUITES

FLOOR = 0.85  # the ratio that no case should fall below
MATMUL_FLOOR = 0.9  # and no plain matrix product, against np.matmul
BORROWED = "FOR TUNING ONLY: times marked * come from an earlier run, so the ratios include drift."


def table(rows: Sequence[dict[str, Any]], markdown: bool = False) -> str:
    style = "github" if markdown else "simple"
    return tabulate(rows, headers="keys", tablefmt=style, disable_numparse=True)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}×"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def mebibytes(count: int | None) -> str:
    return "-" if count is None else f"{count / 2**20:.1f} MiB"


def on_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def short_name(name: str, markdown: bool = False) -> str:
    name = name if len(name) <= 32 else f"{name[:31]}…"
    return f"`{name}`" if markdown else name


def case_row(result: Result, markdown: bool, memory: bool) -> dict[str, str]:
    case, peer_name = result.case, result.best_peer
    ours, peer = result.ours, result.entries.get(peer_name or "", Entry())
    mark = "*" if result.borrowed else ""
    dtypes = " × ".join(dict.fromkeys(case.operand_dtypes or [case.dtype]))
    row = {
        "case": short_name(case.name, markdown),
        "dtype": dtypes + (f", β={case.beta:g}" if case.beta else ""),
        "ours": duration(ours.best) if ours.seconds else "FAILED",
        "route": ours.route,
        "best peer": f"{peer_name} {peer.best_way}" if peer.seconds else "-",
        "its time": duration(peer.best) + mark if peer.seconds else "-",
        "ratio": times(result.ratio),
        "of limit": percent(result.share),
    }
    if result.matmul_ratio is not None:
        row["np.matmul"] = times(result.matmul_ratio)
    if memory:
        for column, entry in (("our memory", ours), ("its memory", peer)):
            row[column] = mebibytes(entry.extra_bytes[entry.best_way] if entry.seconds else None)
    return row


def summary_row(suite: str, threads: int, results: list[Result], markdown: bool) -> dict[str, str]:
    scored = [(result.ratio, result.case.name) for result in results if result.ratio is not None]
    mean, target = mean_of(ratio for ratio, _ in scored), SUITES[suite].target
    worst, worst_name = min(scored) if scored else (None, "-")
    plain = [result.matmul_ratio for result in results if result.matmul_ratio is not None]
    slow = sum(ratio < MATMUL_FLOOR for ratio in plain)
    if mean is None or len(scored) < len(results) or any(result.missing for result in results):
        verdict = "incomplete"
    else:
        verdict = "met" if mean >= target else "missed"
    return {
        "suite": suite + ("*" if any(result.borrowed for result in results) else ""),
        "threads": str(threads),
        "cases": str(len(scored)),
        "mean": times(mean),
        "target": f"{times(target)} {verdict}",
        "of limit": percent(mean_of(result.share for result in results)),
        f"under {FLOOR}×": str(sum(ratio < FLOOR for ratio, _ in scored)),
        f"under {MATMUL_FLOOR}× np.matmul": f"{slow} of {len(plain)}" if plain else "-",
        "worst": times(worst),
        "worst case": short_name(worst_name, markdown),
    }


def machine_lines(machine: dict[str, Any]) -> list[str]:
    return [
        f"{machine['cpu']}, {machine['system']}",
        ", ".join(f"{name} {version}" for name, version in machine["versions"].items()),
        f"BLAS: {'; '.join(machine['blas'])}",
    ]


def notes(run: Run) -> list[str]:
    lines = [line for machine in run.machines for line in machine_lines(machine)]
    if missing := sorted({name for result in run.results for name in result.missing}):
        lines.append(f"Missing peers (not installed): {', '.join(missing)}")
    if any(result.borrowed for result in run.results):
        lines.append(BORROWED)
    lines += [
        f"{name} ({way}) failed on {result.suite} {short_name(result.case.name)}: {reason}"
        for result in run.results
        for name, entry in result.entries.items()
        for way, reason in entry.failures.items()
    ]
    return list(dict.fromkeys(lines))


def render(run: Run, markdown: bool = False, memory: bool = False) -> str:
    """A table for each suite and thread count, then the summary and the notes."""
    heading = "### " if markdown else ""
    parts, summary = [], []
    for (suite, threads), results in run.groups().items():
        parts.append(f"{heading}{suite}, {on_threads(threads)}")
        parts.append(table([case_row(result, markdown, memory) for result in results], markdown))
        summary.append(summary_row(suite, threads, results, markdown))
    parts.append(f"{heading}Best peer's time over ours (geometric means)")
    parts.append(table(summary, markdown))
    parts.append("\n".join(f"- {line}" for line in notes(run)))
    return "\n\n".join(parts)
