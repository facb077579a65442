"""NumPy on tracked values, by subject. Importing a file adds its entries to the registry."""

from tensorops._autodiff.rules import (
    arithmetic,
    buffers,
    elementwise,
    indexing,
    products,
    queries,
    reductions,
    shape,
)

__all__ = [
    "arithmetic",
    "buffers",
    "elementwise",
    "indexing",
    "products",
    "queries",
    "reductions",
    "shape",
]
