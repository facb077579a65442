"""The results of a comparison, their scores, and their JSON form."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.harness.case import Case
from benchmarks.harness.contender import LIMITS, OURS, Entry
from benchmarks.harness.peers import MATMUL

NOISE = 1.1  # a limit that is beaten by more than this is none


@dataclass
class Result:
    """Every contender's entry for one case on one thread count."""

    suite: str
    threads: int
    case: Case
    entries: dict[str, Entry]
    missing: list[str] = field(default_factory=list)  # peers that are not installed
    borrowed: bool = False  # whether all but our own times come from an earlier run

    @property
    def key(self) -> str:
        return result_key(self.suite, self.threads, self.case)

    @property
    def ours(self) -> Entry:
        return self.entries[OURS]

    @property
    def best_peer(self) -> str | None:
        timed = [name for name, entry in self.entries.items() if entry.seconds]
        peers = [name for name in timed if name not in (OURS, *LIMITS.values())]
        return min(peers, key=lambda name: self.entries[name].best, default=None)

    @property
    def ratio(self) -> float | None:
        """The best peer's time over ours."""
        return self.speed_against(self.entries[self.best_peer].best) if self.best_peer else None

    @property
    def share(self) -> float | None:
        """Our speed as a share of the faster GEMM's or of memcpy's, where that is a limit."""
        limit = min(self.entries.get(name, Entry()).best for name in LIMITS.values())
        fastest = min(entry.best for entry in self.entries.values())
        return self.speed_against(limit) if limit <= NOISE * fastest else None

    @property
    def matmul_ratio(self) -> float | None:
        """The time of np.matmul over ours, if the case is a plain matrix product."""
        ways = self.entries.get("numpy", Entry()).seconds
        times = [seconds for way, seconds in ways.items() if way.startswith(MATMUL)]
        return self.speed_against(min(times)) if times else None

    def speed_against(self, seconds: float) -> float | None:
        return seconds / self.ours.best if self.ours.seconds else None


@dataclass
class Run:
    machines: list[dict[str, Any]]
    results: list[Result]

    def groups(self) -> dict[tuple[str, int], list[Result]]:
        """The results by suite and thread count."""
        found: dict[tuple[str, int], list[Result]] = {}
        for result in self.results:
            found.setdefault((result.suite, result.threads), []).append(result)
        return found


def result_key(suite: str, threads: int, case: Case) -> str:
    """Equal for two measurements of exactly the same problem."""
    return json.dumps([suite, threads, asdict(case) | {"beta": float(case.beta)}], sort_keys=True)


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None and math.isfinite(value)]
    return geometric_mean(known) if known else None


def save(run: Run, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(run), indent=1) + "\n")


def load(paths: Iterable[Path]) -> Run:
    """The runs in these files as one. Where two hold the same case, the later file wins."""
    machines = []
    results: dict[str, Result] = {}
    for path in paths:
        try:
            stored = json.loads(path.read_text())
            machines += stored["machines"]
            results |= {result.key: result for result in map(read_result, stored["results"])}
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"Cannot read results from {path}: {error!r}") from None
    return Run(machines, list(results.values()))


def read_result(row: dict[str, Any]) -> Result:
    fields: dict[str, Any] = row["case"]
    fields |= {key: tuple(x) for key, x in fields.items() if isinstance(x, list)}
    case = Case(**fields)
    entries = {name: Entry(**entry) for name, entry in row["entries"].items()}
    return Result(row["suite"], row["threads"], case, entries, row["missing"], row["borrowed"])
