"""Equal eigenvalues and singular values.

The derivative of a vector has a term for each other vector, divided by the gap between their
values. Within a tied group those terms are left out. That is exact if the loss is blind to a
rotation of the group and does not use its values too, and there is a warning otherwise.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.rules.linalg.matrices import (
    adjoint,
    as_row,
    diagonal,
    is_final,
    is_significant,
    largest,
    rounding,
    warn,
)
from tensorops._ext.calls import array_of

_TIE = (
    "the derivative may be inexact, because some {kind} are equal to rounding, and {cause}. Keep "
    "or drop each tied group whole; and in place of its values, keep its span P and form Pᴴ·A·P"
)
_BOTH_USED = "both their values and their vectors are used"
_SPLIT = "a cut splits their group, or the result depends on the basis within it"
_HIGHER_ORDER = "this derivative is itself differentiated"
_PARTED = "the tangent moves them apart"


class Ties:
    """The ties in a stack of sorted values, for one pullback or pushforward. It warns once.

    With `mirrored`, a singular value of 0 is tied even if it is alone: with the zeros that a
    rectangular matrix implies, or with its own negative in a complex one.
    """

    def __init__(self, name: str, kind: str, values: Any, mirrored: bool = False) -> None:
        self.name, self.kind, self.has_warned = name, kind, False
        self.values = data = array_of(values)
        self.scale = largest(data, -1)
        self.tolerance = rounding(data.dtype) * self.scale
        self.steps = np.abs(np.diff(data))
        self.is_tied = (np.abs(data) <= self.tolerance) & mirrored
        close = self.steps <= self.tolerance
        self.is_tied[..., 1:] |= close
        self.is_tied[..., :-1] |= close
        self.exist = bool(self.is_tied.any())

    def warn(self, cause: str) -> None:
        if not self.has_warned:
            self.has_warned = True
            warn(self.name, _TIE.format(kind=self.kind, cause=cause))

    def divide(self, numerators: Any, gaps: Any) -> Any:
        """The quotients, but 0 where the gap is only rounding."""
        return numerators / np.where(self.vanish(gaps), np.inf, gaps)

    def vanish(self, gaps: Any) -> np.ndarray:
        return np.abs(array_of(gaps)) <= self.tolerance[..., None]

    def check_tangent(self, change: Any, gaps: Any, scale: np.ndarray) -> None:
        """`change` is the tangent in the basis of the vectors. Warn unless the ties survive it."""
        if not self.exist:
            return
        if not is_final(change, gaps):
            self.warn(_HIGHER_ORDER)
            return
        slopes, identity = diagonal(change), np.eye(change.shape[-1], dtype=bool)
        for parting in np.where(identity, 0, change), slopes[..., None] - as_row(slopes):
            self.check_dropped(parting, gaps, scale, _PARTED)

    def check_growth(self, image: Any, scale: np.ndarray) -> None:
        """`image` is the tangent times the vectors. Warn if tied zeros do not stay zeros."""
        self.check_dropped(image, as_row(self.values), scale, _PARTED)

    def check_dropped(self, terms: Any, gaps: Any, scale: Any, cause: str = _SPLIT) -> None:
        """Warn if `divide` would leave out any of these terms that matters."""
        if self.exist and is_final(terms, gaps):
            dropped = self.vanish(gaps) & as_row(self.is_tied).any(-1, keepdims=True)
            if (dropped & is_significant(terms, scale)).any():
                self.warn(cause)

    def check_cotangents(self, values: Any, of_values: Any, of_vectors: Sequence[Any]) -> None:
        """Warn if the loss uses the values of a tied group with its vectors, or unequally."""
        if not self.exist:
            return
        if not is_final(values, of_values, *of_vectors):
            self.warn(_HIGHER_ORDER)
        elif of_values is not None:
            if any((self.is_tied & g.any(axis=-2)).any() for g in of_vectors if g is not None):
                self.warn(_BOTH_USED)
            # Across a gap of any width, a steep function could account for the difference.
            unequal = is_significant(np.diff(of_values), largest(of_values, -1))
            if (unequal & (self.steps == 0)).any():
                self.warn(_SPLIT)

    def check_zeros(self, of_values: Any) -> None:
        """A singular value of exactly 0 hides the use of its vectors in U·S·Vᴴ."""
        if (
            self.exist
            and is_final(of_values)
            and of_values[self.is_tied & (self.values == 0)].any()
        ):
            self.warn(_BOTH_USED)

    def rotations(self, overlaps: Any, columns: Any, sizes: Any) -> Any:
        """`overlaps` has those `columns` of a square matrix. Make their block anti-Hermitian.

        The Hermitian part would cancel anyway, but only after a small gap had magnified it. So
        would the rounding errors of cotangents of these `sizes`, if they are given.
        """
        block = overlaps[..., columns, :]
        block = (block - adjoint(block)) / 2
        if sizes is not None and not is_significant(self.steps, self.scale).all():
            noise = rounding(sizes.dtype) * np.maximum(sizes, sizes.mT)
            block[np.abs(block) <= noise] = 0
        overlaps[..., columns, :] = block
        return overlaps
