"""A contender in a process of its own, which is pinned to cores and frozen between requests."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import Pipe
from typing import Any

THREAD_VARIABLES = ("TENSOROPS", "OMP", "OPENBLAS", "MKL", "BLIS", "TBLIS")
SERVE = (sys.executable, "-P", "-c", "from benchmarks.harness.contender import main; main()")
TIMEOUT_SECONDS = 300


class WorkerError(Exception):
    """A request raised, or the process crashed or hung."""


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@contextmanager
def pinned(threads: int) -> Iterator[None]:
    """Processes started inside keep the last `threads` cores, where the system can pin."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = usable_cores()
    os.sched_setaffinity(0, cores[-threads:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def environment(threads: int) -> dict[str, str]:
    """The environment in which every library uses this many threads, and imports are as here."""
    counts = {f"{prefix}_NUM_THREADS": str(threads) for prefix in THREAD_VARIABLES}
    return os.environ | counts | {"PYTHONPATH": os.pathsep.join(sys.path)}


class Worker:
    """Freezing is what keeps an idle library's spinning threads off the cores."""

    def __init__(self, name: str, threads: int) -> None:
        self.name, self.threads = name, threads
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, method: str, *arguments: object) -> Any:
        """Call a method of the `Contender`, starting a process for it if there is none."""
        process = self.process or self.start()
        process.send_signal(signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            if not self.connection.poll(TIMEOUT_SECONDS):
                self.close()
                raise WorkerError(f"no answer in {TIMEOUT_SECONDS} s")
            result, failure = self.connection.recv()
        except (EOFError, ConnectionError):
            status = process.wait()
            self.close()
            raise WorkerError(f"the process ended with status {status}") from None
        process.send_signal(signal.SIGSTOP)
        if failure:
            raise WorkerError(failure)
        return result

    def start(self) -> subprocess.Popen[bytes]:
        self.connection, theirs = Pipe()
        with theirs, pinned(self.threads):
            self.process = subprocess.Popen(
                [*SERVE, self.name, str(self.threads), str(theirs.fileno())],
                env=environment(self.threads),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # If we are killed, the system hangs up on a frozen process in a group of its own.
                process_group=0,
            )
        return self.process

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.connection.close()
            self.process = None
