"""The practical limit for a case: a plain GEMM with as many products, or a memcpy as large."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from benchmarks.harness.arrays import reused_array
from benchmarks.harness.case import Case

Ways = dict[str, Callable[[], object]]

thread_pool = cache(ThreadPoolExecutor)


def ways(case: Case, threads: int) -> Ways:
    if len(case.inputs) == 1:
        return memcpy_ways(case, threads)
    return gemm_ways(case) if len(case.inputs) == 2 else {}


def gemm_extents(case: Case) -> tuple[int, int, int, int]:
    """The batch count, m, n and k."""
    a, b, c = map(set, [*case.inputs, case.output])
    batch, m, n, k = (
        math.prod(case.sizes[label] for label in group)
        for group in (a & b & c, a - b, b - a, (a & b) - c)
    )
    return batch, m, n, k


def gemm_ways(case: Case) -> Ways:
    batch, m, n, k = gemm_extents(case)
    A = reused_array((batch, m, k), case.dtype, 1)
    B = reused_array((batch, k, n), case.dtype, 2)
    C = reused_array((batch, m, n), case.dtype, 0)
    # On thin shapes it matters which side is the long one.
    At, Bt, Ct = A.reshape(batch, k, m), B.reshape(batch, n, k), C.reshape(batch, n, m)
    return {"GEMM": lambda: np.matmul(A, B, out=C), "GEMMᵀ": lambda: np.matmul(Bt, At, out=Ct)}


def memcpy_ways(case: Case, threads: int) -> Ways:
    """A copy of as many elements as the case reads."""
    source, target = (reused_array((case.products,), case.dtype, seed) for seed in (1, 0))
    found: Ways = {"memcpy": lambda: np.copyto(target, source)}
    if threads > 1:
        pool = thread_pool(threads)
        targets, sources = np.array_split(target, threads), np.array_split(source, threads)
        found["threaded memcpy"] = lambda: list(pool.map(np.copyto, targets, sources))
    return found
