"""What the workers run. Each task writes only an array of its own, so it can be run again."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import tensorops
from tensorops._notation.hosts import Operation


@dataclass(frozen=True)
class Product:
    """Called with the operands' blocks at one or more places along the summed axes."""

    step: Operation
    dtype: np.dtype
    real_part: bool  # else a complex block of an array that claims to be real is an error

    def __call__(self, *blocks: Any, sizes: Mapping[int, int] | None = None) -> np.ndarray:
        """`sizes` is needed for the output labels that no operand has."""
        known = dict(sizes or {})
        for term, block in zip(self.step.inputs, blocks, strict=False):
            known.update(zip(term, np.shape(block), strict=True))
        result = np.empty([known[label] for label in self.step.output], self.dtype)
        count = len(self.step.inputs)
        for at in range(0, len(blocks), count):
            operands = [aligned(block) for block in blocks[at : at + count]]
            self.step.run(result, operands, beta=1 if at else 0, real_part=self.real_part)
        return result


def aligned(block: Any) -> Any:
    """A block from another worker may start at any byte, which only the slow kernels can read."""
    return block.copy("K") if isinstance(block, np.ndarray) and not block.flags.aligned else block


def add_partial_sums(first: np.ndarray, *rest: np.ndarray) -> np.ndarray:
    axes = range(first.ndim)
    total = tensorops.tensorcopy(aligned(first), axes)
    for partial in rest:
        tensorops.tensoradd_(total, aligned(partial), axes, beta=1)
    return total
