"""For tests that limit, signal, fork or end their process, or that would hang if they failed."""

import contextlib
import functools
import mmap
import os
import subprocess
import sys

import numpy as np

MAP_NORESERVE = 0x4000  # Linux's; the mmap module has it from Python 3.13


def in_fresh_process(test):
    """Run the test in a new interpreter, which must exit cleanly and keep stderr empty."""

    @functools.wraps(test)
    def launch(**arguments):
        call = f"from {test.__module__} import {test.__name__} as t; t.__wrapped__(**{arguments})"
        finished = subprocess.run(
            [sys.executable, "-X", "faulthandler", "-W", "ignore::DeprecationWarning", "-c", call],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert finished.returncode == 0 and not finished.stderr, finished.stdout + finished.stderr

    return launch


def succeeds_in_child(check):
    """Fork, and tell whether `check()` is true in the child."""
    child = os.fork()
    if not child:
        passed = False
        try:
            passed = check()
        finally:
            os._exit(not passed)
    return os.waitpid(child, 0)[1] == 0


def untouched_zeros(count, dtype, advice=mmap.MADV_NOHUGEPAGE):
    """A vector that takes memory only where it is written, however little the machine has."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize, flags)
    with contextlib.suppress(OSError):  # a kernel without huge pages
        memory.madvise(advice)
    return np.frombuffer(memory, dtype)
