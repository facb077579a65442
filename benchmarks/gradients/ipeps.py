"""The gradient of an iPEPS energy through CTMRG, in plain NumPy calls and in PyTorch."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.gradients.beside_torch import row

GRADIENT, CHECKPOINTED, PRODUCT = "gradient", "gradient, checkpointed", "Hessian-vector product"

_FLIPS, _Z = np.fliplr(np.diag([1.0, 0, 0, 1])), np.diag([0.5, -0.5])
HAMILTONIAN = -(np.kron(_Z, _Z) + _FLIPS / 2).reshape(2, 2, 2, 2)


def sweep(xp: Any, chi: int, corner: Any, edge: Any, site: Any) -> tuple[Any, Any]:
    """One step of CTMRG. `xp` is NumPy or PyTorch, and no product has more than two operands."""
    size = len(corner) * len(site)
    grown = xp.tensordot(xp.tensordot(corner, edge, ([0], [0])), edge, ([0], [0]))
    grown = xp.tensordot(grown, site, ([1, 3], [0, 1]))
    grown = xp.einsum("cedr->cred", grown).reshape(size, size)
    weights, states = xp.linalg.eigh(grown + grown.T)
    kept = xp.argsort(-abs(weights))[:chi]
    isometry = states[:, kept].reshape(len(corner), len(site), -1)
    edge = xp.tensordot(xp.tensordot(isometry, edge, ([0], [0])), site, ([3, 0], [0, 1]))
    edge = xp.einsum("xdy->xyd", xp.tensordot(edge, isometry, ([1, 3], [0, 1])))
    corner, edge = xp.diag(weights[kept]), edge + xp.swapaxes(edge, 0, 1)
    return corner / xp.linalg.norm(corner), edge / xp.linalg.norm(edge)


def energy(xp: Any, step: Callable[..., Any], steps: int, a: Any) -> Any:
    """Of the Heisenberg model, per site, for the tensor a[spin, up, left, down, right]."""
    for mirrored in "sdlur", "surdl", "slurd":
        a = a + xp.einsum(f"suldr->{mirrored}", a)
    a, bond = a / xp.linalg.norm(a), a.shape[1]
    double = xp.einsum("suldr,tULDR->stuUlLdDrR", a, a).reshape(2, 2, *[bond**2] * 4)
    site, closed = double[0, 0] + double[1, 1], xp.asarray(np.eye(bond).ravel())
    edge = xp.einsum("u,uldr->lrd", closed, site)
    corner = xp.tensordot(closed, edge, ([0], [0]))
    for _ in range(steps):
        corner, edge = step(corner, edge, site)
    side = xp.tensordot(xp.tensordot(corner, edge, ([1], [0])), corner, ([1], [0]))
    half = xp.tensordot(xp.tensordot(side, edge, ([0], [0])), double, ([3, 0], [2, 3]))
    half = xp.tensordot(half, edge, ([0, 4], [0, 2]))
    density = xp.einsum("sStT->stST", xp.tensordot(half, half, ([0, 3, 4], [0, 3, 4])))
    return 2 * (density * xp.asarray(HAMILTONIAN)).sum() / xp.einsum("stst->", density)


def program(library: str, task: str, bond: int, chi: int, steps: int) -> Callable[[], np.ndarray]:
    a, direction = np.random.default_rng(0).standard_normal((2, 2, bond, bond, bond, bond))
    if library == "tensorops":
        step: Callable[..., Any] = functools.partial(sweep, np, chi)
        step = to.checkpoint(step) if task == CHECKPOINTED else step
        gradient = to.grad(functools.partial(energy, np, step, steps))
        if task == PRODUCT:
            return lambda: to.jvp(gradient, (a,), (direction,))[1]
        return lambda: gradient(a)
    import torch
    from torch.utils.checkpoint import checkpoint

    def theirs() -> np.ndarray:
        x, step = torch.from_numpy(a).requires_grad_(), functools.partial(sweep, torch, chi)
        if task == CHECKPOINTED:
            step = functools.partial(checkpoint, step, use_reentrant=False)
        value = energy(torch, step, steps, x)
        (result,) = torch.autograd.grad(value, x, create_graph=task == PRODUCT)
        if task == PRODUCT:
            (result,) = torch.autograd.grad(result, x, torch.from_numpy(direction))
        return result.numpy()

    return theirs


def rows(bond: int = 3, chi: int = 48, steps: int = 20) -> list[dict[str, str]]:
    tasks = GRADIENT, CHECKPOINTED, PRODUCT
    return [row("iPEPS energy", program, task, (2, 8, 2), (bond, chi, steps)) for task in tasks]
