"""Fast in-place tensor contraction, addition and trace on NumPy arrays, with gradients."""

import typing as _typing

from tensorops._autodiff.custom import custom_vjp
from tensorops._autodiff.einsum_forward import einsum_jvp
from tensorops._autodiff.einsum_reverse import einsum_vjp
from tensorops._autodiff.einsum_single import einsum_grad
from tensorops._autodiff.one_element import OneElement
from tensorops._autodiff.split import tensoradd_vjp_, tensorcontract_vjp_, tensortrace_vjp_
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.transforms import Active, Duplicated, autodiff, grad, value_and_grad
from tensorops._ext.derivatives import (
    tensoradd_pullback_,
    tensoradd_pushforward_,
    tensorcontract_pullback_,
    tensorcontract_pushforward_,
    tensortrace_pullback_,
    tensortrace_pushforward_,
)
from tensorops._ext.einsum import einsum, einsum_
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
from tensorops._ext.tensordot import tensordot, transpose
from tensorops._ext.workspace import Workspace
from tensorops._notation.explain import explain
from tensorops._notation.expression import einsum_expression
from tensorops._notation.ncon import ncon
from tensorops._settings import get_num_threads, set_num_threads, show_config
from tensorops._version import __version__

if not _typing.TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    from tensorops._autoray import missing_attribute as __getattr__  # noqa: F401

__all__ = [
    "Active",
    "Duplicated",
    "OneElement",
    "Tracked",
    "Workspace",
    "__version__",
    "autodiff",
    "custom_vjp",
    "einsum",
    "einsum_",
    "einsum_expression",
    "einsum_grad",
    "einsum_jvp",
    "einsum_vjp",
    "explain",
    "get_num_threads",
    "grad",
    "ncon",
    "set_num_threads",
    "show_config",
    "tensoradd",
    "tensoradd_",
    "tensoradd_pullback_",
    "tensoradd_pushforward_",
    "tensoradd_vjp_",
    "tensorcontract",
    "tensorcontract_",
    "tensorcontract_pullback_",
    "tensorcontract_pushforward_",
    "tensorcontract_vjp_",
    "tensorcopy",
    "tensorcopy_",
    "tensordot",
    "tensorproduct",
    "tensorproduct_",
    "tensorscalar",
    "tensortrace",
    "tensortrace_",
    "tensortrace_pullback_",
    "tensortrace_pushforward_",
    "tensortrace_vjp_",
    "transpose",
    "value_and_grad",
]
