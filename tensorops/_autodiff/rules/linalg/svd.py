"""The singular value decomposition, a = u·diag(s)·vᴴ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.linalg.eigh import eigh
from tensorops._autodiff.rules.linalg.matrices import (
    MatrixRule,
    adjoint,
    as_row,
    diagonal,
    is_final,
    largest,
    track,
    used_columns,
)
from tensorops._autodiff.rules.linalg.phases import Phases, torques
from tensorops._autodiff.rules.linalg.ties import Ties
from tensorops._ext.calls import Value
from tensorops._notation.products import matmul

_Result = type(np.linalg.svd(np.empty((0, 0))))


class _Svd(MatrixRule):
    """The formulas are for a tall or square matrix. A wide one is taken through its adjoint.

    With M = uᴴ·da·v, ds = diag M. The Hermitian part of M turns u and v together, over the gaps
    s[j] − s[i], and the rest turns them apart, over the sums s[j] + s[i]. What da·v has outside
    the span of u moves u alone.
    """

    name, saved = "svd", (1, 2, 3)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        _, u, s, vh = values
        if u.shape[-2] >= vh.shape[-1]:
            du, ds, dv = self._push_tall(tangent, u, s, adjoint(vh))
        else:
            dv, ds, du = self._push_tall(adjoint(tangent), adjoint(vh), s, u)
        return du, ds, adjoint(dv)

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        (gu, gs, gvh), (_, u, s, vh) = cotangents, values
        gv = None if gvh is None else adjoint(gvh)
        if u.shape[-2] >= vh.shape[-1]:
            return self._pull_tall(gu, gs, gv, u, s, adjoint(vh))
        return adjoint(self._pull_tall(gv, gs, gu, adjoint(vh), s, u))

    def _ties(self, u: Any, s: Any, moves_u: bool) -> Ties:
        is_mirrored = moves_u and (u.dtype.kind == "c" or u.shape[-2] > u.shape[-1])
        return Ties(self.name, "singular values", s, is_mirrored)

    def _push_tall(self, da: Any, u: Any, s: Any, v: Any) -> tuple[Any, Any, Any]:
        ties = self._ties(u, s, True)
        gaps, sums = as_row(s) - s[..., None], as_row(s) + s[..., None]
        image = da @ v
        change = adjoint(u) @ image
        hermitian, skew = (change + adjoint(change)) / 2, (change - adjoint(change)) / 2
        ties.check_tangent(hermitian, gaps, largest(image))
        ties.check_growth(image, largest(image))
        together, apart = ties.divide(hermitian, gaps), ties.divide(skew, sums)
        du, dv = u @ (together + apart), v @ (together - apart)
        if u.shape != v.shape:
            du = du + ties.divide(image - u @ change, as_row(s))
        if v.dtype.kind == "c":
            turns = Phases(v, 0).turns(dv)
            du, dv = du + u * turns, dv + v * turns
        return du, diagonal(change).real, dv

    def _pull_tall(self, gu: Any, gs: Any, gv: Any, u: Any, s: Any, v: Any) -> Any:
        ties = self._ties(u, s, gu is not None)
        ties.check_cotangents(s, gs, [gu, gv])
        if gu is not None and gs is not None and gv is not None:
            ties.check_zeros(gs)
        used = used_columns([gu, gs, gv], [s])
        kept_u, kept_s, kept_v = u[..., used], as_row(s[..., used]), v[..., used]
        left = 0 if gs is None else kept_u * as_row(gs[..., used])
        if gu is None and gv is None:
            return matmul(left, adjoint(kept_v))

        gu = np.zeros(kept_u.shape, u.dtype) if gu is None else gu[..., used]
        gv = np.zeros(kept_v.shape, v.dtype) if gv is None else gv[..., used]
        sizes = np.maximum(largest(gu, -2), largest(gv, -2))
        scale = largest(sizes)
        if v.dtype.kind == "c":
            torque = torques(kept_u, gu) + torques(kept_v, gv)
            gv = gv + Phases(kept_v, 0).pull(self.name, torque, scale)
        on_u, on_v = matmul(adjoint(u), gu), matmul(adjoint(v), gv)
        if u.shape != v.shape:
            outside = gu - matmul(u, on_u)
            ties.check_dropped(outside, kept_s, scale)
            left = left + ties.divide(outside, kept_s)

        def quotients(overlaps: Any, gaps: Any) -> Any:
            is_span = gs is None and is_final(overlaps)
            turns = ties.rotations(overlaps, used, sizes if is_span else None)
            ties.check_dropped(turns, gaps, scale)
            return ties.divide(turns, gaps) / 2

        together = quotients(on_u + on_v, kept_s - s[..., None])
        apart = quotients(on_u - on_v, kept_s + s[..., None])
        left, right = left + matmul(u, together + apart), matmul(v, together - apart)
        return matmul(left, adjoint(kept_v)) + matmul(kept_u, adjoint(right))


_SVD = _Svd()


@implements(np.linalg.svd)
def svd(a: Value, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    data = a._array
    if hermitian:
        return _from_eigh(a, compute_uv)
    if compute_uv and full_matrices and len(set(data.shape[-2:])) > 1:
        raise TypeError(
            f"np.linalg.svd of a tracked value of shape {data.shape} needs full_matrices=False, "
            "since the extra vectors are arbitrary and have no derivative"
        )
    result = _Result(*track(_SVD, [a], *np.linalg.svd(data, full_matrices=False)))
    return result if compute_uv else result.S


@implements(np.linalg.svdvals)
def svdvals(x: Value, /) -> Any:
    return svd(x, compute_uv=False)


def _from_eigh(a: Value, compute_uv: bool) -> Any:
    """The signs of the eigenvalues go to vᴴ, as in NumPy."""
    w, u = eigh(a)
    signs, order = np.copysign(1, w._array), np.argsort(np.abs(w._array))
    if not compute_uv:
        return _along_rows(w * signs, order)[..., ::-1]
    order = order[..., ::-1]
    u = _along_rows(u, as_row(order))
    return _Result(u, _along_rows(w * signs, order), adjoint(u * as_row(_along_rows(signs, order))))


def _along_rows(x: Any, order: np.ndarray) -> Any:
    """`np.take_along_axis` on the last axis."""
    return x[(*np.indices(x.shape, sparse=True)[:-1], order)]
