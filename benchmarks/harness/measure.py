"""The time and the memory that a call takes."""

import math
import re
import tracemalloc
from collections.abc import Callable
from itertools import repeat
from pathlib import Path
from time import perf_counter

ROUND_SECONDS = 0.015
BATCH_SECONDS = 2e-4  # long enough to hide the clock's own cost


def seconds_per_call(call: Callable[[], object], budget: float = ROUND_SECONDS) -> float:
    """The best mean over batches of calls, made for `budget` seconds but at least once."""
    best, calls, deadline = math.inf, 1, perf_counter() + budget
    while True:
        start = perf_counter()
        for _ in repeat(None, calls):
            call()
        end = perf_counter()
        best = min(best, (end - start) / calls)
        if end >= deadline:
            return best
        if end - start < BATCH_SECONDS:
            calls *= 2


class PeakMemory:
    """How far the resident memory rises above its level now. Only Linux can tell."""

    def __init__(self) -> None:
        try:
            Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        except OSError:
            self.start = None
        else:
            self.start = status_bytes("VmRSS")

    def extra_bytes(self) -> int | None:
        return None if self.start is None else max(status_bytes("VmHWM") - self.start, 0)


def allocated_bytes(call: Callable[[], object]) -> int:
    """The peak of NumPy's arrays. Resident memory would hide what the allocator reuses."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def status_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def best_times(*calls: Callable[[], object], rounds: int = 7) -> list[float]:
    """The calls take turns, so that drift affects them alike."""
    found = [[seconds_per_call(call) for call in calls] for _ in range(rounds)]
    return [min(times) for times in zip(*found, strict=True)]
