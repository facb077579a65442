"""Measure a program in tensorops and in PyTorch, each in a process of its own."""

import importlib.util
import multiprocessing
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness.measure import PeakMemory, seconds_per_call
from benchmarks.harness.tables import duration, mebibytes, times

# Takes the library's name, a way to run, and sizes. Gives a call that returns a gradient.
Program = Callable[..., Callable[[], Any]]
Sizes = tuple[int, ...]


class Measured(NamedTuple):
    seconds: float
    extra_bytes: int | None
    result: np.ndarray


def _measure(program: Program, library: str, way: str, tiny: Sizes, sizes: Sizes) -> Measured:
    program(library, way, *tiny)()  # so that loading code and starting threads are not counted
    call = program(library, way, *sizes)
    peak = PeakMemory()
    result = np.asarray(call())
    extra = peak.extra_bytes()
    return Measured(seconds_per_call(call, budget=2), extra, result)


def _in_new_process(*arguments: Any) -> Measured:
    """Memory that the allocator kept from an earlier measurement would not be counted."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_measure, arguments)


def row(title: str, program: Program, way: str, tiny: Sizes, sizes: Sizes) -> dict[str, str]:
    """Our time and extra peak memory; and PyTorch's, if it is installed, with the same result."""
    ours = _in_new_process(program, "tensorops", way, tiny, sizes)
    found = {title: way, "time": duration(ours.seconds), "memory": mebibytes(ours.extra_bytes)}
    if not importlib.util.find_spec("torch"):
        return found
    theirs = _in_new_process(program, "torch", way, tiny, sizes)
    tolerance = 1e-6 * abs(theirs.result).max()
    np.testing.assert_allclose(ours.result, theirs.result, rtol=0, atol=tolerance)
    return found | {
        "PyTorch's time": duration(theirs.seconds),
        "PyTorch's memory": mebibytes(theirs.extra_bytes),
        "speed-up": times(theirs.seconds / ours.seconds),
    }
