"""The thread count, and a report of what the kernels run on."""

import os

import numpy as np

from tensorops._ext import core, openblas
from tensorops._version import __version__

__all__ = ["get_num_threads", "set_num_threads", "show_config"]


def get_num_threads() -> int:
    """The most threads that one call uses."""
    return core.get_threads()


def set_num_threads(n: int) -> None:
    """Let each call use up to `n` threads. The setting is shared by the whole process."""
    if isinstance(n, bool) or not isinstance(n, (int, np.integer)):
        raise TypeError(f"set_num_threads: n must be an integer, not {n!r}")
    if not 1 <= n <= core.THREAD_LIMIT:
        raise ValueError(f"set_num_threads: n must be from 1 to {core.THREAD_LIMIT}, not {n}")
    core.set_threads(int(n))


def show_config() -> None:
    """Print the BLAS, the SIMD variant and the thread count."""
    print(f"tensorops {__version__}")
    print(f"BLAS: {openblas.description()}")
    print(f"SIMD: {core.get_variant()} (of {', '.join(core.variants())})")
    shared = "BLAS is held at one" if core.can_hold_blas() else "BLAS runs its own"
    print(f"threads: {get_num_threads()} ({shared})")


def default_threads() -> int:
    """TENSOROPS_NUM_THREADS, else OMP_NUM_THREADS, else the cores the process may use."""
    own = os.environ.get("TENSOROPS_NUM_THREADS", "").strip()
    if own and not (own.isdecimal() and int(own) > 0):
        raise ValueError(f"TENSOROPS_NUM_THREADS must be a positive integer, not {own!r}")
    # OpenMP takes a count for each level of nesting. A value it would reject is not ours to refuse.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    for text in (own, shared):
        if text.isdecimal() and int(text) > 0:
            return int(text)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


set_num_threads(min(default_threads(), core.THREAD_LIMIT))
