"""The processors that this process may use, and how much of them it has been granted."""

import ctypes
import math
import os
from collections.abc import Iterator
from pathlib import Path

from threadpoolctl import ThreadpoolController

# Any of these can make an OpenMP runtime bind the main thread to one core, as soon as it is loaded.
BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
MEMBERSHIPS = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def openmp_may_bind() -> bool:
    return any(os.environ.get(name) for name in BINDING_VARIABLES)


def usable_cpus() -> set[int]:
    """Those of this thread, and those that it had before OpenMP bound it."""
    every = set(range(os.cpu_count() or 1))
    cpus = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else every
    if openmp_may_bind() and cpus != every:
        for runtime in ThreadpoolController().select(user_api="openmp").lib_controllers:
            cpus.update(openmp_places(runtime.dynlib))
    return cpus


def openmp_places(runtime: ctypes.CDLL) -> Iterator[int]:
    """The processors that the runtime binds its threads to. It keeps to those that it was given."""
    for place in range(
        runtime.omp_get_num_places() if hasattr(runtime, "omp_get_num_places") else 0
    ):
        cpus = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, cpus)
        yield from cpus


def cgroup_quotas() -> Iterator[int]:
    """The CPU quotas of this process's control groups and of their ancestors, in whole cores."""
    for line in read_or_empty(MEMBERSHIPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 names no controllers. A container sees its own group at the top.
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            texts = [read_or_empty(CGROUPS / controllers / folder / file) for file in files]
            match " ".join(texts).split():
                case [quota, period] if quota.isdecimal():  # "max" or -1 is no limit
                    yield math.ceil(int(quota) / int(period))


def read_or_empty(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
