"""The one form that every contraction is lowered to, and the transforms on it."""

from tensorops._program.builder import Builder, intermediate_dtype
from tensorops._program.form import Labels, Mode, Program, Shape, Signature, Step, replaced, unique
from tensorops._program.transforms import sliced, tangent, transposed

__all__ = [
    "Builder",
    "Labels",
    "Mode",
    "Program",
    "Shape",
    "Signature",
    "Step",
    "intermediate_dtype",
    "replaced",
    "sliced",
    "tangent",
    "transposed",
    "unique",
]
