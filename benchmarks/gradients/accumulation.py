"""The gradient of ‖C‖² after many steps of C ← β·C + Aᵢ·B, with thin Aᵢ and B."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.gradients.beside_torch import row
from benchmarks.harness.measure import PeakMemory

IN_PLACE, NEW_ARRAYS = "beside addmm_", "beside einsum"


def program(library: str, way: str, side: int, steps: int) -> Callable[[], np.ndarray]:
    rng = np.random.default_rng(0)
    A, B = rng.standard_normal((steps, side, 8)), rng.standard_normal((8, side))

    def ours(A: Any, B: Any) -> Any:
        C = np.zeros_like(B, shape=(side, side))
        for part in A:
            to.einsum_(C, "ik,kj->ij", part, B, beta=0.9)
        return np.vdot(C, C)

    if library == "tensorops":
        return lambda: to.grad(ours, (0, 1))(A, B)[1]
    import torch

    def theirs() -> np.ndarray:
        left, right = (torch.from_numpy(x).requires_grad_() for x in (A, B))
        C = torch.zeros(side, side, dtype=right.dtype)
        for part in left:
            if way == IN_PLACE:
                C.addmm_(part, right, beta=0.9)
            else:
                C = 0.9 * C + torch.einsum("ik,kj->ij", part, right)
        return torch.autograd.grad(torch.dot(C.view(-1), C.view(-1)), (left, right))[1].numpy()

    return theirs


def rows(side: int = 2048, steps: int = 20) -> list[dict[str, str]]:
    title = f"{steps} updates of a {side} × {side} matrix"
    return [row(title, program, way, (64, 2), (side, steps)) for way in (IN_PLACE, NEW_ARRAYS)]


class Accumulation:
    params = ([10, 40],)
    param_names = ("steps",)

    def setup(self, steps: int) -> None:
        self.call = program("tensorops", IN_PLACE, 2048, steps)

    def time_gradient(self, steps: int) -> None:
        self.call()

    def track_extra_bytes(self, steps: int) -> int | None:
        peak = PeakMemory()
        self.call()
        return peak.extra_bytes()
