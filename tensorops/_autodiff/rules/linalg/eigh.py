"""The eigenvalues `w` and eigenvectors `v` of Hermitian matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.linalg.matrices import (
    MatrixRule,
    adjoint,
    as_row,
    diagonal,
    half_of,
    is_final,
    largest,
    onto_triangle,
    track,
    used_columns,
)
from tensorops._autodiff.rules.linalg.phases import Phases, torques
from tensorops._autodiff.rules.linalg.ties import Ties
from tensorops._ext.calls import Value
from tensorops._notation.products import matmul


class _Eigh(MatrixRule):
    """With M = vᴴ·da·v: dw = diag M, and dv = v·(M / gaps), where gaps[i, j] = w[j] − w[i]."""

    name, saved = "eigh", (1, 2)

    def __init__(self, upper: bool) -> None:
        self.upper, self.anchor = upper, -1 if upper else 0
        self.settings = "U" if upper else "L"

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        _, w, v = values
        ties, gaps = Ties(self.name, "eigenvalues", w), as_row(w) - w[..., None]
        # Exactly Hermitian, or a small gap would turn its rounding into a loss of orthogonality.
        half = adjoint(v) @ half_of(tangent, self.upper) @ v
        change = half + adjoint(half)
        ties.check_tangent(change, gaps, largest(change))
        dv = v @ ties.divide(change, gaps)
        if v.dtype.kind == "c":
            dv = dv + v * Phases(v, self.anchor).turns(dv)
        return diagonal(change).real, dv

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        """NumPy's `@` would wake its BLAS threads, which then spin on the cores that ours need."""
        (gw, gv), (_, w, v) = cotangents, values
        ties = Ties(self.name, "eigenvalues", w)
        ties.check_cotangents(w, gw, [gv])
        used = used_columns(cotangents, values)
        kept = v[..., used]
        left = 0 if gw is None else kept * as_row(gw[..., used])
        if gv is not None:
            gv, gaps = gv[..., used], as_row(w[..., used]) - w[..., None]
            sizes = largest(gv, -2)
            scale = largest(sizes)
            if v.dtype.kind == "c":
                gv = gv + Phases(kept, self.anchor).pull(self.name, torques(kept, gv), scale)
            is_span = gw is None and is_final(gv)
            turns = ties.rotations(matmul(adjoint(v), gv), used, sizes if is_span else None)
            ties.check_dropped(turns, gaps, scale)
            left = left + matmul(v, ties.divide(turns, gaps))
        return onto_triangle(matmul(left, adjoint(kept)), self.upper)


@implements(np.linalg.eigh)
def eigh(a: Value, UPLO: Any = "L") -> Any:
    result = np.linalg.eigh(a._array, UPLO)
    return type(result)(*track(_Eigh(UPLO.upper() == "U"), [a], *result))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Value, UPLO: Any = "L") -> Any:
    return eigh(a, UPLO).eigenvalues
