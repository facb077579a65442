"""The ground state of a Heisenberg chain, as a matrix product state with U(1) symmetry.

The number of up spins is conserved, so a site's tensor is a few matrices: one for each count to its
left and each spin. A contraction is a table of products of these, and one call of `einsum_blocks_`.
The energy is minimised with its gradient.
"""

import argparse
import itertools
import math
from typing import Any

import numpy as np
from scipy.optimize import minimize

import tensorops as to

Blocks = dict[tuple[Any, int], Any]

# The Hamiltonian as an automaton: (state before, state after, spin out, spin in, factor).
TRANSITIONS = [
    *[(state, state, s, s, 1.0) for state in ("start", "done") for s in (0, 1)],
    *[(*pair, s, s, s - 0.5) for pair in (("start", "z"), ("z", "done")) for s in (0, 1)],
    ("start", "up", 1, 0, 0.5),
    ("up", "done", 0, 1, 1.0),
    ("start", "down", 0, 1, 0.5),
    ("down", "done", 1, 0, 1.0),
]
RAISED = {"start": 0, "z": 0, "done": 0, "up": 1, "down": -1}  # the bra's count less the ket's


def random_state(sites: int, bond: int) -> list[Blocks]:
    """For each site, a matrix for each (up spins to its left, spin). Half the spins are up."""

    def extent(cut: int, count: int) -> int:
        rest = sites // 2 - count
        return min(bond, math.comb(cut, count), math.comb(sites - cut, rest)) if rest >= 0 else 0

    rng, state = np.random.default_rng(0), []
    for site in range(sites):
        keys = itertools.product(range(site + 1), (0, 1))
        shapes = {(q, s): (extent(site, q), extent(site + 1, q + s)) for q, s in keys}
        state.append(
            {key: np.eye(*n) + rng.random(n) / bond for key, n in shapes.items() if all(n)}
        )
    return state


def contract(subscripts: str, As: Blocks, Bs: Blocks, rows: list[Any], like: Any) -> Blocks:
    """A row has the keys of a result's block and of its two factors, its shape, and α."""
    shapes = {c: shape for c, _, _, shape, _ in rows}
    Cs = {c: np.empty_like(like, shape=shape) for c, shape in shapes.items()}
    places = [{key: i for i, key in enumerate(blocks)} for blocks in (Cs, As, Bs)]
    table = [[place[key] for place, key in zip(places, row, strict=False)] for row in rows]
    C, A, B = (list(blocks.values()) for blocks in (Cs, As, Bs))
    to.einsum_blocks_(C, subscripts, A, B, table, alpha=[row[4] for row in rows])
    return Cs


def energy(state: list[Blocks]) -> Any:
    like = state[0][0, 0]
    left: Blocks = {("start", 0): np.ones((1, 1))}  # by the automaton's state and the ket's count
    for site in state:
        rows: list[Any] = [
            (((w, q), s), (w, q), (q, s), (L.shape[0], site[q, s].shape[1]), 1)
            for ((w, q), L), s in itertools.product(left.items(), (0, 1))
            if (q, s) in site
        ]
        half = contract("ab,bc->ac", left, site, rows, like)
        rows = [
            ((after, q + s), bra, ((w, q), s), (site[bra].shape[1], T.shape[1]), factor)
            for ((w, q), s), T in half.items()
            for before, after, s_out, s_in, factor in TRANSITIONS
            if (before, s_in) == (w, s) and (bra := (q + RAISED[w], s_out)) in site
        ]
        left = contract("ab,ac->bc", site, half, rows, like)
    return left["done", len(state) // 2][0, 0] / left["start", len(state) // 2][0, 0]


def ground_energy(sites: int, bond: int, steps: int) -> float:
    state = random_state(sites, bond)
    blocks = [block for site in state for block in site.values()]
    ends = np.cumsum([block.size for block in blocks])

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        for block, part in zip(blocks, np.split(x, ends[:-1]), strict=True):
            block.flat = part
        value, gradient = to.value_and_grad(energy)(state)
        return value, np.concatenate([g.ravel() for site in gradient for g in site.values()])

    start = np.concatenate([block.ravel() for block in blocks])
    options = {"maxiter": steps, "maxcor": 50, "ftol": 1e-13, "gtol": 1e-8}
    return float(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).fun)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=10)
    parser.add_argument("--bond", type=int, default=6, help="the largest extent of one sector")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    if options.sites < 2 or options.bond < 1:
        parser.error("there must be at least 2 sites, and a bond of at least 1")
    print(f"energy {ground_energy(options.sites, options.bond, options.steps):.8f}")


if __name__ == "__main__":
    main()
