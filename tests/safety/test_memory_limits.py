"""Memory stays flat, and running out of it is a MemoryError. These need the real allocator."""

import contextlib
import os
import resource
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from fresh_process import in_fresh_process
from random_updates import engine_settings, small_integers

import tensorops as to
from tensorops._ext import core

PAIR = (0,), (1,)
MIB = 1 << 20


def process_bytes():
    """The address space in use, and the part that is resident."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return np.array(pages, dtype=np.int64) * resource.getpagesize()


def growth(action, rounds):
    """Of resident memory over `rounds` rounds, after a tenth as many to settle."""
    for index in range(rounds // 10):
        action(-index)
    before = process_bytes()
    for index in range(rounds):
        action(index)
    return (process_bytes() - before)[1]


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (int(process_bytes()[0]) + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@in_fresh_process
def test_flat_over_a_million_calls():
    A, C, single = np.ones((4, 4)), np.ones((4, 4)), np.ones((4, 4), np.float32)
    expression = to.einsum_expression("ij,jk,kl->il", *[A.shape] * 3)

    def ten_calls(index):
        to.tensoradd_(C, A, [1, 0], alpha=float(index), beta=0)
        to.tensorcopy_(C, C, (1, 0))  # copies its input
        to.tensortrace(A, (), PAIR)
        to.tensorcontract_(C, A, PAIR, False, A, PAIR, False, (0, 1), backend="blas")
        to.tensorcontract(A, PAIR, False, single, PAIR, False, (1, 0))  # takes scratch
        to.einsum("ij,jk->ik", A, A.T)
        to.tensordot(A, A, 1)
        expression(A, A, A, out=C)
        to.tensoradd_pullback_(C, np.zeros((4, 4)), A, A, (1, 0), False, 2.0, 1.0)
        with contextlib.suppress(ValueError):
            to.tensoradd_(C, A, (0, index + 10**6))

    assert growth(ten_calls, 100_000) < MIB


@in_fresh_process
def test_flat_over_ever_new_shapes():
    memory = np.ones(10**6)

    def new_layout(index):
        A = np.ndarray((2, 3), buffer=memory, strides=(8 * (index + 50_000), 8))
        to.einsum("ij,kj->ik", A, A)

    for index in range(30_000, 50_000):  # fills the caches
        new_layout(index)
    assert growth(new_layout, 20_000) < 2 * MIB


@in_fresh_process
def test_flat_over_short_lived_threads():
    A, results = np.ones((24, 24)), set()

    def contract():
        results.add(to.tensorcontract(A, PAIR, False, A, PAIR, False, (0, 1))[0, 0])
        results.add(to.einsum("ij,jk,kl->il", A, A, A)[0, 0])

    def four_threads(_index):
        threads = [threading.Thread(target=contract) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    with engine_settings("blas+pack_abc", cache=16384, threads=2):
        four_threads(0)
        before = len(os.listdir("/proc/self/task"))
        assert growth(four_threads, 750) < 2 * MIB
    assert results == {24, 24**2}
    assert len(os.listdir("/proc/self/task")) <= before + 4  # the last four may still be ending


@pytest.mark.parametrize("threads", [1, 4])
@in_fresh_process
def test_update_under_a_cap_is_right_or_writes_nothing(threads):
    """With ever more room: for no scratch, no helper thread, no second BLAS buffer, and all."""
    A, old = small_integers(0, (600, 600)), small_integers(1, (600, 600))
    expected, C, refusals = A @ A + old, old.copy(), []
    with engine_settings("blas+pack_abc", threads=threads):
        for room in (0, 1, 4, 16, 24, 32, 48, 64, 150, 400):
            try:
                with room_for(room * MIB):
                    to.tensorcontract_(C, A, PAIR, False, A, PAIR, False, (0, 1), 1, 1)
            except MemoryError:
                refusals.append(room)
            np.testing.assert_array_equal(C, old if room in refusals else expected)
            C[...] = old
    assert 1 in refusals and 64 not in refusals


@in_fresh_process
def test_first_blas_call_with_no_room_for_threads_or_buffers():
    A = small_integers(0, (600, 600))
    expected, C = A @ A, np.empty_like(A)
    with engine_settings("blas", threads=4), room_for(2 * MIB):
        to.tensorcontract_(C, A, PAIR, False, A, PAIR, False, (0, 1))
    np.testing.assert_array_equal(C, expected)


@in_fresh_process
def test_arrays_that_do_not_fit():
    x, big = np.ones((2,) * 12), small_integers(0, (3000, 3000))
    old, out = big.copy(), x.copy()
    # No label of the intermediate is long enough for slabs.
    i, j, outer_first = range(12), range(12, 24), ["einsum_path", (0, 1), (0, 1)]
    calls = [
        lambda: to.tensorcopy(big, (1, 0)),
        lambda: to.tensorcopy_(big, big, (1, 0)),
        lambda: to.einsum(x, i, x, j, square, [*i, *j], i, out=out, optimize=outer_first),
        lambda: to.tensoradd_vjp_(big, old, (1, 0), active={"beta"}),
    ]
    square = np.broadcast_to(x, (2,) * 24)
    for call in calls:
        with room_for(16 * MIB), pytest.raises(MemoryError):
            call()
        assert np.array_equal(big, old) and np.array_equal(out, x)
    np.testing.assert_array_equal(calls[1](), old.T)
    np.testing.assert_array_equal(calls[2](), 4096 * x)


@pytest.mark.parametrize("limit", [None, 1 << 20, 1 << 22])
@in_fresh_process
def test_einsum_under_a_cap_is_right_or_leaves_out_alone(limit):
    """In slabs or in slices, the last of them short, or whole; then with `out` tracked."""
    A, B = small_integers(0, (4099, 40)), small_integers(1, (40, 2003))
    expected, refusals = (A @ B) @ B.T, 0
    options = {"optimize": [(0, 1), (0, 1)], "memory_limit": limit}

    def attempt(A, out, room):
        try:
            with room_for(room * MIB):
                to.einsum("ij,jk,lk->il", A, B, B, out=out, **options)
        except MemoryError:
            np.testing.assert_array_equal(getattr(out, "value", out), 7)
            return 1
        np.testing.assert_array_equal(getattr(out, "value", out), expected)
        return 0

    for room in (0, 1, 4, 12, 24, 40, 80, 200):
        refusals += attempt(A, np.full(A.shape, 7.0), room)
    assert 0 < refusals < 8
    for room in (0, 4, 24, 200):
        with contextlib.suppress(RuntimeError):  # a tape on which a write has failed cannot go on
            to.grad(lambda A, room=room: 0.0 * attempt(A, np.full_like(A, 7), room))(A)


@in_fresh_process
def test_slices_that_do_not_fit_leave_out_alone():
    v, out = np.broadcast_to(1.0, (2, 30000, 30000)), np.full((), 7.0)
    with room_for(1024 * MIB), pytest.raises(MemoryError):
        to.einsum("aij,aij,aij->", v, v, v, out=out, memory_limit=9 * 10**8)
    assert out == 7


@in_fresh_process
def test_new_shapes_on_a_thread_with_a_small_stack():
    long, square, results = np.ones(4_000_000, "f4")[::2], np.ones((300, 300)), []

    def calls():
        results.append(to.einsum("i->", long))  # a sum in parts, whose plan holds another
        results.append(to.einsum("ij,ij->i", square, square)[0])
        results.append(to.einsum("ij,j->i", square, square[0])[0])
        results.append(to.einsum("ij,kj->ki", square, square)[0, 0])

    threading.stack_size(64 * 1024)
    thread = threading.Thread(target=calls)
    thread.start()
    thread.join()
    assert results == [2_000_000, 300, 300, 300]


@pytest.mark.parametrize("beta", [0, 2])
@in_fresh_process
def test_every_slice_is_planned_before_out_is_written(beta):
    """Two labels have a short last stretch, and one of them is summed."""
    A, B = small_integers(0, (4099, 40)), small_integers(1, (40, 2003))
    out, plans = np.ones_like(A), []
    options = {"optimize": [(0, 1), (0, 1)], "memory_limit": MIB, "beta": beta}

    def look(_number, _frame):  # handlers run between the steps
        if (out[0] != 1).any():
            plans.append(core.cached_plans()[0])

    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
    with to.profile() as profile:
        to.einsum("ij,jk,lk->il", A, B, B, out=out, **options)
    signal.setitimer(signal.ITIMER_REAL, 0)
    assert len(profile.rows) == 8 and set(plans) == {core.cached_plans()[0]}
    np.testing.assert_array_equal(out, beta + (A @ B) @ B.T)
