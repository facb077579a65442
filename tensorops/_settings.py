"""The thread count, and what tells users and their builds about this installation."""

import os
from pathlib import Path

import numpy as np
import threadpoolctl

from tensorops import _processors
from tensorops._ext import blas, core
from tensorops._version import __version__

__all__ = ["get_include", "get_num_threads", "set_num_threads", "show_config"]


def get_num_threads() -> int:
    """The most threads that one call uses.

    Returns
    -------
    int
        At first it is TENSOROPS_NUM_THREADS, or else OMP_NUM_THREADS, or else the least of the
        cores that the process may run on, its cgroup's CPU quota and SLURM_CPUS_PER_TASK.

    Examples
    --------
    >>> import tensorops as to
    >>> from threadpoolctl import threadpool_limits
    >>> with threadpool_limits(1):
    ...     to.get_num_threads()
    1
    """
    return core.get_threads()


def set_num_threads(n: int) -> None:
    """Let each call use up to `n` threads. The setting is shared by the whole process.

    Parameters
    ----------
    n : int
        From 1 to 256. It counts the calling thread, and the work that is handed to BLAS.

    Examples
    --------
    >>> import tensorops as to
    >>> before = to.get_num_threads()
    >>> to.set_num_threads(3)
    >>> to.get_num_threads()
    3
    >>> to.set_num_threads(before)
    """
    if isinstance(n, bool) or not isinstance(n, (int, np.integer)):
        raise TypeError(f"set_num_threads: n must be an integer, not {n!r}")
    if not 1 <= n <= core.THREAD_LIMIT:
        raise ValueError(f"set_num_threads: n must be from 1 to {core.THREAD_LIMIT}, not {n}")
    core.set_threads(int(n))


def show_config() -> None:
    """Print the version, the BLAS, the SIMD variant and the thread count.

    Examples
    --------
    >>> import tensorops as to
    >>> to.show_config()  # doctest: +ELLIPSIS
    tensorops ...
    BLAS: ...
    SIMD: ...
    threads: ...
    """
    print(f"tensorops {__version__}")
    print(f"BLAS: {blas.description()}")
    print(f"SIMD: {core.get_variant()} (of {', '.join(core.variants())})")
    shared = "BLAS is held at one" if core.can_hold_blas() else "BLAS runs its own"
    print(f"threads: {get_num_threads()} ({shared})")


def get_include() -> str:
    """The folder of ``tensorops.h``, for modules in C or Cython that call tensorops.

    Returns
    -------
    str
        A path for the compiler's ``-I``, or for an extension's ``include_dirs``.

    Examples
    --------
    >>> import os
    >>> import tensorops as to
    >>> os.listdir(to.get_include())
    ['tensorops.h']
    """
    return str(Path(__file__).with_name("include"))


def count_in(variable: str) -> int:
    """0 unless it is a count. A value that its owner would reject is not ours to refuse."""
    text = os.environ.get(variable, "").split(",")[0].strip()  # OpenMP has one for each nesting
    return int(text) if text.isdecimal() else 0


def default_threads() -> int:
    """What the user asks for, or else the least of what the system grants."""
    own = os.environ.get("TENSOROPS_NUM_THREADS", "").strip()
    if own and not (own.isdecimal() and int(own) > 0):
        raise ValueError(f"TENSOROPS_NUM_THREADS must be a positive integer, not {own!r}")
    if asked := count_in("TENSOROPS_NUM_THREADS") or count_in("OMP_NUM_THREADS"):
        return min(asked, core.THREAD_LIMIT)
    granted = [len(CPUS), count_in("SLURM_CPUS_PER_TASK"), *_processors.cgroup_quotas()]
    return min(core.THREAD_LIMIT, *filter(None, granted))


class PoolController(threadpoolctl.LibController):
    """Shows our pool to threadpoolctl, which looks for the core among the loaded libraries."""

    user_api = internal_api = "tensorops"
    filename_prefixes = (Path(core.__file__).resolve().name.lower(),)
    check_symbols = ("tensorops_api_table",)

    def get_num_threads(self) -> int:
        return get_num_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # Every library gets the same number, so one that the others take must not raise here.
        set_num_threads(
            min(num_threads, core.THREAD_LIMIT) if num_threads > 0 else default_threads()
        )

    def get_version(self) -> str:
        return __version__


CPUS = _processors.usable_cpus()
if _processors.openmp_may_bind():
    core.place_helpers(CPUS)
set_num_threads(default_threads())
threadpoolctl.register(PoolController)
