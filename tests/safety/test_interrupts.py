"""Ctrl-C and other signals during a long call."""

import os
import signal
import time

import numpy as np
import pytest
from fresh_process import in_fresh_process
from long_updates import (
    long_updates,
    matrix_sum,
    press_ctrl_c_soon,
    route_of,
    run,
    signal_soon,
)
from random_updates import engine_settings, small_integers

import tensorops as to


def seconds_until_stopped(call, threads=1, delay=0.03):
    """In processor time for each thread, which a busy machine does not stretch."""
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt):
        press_ctrl_c_soon(delay)
        call()
    return (time.process_time() - start) / threads


def still_works():
    A = small_integers(0, (150, 150))
    return np.array_equal(to.einsum("ik,jk->ji", A, A), np.einsum("ik,jk->ji", A, A))


@pytest.mark.parametrize("threads", [1, 2, 5])
@in_fresh_process
def test_ctrl_c_on_every_route(threads):
    for route, strategy, operands in long_updates():
        with engine_settings(strategy, threads=threads):
            assert route_of(operands) == route
            seconds = seconds_until_stopped(lambda: run(operands), threads)  # noqa: B023
            assert seconds < 1, (route, strategy, seconds)
            if route == "permute":  # this one would end by itself
                assert not operands[0][::1000, ::1000].all()
            assert still_works()


@in_fresh_process
def test_ctrl_c_in_a_series_of_short_updates():
    operands = [np.eye(800)] * 300
    chain = ",".join(chr(256 + i) + chr(257 + i) for i in range(300))
    expression = to.einsum_expression(chain, *[X.shape for X in operands], optimize="greedy")
    with engine_settings(threads=1):  # the delay gets the call past its planning
        assert seconds_until_stopped(lambda: expression(*operands), delay=0.4) < 1.4


@in_fresh_process
def test_nothing_is_written_after_the_interrupt():
    C, _, A, _, _, _ = matrix_sum(300, 10**5)
    with engine_settings(threads=3):
        seconds_until_stopped(lambda: to.einsum_(C, "sik,skj->ij", A, A))
    stopped = C.copy()
    time.sleep(0.2)
    assert np.array_equal(C, stopped) and (A[0] == 1).all()


@pytest.mark.parametrize("strategy", ["blas+pack_abc", "matrix+pack_abc"])
@in_fresh_process
def test_handler_that_calls_tensorops(strategy):
    """The interrupted update goes on, though its plan has left the cache."""
    answers = []

    def handler(_number, frame):
        if frame.f_code is run.__code__:
            to.set_num_threads(5 - to.get_num_threads())
            answers.append(still_works())

    signal.signal(signal.SIGUSR1, handler)
    with engine_settings(strategy, threads=2):
        for count in 20 * 2 ** np.arange(12):  # until it lasts long enough to be interrupted
            operands = matrix_sum(200, count)
            signal_soon(signal.SIGUSR1)
            start = time.monotonic()
            run(operands)
            assert (operands[0] == 200 * count).all()
            if time.monotonic() - start > 0.3 and answers:
                break
    assert answers and all(answers)


@in_fresh_process
def test_child_forked_by_a_handler_does_not_go_on_without_helpers():
    statuses = []

    def handler(_number, _frame):
        if child := os.fork():
            statuses.append(os.waitpid(child, 0)[1])
            raise KeyboardInterrupt
        signal.alarm(20)

    operands = matrix_sum(100, 10**6)
    signal.signal(signal.SIGUSR1, handler)
    with engine_settings(threads=2), pytest.raises(KeyboardInterrupt):
        signal_soon(signal.SIGUSR1)
        try:
            run(operands)
        except RuntimeError as error:
            os._exit(not ("forked" in str(error) and still_works()))
    assert statuses == [0]
