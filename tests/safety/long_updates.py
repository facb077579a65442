"""Calls that take minutes or more on little memory, by the route they take."""

import os
import signal
import threading

import numpy as np
from fresh_process import untouched_zeros
from numpy.lib.stride_tricks import as_strided

from tensorops._ext.calls import labelled_plan, labelled_update


def windows(shape, steps, dtype=float):
    """An array of ones whose elements share memory."""
    memory = np.ones(
        1 + sum((size - 1) * step for size, step in zip(shape, steps, strict=True)), dtype
    )
    return as_strided(memory, shape, [step * memory.itemsize for step in steps])


def square(side):
    return untouched_zeros(side * side, np.float32).reshape(side, side)


def matrix_sum(side, count, dtype=float):
    """The operands of C[i, j] = Σ A[s, i, k]·A[s, k, j]."""
    A = windows((count, side, side), (3, side, 1), dtype)
    return np.zeros((side, side), dtype), (1, 2), A, (0, 1, 3), A, (0, 3, 2)


def long_updates():
    """(route, strategy to force, operands)."""
    big, wide = square(20_000), windows((10**6, 10**6), (1, 1))
    yield "gemm", "blas", (square(20_000), (0, 1), big, (0, 2), big, (2, 1))
    yield "gemm_loop", "blas", matrix_sum(64, 10**6)
    yield "tiled", "blas+pack_abc", matrix_sum(1000, 10**4, complex)
    yield "native", "matrix", matrix_sum(100, 10**6)
    yield "native", "dot", (np.zeros(()), (), wide, (0, 1), wide, (0, 1))
    yield "native", "scalar", matrix_sum(100, 10**6)
    yield "reduce", None, (np.zeros(10**6), (0,), wide, (0, 1))
    yield "permute", None, (square(30_000), (0, 1), windows((30_000,) * 2, (1, 16), "f"), (0, 1))
    yield "general", None, matrix_sum(100, 10**6, np.int64)


def run(operands):
    labelled_update("long update", *operands)


def route_of(operands):
    return labelled_plan(*operands)["route"]


def signal_soon(number, delay=0.03):
    """From another thread, which can only run if the update lets go of the GIL."""
    threading.Timer(delay, os.kill, (os.getpid(), number)).start()


def press_ctrl_c_soon(delay=0.03):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start without it
    signal_soon(signal.SIGINT, delay)
