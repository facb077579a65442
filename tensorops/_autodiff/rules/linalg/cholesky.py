"""The Cholesky factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.linalg.matrices import (
    MatrixRule,
    adjoint,
    half_of,
    lower_half,
    onto_triangle,
    solve_triangular,
    track,
)
from tensorops._ext.calls import Value


class _Cholesky(MatrixRule):
    """dL = L·lower_half(L⁻¹·da·L⁻ᴴ). The upper factor is the adjoint of L."""

    name, saved = "cholesky", (1,)

    def __init__(self, upper: bool) -> None:
        self.upper, self.settings = upper, "U" if upper else "L"

    def _lower(self, x: Any) -> Any:
        return adjoint(x) if self.upper else x

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        factor = self._lower(values[1])
        half = _between_inverses(factor, half_of(tangent, self.upper), upper=False)
        return [self._lower(factor @ lower_half(half + adjoint(half)))]

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        factor = adjoint(self._lower(values[1]))
        half = lower_half(factor @ np.tril(self._lower(cotangents[0])))
        return onto_triangle(_between_inverses(factor, half, upper=True), self.upper)


def _between_inverses(triangle: Any, x: Any, upper: bool) -> Any:
    """triangle⁻¹·xᴴ·triangle⁻ᴴ."""
    return solve_triangular(triangle, adjoint(solve_triangular(triangle, x, upper)), upper)


@implements(np.linalg.cholesky)
def cholesky(a: Value, /, *, upper: Any = False) -> Any:
    return track(_Cholesky(bool(upper)), [a], np.linalg.cholesky(a._array, upper=upper))[0]
