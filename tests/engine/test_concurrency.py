"""Many calling threads, fork, and the same bits every time."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engine_calls import run_python
from random_updates import CACHES, FAST_TYPES, engine_settings, random_update

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_update

CALLERS = 8


def check_at_once(updates_of, rounds):
    start = threading.Barrier(CALLERS)

    def call(updates):
        start.wait(60)
        for update in updates * rounds:
            update.check()

    with ThreadPoolExecutor(CALLERS) as pool:
        list(pool.map(call, [updates_of(caller) for caller in range(CALLERS)]))


@pytest.mark.parametrize("strategy", [None, "blas+pack_abc"])
@pytest.mark.parametrize("shared", [True, False], ids=["same plans", "different plans"])
def test_many_calling_threads(strategy, shared):
    def updates_of(caller):
        rng = random.Random(0 if shared else caller)
        return [random_update(rng, 60_000, (*FAST_TYPES, "i8")) for _ in range(12)]

    with engine_settings(strategy, cache=16384, threads=3):
        check_at_once(updates_of, 5)


def test_settings_may_change_during_calls():
    done = threading.Event()

    def meddle(rng):
        while not done.wait(0.001):
            to.set_num_threads(rng.randint(1, 4))
            core.set_variant(rng.choice(core.variants()))
            core.plan_for_cache(rng.choice(CACHES) or None)

    with engine_settings(), ThreadPoolExecutor(1) as pool:
        meddler = pool.submit(meddle, random.Random(0))
        try:
            check_at_once(lambda i: [random_update(random.Random(i), 100_000)], 50)
        finally:
            done.set()
        meddler.result()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("cache", [0, 4096])
def test_the_same_bits_whoever_runs_which_tile(threads, cache):
    def results(update, inputs):
        C = np.zeros_like(update.C)
        labelled_update("f", C, update.c, inputs[0], update.a, inputs[1], update.b, real_part=True)
        return C.tobytes()

    def noise(X):
        return None if X is None else np.asarray(values.standard_normal(X.shape), X.dtype)

    values = np.random.default_rng(0)
    for roles in (("ab",), ("a", "a", "ac"), ("ab", "ab", "ac", "bc"), ("abc", "ab", "ac")):
        for seed in range(4):
            update = random_update(random.Random(seed), 200_000, roles=roles)
            inputs = noise(update.A), noise(update.B)
            with engine_settings(cache=cache, threads=threads):
                first = results(update, inputs)
            # The plan is made afresh, and the callers compete for the workers.
            with engine_settings(cache=cache, threads=threads), ThreadPoolExecutor(3) as pool:
                assert set(pool.map(results, [update] * 6, [inputs] * 6)) == {first}


def moved_to(X, offset):
    """A copy that starts `offset` bytes into a cache line."""
    memory = np.empty(X.nbytes + 128, "u1")
    start = -memory.ctypes.data % 64 + offset
    copy = memory[start : start + X.nbytes].view(X.dtype).reshape(X.shape)
    copy[...] = X
    return copy


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_the_same_bits_at_any_address(variant, dtype):
    values = np.random.default_rng(0)
    A, B = (values.random((2, 37, 37)) + 1j * values.random((2, 37, 37))).astype(dtype)

    def results(offset):
        C, D, left, right = (moved_to(X, offset) for X in (A, A, A, B))
        to.einsum_(C, "ij->ij", left, alpha=0.3 + 0.7j)
        to.einsum_(D, "ik,kj->ij", left, right, alpha=0.3 + 0.7j)
        return C.tobytes(), D.tobytes()

    for strategy in core.STRATEGIES:
        with engine_settings(strategy, variant):
            assert len({results(offset) for offset in (0, 8, 16, 48)}) == 1, strategy


FORK = """
import os, signal, threading
import numpy as np
import tensorops as to

ROWS = ((0,), (1,))
A = np.ones((300, 300))

def contract():
    for backend in ("blas", "native"):
        C = to.tensorcontract(A, ROWS, False, A, ROWS, False, (1, 0), backend=backend)
        assert np.all(C == 300)

def fork(depth):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        contract()
        if depth:
            fork(depth - 1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def keep_busy():
    while not done.is_set():
        contract()

to.set_num_threads(3)
contract()
fork(1)
done = threading.Event()
other = threading.Thread(target=keep_busy, daemon=True)
other.start()
for _ in range(10):  # now in the middle of another thread's call
    fork(0)
done.set()
other.join()
contract()
print("finished")
"""


def test_a_forked_child_can_contract():
    result = run_python(FORK)
    assert (result.returncode, result.stdout) == (0, "finished\n"), result.stderr
