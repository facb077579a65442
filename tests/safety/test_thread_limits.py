"""The thread count holds on any BLAS, and helpers are not bound where OpenMP binds their caller."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest
from fresh_process import in_fresh_process
from threadpoolctl import threadpool_info, threadpool_limits

import tensorops as to
from tensorops._ext.calls import labelled_plan

PAIR = (0,), (1,)


def share_of_other_threads(A):
    """Of the processor time of some products by BLAS."""
    process, own = time.process_time(), time.thread_time()
    while time.process_time() < process + 0.1:
        to.tensorcontract(A, PAIR, False, A.T.copy(), PAIR, False, (0, 1), backend="blas")
    return 1 - (time.thread_time() - own) / (time.process_time() - process)


@in_fresh_process
def test_blas_runs_on_our_threads_alone():
    A = np.ones((600, 600))
    threadpool_limits(2, "blas")
    to.set_num_threads(1)
    before = threadpool_info()
    # A pool of BLAS spins for a moment when it starts.
    assert any(share_of_other_threads(A) < 0.02 for _ in range(20))
    assert threadpool_info()[: len(before)] == before
    to.set_num_threads(2)
    assert labelled_plan(A, (0, 2), A, (0, 1), A.copy(), (1, 2), backend="blas")["threads"] == 2


BOUND_PROGRAM = """
import ctypes, os
granted = os.sched_getaffinity(0)
{}
import numpy as np
assert len(os.sched_getaffinity(0)) == 1, "OpenMP did not bind this thread"
assert tensorops.get_num_threads() == min(256, len(granted), *tensorops._processors.cgroup_quotas())
tensorops.set_num_threads(2)
before, A = set(os.listdir("/proc/self/task")), np.ones((400, 400))
tensorops.tensorcontract(A, ((0,), (1,)), False, A, ((0,), (1,)), False, (0, 1), backend="native")
(helper,) = map(int, set(os.listdir("/proc/self/task")) - before)
while os.sched_getaffinity(helper) != granted:  # it moves as soon as it first runs
    os.sched_yield()
assert len(os.sched_getaffinity(0)) == 1
"""
# GCC's runtime binds as it is loaded, and LLVM's, which conda puts in its place, on first use.
START_OPENMP = "ctypes.CDLL('libgomp.so.1').omp_get_num_places()"


@pytest.mark.parametrize(
    "imports",
    [
        f"{START_OPENMP}; import tensorops",
        f"import tensorops; {START_OPENMP}",
        f"os.sched_setaffinity(0, granted := {{max(granted)}}); {START_OPENMP}; import tensorops",
    ],
    ids=["OpenMP first", "tensorops first", "confined by the launcher"],
)
def test_openmp_binds_only_the_main_thread(imports):
    program = BOUND_PROGRAM.format(imports)
    limits = ("TENSOROPS_NUM_THREADS", "OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")
    variables = {name: value for name, value in os.environ.items() if name not in limits}
    variables |= {"OMP_PROC_BIND": "true", "OMP_PLACES": "threads"}
    subprocess.run([sys.executable, "-P", "-c", program], env=variables, check=True, timeout=120)


@in_fresh_process
def test_crowded_cores_leave_every_thread_its_affinity():
    A, granted = np.ones((300, 300)), set(sorted(os.sched_getaffinity(0))[:2])
    os.sched_setaffinity(0, granted)
    earlier = set(os.listdir("/proc/self/task"))
    to.set_num_threads(4)
    for _ in range(100):
        product = to.tensorcontract(A, PAIR, False, A, PAIR, False, (0, 1), backend="native")
        np.testing.assert_array_equal(product, 300)
        assert os.sched_getaffinity(0) == granted
    helpers = [int(name) for name in set(os.listdir("/proc/self/task")) - earlier]
    assert len(helpers) == 3
    deadline = time.monotonic() + 30  # a late helper may still be on its way
    while any(os.sched_getaffinity(helper) != granted for helper in helpers):
        assert time.monotonic() < deadline
        time.sleep(0.01)
