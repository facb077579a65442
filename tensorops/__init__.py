"""Fast in-place tensor contraction, addition and trace on NumPy arrays, with gradients."""

from tensorops._ext.primitives import (
    tensoradd,
    tensoradd_,
    tensorcontract,
    tensorcontract_,
    tensorcopy,
    tensorcopy_,
    tensorproduct,
    tensorproduct_,
    tensorscalar,
    tensortrace,
    tensortrace_,
)
from tensorops._settings import get_num_threads, set_num_threads, show_config
from tensorops._version import __version__

__all__ = [
    "__version__",
    "get_num_threads",
    "set_num_threads",
    "show_config",
    "tensoradd",
    "tensoradd_",
    "tensorcontract",
    "tensorcontract_",
    "tensorcopy",
    "tensorcopy_",
    "tensorproduct",
    "tensorproduct_",
    "tensorscalar",
    "tensortrace",
    "tensortrace_",
]
