"""Choose how each label of a step is cut into chunks."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from tensorops._notation.hosts import Operation

Chunks = tuple[int, ...]


def default_chunks(shape: Sequence[int], dtype: np.dtype) -> int | str:
    """Dask's own choice, or one block where it cannot make one."""
    return -1 if 0 in shape or dtype.hasobject else "auto"


def choose_chunks(
    step: Operation, operands: Sequence[da.Array], dtype: np.dtype, wanted: Sequence[Chunks] | None
) -> dict[int, Chunks]:
    """Cut each label wherever an operand, or the `wanted` chunks of the result, cut it."""
    whole = [(size,) for size in step.shape]
    found: dict[int, list[Chunks]] = {}
    terms = zip(
        (*step.inputs, step.output), (*(x.chunks for x in operands), wanted or whole), strict=True
    )
    for term, chunks in terms:
        for label, lengths in zip(term, chunks, strict=True):
            found.setdefault(label, []).append(lengths)
    chosen = {label: refine(options) for label, options in found.items()}

    # Small blocks can have a huge product, as in an outer product.
    largest = max(math.prod(map(max, x.chunks)) for x in operands)
    limit = max(largest, parse_bytes(dask.config.get("array.chunk-size")) // dtype.itemsize)
    while block_size(step.output, chosen) > limit:
        label = max(step.output, key=lambda x: max(chosen[x]))
        chosen[label] = halve(chosen[label])
    return chosen


def refine(options: Iterable[Chunks]) -> Chunks:
    ends = sorted({0}.union(*map(itertools.accumulate, options)))
    return tuple(end - start for start, end in itertools.pairwise(ends))


def halve(lengths: Chunks) -> Chunks:
    """Split the chunks that are longer than half of the longest."""
    most = (max(lengths) + 1) // 2
    return tuple(part for n in lengths for part in ((n - n // 2, n // 2) if n > most else (n,)))


def block_size(labels: Iterable[int], chunks: Mapping[int, Chunks]) -> int:
    """The elements of the largest block."""
    return math.prod(max(chunks[label]) for label in labels)
