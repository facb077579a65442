"""Two-site DMRG for the open spin-½ Heisenberg chain, in preallocated buffers."""

import argparse
import math
import sys
import time
from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from tensorops import Workspace, einsum, einsum_

EXACT_ENERGIES = {12: -5.142090632841, 20: -8.682473334399}
SPIN, MPO_BOND = 2, 5


def heisenberg_mpo() -> np.ndarray:
    """W[w, v, t, s] for H = Σ Sᵢ·Sᵢ₊₁. A term starts at w = 0 and is complete at v = 4."""
    up, z, one = np.array([[0.0, 1.0], [0.0, 0.0]]), np.diag([0.5, -0.5]), np.eye(SPIN)
    mpo = np.zeros((MPO_BOND, MPO_BOND, SPIN, SPIN))
    mpo[0, :4] = one, up / 2, up.T / 2, z
    mpo[1:, 4] = up.T, up, z, one
    return mpo


def shaped(buffer: np.ndarray, *shape: int) -> np.ndarray:
    """The start of a flat buffer, as an array of the size that the bonds have now."""
    return buffer[: math.prod(shape)].reshape(shape)


class Chain:
    """A matrix product state, and the environments on both sides of the bond being optimised."""

    def __init__(self, length: int, max_bond: int) -> None:
        self.length, self.max_bond, self.mpo = length, max_bond, heisenberg_mpo()
        self.sites = [np.eye(SPIN)[i % 2].reshape(1, SPIN, 1) for i in range(length)]  # Néel order
        self.workspace = Workspace()
        self.pair_buffer, self.product_buffer = np.empty((2, (SPIN * max_bond) ** 2))
        # environments[i][a, w, b] sums up the sites on the far side of the bond before site i.
        self.buffers = np.empty((length + 1, MPO_BOND * max_bond**2))
        ends = np.eye(MPO_BOND).reshape(MPO_BOND, 1, MPO_BOND, 1)
        self.environments = {0: ends[0], length: ends[-1]}
        for i in range(length - 1, 1, -1):
            self.absorb(i, rightwards=False)

    def absorb(self, i: int, rightwards: bool) -> None:
        """Carry an environment across site i."""
        site = self.sites[i]
        source, target = (i, i + 1) if rightwards else (i + 1, i)
        bond = site.shape[2 if rightwards else 0]
        self.environments[target] = einsum_(
            shaped(self.buffers[target], bond, MPO_BOND, bond),
            "awb,bsd,wvts,atc->cvd" if rightwards else "cvd,bsd,wvts,atc->awb",
            *(self.environments[source], site, self.mpo, site),
            workspace=self.workspace,
        )

    def lowest_state(self, i: int) -> tuple[float, np.ndarray]:
        """The ground state of sites i and i + 1, with the others held fixed."""
        first, second = self.sites[i : i + 2]
        left, right = self.environments[i], self.environments[i + 2]
        shape = (first.shape[0], SPIN, SPIN, second.shape[2])
        guess = einsum_(shaped(self.pair_buffer, *shape), "asb,btc->astc", first, second)
        product = shaped(self.product_buffer, *shape)

        def apply_hamiltonian(vector: np.ndarray) -> np.ndarray:
            operands = left, vector.reshape(shape), self.mpo, self.mpo, right
            einsum_(product, "awb,bstd,wups,uvqt,cvd->apqc", *operands, workspace=self.workspace)
            return product.ravel()

        hamiltonian = LinearOperator((guess.size, guess.size), apply_hamiltonian, dtype=float)
        energies, vectors = eigsh(
            hamiltonian, k=1, which="SA", v0=guess.ravel(), ncv=min(8, guess.size), tol=1e-9
        )
        return float(energies[0]), vectors.reshape(shape)

    def split(self, i: int, pair: np.ndarray, rightwards: bool) -> None:
        """Cut the pair into two sites, leaving the weights on the one that comes next."""
        u, weights, vh = np.linalg.svd(pair.reshape(pair.shape[0] * SPIN, -1), full_matrices=False)
        bond = min(self.max_bond, int(np.count_nonzero(weights > 1e-9)))
        first, second = u[:, :bond].reshape(-1, SPIN, bond), vh[:bond].reshape(bond, SPIN, -1)
        if rightwards:
            second = einsum("b,btc->btc", weights[:bond], second)
        else:
            first = einsum("asb,b->asb", first, weights[:bond])
        self.sites[i : i + 2] = first, second
        self.absorb(i if rightwards else i + 1, rightwards)

    def sweep(self) -> Iterator[tuple[int, float]]:
        """Optimise each bond, there and back, giving its position and the energy reached."""
        bonds = range(self.length - 1)
        for i, rightwards in [(i, True) for i in bonds[:-1]] + [(i, False) for i in bonds[::-1]]:
            energy, pair = self.lowest_state(i)
            self.split(i, pair, rightwards)
            yield i, energy


def ground_energy(length: int, max_bond: int, max_sweeps: int = 12) -> float:
    chain, start = Chain(length, max_bond), time.perf_counter()
    energy = math.inf
    for sweep in range(1, max_sweeps + 1):
        previous = energy
        for i, energy in chain.sweep():
            if sys.stdout.isatty():
                print(f"sweep {sweep:2}  energy {energy:.12f}  site {i:<4}", end="\r", flush=True)
        bond = max(site.shape[0] for site in chain.sites)
        seconds = time.perf_counter() - start
        print(f"sweep {sweep:2}  energy {energy:.12f}  bond {bond:4}  {seconds:5.1f} s", flush=True)
        if previous - energy < 1e-11:
            break
    return energy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20, help="length of the chain (default 20)")
    parser.add_argument("--bond", type=int, default=128, help="largest bond size (default 128)")
    options = parser.parse_args()
    if options.sites < 2 or options.bond < 1:
        parser.error("--sites must be at least 2, and --bond at least 1")
    energy = ground_energy(options.sites, options.bond)
    if options.sites in EXACT_ENERGIES:
        exact = EXACT_ENERGIES[options.sites]
        print(f"exact     energy {exact:.12f}  error {energy - exact:.1e}")


if __name__ == "__main__":
    main()
