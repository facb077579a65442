"""The tape's cost for each operation, the checksum's cost, and peak memory beside PyTorch."""

import argparse
import functools
import importlib.util
import multiprocessing
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.harness.measure import PeakMemory, seconds_per_call
from benchmarks.harness.tables import duration, mebibytes, table

Call = Callable[[], object]

ROWS = ((0,), (1,))
REPEATS = 200
ROUNDS = 7

# Each takes 4 × 4 operands and the running result, and gives the next one.
OPERATIONS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "tensorcontract_": lambda c, a, b: to.tensorcontract_(
        c, a, ROWS, False, b, ROWS, False, (0, 1), 1, 1
    ),
    "tensorcontract": lambda c, a, b: to.tensorcontract(c, ROWS, False, b, ROWS, False, (0, 1)),
    "tensoradd_": lambda c, a, b: to.tensoradd_(c, a, (1, 0)),
    "einsum_": lambda c, a, b: to.einsum_(c, "ik,kj->ij", a, b, beta=1),
    "einsum_, overwriting an input": lambda c, a, b: to.einsum_(c, "ik,kj->ij", c, b),
    "einsum": lambda c, a, b: to.einsum("ik,kj->ij", c, b),
    "c @ b": lambda c, a, b: c @ b,
    "c + a": lambda c, a, b: c + a,
    "c * a": lambda c, a, b: c * a,
    "c / a": lambda c, a, b: c / a,
    "c += a": lambda c, a, b: c.__iadd__(a),
    "np.sqrt(c)": lambda c, a, b: np.sqrt(c),
    "c[::-1]": lambda c, a, b: c[::-1],
}


def operation_loop(name: str, taped: bool) -> Call:
    """REPEATS operations, every one of which the result depends on."""
    operation, a, b = OPERATIONS[name], np.ones((4, 4)), np.full((4, 4), 0.25)

    def loop(a: Any, b: Any) -> Any:
        c = a.copy()
        for _ in range(REPEATS):
            c = operation(c, a, b)
        return c.sum()

    return functools.partial(to.grad(loop, (0, 1)) if taped else loop, a, b)


def checked_program(spec: str, side: int, check: bool) -> Call:
    def program(a: Any, b: Any) -> Any:
        c = to.einsum(spec, a, b)
        return np.vdot(c, c)

    a, b = np.random.default_rng(0).standard_normal((2, side, side))
    return functools.partial(to.grad(program, (0, 1), check=check), a, b)


def accumulation(way: str, side: int, steps: int) -> Call:
    """The gradient of ‖C‖² after `steps` of C ← β·C + Aᵢ·B, with thin Aᵢ and B."""
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((steps, side, 8)), rng.standard_normal((8, side))

    def ours(A: Any, B: Any) -> Any:
        C = np.zeros_like(B, shape=(side, side))
        for part in A:
            to.einsum_(C, "ik,kj->ij", part, B, beta=0.9)
        return np.vdot(C, C)

    if way == "tensorops":
        return lambda: to.grad(ours, (0, 1))(A, B)[1]
    import torch

    def theirs() -> np.ndarray:
        left, right = (torch.from_numpy(x).requires_grad_() for x in (A, B))
        C = torch.zeros(side, side, dtype=right.dtype)
        for part in left:
            if way == "torch addmm_":
                C.addmm_(part, right, beta=0.9)
            else:
                C = 0.9 * C + torch.einsum("ik,kj->ij", part, right)
        return torch.autograd.grad(torch.dot(C.view(-1), C.view(-1)), (left, right))[1].numpy()

    return theirs


class TapeOperation:
    """REPEATS tiny operations, forward and back."""

    params = (list(OPERATIONS),)
    param_names = ("operation",)

    def setup(self, name: str) -> None:
        self.call = operation_loop(name, taped=True)

    def time_loop(self, name: str) -> None:
        self.call()


class Checksum:
    params = (["ik,kj->ij", "ij,ij->ij"], [True, False])
    param_names = ("subscripts", "check")

    def setup(self, spec: str, check: bool) -> None:
        self.call = checked_program(spec, 512, check)

    def time_gradient(self, spec: str, check: bool) -> None:
        self.call()


class Accumulation:
    params = ([10, 40],)
    param_names = ("steps",)

    def setup(self, steps: int) -> None:
        self.call = accumulation("tensorops", 2048, steps)

    def time_gradient(self, steps: int) -> None:
        self.call()

    def peakmem_gradient(self, steps: int) -> None:
        self.call()


def best_times(*calls: Call) -> list[float]:
    """The calls take turns, so that drift affects them alike."""
    rounds = [[seconds_per_call(call) for call in calls] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def operation_row(name: str) -> dict[str, str]:
    plain, taped = best_times(operation_loop(name, False), operation_loop(name, True))
    return {
        "operation on 4 × 4": name,
        "plain": duration(plain / REPEATS),
        "forward and back": duration(taped / REPEATS),
    }


def checksum_row(spec: str, side: int) -> dict[str, str]:
    on, off = best_times(checked_program(spec, side, True), checked_program(spec, side, False))
    return {
        "gradient of ‖einsum‖²": spec,
        "side": str(side),
        "check=False": duration(off),
        "check=True": duration(on),
        "cost": f"{on / off - 1:+.0%}",
    }


def measure_accumulation(way: str, side: int, steps: int) -> tuple[int | None, float, float]:
    """The extra peak memory, the time, and the norm of the gradient."""
    accumulation(way, 64, 2)()  # so that loading code and starting threads are not counted
    call = accumulation(way, side, steps)
    peak = PeakMemory()
    norm = float(np.linalg.norm(np.asarray(call())))
    return peak.extra_bytes(), seconds_per_call(call), norm


def memory_rows(side: int, steps: int) -> list[dict[str, str]]:
    ways = ["tensorops"]
    if importlib.util.find_spec("torch"):
        ways += ["torch addmm_", "torch einsum"]
    # A new process for each, or memory kept from the last would not be counted.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        found = [pool.apply(measure_accumulation, (way, side, steps)) for way in ways]
    np.testing.assert_allclose([norm for _, _, norm in found], found[0][2])
    return [
        {"accumulation loop": way, "extra peak memory": mebibytes(peak), "time": duration(seconds)}
        for way, (peak, seconds, _) in zip(ways, found, strict=True)
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gradients", description=__doc__)
    parts = ["operations", "checksum", "memory"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--side", type=int, default=2048, help="of the accumulated matrix")
    parser.add_argument("--steps", type=int, default=20, help="of the accumulation loop")
    options = parser.parse_args(arguments)
    if "operations" in options.only:
        print(table([operation_row(name) for name in OPERATIONS]), end="\n\n", flush=True)
    if "checksum" in options.only:
        rows = [checksum_row(spec, n) for spec in ("ik,kj->ij", "ij,ij->ij") for n in (64, 512)]
        print(table(rows), end="\n\n", flush=True)
    if "memory" in options.only:
        print(table(memory_rows(options.side, options.steps)))
        print(f"\nC takes {mebibytes(8 * options.side**2)}, and is updated {options.steps} times.")
        if not importlib.util.find_spec("torch"):
            print("PyTorch is not installed.")


if __name__ == "__main__":
    main()
