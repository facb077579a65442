"""The reduced QR decomposition."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.linalg.matrices import (
    MatrixRule,
    adjoint,
    as_row,
    diagonal,
    is_final,
    is_significant,
    largest,
    lower_half,
    rounding,
    solve_triangular,
    track,
    used_columns,
    warn,
)
from tensorops._ext.calls import Value, array_of

_DEPENDENT = (
    "the derivative may be inexact, because a column of the matrix depends on those before it, "
    "which leaves that column of Q arbitrary. Use only the columns of Q and the rows of R before "
    "it, or find the span by an SVD"
)


class _Qr(MatrixRule):
    """q depends on the leading columns of a alone, whose part of r is the square `head`.

    With C = qᴴ·da·head⁻¹, the anti-Hermitian Ω = qᴴ·dq has the lower triangle of C, since r stays
    triangular with a real diagonal. Then dr = qᴴ·da − Ω·r.
    """

    name, saved = "qr", (1, 2)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        _, q, r = values
        rank = q.shape[-1]
        head, is_dependent = _invertible(r[..., :rank])
        if is_dependent.any():
            warn(self.name, _DEPENDENT)
        moved = solve_triangular(head.mT, tangent[..., :rank].mT, upper=False).mT
        within = adjoint(q) @ moved
        half = lower_half(within)
        turn = half - adjoint(half)
        dq = q @ turn if q.shape[-2] == rank else moved + q @ (turn - within)
        return dq, np.triu(adjoint(q) @ tangent - turn @ r)

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        (gq, gr), (_, q, r) = cotangents, values
        gq = np.zeros(q.shape, q.dtype) if gq is None else gq
        gr = np.zeros(r.shape, r.dtype) if gr is None else np.triu(gr)
        # A column of q depends on all before it, so only the last ones can be left out.
        used = np.arange(q.shape[-1])[used_columns([gq, gr.mT], [q])]
        rank = used.max(initial=0) + 1
        gq, gr, kept = gq[..., :rank], gr[..., :rank, :], q[..., :rank]
        head, is_dependent = _invertible(r[..., :rank, :rank])
        if is_dependent.any() and (not is_final(q, gq, gr) or _reaches(is_dependent, gq, gr)):
            warn(self.name, _DEPENDENT)

        on_q, through_r = adjoint(kept) @ gq, r @ adjoint(gr)
        overlaps = on_q + through_r[..., :rank, :]
        pulled = kept @ lower_half(overlaps - adjoint(overlaps))
        if rank < q.shape[-2]:
            pulled = pulled + (gq - kept @ on_q) + q[..., rank:] @ through_r[..., rank:, :]
        leading = adjoint(solve_triangular(head, adjoint(pulled), upper=True))
        gradient = kept @ gr
        return np.concatenate([gradient[..., :rank] + leading, gradient[..., rank:]], axis=-1)


def _invertible(head: Any) -> tuple[Any, np.ndarray]:
    """The triangle with no pivot that it is unsafe to divide by, and the dependent columns."""
    data = array_of(head)
    pivots, columns, scale = np.abs(as_row(diagonal(data))), largest(data, -2), largest(data)
    is_dependent = pivots <= rounding(data.dtype) * columns
    is_zero = pivots <= rounding(data.dtype) ** 2 * columns
    if is_zero.any():
        identity = np.eye(data.shape[-1], dtype=bool)
        head = np.where(identity & is_zero, np.where(scale == 0, 1, scale), head)
    return head, is_dependent


def _reaches(is_dependent: np.ndarray, gq: np.ndarray, gr: np.ndarray) -> bool:
    """Whether the loss uses a column of q, or a row of r, from the first dependent one on."""
    is_arbitrary = np.logical_or.accumulate(is_dependent, axis=-1)
    return any((is_arbitrary & is_significant(g, largest(g))).any() for g in (gq, gr.mT))


_QR = _Qr()


@implements(np.linalg.qr)
def qr(a: Value, mode: Any = "reduced") -> Any:
    data = a._array
    is_tall = data.ndim > 1 and data.shape[-2] > data.shape[-1]
    if mode not in ("reduced", "r") and (mode != "complete" or is_tall):
        raise TypeError(
            f"np.linalg.qr with mode={mode!r} has no derivative for shape {data.shape}. "
            "Use mode='reduced' or mode='r'"
        )
    result = np.linalg.qr(data)
    result = type(result)(*track(_QR, [a], *result))
    return result.R if mode == "r" else result
