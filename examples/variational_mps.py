"""Minimise ⟨ψ|H|ψ⟩/⟨ψ|ψ⟩ over a matrix product state, for the open spin-½ Heisenberg chain.

The energy is ordinary in-place code that reuses two buffers at every site. `value_and_grad`
differentiates it as it stands, and SciPy's L-BFGS does the rest.
"""

import argparse
import itertools
import math
import time
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from tensorops import einsum_, value_and_grad

EXACT_ENERGIES = {10: -4.258035207283}
SPIN = 2


def heisenberg_mpo() -> np.ndarray:
    """W[w, v, t, s] for H = Σ Sᵢ·Sᵢ₊₁. Channel 0 has no term yet, and channel 4 a whole one."""
    raising, z = np.eye(SPIN, k=1), np.diag([0.5, -0.5])
    mpo = np.zeros((5, 5, SPIN, SPIN))
    mpo[0, 0] = mpo[4, 4] = np.eye(SPIN)
    for channel, operator in enumerate((raising / math.sqrt(2), raising.T / math.sqrt(2), z), 1):
        mpo[0, channel], mpo[channel, 4] = operator, operator.T
    return mpo


def energy(parameters: Any, shapes: list[tuple[int, int, int]], mpo: np.ndarray) -> Any:
    """The same code runs on a plain vector of parameters, and on a tracked one."""
    bond, channels = max(shape[0] for shape in shapes), len(mpo)
    environment = np.zeros_like(parameters, shape=(bond, channels, bond))
    half = np.empty_like(parameters, shape=(bond, channels, SPIN, bond))
    environment[0, 0, 0] = 1
    start = 0
    for left, _, right in shapes:
        site = parameters[start : start + left * SPIN * right].reshape(left, SPIN, right)
        start += site.size
        ket = half[:left, :, :, :right]
        einsum_(ket, "awb,bsd,wvts->avtd", environment[:left, :, :left], site, mpo)
        einsum_(environment[:right, :, :right], "avtd,atc->cvd", ket, site)
    return environment[0, -1, 0] / environment[0, 0, 0]


def minimise(length: int, max_bond: int, iterations: int) -> float:
    bonds = [min(max_bond, SPIN ** min(i, length - i)) for i in range(length + 1)]
    shapes = [(left, SPIN, right) for left, right in itertools.pairwise(bonds)]
    rng, counter, began = np.random.default_rng(0), itertools.count(1), time.perf_counter()
    # Sites that are nearly isometries keep the norm near 1, however long the chain.
    guess = [rng.normal(0, (SPIN * shape[2]) ** -0.5, math.prod(shape)) for shape in shapes]

    def report(intermediate_result: OptimizeResult) -> None:
        if (step := next(counter)) % 50 == 0:
            seconds = time.perf_counter() - began
            print(f"step {step:5}  energy {intermediate_result.fun:.12f}  {seconds:5.1f} s")

    result = minimize(
        value_and_grad(energy),
        np.concatenate(guess),
        args=(shapes, heisenberg_mpo()),
        jac=True,
        method="L-BFGS-B",
        callback=report,
        options={"maxiter": iterations, "maxcor": 20, "ftol": 1e-15, "gtol": 1e-9},
    )
    print(f"final       energy {result.fun:.12f}  after {result.nit} steps")
    return float(result.fun)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=10, help="length of the chain (default 10)")
    parser.add_argument("--bond", type=int, default=32, help="largest bond size (default 32)")
    parser.add_argument("--steps", type=int, default=1000, help="most iterations (default 1000)")
    options = parser.parse_args()
    if options.sites < 2 or min(options.bond, options.steps) < 1:
        parser.error("--sites must be at least 2, and --bond and --steps at least 1")
    found = minimise(options.sites, options.bond, options.steps)
    if options.sites in EXACT_ENERGIES:
        exact = EXACT_ENERGIES[options.sites]
        print(f"exact       energy {exact:.12f}  error {found - exact:.1e}")


if __name__ == "__main__":
    main()
