"""Spin-orbital CCSD in place, on a Hubbard chain or, with PySCF, on a molecule.

The equations are those of Stanton, Gauss, Watts and Bartlett (1991), for real orbitals. Their
intermediate with four virtual indices is never formed, and the Fock matrix keeps its diagonal, so
they give residuals. The indices i, j, m, n are occupied, and a, b, e, f are virtual.
"""

import argparse
from typing import NamedTuple

import numpy as np

from tensorops import einsum, tensor

WATER = "O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587"
SHIFT = 0.5  # widens the gaps, so that the steps do not overshoot
BLOCKS = ("oo", "ov", "vv", "oooo", "ooov", "oovv", "ovov", "ovvv", "vvvv")

# oo, ov and vv are blocks of the Fock matrix, and ovvv[m,a,e,f] is ⟨ma‖ef⟩.
RESIDUALS = """
    τ[i,j,a,b] := t2[i,j,a,b] + t1[i,a]*t1[j,b]/2 - t1[i,b]*t1[j,a]/2
    Fov[m,e] := ov[m,e] + t1[n,f]*oovv[m,n,e,f]
    Fvv[a,e] := vv[a,e] - t1[m,a]*ov[m,e]/2 + t1[m,f]*ovvv[m,a,f,e] - τ[m,n,a,f]*oovv[m,n,e,f]/2
    Foo[m,i] := oo[m,i] + t1[i,e]*ov[m,e]/2 + t1[n,e]*ooov[m,n,i,e] + τ[i,n,e,f]*oovv[m,n,e,f]/2

    r1[i,a] = ov[i,a] + t1[i,e]*Fvv[a,e] - t1[m,a]*Foo[m,i] + t2[i,m,a,e]*Fov[m,e] -
        t1[n,f]*ovov[n,a,i,f] - t2[i,m,e,f]*ovvv[m,a,e,f]/2 - t2[m,n,a,e]*ooov[m,n,i,e]/2

    # Terms that are yet to be made antisymmetric
    W[m,e,j,b] := t1[j,f]*ovvv[m,b,e,f] - ovov[m,b,j,e] - t2[j,n,f,b]*oovv[m,n,e,f]/2 +
        t1[n,b]*(ooov[m,n,j,e] - t1[j,f]*oovv[m,n,e,f])
    r2[i,j,a,b] = t2[i,m,a,e]*W[m,e,j,b] - t1[i,e]*ovvv[j,e,a,b]/2 +
        t2[i,j,a,e]*(Fvv[b,e] - t1[m,b]*Fov[m,e]/2)/2 -
        t2[i,m,a,b]*(Foo[m,j] + t1[j,e]*Fov[m,e]/2)/2
    τ[i,j,a,b] := t2[i,j,a,b] + t1[i,a]*t1[j,b] - t1[i,b]*t1[j,a]
    r2[i,j,a,b] += t1[m,a]*(t1[i,e]*ovov[m,b,j,e] - ooov[i,j,m,b]/2 - τ[i,j,e,f]*ovvv[m,b,e,f]/4) +
        τ[m,n,a,b]*(oooo[m,n,i,j] + 2*t1[j,e]*ooov[m,n,i,e] + τ[i,j,e,f]*oovv[m,n,e,f]/2)/8

    r2[i,j,a,b] -= r2[j,i,a,b]
    r2[i,j,a,b] += oovv[i,j,a,b] - r2[i,j,b,a] + τ[i,j,e,f]*vvvv[a,b,e,f]/2
"""
ENERGY = "E := t1[i,a]*(ov[i,a] + t1[j,b]*oovv[i,j,a,b]/2) + t2[i,j,a,b]*oovv[i,j,a,b]/4"


class System(NamedTuple):
    """In spatial orbitals, of which the first `pairs` are doubly occupied."""

    core: np.ndarray
    repulsion: np.ndarray  # (pq|rs)
    pairs: int


def in_orbitals(core: np.ndarray, repulsion: np.ndarray, U: np.ndarray, pairs: int) -> System:
    return System(U.T @ core @ U, einsum("wxyz,wp,xq,yr,zs->pqrs", repulsion, U, U, U, U), pairs)


