"""A loop that alternates between contractions and NumPy's LAPACK, whose threads can collide."""

from collections.abc import Callable
from time import perf_counter

import numpy as np

from benchmarks.harness.arrays import random_array
from tensorops import tensorcontract_

SPIN = 2


def gate_and_split(library: str, bond: int) -> Callable[[], np.ndarray]:
    """A TEBD step: join two sites, apply a gate, and split them. It returns the singular values."""
    left, right = (random_array((bond, SPIN, bond), "float64", seed) for seed in (1, 2))
    gate = random_array((SPIN,) * 4, "float64", 3)
    pair, evolved = np.empty((2, bond, SPIN, SPIN, bond))

    def with_tensorops() -> np.ndarray:
        tensorcontract_(
            pair, left, ((0, 1), (2,)), False, right, ((0,), (1, 2)), False, (0, 1, 2, 3)
        )
        return tensorcontract_(
            evolved, pair, ((0, 3), (1, 2)), False, gate, ((2, 3), (0, 1)), False, (0, 2, 3, 1)
        )

    def with_numpy() -> np.ndarray:
        joined = np.tensordot(left, right, 1)
        return np.tensordot(joined, gate, ((1, 2), (2, 3))).transpose(0, 2, 3, 1)

    contract = {"tensorops": with_tensorops, "numpy": with_numpy}[library]
    return lambda: np.linalg.svd(contract().reshape(bond * SPIN, -1))[1]


def run_loop(library: str, bond: int, seconds: float) -> tuple[float, np.ndarray]:
    """The mean time of a step, not the best, as collisions come and go; and its result."""
    step = gate_and_split(library, bond)
    values, count, start = step(), 0, perf_counter()
    while count < 3 or perf_counter() - start < seconds:
        step()
        count += 1
    return (perf_counter() - start) / count, values
