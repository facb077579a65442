"""SciPy's BLAS is shared with the rest of the process: its thread count, buffers and lock."""

import ctypes
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fresh_process import in_fresh_process, succeeds_in_child
from long_updates import matrix_sum, press_ctrl_c_soon, run, signal_soon
from random_updates import engine_settings, small_integers
from scipy.linalg import cython_blas
from threadpoolctl import ThreadpoolController

import tensorops as to
from tensorops._ext import core

PAIR = (0,), (1,)
# Not the serial OpenBLAS that PySCF loads, whose count is always 1.
BLAS = ThreadpoolController().select(user_api="blas").select(threading_layer="pthreads")


def counts():
    return {library["num_threads"] for library in BLAS.info()}


def multiplies(side=120):
    A = small_integers(side, (side, side))
    C = to.tensorcontract(A, PAIR, False, A, PAIR, False, (0, 1), backend="blas")
    return np.array_equal(C[-1], np.einsum("k,kj->j", A[-1], A))


def start_endless_update():
    """In a daemon thread. Returns once it holds BLAS, which must be at several threads."""
    core.force_strategy("blas")
    threading.Thread(target=run, args=[matrix_sum(300, 10**6)], daemon=True).start()
    while 1 not in counts():
        time.sleep(0.001)


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("threads", [1, 2])
def test_count_after_plain_refused_and_overlapping_calls(count, threads):
    with BLAS.limit(limits=count), engine_settings(cache=16384, threads=threads):
        assert multiplies() and counts() == {count}
        with pytest.raises(ValueError):
            to.tensorcontract(np.eye(2), PAIR, False, np.eye(3), PAIR, False, (0, 1))
        assert counts() == {count}
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(multiplies, range(60, 160)))
        assert counts() == {count}


@in_fresh_process
def test_count_after_interrupted_and_nested_calls():
    during = []

    def handler(_number, _frame):
        during.append(multiplies() and min(counts()))
        BLAS.limit(limits=4)
        raise ZeroDivisionError

    operands = matrix_sum(300, 10**6)
    signal.signal(signal.SIGUSR1, handler)
    BLAS.limit(limits=3)
    with engine_settings("blas", threads=2):
        with pytest.raises(KeyboardInterrupt):
            press_ctrl_c_soon()
            run(operands)
        assert counts() == {3}
        with pytest.raises(ZeroDivisionError):
            signal_soon(signal.SIGUSR1)
            run(operands)
    assert during == [1]
    assert counts() == {4}  # what the user set meanwhile


@in_fresh_process
def test_fork_while_another_thread_is_in_blas():
    def child():
        signal.alarm(30)
        return counts() == {3} and multiplies() and counts() == {3}

    BLAS.limit(limits=3)
    to.set_num_threads(2)
    start_endless_update()
    assert all(succeeds_in_child(child) for _ in range(5))


@pytest.mark.parametrize("threads", [1, 2])
@in_fresh_process
def test_exit_while_a_daemon_thread_is_in_blas(threads):
    """The check is the exit status. OpenBLAS unmaps its buffers a moment before the process ends:
    that moment is stretched here, so that a thread that still used them would surely crash."""
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(200_000), None)
    libc["__cxa_atexit"](ctypes.CDLL(cython_blas.__file__).blas_shutdown, None, None)
    BLAS.limit(limits=2)
    to.set_num_threads(threads)
    start_endless_update()


@in_fresh_process
def test_more_threads_than_openblas_has_buffers():
    """Beyond those it would warn on stderr, and then often crash."""
    A = np.broadcast_to(np.ones((500, 500), np.float32), (256, 500, 500))
    with engine_settings("blas", threads=256):
        assert (to.einsum("bik,bkj->bij", A, A) == 500).all()
