"""Short spellings of the commonest calls."""

import os
import subprocess
import sys
import tracemalloc

import tensorops as to

ROWS = ((0,), (1,))
BLAS_ROUTES = {"gemm", "gemm_loop", "tiled"}


def matmul_(C, A, B, *factors, **options):
    return to.tensorcontract_(C, A, ROWS, False, B, ROWS, False, (0, 1), *factors, **options)


def matmul(A, B, *factors, **options):
    return to.tensorcontract(A, ROWS, False, B, ROWS, False, (0, 1), *factors, **options)


def dot(x, y):
    return to.tensorcontract(x, ((), (0,)), False, y, ((0,), ()), False, ())


def traced_bytes(call):
    """The NumPy and Python memory that the call leaves behind, and the most that it held."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def run_python(code, **variables):
    """Run `code` in a new interpreter, where only the given settings are in the environment."""
    ours = ("TENSOROPS_NUM_THREADS", "TENSOROPS_SIMD", "OMP_NUM_THREADS")
    inherited = {name: value for name, value in os.environ.items() if name not in ours}
    # -P keeps an unbuilt checkout in the working directory from hiding the installed package.
    command = [sys.executable, "-P", "-c", code]
    return subprocess.run(
        command, env=inherited | variables, capture_output=True, text=True, timeout=120
    )
