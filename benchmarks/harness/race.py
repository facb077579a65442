"""Time the contenders on one case, turn by turn."""

from collections.abc import Sequence

from benchmarks.harness.case import Case
from benchmarks.harness.contender import LIMITS, OURS, Entry
from benchmarks.harness.peers import MATMUL
from benchmarks.harness.worker import Worker, WorkerError

# A way runs in the first round, and in later ones, only while it is within this factor of the
# best time in its class. That keeps the rounds short.
FIRST_CUT, LATER_CUT = 1.6, 1.25


class Race:
    """The workers for one thread count. Close it to end their processes."""

    def __init__(self, threads: int, rounds: int) -> None:
        self.threads, self.rounds = threads, rounds
        self.workers: dict[str, Worker] = {}

    def worker(self, name: str) -> Worker:
        return self.workers.setdefault(name, Worker(name, self.threads))

    def run(self, case: Case, names: Sequence[str]) -> dict[str, Entry]:
        case.steps  # noqa: B018 (found once, here, so that all follow the same path)
        expected = self.worker(LIMITS["numpy"]).ask("right_digest", case)
        entries = {}
        for name in names:
            try:
                entries[name] = self.worker(name).ask("enter", case, expected)
            except WorkerError as error:
                entries[name] = Entry(failures={"every way": str(error)})
        for number in range(self.rounds):
            for name, ways in hopefuls(entries, LATER_CUT if number else FIRST_CUT).items():
                self.run_round(name, ways, entries[name])
        return entries

    def run_round(self, name: str, ways: list[str], entry: Entry) -> None:
        try:
            entry.record(self.worker(name).ask("run_round", ways))
        except WorkerError as error:
            entry.seconds.clear()
            entry.failures["every way"] = str(error)

    def close(self) -> None:
        for worker in self.workers.values():
            worker.close()


def hopefuls(entries: dict[str, Entry], cut: float) -> dict[str, list[str]]:
    """The ways still worth timing: those near the best of their class (ours, limits or peers)."""
    classes = {name: (name == OURS, name in LIMITS.values()) for name in entries}
    chosen = {}
    for name, entry in entries.items():
        best = min(entries[rival].best for rival in entries if classes[rival] == classes[name])
        near = entry.ways_within(cut * best)
        # np.matmul has a column of its own, so it is timed in full even when it is far behind.
        if ways := [way for way in entry.seconds if way in near or way == f"{MATMUL} out="]:
            chosen[name] = ways
    return chosen
