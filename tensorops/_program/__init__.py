"""The one form that every contraction is lowered to, and the transforms on it."""

from tensorops._program.builder import Builder, intermediate_dtype, sum_dtype
from tensorops._program.form import (
    Labels,
    Mode,
    Program,
    Shape,
    Signature,
    Step,
    count_slices,
    replaced,
    unique,
)
from tensorops._program.slabs import in_slabs
from tensorops._program.transforms import sliced, sliced_pullback, tangent, transposed

__all__ = [
    "Builder",
    "Labels",
    "Mode",
    "Program",
    "Shape",
    "Signature",
    "Step",
    "count_slices",
    "in_slabs",
    "intermediate_dtype",
    "replaced",
    "sliced",
    "sliced_pullback",
    "sum_dtype",
    "tangent",
    "transposed",
    "unique",
]
