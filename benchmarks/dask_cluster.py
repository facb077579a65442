"""Contract operands that exceed a local cluster's memory, beside dask.array.einsum.

Each library runs once undisturbed, and once with a worker killed halfway through.
"""

import argparse
import contextlib
import logging
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness.options import positive_float, positive_int
from benchmarks.harness.tables import duration, mebibytes, table

LIBRARIES = ["tensorops", "dask"]
WORKERS = 2
POLL_SECONDS = 0.01
TIMEOUT_SECONDS = 300


class Problem(NamedTuple):
    """Each operand is `blocks` blocks long along the summed label k, and one along the others."""

    subscripts: str
    block: dict[str, int]
    blocks: int


PROBLEMS = {
    "large-blocks": Problem("iak,kja->ij", {"i": 256, "j": 256, "a": 64, "k": 128}, 64),
    "large-result": Problem("ika,kjb->ijab", {"i": 64, "j": 64, "a": 16, "b": 16, "k": 512}, 256),
}


class Outcome(NamedTuple):
    value: np.ndarray | None  # None if the cluster gave up
    seconds: float
    peak_bytes: int


def make_operands(problem: Problem, scale: float) -> list[Any]:
    import dask.array as da

    sizes = problem.block | {"k": problem.block["k"] * max(round(problem.blocks * scale), 1)}
    return [
        da.random.default_rng(seed).random(
            [sizes[x] for x in term], chunks=tuple(problem.block[x] for x in term)
        )
        for seed, term in enumerate(problem.subscripts.split("->")[0].split(","))
    ]


def build(library: str, subscripts: str, operands: list[Any]) -> Any:
    import dask.array as da

    from tensorops.adapters.dask import einsum

    if library == "tensorops":
        return einsum(subscripts, *operands)
    return da.einsum(subscripts, *operands, optimize=True)


def resident_bytes(cluster: Any) -> int:
    import psutil

    total = 0
    for nanny in cluster.workers.values():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += psutil.Process(nanny.pid).memory_info().rss if nanny.pid else 0
    return total


def run(result: Any, memory_limit: int, kill_after: float | None) -> Outcome:
    """Compute on a new cluster, on loopback. A killed worker's nanny starts another."""
    import distributed
    import psutil

    cluster = distributed.LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    with cluster, distributed.Client(cluster) as client:
        client.run(build, "tensorops", "i->", [np.ones(1)])  # imports are not timed
        start, peak = time.perf_counter(), 0
        future = client.compute(result)
        while not future.done() and (elapsed := time.perf_counter() - start) < TIMEOUT_SECONDS:
            if kill_after is not None and elapsed > kill_after:
                psutil.Process(cluster.workers[0].pid).kill()
                kill_after = None
            peak = max(peak, resident_bytes(cluster))
            time.sleep(POLL_SECONDS)
        seconds = time.perf_counter() - start
        try:
            value = future.result() if future.done() else None
        except distributed.KilledWorker:
            value = None
        if kill_after is not None:
            raise SystemExit("The run ended before a worker could be killed; raise --scale.")
    return Outcome(value, seconds, peak)


def compare(
    name: str, libraries: list[str], scale: float, memory_limit: int
) -> list[dict[str, str]]:
    problem = PROBLEMS[name]
    operands = make_operands(problem, scale)
    rows, values = [], []
    for library in libraries:
        print(f"{name} with {library}", file=sys.stderr, flush=True)
        result = build(library, problem.subscripts, operands)
        calm = run(result, memory_limit, None)
        outcomes = {"none": calm, "one": run(result, memory_limit, calm.seconds / 2)}
        for lost, outcome in outcomes.items():
            values += [] if outcome.value is None else [outcome.value]
            rows.append(
                {
                    "problem": name,
                    "operands": mebibytes(sum(operand.nbytes for operand in operands)),
                    "library": library,
                    "workers lost": lost,
                    "time": "FAILED" if outcome.value is None else duration(outcome.seconds),
                    "peak, all workers": mebibytes(outcome.peak_bytes),
                }
            )
    for value in values[1:]:
        np.testing.assert_allclose(value, values[0], rtol=1e-10)
    return rows


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dask_cluster", description=__doc__)
    parser.add_argument("-k", "--problem", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--library", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--scale", type=positive_float, default=1, help="of the sum's length")
    parser.add_argument("--memory", type=positive_int, default=640, help="MiB for each worker")
    options = parser.parse_args(arguments)
    print(f"{WORKERS} workers, each with one thread and {options.memory} MiB")
    for name in options.problem:
        rows = compare(name, options.library, options.scale, options.memory * 2**20)
        print(table(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
