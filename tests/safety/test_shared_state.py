"""Threads share the caches above the core. On a free-threaded Python they truly run at once."""

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh_process import in_fresh_process
from numpy.testing import assert_array_equal
from random_updates import small_integers

import tensorops as to
from tensorops._ext.calls import CallCache

THREADS = 4


@pytest.fixture(autouse=True)
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def at_once(work):
    start = threading.Barrier(THREADS)

    def run(seat):
        start.wait(60)
        work(seat)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(run, range(THREADS)))


@in_fresh_process
def test_the_import_leaves_the_gil_as_the_build_has_it():
    has_gil = sys._is_gil_enabled() if sys.version_info >= (3, 13) else True
    assert has_gil != bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


def test_a_cache_that_evicts_while_it_is_read():
    cache = CallCache()

    def work(seat):
        for i in range(30_000):
            key = (i + seat) % 7
            found = cache.get(key) or cache.put(key, [key], 16384)
            assert found == [key]

    at_once(work)


def test_new_shapes_in_every_thread():
    def work(_seat):
        for n in range(1, 60):
            A, B = small_integers(n, (n, 3)), small_integers(0, (3, n))
            assert_array_equal(to.einsum("ij,jk,kl->il", A, B, A), A @ B @ A)
            assert_array_equal(to.ncon([A, B], [[-1, 1], [1, -2]]), A @ B)

    at_once(work)


def test_one_expression_and_a_workspace_that_is_cleared():
    workspace = to.Workspace()
    cube = to.einsum_expression("ij,jk,kl->il", *[(6, 6)] * 3)

    def work(seat):
        A = small_integers(seat, (6, 6))
        expected = A @ A @ A
        for i in range(2000):
            assert (cube(A, A, A, workspace=workspace if i % 2 else None) == expected).all()
            if seat == 0 and workspace.nbytes:
                workspace.clear()

    at_once(work)


def test_gradients_with_a_shared_constant():
    M = small_integers(0, (5, 5))

    def loss(x):
        y = to.einsum("ij,jk,k->i", M, M, x)
        y *= 2
        return np.sum(y * x)

    def work(seat):
        for i in range(150):
            x = small_integers(seat * 1000 + i, 5)
            assert_array_equal(to.grad(loss)(x), 2 * (M @ M + (M @ M).T) @ x)

    at_once(work)
