"""The ground state of the spin-½ Heisenberg model on the square lattice, as an infinite PEPS.

    python examples/ipeps.py [--bond 2] [--chi 16]

One tensor with the symmetry of the square stands at every site. The corner transfer matrix
renormalisation group (CTMRG) finds a corner and an edge that stand in for the rest of the lattice.
`value_and_grad` differentiates the energy through all its steps, and SciPy's L-BFGS does the rest.
"""

import argparse
import itertools
import time
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from tensorops import checkpoint, einsum, value_and_grad

SPIN = 2
MOST_SWEEPS = 100


def bond_hamiltonian() -> np.ndarray:
    """S·S as h[s, t, s', t'], with every other spin turned over so that all sites look alike."""
    raising, z = np.eye(SPIN, k=1), np.diag([0.5, -0.5])
    flips = np.kron(raising, raising)
    return -(np.kron(z, z) + (flips + flips.T) / 2).reshape(SPIN, SPIN, SPIN, SPIN)


def site_tensor(parameters: Any, bond: int) -> Any:
    """a[spin, up, left, down, right], which no reflection or rotation changes."""
    a = parameters.reshape(SPIN, bond, bond, bond, bond)
    for mirror in (0, 3, 2, 1, 4), (0, 1, 4, 3, 2), (0, 2, 1, 4, 3):
        a = a + a.transpose(mirror)
    return a / np.linalg.norm(a)


def grow(corner: Any, edge: Any, site: Any, chi: int) -> tuple[Any, Any]:
    """Absorb a row and a column, and keep the `chi` weightiest states."""
    size = len(corner) * len(site)
    grown = einsum("ab,acu,bel,uldr->cred", corner, edge, edge, site).reshape(size, size)
    grown = grown + grown.T
    weights, states = np.linalg.eigh(grown)
    span = states[:, np.argsort(-abs(weights))[:chi]]
    # This is diag(weights), but its gradient is exact even where two of them are equal.
    corner = span.T @ grown @ span
    isometry = span.reshape(len(edge), len(site), -1)
    edge = einsum("alx,abu,uldr,bry->xyd", isometry, edge, site, isometry)
    edge = edge + edge.transpose(1, 0, 2)  # rounding must not break the lattice's symmetry
    return corner / np.linalg.norm(corner), edge / np.linalg.norm(edge)


def environment(site: Any, bond: int, chi: int) -> tuple[Any, Any]:
    """Start from an open boundary, and grow until the corner's spectrum settles."""
    closed = np.eye(bond).ravel()
    corner, edge = einsum("u,l,uldr->dr", closed, closed, site), einsum("u,uldr->lrd", closed, site)
    before: np.ndarray = np.zeros(0)
    for _ in range(MOST_SWEEPS):
        # The tape keeps only the corner and edge of each sweep, and redoes the rest when needed.
        corner, edge = checkpoint(grow)(corner, edge, site, chi)
        spectrum = abs(np.diagonal(corner))
        if spectrum.shape == before.shape and np.allclose(spectrum, before, rtol=0, atol=1e-9):
            break
        before = spectrum
    return corner, edge


def energy(parameters: Any, bond: int, chi: int) -> Any:
    """Per site. The same code runs on a plain vector of parameters, and on a tracked one."""
    a = site_tensor(parameters, bond)
    double = einsum("suldr,tULDR->stuUlLdDrR", a, a).reshape(SPIN, SPIN, *[bond**2] * 4)
    corner, edge = environment(np.trace(double), bond, chi)
    side = einsum("ab,bcl,cd->adl", corner, edge, corner)
    half = einsum("abl,acu,stuldr,bed->stcer", side, edge, double, edge)
    density = einsum("sScer,tTcer->stST", half, half)
    return 2 * np.vdot(density, bond_hamiltonian()) / einsum("stst->", density)


def minimise(bond: int, chi: int, iterations: int) -> float:
    counter, began = itertools.count(1), time.perf_counter()

    def report(intermediate_result: OptimizeResult) -> None:
        if (step := next(counter)) % 5 == 0:
            seconds = time.perf_counter() - began
            line = f"step {step:4}  energy {intermediate_result.fun:.8f}  {seconds:6.1f} s"
            print(line, flush=True)

    result = minimize(
        value_and_grad(energy),
        np.random.default_rng(0).random(SPIN * bond**4),
        args=(bond, chi),
        jac=True,
        method="L-BFGS-B",
        callback=report,
        options={"maxiter": iterations, "maxcor": 30, "ftol": 1e-11, "gtol": 1e-7},
    )
    print(f"final      energy {result.fun:.8f}  after {result.nit} steps")
    return float(result.fun)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--bond", type=int, default=2, help="the PEPS's bond size D (default 2)")
    parser.add_argument("--chi", type=int, default=16, help="the states kept (default 16)")
    parser.add_argument("--steps", type=int, default=200, help="most iterations (default 200)")
    options = parser.parse_args()
    if min(options.bond, options.chi, options.steps) < 1:
        parser.error("--bond, --chi and --steps must be at least 1")
    minimise(options.bond, options.chi, options.steps)


if __name__ == "__main__":
    main()
