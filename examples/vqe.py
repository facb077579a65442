"""The ground state of the transverse-field Ising chain, by a variational circuit.

    python examples/vqe.py [--qubits 10] [--layers 5] [--field 1.0]

H = −Σ ZᵢZᵢ₊₁ − h·Σ Xᵢ on a ring. Each layer of the circuit evolves under the bonds and then under
the field, by angles that L-BFGS finds. Gates overwrite the one state vector, and the backward pass
undoes them, so the memory does not grow with the depth.
"""

import argparse
import itertools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, minimize
from scipy.sparse.linalg import eigsh

from tensorops import apply_, value_and_grad

X, Z = np.array([[0.0, 1], [1, 0]]), np.diag([1.0, -1])
ZZ = np.kron(Z, Z)


def terms(qubits: int) -> tuple[tuple[np.ndarray, list[list[int]]], ...]:
    """The bonds and the field: each an operator, and the places where it acts."""
    ring = range(qubits)
    return (ZZ, [[i, (i + 1) % qubits] for i in ring]), (X, [[i] for i in ring])


def prepare(angles: Any, qubits: int) -> Any:
    state = np.ones((2,) * qubits, complex, like=angles)
    state *= 2 ** (-qubits / 2)
    for angle, (pauli, places) in zip(angles, itertools.cycle(terms(qubits))):
        gate = np.cos(angle) * np.eye(len(pauli)) + 1j * np.sin(angle) * pauli
        for axes in places:
            apply_(state, gate, axes, unitary=True)
    return state


def energy(angles: Any, qubits: int, field: float) -> Any:
    state = prepare(angles, qubits)
    image = np.zeros_like(state)  # H·state
    for weight, (pauli, places) in zip((1, field), terms(qubits), strict=True):
        for axes in places:
            image -= apply_(state.copy(), weight * pauli, axes)
    return np.vdot(state, image).real


def exact_energy(qubits: int, field: float) -> float:
    """The lowest eigenvalue of H as a sparse matrix."""

    def on_site(pauli: np.ndarray, i: int) -> Any:
        left, right = sparse.identity(2**i), sparse.identity(2 ** (qubits - i - 1))
        return sparse.kron(sparse.kron(left, pauli), right, format="csr")

    H = -sum(
        on_site(Z, i) @ on_site(Z, (i + 1) % qubits) + field * on_site(X, i) for i in range(qubits)
    )
    return float(eigsh(H, k=1, which="SA", return_eigenvectors=False)[0])


def minimise(qubits: int, layers: int, field: float) -> float:
    counter = itertools.count(1)

    def report(intermediate_result: OptimizeResult) -> None:
        if (step := next(counter)) % 5 == 0:
            print(f"step {step:4}  energy {intermediate_result.fun:.10f}", flush=True)

    # Start from a slow change of H, from the field alone to the whole.
    ramp = np.arange(0.5, layers) / layers
    start = 0.5 * np.column_stack([ramp, 1 - ramp / 2]).ravel()
    result = minimize(
        value_and_grad(energy),
        start,
        args=(qubits, field),
        jac=True,
        method="L-BFGS-B",
        callback=report,
        options={"ftol": 1e-14, "gtol": 1e-7, "maxcor": 30},
    )
    return float(result.fun)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--qubits", type=int, default=10, help="on the ring (default 10)")
    parser.add_argument("--layers", type=int, help="default: half the qubits, which is enough")
    parser.add_argument("--field", type=float, default=1.0, help="h (default 1, the critical one)")
    options = parser.parse_args()
    layers = (options.qubits + 1) // 2 if options.layers is None else options.layers
    if not (2 <= options.qubits <= 20 and layers >= 1 and 0 <= options.field < np.inf):
        parser.error("--qubits must be from 2 to 20, --layers at least 1, and --field at least 0")
    found = minimise(options.qubits, layers, options.field)
    exact = exact_energy(options.qubits, options.field)
    print(f"circuit {found:.10f}   exact {exact:.10f}   error {found - exact:.0e}")


if __name__ == "__main__":
    main()
