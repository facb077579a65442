"""Fast in-place tensor contraction, addition and trace on NumPy arrays, with gradients."""

import typing as _typing

try:
    from tensorops._ext import calls as _calls
except ModuleNotFoundError as _error:
    if _error.name == "tensorops._ext":
        _error.add_note(
            f"Python found the sources in {__path__[0]}, which hold no compiled code and hide any "
            "installed tensorops. Start Python in another folder or with -P, or install the "
            "checkout with `pip install -e .`"
        )
    raise

from tensorops import _autodiff, _autotune, _blocks, _profile, _released, _settings, _statements
from tensorops._autodiff import *  # noqa: F403
from tensorops._autotune import *  # noqa: F403
from tensorops._blocks import *  # noqa: F403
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
from tensorops._profile import *  # noqa: F403
from tensorops._settings import *  # noqa: F403
from tensorops._statements import *  # noqa: F403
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
    "ncon",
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
__all__ += _autotune.__all__
__all__ += _blocks.__all__
__all__ += _profile.__all__
__all__ += _settings.__all__
__all__ += _statements.__all__

_calls.hooks.notation, _calls.hooks.general = _planner, _general_path
_released.restore_old_paths()
for _name in set(__all__) - {"__version__"}:  # so that pickles and help() name public paths
    globals()[_name].__module__ = __name__
