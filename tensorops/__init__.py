"""Fast in-place tensor contraction, addition and trace on NumPy arrays, with gradients."""

import typing as _typing

from tensorops import _autodiff, _released
from tensorops._autodiff import *  # noqa: F403
from tensorops._ext import calls as _calls
from tensorops._ext.calls import (
    einsum,
    einsum_,
    tensoradd,
    tensoradd_,
    tensoradd_pullback_,
    tensoradd_pushforward_,
    tensoradd_vjp_,
    tensorcontract,
    tensorcontract_,
    tensorcontract_pullback_,
    tensorcontract_pushforward_,
    tensorcontract_vjp_,
    tensorcopy,
    tensorcopy_,
    tensordot,
    tensorproduct,
    tensorproduct_,
    tensorscalar,
    tensortrace,
    tensortrace_,
    tensortrace_pullback_,
    tensortrace_pushforward_,
    tensortrace_vjp_,
    transpose,
)
from tensorops._general import tiles as _general_path
from tensorops._notation import calls as _planner
from tensorops._notation.derivatives.forward import einsum_jvp
from tensorops._notation.derivatives.reverse import einsum_vjp
from tensorops._notation.derivatives.single import einsum_grad
from tensorops._notation.explain import explain
from tensorops._notation.expression import Expression, Workspace, einsum_expression
from tensorops._notation.ncon import ncon
from tensorops._one_element import OneElement
from tensorops._settings import get_num_threads, set_num_threads, show_config
from tensorops._version import __version__

if not _typing.TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    from tensorops._autoray import missing_attribute as __getattr__  # noqa: F401

__all__ = [
    "Expression",
    "OneElement",
    "Workspace",
    "__version__",
    "einsum",
    "einsum_",
    "einsum_expression",
    "einsum_grad",
    "einsum_jvp",
    "einsum_vjp",
    "explain",
    "get_num_threads",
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
]
__all__ += _autodiff.__all__

_calls.hooks.notation, _calls.hooks.general = _planner, _general_path
_released.restore_old_paths()
for _name in set(__all__) - {"__version__"}:  # so that pickles and help() name public paths
    globals()[_name].__module__ = __name__
