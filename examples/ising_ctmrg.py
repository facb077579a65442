"""The energy of the 2D Ising model as the derivative of ln Z, by CTMRG and PyTorch's autograd.

    python examples/ising_ctmrg.py [--beta 0.4] [--chi 32]

The corner transfer matrix renormalisation group (CTMRG) stands a corner and an edge tensor in for
the infinite lattice around one site. Every contraction runs on tensorops.
"""

import argparse
import math

import torch
from scipy import integrate, special

from tensorops.adapters.torch import einsum

MOST_STEPS = 5000


def site_tensor(beta: torch.Tensor, spins: tuple[float, float] = (1, 1)) -> torch.Tensor:
    """A spin, summed with these weights, and half of the Boltzmann factor of its four bonds."""
    even, odd = beta.cosh().sqrt(), beta.sinh().sqrt()
    half_bond = torch.stack([even, odd, even, -odd]).reshape(2, 2)
    return einsum("s,su,sl,sd,sr->uldr", beta.new_tensor(spins), *[half_bond] * 4)


def grow(
    corner: torch.Tensor, edge: torch.Tensor, site: torch.Tensor, chi: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Absorb a row and a column, and keep the `chi` weightiest states."""
    grown = einsum("ab,acu,bel,uldr->cred", corner, edge, edge, site)
    weights, states = torch.linalg.eigh(grown.reshape(2 * len(corner), -1))
    kept = weights.abs().argsort(descending=True)[:chi]
    isometry = states[:, kept].reshape(len(corner), 2, -1)
    edge = einsum("alx,abu,uldr,bry->xyd", isometry, edge, site, isometry)
    edge = edge + edge.transpose(0, 1)  # rounding must not break the lattice's symmetry
    return torch.diag(weights[kept] / weights.abs().max()), edge / edge.norm()


def environment(beta: torch.Tensor, chi: int) -> tuple[torch.Tensor, torch.Tensor]:
    # A boundary of up spins picks one of the two ordered states at low temperature.
    boundary = site_tensor(beta, spins=(1, 0))
    corner, edge, site = boundary[0, 0], boundary[0], site_tensor(beta)
    for step in range(1, MOST_STEPS + 1):
        before = corner.abs()
        corner, edge = grow(corner, edge, site, chi)
        change = (corner.abs() - before).norm() if corner.shape == before.shape else math.inf
        if step % 50 == 0:
            print(f"step {step:4}: the corner changed by {change:.1e}")
        if change < 1e-11:
            return corner, edge
    print(f"not converged after {MOST_STEPS} steps")
    return corner, edge


def log_z_per_site(corner: torch.Tensor, edge: torch.Tensor, site: torch.Tensor) -> torch.Tensor:
    side = einsum("ab,bcl,cd->adl", corner, edge, corner)
    with_site = einsum("abl,acu,uldr,bed,cer->", side, edge, site, edge, side)
    with_edges = einsum("abl,abl->", side, side)
    corners_only = einsum("ab,bc,cd,da->", *[corner] * 4)
    return torch.log(with_site * corners_only / with_edges**2)


def solve(inverse_temperature: float, chi: int) -> tuple[float, float]:
    """ln Z and the energy, per site."""
    beta = torch.tensor(inverse_temperature, dtype=torch.float64, requires_grad=True)
    # ln Z is stationary in the converged corner and edge, so they add nothing to its derivative.
    corner, edge = environment(beta.detach(), chi)
    log_z = log_z_per_site(corner, edge, site_tensor(beta))
    (slope,) = torch.autograd.grad(log_z, beta)
    return log_z.item(), -slope.item()


def onsager(beta: float) -> tuple[float, float]:
    """The exact ln Z and energy, per site."""
    cosh, tanh = math.cosh(2 * beta), math.tanh(2 * beta)
    m = min((2 * tanh / cosh) ** 2, 1 - 1e-16)
    integral, _ = integrate.quad(
        lambda t: math.log((1 + math.sqrt(1 - m * math.sin(t) ** 2)) / 2), 0, math.pi / 2
    )
    energy = -(1 + 2 / math.pi * (2 * tanh**2 - 1) * special.ellipk(m)) / tanh
    return math.log(2 * cosh) + integral / math.pi, energy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--beta", type=float, default=0.4, help="the inverse temperature")
    parser.add_argument("--chi", type=int, default=32, help="the states kept")
    options = parser.parse_args()
    if not (options.beta > 0 and options.chi > 0):
        parser.error("--beta and --chi must be positive")
    results = zip(solve(options.beta, options.chi), onsager(options.beta), strict=True)
    for name, (ours, exact) in zip(("ln Z/N", "E/N"), results, strict=True):
        print(
            f"{name:>6} = {ours:15.12f}   Onsager: {exact:15.12f}   error {abs(ours - exact):.0e}"
        )


if __name__ == "__main__":
    main()
