"""NumPy on tracked values, by subject. Importing a file adds its entries to the registry."""

from tensorops._autodiff.rules import (  # noqa: F401
    arithmetic,
    buffers,
    choices,
    elementwise,
    indexing,
    joining,
    norms,
    products,
    queries,
    reductions,
    shape,
)
