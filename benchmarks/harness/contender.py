"""One library's side of a race. `main` serves the requests of a `Worker`."""

import importlib
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from resource import RUSAGE_SELF, getrusage
from time import perf_counter
from typing import Any

import numpy as np

from benchmarks.harness import checking, limit, ours, peers
from benchmarks.harness.arrays import OUTPUT_SEED, fill_random, reused_array
from benchmarks.harness.case import Case, Interface
from benchmarks.harness.measure import ROUND_SECONDS, PeakMemory, seconds_per_call

OURS = "tensorops"
# The contenders that set limits, by library. In one process their threads would collide.
LIMITS = {"numpy": "numpy limit", "torch": "torch limit"}


@dataclass
class Entry:
    """A contender's results on one case, each by the name of a way to run it."""

    seconds: dict[str, float] = field(default_factory=dict)
    extra_bytes: dict[str, int | None] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    route: str = ""
    # The part of a way's only call so far that went to the kernel or to other processes. It is no
    # reason to drop the way: pages never touched before can cost many times what they do later.
    doubt: dict[str, float] = field(default_factory=dict)

    @property
    def best_way(self) -> str:
        return min(self.seconds, key=self.seconds.__getitem__)

    @property
    def best(self) -> float:
        return min(self.seconds.values(), default=float("inf"))

    def record(self, times: dict[str, float]) -> None:
        for way, seconds in times.items():
            self.seconds[way] = min(seconds, self.seconds[way])
            self.doubt.pop(way, None)

    def ways_within(self, seconds: float) -> list[str]:
        return [way for way, own in self.seconds.items() if own - self.doubt.get(way, 0) <= seconds]


class Contender:
    def __init__(self, name: str, threads: int) -> None:
        self.name, self.threads = name, threads
        self.ways: dict[str, Callable[[], Any]] = {}
        self.warm: set[Interface] = set()
        self.library = importlib.import_module(name.removesuffix(" limit"))
        if hasattr(self.library, "set_num_threads"):
            self.library.set_num_threads(threads)

    def warm_up(self, interface: Interface) -> None:
        """Pay for lazy imports and thread pools, which could get a good way dropped as slow."""
        if interface not in self.warm:
            self.warm.add(interface)
            case = Case("warm-up", "ab,bc->ca", dict.fromkeys("abc", 96), interface=interface)
            self.enter(case, expected=[])

    def skip_warm_up(self, interface: Interface) -> None:
        self.warm.add(interface)

    def right_digest(self, case: Case) -> checking.Digest:
        return checking.digest(checking.right_answer(case))

    def enter(self, case: Case, expected: checking.Digest) -> Entry:
        """Run each way once, and time those that give the right result."""
        self.warm_up(case.interface)
        self.ways = {}  # frees the last case's arrays
        if self.name in LIMITS.values():
            self.ways = limit.ways(case, self.library, self.threads)
            return Entry(self.run_round(list(self.ways)))
        operands, C = case.operands(reused_array), case.initial_output(reused_array)
        self.ways = (ours.ways if self.name == OURS else peers.PEERS[self.name])(case, operands, C)
        entry = Entry(route=ours.route(case, operands, C) if self.name == OURS else "")
        for way, call in self.ways.items():
            fill_random(C, OUTPUT_SEED)  # or a way that wrote nothing would pass
            try:
                measured = checked_call(call, case, expected)
                entry.seconds[way], entry.doubt[way], entry.extra_bytes[way] = measured
            except Exception as error:
                entry.failures[way] = describe(error)
        # A quick way's first call is mostly cache misses.
        quick = [way for way, seconds in entry.seconds.items() if seconds < ROUND_SECONDS]
        entry.record(self.run_round(quick, ROUND_SECONDS / 3))
        return entry

    def call(self, function: Callable[..., object], *arguments: object) -> object:
        return function(*arguments)

    def run_round(self, ways: list[str], budget: float = ROUND_SECONDS) -> dict[str, float]:
        return {way: seconds_per_call(self.ways[way], budget) for way in ways}


def checked_call(
    call: Callable[[], Any], case: Case, expected: checking.Digest
) -> tuple[float, float, int | None]:
    """The seconds, the doubt in them and the extra bytes of a call. Raises if it is wrong."""
    memory, before, start = PeakMemory(), getrusage(RUSAGE_SELF), perf_counter()
    result = call()
    seconds, after = perf_counter() - start, getrusage(RUSAGE_SELF)
    extra_bytes = memory.extra_bytes()
    doubt = max(seconds - (after.ru_utime - before.ru_utime), after.ru_stime - before.ru_stime)
    arrays = [as_numpy(x) for x in (result if case.interface == "gradient" else [result])]
    if case.interface != "gradient" and not arrays[0].flags.c_contiguous:
        raise ValueError("the result is not C-ordered")
    if not checking.agrees(checking.digest(arrays), expected, case.dtype):
        raise ValueError("wrong result")
    # Freeing the result is part of every later call, so it is part of this one.
    start = perf_counter()
    del result, arrays
    return seconds + perf_counter() - start, doubt, extra_bytes


def as_numpy(array: Any) -> np.ndarray:
    return array.numpy(force=True) if hasattr(array, "detach") else np.asarray(array)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


def serve(contender: Contender, connection: Connection) -> None:
    """Answer each (method, arguments) with (result, None) or (None, what went wrong)."""
    answer: tuple[object, str | None]
    with suppress(EOFError, ConnectionError):  # the other side has gone
        while True:
            method, arguments = connection.recv()
            try:
                answer = getattr(contender, method)(*arguments), None
            except Exception as error:
                answer = None, describe(error)
            connection.send(answer)


def main() -> None:
    name, threads, descriptor = sys.argv[1:]
    serve(Contender(name, int(threads)), Connection(int(descriptor)))
