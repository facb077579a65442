"""The gradient of an expectation value in the angles of a circuit of one and two-qubit gates."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import unitary_group

import tensorops as to
from benchmarks.gradients.beside_torch import row
from benchmarks.harness.measure import PeakMemory

UNITARY = "unitary=True"


def layout(qubits: int, gates: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """For each gate, its qubits and a Hermitian G with G² = 1. The gate is exp(iθG)."""
    rng = np.random.default_rng(0)
    for gate in range(gates):
        axes = rng.choice(qubits, 1 + gate % 2, replace=False).tolist()
        basis = unitary_group.rvs(2 ** len(axes), random_state=rng)
        yield axes, basis * np.resize([1, -1], len(basis)) @ basis.conj().T


def program(library: str, way: str, qubits: int, gates: int) -> Callable[[], np.ndarray]:
    circuit, angles = list(layout(qubits, gates)), np.linspace(0.1, 3, gates)

    def ours(angles: Any) -> Any:
        state = np.zeros((2,) * qubits, complex, like=angles)
        state[(0,) * qubits] = 1
        for angle, (axes, G) in zip(angles, circuit, strict=True):
            gate = np.cos(angle) * np.eye(len(G)) + 1j * np.sin(angle) * G
            to.apply_(state, gate, axes, unitary=True)
        return np.vdot(state[0], state[0]).real

    if library == "tensorops":
        return lambda: to.grad(ours)(angles)
    import torch

    def theirs() -> np.ndarray:
        tracked = torch.from_numpy(angles).requires_grad_()
        state = torch.zeros((2,) * qubits, dtype=torch.complex128)
        state[(0,) * qubits] = 1
        for angle, (axes, G) in zip(tracked, circuit, strict=True):
            gate = angle.cos() * torch.eye(len(G)).double() + 1j * angle.sin() * torch.from_numpy(G)
            outputs = list(range(len(axes)))
            inputs = [axis + len(axes) for axis in outputs]
            state = torch.tensordot(gate.reshape((2, 2) * len(axes)), state, (inputs, axes))
            state = state.movedim(outputs, axes)
        half = state[0].reshape(-1)
        return torch.autograd.grad(torch.vdot(half, half).real, tracked)[0].numpy()

    return theirs


def rows(qubits: int = 20, gates: int = 200) -> list[dict[str, str]]:
    title = f"{gates} gates on a state of {16 * 2**qubits / 2**20:g} MiB"
    return [row(title, program, UNITARY, (14, 4), (qubits, gates))]


class Circuit:
    params = ([20, 200],)
    param_names = ("gates",)

    def setup(self, gates: int) -> None:
        self.call = program("tensorops", UNITARY, 18, gates)

    def time_gradient(self, gates: int) -> None:
        self.call()

    def track_extra_bytes(self, gates: int) -> int | None:
        peak = PeakMemory()
        self.call()
        return peak.extra_bytes()
