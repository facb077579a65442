"""The equations of examples/ccsd.py in numpy.einsum, in two forms."""

import functools
from collections.abc import Callable

import numpy as np

from examples import ccsd

Residuals = tuple[np.ndarray, np.ndarray]

contract = functools.partial(np.einsum, optimize=True)


class Amplitudes(ccsd.Amplitudes):
    def __init__(self, blocks: dict[str, np.ndarray], residuals: Callable[..., Residuals]) -> None:
        super().__init__(blocks)
        self.residuals = residuals

    def iterate(self) -> float:
        t1, t2, ov, oovv = self.t1, self.t2, self.blocks["ov"], self.blocks["oovv"]
        r1, r2 = self.residuals(t1, t2, **self.blocks)
        t1 += np.divide(r1, self.gap1, out=r1)
        t2 += np.divide(r2, self.gap2, out=r2)
        singles = contract("ia,ia->", t1, ov + contract("jb,ijab->ia", t1, oovv) / 2)
        return float(singles + contract("ijab,ijab->", t2, oovv) / 4)


def singles(t1: np.ndarray, t2: np.ndarray, **blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    """The residual r1 and the three blocks of F, which both forms share."""
    oo, ov, vv, _, ooov, oovv, ovov, ovvv, _ = (blocks[name] for name in ccsd.BLOCKS)
    tau = t2 + contract("ia,jb->ijab", t1, t1 / 2) - contract("ib,ja->ijab", t1, t1 / 2)
    Fov = ov + contract("nf,mnef->me", t1, oovv)
    Fvv = vv - contract("ma,me->ae", t1, ov) / 2 + contract("mf,mafe->ae", t1, ovvv)
    Fvv -= contract("mnaf,mnef->ae", tau, oovv) / 2
    Foo = oo + contract("ie,me->mi", t1, ov) / 2 + contract("ne,mnie->mi", t1, ooov)
    Foo += contract("inef,mnef->mi", tau, oovv) / 2
    r1 = ov + contract("ie,ae->ia", t1, Fvv) - contract("ma,mi->ia", t1, Foo)
    r1 += contract("imae,me->ia", t2, Fov) - contract("nf,naif->ia", t1, ovov)
    r1 -= (contract("imef,maef->ia", t2, ovvv) + contract("mnae,mnie->ia", t2, ooov)) / 2
    return r1, Foo, Fov, Fvv


def antisymmetric(x: np.ndarray, axis: int) -> np.ndarray:
    return x - x.swapaxes(axis, axis + 1)


def as_published(t1: np.ndarray, t2: np.ndarray, **blocks: np.ndarray) -> Residuals:
    """Term by term as in the paper, with its intermediate of four virtual indices."""
    *_, oooo, ooov, oovv, ovov, ovvv, vvvv = (blocks[name] for name in ccsd.BLOCKS)
    r1, Foo, Fov, Fvv = singles(t1, t2, **blocks)
    tau = t2 + antisymmetric(contract("ia,jb->ijab", t1, t1), 2)
    Woooo = oooo + antisymmetric(contract("je,mnie->mnij", t1, ooov), 2)
    Woooo += contract("ijef,mnef->mnij", tau, oovv) / 4
    Wvvvv = vvvv + antisymmetric(contract("mb,maef->abef", t1, ovvv), 0)
    Wvvvv += contract("mnab,mnef->abef", tau, oovv) / 4
    Wovvo = contract("jf,mbef->mbej", t1, ovvv) - ovov.swapaxes(2, 3)
    Wovvo += contract("nb,mnje->mbej", t1, ooov)
    Wovvo -= contract("jnfb,mnef->mbej", t2 / 2 + contract("jf,nb->jnfb", t1, t1), oovv)

    r2 = oovv + contract("mnab,mnij->ijab", tau, Woooo) / 2
    r2 += contract("ijef,abef->ijab", tau, Wvvvv) / 2
    r2 += antisymmetric(contract("ijae,be->ijab", t2, Fvv - t1.T @ Fov / 2), 2)
    r2 -= antisymmetric(contract("imab,mj->ijab", t2, Foo + Fov @ t1.T / 2), 0)
    ring = contract("imae,mbej->ijab", t2, Wovvo) + contract("ie,ma,mbje->ijab", t1, t1, ovov)
    r2 += antisymmetric(antisymmetric(ring, 0), 2)
    r2 -= antisymmetric(contract("ie,jeab->ijab", t1, ovvv), 0)
    r2 -= antisymmetric(contract("ma,ijmb->ijab", t1, ooov), 2)
    return r1, r2


def regrouped(t1: np.ndarray, t2: np.ndarray, **blocks: np.ndarray) -> Residuals:
    """With the example's own products, and so with as few multiplications."""
    *_, oooo, ooov, oovv, ovov, ovvv, vvvv = (blocks[name] for name in ccsd.BLOCKS)
    r1, Foo, Fov, Fvv = singles(t1, t2, **blocks)
    W = contract("jf,mbef->mejb", t1, ovvv) - ovov.transpose(0, 3, 2, 1)
    W -= contract("jnfb,mnef->mejb", t2, oovv) / 2
    W += contract("nb,mnje->mejb", t1, ooov - contract("jf,mnef->mnje", t1, oovv))
    r2 = contract("imae,mejb->ijab", t2, W)
    del W
    r2 -= contract("ie,jeab->ijab", t1 / 2, ovvv)
    r2 += contract("ijae,be->ijab", t2, Fvv / 2 - contract("mb,me->be", t1, Fov) / 4)
    r2 -= contract("imab,mj->ijab", t2, Foo / 2 + contract("je,me->mj", t1, Fov) / 4)
    tau = t2 + contract("ia,jb->ijab", t1, t1) - contract("ib,ja->ijab", t1, t1)
    ring = contract("ie,mbje->ijmb", t1, ovov) - ooov / 2
    r2 += contract("ma,ijmb->ijab", t1, ring - contract("ijef,mbef->ijmb", tau, ovvv) / 4)
    ladder = oooo + 2 * contract("je,mnie->mnij", t1, ooov)
    ladder += contract("ijef,mnef->mnij", tau, oovv) / 2
    r2 += contract("mnab,mnij->ijab", tau, ladder / 8)

    r2 -= r2.swapaxes(0, 1)
    r2 -= r2.swapaxes(2, 3)
    r2 += oovv
    r2 += contract("ijef,abef->ijab", tau, vvvv) / 2
    return r1, r2