def hubbard(sites: int, electrons: int, U: float) -> System:
    """An open chain, in the orbitals that it has at U = 0."""
    hopping = -np.eye(sites, k=1) - np.eye(sites, k=-1)
    repulsion = tensor("V[s,s,s,s] := U[s]", U=np.full(sites, U))
    return in_orbitals(hopping, repulsion, np.linalg.eigh(hopping)[1], electrons // 2)


def molecule(atoms: str, basis: str) -> System:
    from pyscf import gto, scf

    mol = gto.M(atom=atoms, basis=basis, verbose=0)
    field = scf.RHF(mol).run(conv_tol=1e-12)
    return in_orbitals(field.get_hcore(), mol.intor("int2e"), field.mo_coeff, mol.nelectron // 2)


def spin_blocks(system: System) -> dict[str, np.ndarray]:
    h, V, occupied = np.kron(system.core, np.eye(2)), system.repulsion, 2 * system.pairs
    text = "V[p,σ,q,ρ,r,σ',s,ρ'] := V[p,r,q,s]*δ[σ,σ']*δ[ρ,ρ'] - V[p,s,q,r]*δ[σ,ρ']*δ[ρ,σ']"
    V = tensor(text, V=V, δ=np.eye(2)).reshape(2 * h.shape)
    cuts = {"o": slice(occupied), "v": slice(occupied, None)}
    fock = tensor("F[p,q] := h[p,q] + V[p,i,q,i]", h=h, V=V[:, :occupied, :, :occupied])
    return {
        name: (fock if len(name) == 2 else V)[tuple(cuts[x] for x in name)].copy()
        for name in BLOCKS
    }


class Amplitudes:
    """All that an iteration writes. It allocates one temporary the size of t2 at a time."""

    def __init__(self, blocks: dict[str, np.ndarray]) -> None:
        self.blocks = blocks
        self.gap1 = np.subtract.outer(blocks["oo"].diagonal(), blocks["vv"].diagonal() + SHIFT)
        self.gap2 = self.gap1[:, None, :, None] + self.gap1[None, :, None, :]
        self.t1, self.r1 = np.zeros((2, *self.gap1.shape))
        self.t2, self.r2 = np.zeros((2, *self.gap2.shape))

    def iterate(self) -> float:
        """Take one Jacobi step, and return the correlation energy."""
        t1, t2, r1, r2, blocks = self.t1, self.t2, self.r1, self.r2, self.blocks
        tensor(RESIDUALS, t1=t1, t2=t2, r1=r1, r2=r2, **blocks)
        t1 += np.divide(r1, self.gap1, out=r1)
        t2 += np.divide(r2, self.gap2, out=r2)
        return float(tensor(ENERGY, t1=t1, t2=t2, ov=blocks["ov"], oovv=blocks["oovv"]))


def correlation_energy(system: System, iterations: int = 500) -> float:
    amplitudes = Amplitudes(spin_blocks(system))
    for iteration in range(1, iterations + 1):
        energy = amplitudes.iterate()
        step = np.hypot(np.linalg.norm(amplitudes.r1), np.linalg.norm(amplitudes.r2))
        print(f"iteration {iteration:3}  correlation energy {energy:.10f}  step {step:.1e}")
        if step < 1e-9:
            return energy
        if not step < 1e3:
            break
    raise SystemExit("The iterations do not converge: the system is too strongly correlated.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Spin-orbital CCSD in place.")
    parser.add_argument("--sites", type=int, default=6, help="of the chain (default 6)")
    parser.add_argument("--electrons", type=int, default=6, help="an even number (default 6)")
    parser.add_argument("-U", type=float, default=2.0, help="the repulsion on a site (default 2)")
    parser.add_argument("--molecule", nargs="?", const=WATER, help="atoms in Å (default water)")
    parser.add_argument("--basis", default="cc-pvdz", help="of the molecule (default cc-pvdz)")
    options = parser.parse_args()
    if options.molecule:
        system = molecule(options.molecule, options.basis)
    elif options.electrons % 2 or not 0 < options.electrons < 2 * options.sites:
        parser.error("--electrons must be even, positive, and less than twice --sites")
    else:
        system = hubbard(options.sites, options.electrons, options.U)
    correlation_energy(system)


if __name__ == "__main__":
    main()
