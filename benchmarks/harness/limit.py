"""The practical limit for a case: a plain GEMM with as many products, or a memcpy as large."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import ModuleType

import numpy as np

from benchmarks.harness.arrays import reused_array
from benchmarks.harness.case import Case

Ways = dict[str, Callable[[], object]]

# Below these, a GEMM's time is that of its call or of moving its arrays, and loops can beat it.
SHORTEST_SIDE = 16
FEWEST_PRODUCTS = 10**6

thread_pool = cache(ThreadPoolExecutor)


def libraries(case: Case) -> list[str]:
    """Those that can set a limit for the case: NumPy has memcpy and OpenBLAS, and PyTorch MKL."""
    if case.products < FEWEST_PRODUCTS or case.twins or case.operand_dtypes:
        return []
    if len(case.inputs) == 2 and min(gemm_extents(case)[1:]) >= SHORTEST_SIDE:
        return ["numpy", "torch"]
    return ["numpy"] if case.is_permutation else []


def ways(case: Case, library: ModuleType, threads: int) -> Ways:
    return memcpy_ways(case, threads) if case.is_permutation else gemm_ways(case, library)


def gemm_extents(case: Case) -> tuple[int, int, int, int]:
    """The batch count, m, n and k."""
    a, b, c = map(set, [*case.inputs, case.output])
    batch, m, n, k = (
        math.prod(case.sizes[label] for label in group)
        for group in (a & b & c, (a - b) & c, (b - a) & c, (a & b) - c)
    )
    return batch, m, n, k


def gemm_ways(case: Case, library: ModuleType) -> Ways:
    batch, m, n, k = gemm_extents(case)

    def matrices(rows: int, columns: int, seed: int) -> object:
        shape = (batch, rows, columns) if batch > 1 else (rows, columns)
        return library.asarray(reused_array(shape, case.dtype, seed))

    A, B, C = matrices(m, k, 1), matrices(k, n, 2), matrices(m, n, 0)
    # On thin shapes it matters which side is the long one.
    At, Bt, Ct = matrices(k, m, 1), matrices(n, k, 2), matrices(n, m, 0)
    matmul = library.matmul
    return {"GEMM": lambda: matmul(A, B, out=C), "GEMMᵀ": lambda: matmul(Bt, At, out=Ct)}


def memcpy_ways(case: Case, threads: int) -> Ways:
    """A copy of as many elements as the case reads."""
    source, target = (reused_array((case.products,), case.dtype, seed) for seed in (1, 0))
    found: Ways = {"memcpy": lambda: np.copyto(target, source)}
    if threads > 1:
        pool = thread_pool(threads)
        targets, sources = np.array_split(target, threads), np.array_split(source, threads)
        found["threaded memcpy"] = lambda: list(pool.map(np.copyto, targets, sources))
    return found
