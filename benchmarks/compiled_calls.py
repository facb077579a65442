"""Time small products through the C API beside a direct dgemm, from one caller and from several."""

import argparse
import ctypes
import os
import subprocess
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from time import perf_counter
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import tensorops
from benchmarks.harness.tables import duration, table, times
from tensorops._ext import blas

WAYS = ("dgemm", "plan", "update")


def compile_loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "loops.so"))
        includes = [f"-I{tensorops.get_include()}", f"-I{sysconfig.get_path('include')}"]
        source = Path(__file__).with_suffix(".c")
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", *includes, source, "-o", library], check=True
        )
        ctypes.PyDLL(library).connect_to(blas.function("dgemm_"))
        return ctypes.CDLL(library)


def seconds_per_product(loop: Any, side: int, pool: ThreadPoolExecutor, callers: int) -> float:
    """Of the slowest of so many callers, who start together and have arrays of their own."""
    count = max(1, int(3e8 / (side**3 + 4000)))
    start = Barrier(callers)

    def call(seed: int) -> float:
        c, a, b = np.random.default_rng(seed).random((3, side, side))
        addresses = [ctypes.c_void_p(array.ctypes.data) for array in (c, a, b)]
        start.wait()
        began = perf_counter()
        code = loop(side, *addresses, count)
        seconds = perf_counter() - began
        if code or not np.allclose(c, a @ b):
            raise RuntimeError(f"{loop.__name__} failed at side {side}, with code {code}")
        return seconds / count

    return max(pool.map(call, range(callers)))


def measure(loops: ctypes.CDLL, side: int, callers: int, rounds: int) -> dict[str, str]:
    entries = [(way, count) for way in WAYS for count in (1, callers)]
    with ThreadPoolExecutor(callers) as pool:
        seconds = [
            [seconds_per_product(loops[f"by_{way}"], side, pool, count) for way, count in entries]
            for _ in range(rounds)
        ]
    best = dict(zip(entries, np.min(seconds, axis=0), strict=True))
    return {
        "side": str(side),
        **{way: duration(best[way, 1]) for way in WAYS},
        "plan / dgemm": times(best["plan", 1] / best["dgemm", 1]),
        **{f"{way} gain": times(callers * best[way, 1] / best[way, callers]) for way in WAYS},
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compiled_calls", description=__doc__
    )
    parser.add_argument("--sides", type=int, nargs="+", default=[2, 4, 8, 16, 32, 64, 128])
    parser.add_argument("--callers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args(arguments)
    loops = compile_loops()
    with threadpool_limits(1):
        rows = [measure(loops, side, options.callers, options.rounds) for side in options.sides]
    print(table(rows))
    print(f"\nA gain is the products a second of {options.callers} callers over those of one.")


if __name__ == "__main__":
    main()
