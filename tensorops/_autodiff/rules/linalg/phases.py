"""The phases of complex eigenvectors and singular vectors.

Any phase would do, and LAPACK takes the one that makes a certain row of the vectors real: the
anchor. The derivatives follow it, but for a vector whose anchor is near 0, where the phase jumps.
"""

from typing import Any

import numpy as np

from tensorops._autodiff.rules.linalg.matrices import is_final, is_significant, warn
from tensorops._ext.calls import array_of


class Phases:
    """Those of `vectors`, which are columns, anchored in their row `row`."""

    def __init__(self, vectors: Any, row: int) -> None:
        count = vectors.shape[-2]
        self.row = slice(row % count, row % count + 1)
        self.selector = np.zeros((count, 1), vectors.dtype)
        self.selector[self.row] = 1
        anchors = vectors[..., self.row, :]
        data = array_of(anchors)
        # A smaller anchor would cost digits even where the result does not depend on the phase.
        is_small = np.abs(data) < np.finfo(data.dtype).eps ** 0.25
        self.is_free = is_small | is_significant(data.imag, np.abs(data))
        self.anchors = np.where(self.is_free, np.inf, anchors.real)

    def turns(self, tangent: Any) -> Any:
        """As a row, the multiple of each vector that `tangent` needs to keep the anchor real."""
        return tangent[..., self.row, :].imag / self.anchors * -1j

    def pull(self, name: str, torques: Any, scale: np.ndarray) -> Any:
        """What the vectors' cotangent gains from `torques`, the derivatives in their phases."""
        if is_final(torques) and (self.is_free & is_significant(torques, scale)).any():
            warn(
                name,
                "the derivative may be inexact, because the result depends on the phase of a "
                "complex vector, which is arbitrary. Pair each vector with its conjugate, or "
                "divide it by the phase of its largest element",
            )
        return self.selector * (torques / self.anchors * -1j)


def torques(vectors: Any, cotangent: Any) -> Any:
    """As a row, the derivative of the loss in the phase of each vector."""
    return (vectors.conj() * cotangent).imag.sum(axis=-2, keepdims=True)
