"""Time whole PySCF, quimb and TensorLy jobs with and without `enable()`, and check they agree."""

import argparse
import contextlib
import importlib
import itertools
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness.contender import OURS
from benchmarks.harness.options import add_thread_option, positive_int
from benchmarks.harness.tables import duration, on_threads, table, times
from benchmarks.harness.worker import Worker

PLAIN, TBLIS = "plain", "pytblis"
WATER = "O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587"


def water(basis: str, variant: str) -> Any:
    """PySCF uses pytblis whenever it is installed, so `PLAIN` has to turn it off."""
    from pyscf import gto, lib, scf

    if variant != OURS:
        lib.numpy_helper.EINSUM_BACKEND = TBLIS if variant == TBLIS else None
    return scf.RHF(gto.M(atom=WATER, basis=basis, verbose=0)).run()


def ccsd(variant: str) -> float:
    return water("cc-pvtz", variant).CCSD().run().e_corr


def uccsd(variant: str) -> float:
    return water("aug-cc-pvdz", variant).to_uhf().CCSD().run().e_corr


def ccsdt(variant: str) -> float:
    from pyscf.cc.rccsdt import RCCSDT

    solver = RCCSDT(water("6-31g*", variant))
    solver.einsum_backend = TBLIS if variant == TBLIS else "numpy"
    return solver.run().e_corr


def dmrg(variant: str) -> float:
    import quimb.tensor as qtn

    start = qtn.MPS_rand_state(32, 8, seed=0)
    solver = qtn.DMRG2(qtn.MPO_ham_heis(32), bond_dims=[16, 32, 64, 96], cutoffs=0.0, p0=start)
    solver.solve(tol=0.0, max_sweeps=5, suppress_warnings=True)
    return solver.energy


def peps_norm(variant: str) -> float:
    import quimb.tensor as qtn

    return qtn.PEPS.rand(6, 6, 4, seed=0).make_norm().contract_boundary(max_bond=32, cutoff=0.0)


def circuit(variant: str) -> float:
    import quimb.tensor as qtn

    rng, qubits = np.random.default_rng(0), 20
    gates = qtn.CircuitDense(qubits)
    for layer in range(10):
        for qubit in range(layer % 2, qubits - 1, 2):
            gates.apply_gate("SU4", *rng.uniform(0, 6, 15), qubit, qubit + 1)
    return abs(gates.to_dense()[0, 0])


def tucker(variant: str) -> float:
    from tensorly import decomposition

    tensor = np.random.default_rng(0).random((60, 50, 50, 40))
    options = {"n_iter_max": 15, "tol": 0, "init": "random", "random_state": 0}
    return float(np.linalg.norm(decomposition.tucker(tensor, (8, 6, 6, 6), **options).core))


def parafac(variant: str) -> float:
    from tensorly import decomposition

    tensor = np.random.default_rng(0).random((200, 180, 160))
    options = {"n_iter_max": 15, "tol": 0, "init": "random", "random_state": 0}
    return float(np.linalg.norm(decomposition.parafac(tensor, 24, **options).to_tensor()))


LIBRARIES: dict[str, list[Callable[[str], float]]] = {
    "pyscf": [ccsd, uccsd, ccsdt],
    "quimb": [dmrg, peps_norm, circuit],
    "tensorly": [tucker, parafac],
}
JOBS = {job.__name__: (library, job) for library, jobs in LIBRARIES.items() for job in jobs}


def run_job(name: str, variant: str) -> tuple[float, float, int]:
    """Seconds, the result, and the contractions that tensorops ran."""
    library, job = JOBS[name]
    adapter = importlib.import_module(f"tensorops.adapters.{library}")
    with adapter.enable() if variant == OURS else contextlib.nullcontext() as handle:
        start = time.perf_counter()
        value = job(variant)
        return time.perf_counter() - start, value, handle.calls if handle else 0


def compare(name: str, threads: int, rounds: int) -> dict[str, object]:
    # Under its own name, as the workers cannot find a function of `__main__`.
    remote = importlib.import_module("benchmarks.jobs").run_job
    library = JOBS[name][0]
    variants = [OURS, PLAIN, TBLIS] if library == "pyscf" else [OURS, PLAIN]
    best, values, calls = dict.fromkeys(variants, float("inf")), {}, {}
    with contextlib.ExitStack() as stack:
        workers = {
            x: stack.enter_context(contextlib.closing(Worker(library, threads))) for x in variants
        }
        for x in variants * rounds:
            seconds, values[x], calls[x] = workers[x].ask("call", remote, name, x)
            best[x] = min(best[x], seconds)
    np.testing.assert_allclose(list(values.values()), values[PLAIN], rtol=1e-6)
    return {
        "job": f"{library} {name}",
        "threads": threads,
        "calls": calls[OURS],
        "enabled": duration(best[OURS]),
        "plain": duration(best[PLAIN]),
        "ratio": times(best[PLAIN] / best[OURS]),
        "with pytblis": duration(best[TBLIS]) if TBLIS in best else "-",
        "ratio to it": times(best[TBLIS] / best[OURS] if TBLIS in best else None),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    parser.add_argument("-k", "--job", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--rounds", type=positive_int, default=3, help="the best one counts")
    add_thread_option(parser)
    options = parser.parse_args(arguments)
    rows = []
    for threads, name in itertools.product(options.threads, options.job):
        print(f"{name} on {on_threads(threads)}", file=sys.stderr, flush=True)
        rows.append(compare(name, threads, options.rounds))
    print(table(rows))


if __name__ == "__main__":
    main()
