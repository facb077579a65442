"""The energy and specific heat of the 2D Ising model, as derivatives of ln Z by CTMRG.

    python examples/ising_ctmrg.py [--beta 0.4] [--chi 32]

The corner transfer matrix renormalisation group (CTMRG) stands a corner and an edge tensor in for
the infinite lattice around one site. The energy is a `grad` of ln Z. The specific heat is a `jvp`
of that, through every step of CTMRG, and so needs no memory for them however many there are.
"""

import argparse
import math
from typing import Any

import numpy as np
from scipy import integrate, special

from tensorops import einsum, jvp, value_and_grad

MOST_STEPS = 5000


def site_tensor(beta: Any, spins: tuple[float, float] = (1, 1)) -> Any:
    """A spin, summed with these weights, and half of the Boltzmann factor of its four bonds."""
    even, odd = np.sqrt(np.cosh(beta)), np.sqrt(np.sinh(beta))
    half_bond = np.stack([even, odd, even, -odd]).reshape(2, 2)
    return einsum("s,su,sl,sd,sr->uldr", np.array(spins, float), *[half_bond] * 4)


def grow(corner: Any, edge: Any, site: Any, chi: int) -> tuple[Any, Any]:
    """Absorb a row and a column, and keep the `chi` weightiest states."""
    grown = einsum("ab,acu,bel,uldr->cred", corner, edge, edge, site)
    weights, states = np.linalg.eigh(grown.reshape(2 * len(corner), -1))
    kept = np.argsort(-abs(weights))[:chi]
    isometry = states[:, kept].reshape(len(corner), 2, -1)
    edge = einsum("alx,abu,uldr,bry->xyd", isometry, edge, site, isometry)
    edge = edge + edge.transpose(1, 0, 2)  # rounding must not break the lattice's symmetry
    return np.diag(weights[kept] / abs(weights).max()), edge / np.linalg.norm(edge)


def environment(beta: Any, chi: int) -> tuple[Any, Any]:
    # A boundary of up spins picks one of the two ordered states at low temperature.
    boundary = site_tensor(beta, spins=(1, 0))
    corner, edge, site = boundary[0, 0], boundary[0].transpose(0, 2, 1), site_tensor(beta)
    for step in range(1, MOST_STEPS + 1):
        before = abs(corner)
        corner, edge = grow(corner, edge, site, chi)
        change = np.linalg.norm(abs(corner) - before) if corner.shape == before.shape else math.inf
        if step % 50 == 0:
            print(f"step {step:4}: the corner changed by {change:.1e}", flush=True)
        if change < 1e-12:
            return corner, edge
    print(f"not converged after {MOST_STEPS} steps")
    return corner, edge


def log_z_per_site(beta: Any, corner: Any, edge: Any) -> Any:
    side = einsum("ab,bcl,cd->adl", corner, edge, corner)
    with_site = einsum("abl,acu,uldr,bed,cer->", side, edge, site_tensor(beta), edge, side)
    with_edges = einsum("abl,abl->", side, side)
    corners_only = einsum("ab,bc,cd,da->", *[corner] * 4)
    return np.log(with_site * corners_only / with_edges**2)


def solve(beta: float, chi: int) -> tuple[float, float, float]:
    """ln Z, the energy and the specific heat, per site."""

    def log_z_and_slope(beta: Any) -> tuple[Any, Any]:
        # ln Z is stationary in the converged corner and edge, so they add nothing to its slope.
        # They do add to the slope's own derivative.
        return value_and_grad(log_z_per_site)(beta, *environment(beta, chi))

    (log_z, slope), (_, curvature) = jvp(log_z_and_slope, (beta,), (1.0,))
    return float(log_z), float(-slope), float(beta**2 * curvature)


def onsager(beta: float) -> tuple[float, float, float]:
    """The exact ln Z, energy and specific heat, per site."""
    cosh, tanh = math.cosh(2 * beta), math.tanh(2 * beta)
    m, skew = min((2 * tanh / cosh) ** 2, 1 - 1e-16), 2 * tanh**2 - 1
    integral, _ = integrate.quad(
        lambda t: math.log((1 + math.sqrt(1 - m * math.sin(t) ** 2)) / 2), 0, math.pi / 2
    )
    first, second = special.ellipk(m), special.ellipe(m)
    bracket = math.pi / 2 + skew * first
    energy = -2 / math.pi * bracket / tanh
    heat = 4 / math.pi * (beta / tanh) ** 2 * (first - second - (1 - tanh**2) * bracket)
    return math.log(2 * cosh) + integral / math.pi, energy, heat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beta", type=float, default=0.4, help="the inverse temperature")
    parser.add_argument("--chi", type=int, default=32, help="the states kept")
    options = parser.parse_args()
    if not (options.beta > 0 and options.chi > 0):
        parser.error("--beta and --chi must be positive")
    results = zip(solve(options.beta, options.chi), onsager(options.beta), strict=True)
    for name, (ours, exact) in zip(("ln Z/N", "E/N", "C/N"), results, strict=True):
        print(
            f"{name:>6} = {ours:15.12f}   Onsager: {exact:15.12f}   error {abs(ours - exact):.0e}"
        )


if __name__ == "__main__":
    main()
