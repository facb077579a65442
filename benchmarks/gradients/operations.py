"""The tape's cost for each operation, and the checksum's cost."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.harness.measure import best_times
from benchmarks.harness.tables import duration

Call = Callable[[], object]

ROWS = ((0,), (1,))
REPEATS = 200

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


def operation_rows() -> list[dict[str, str]]:
    return [operation_row(name) for name in OPERATIONS]


def checksum_rows() -> list[dict[str, str]]:
    specs = "ik,kj->ij", "ij,ij->ij"
    return [checksum_row(spec, side) for spec in specs for side in (64, 512, 1024, 1536)]
