"""Decompositions, solves and the matrix exponential.

In the formulas, `dx` is a tangent of `x`, and `gx` a cotangent.
"""

from tensorops._autodiff.rules.linalg import (  # noqa: F401
    cholesky,
    determinants,
    eigh,
    qr,
    solves,
    svd,
)
from tensorops._autodiff.rules.linalg.exponential import expm

__all__ = ["expm"]
