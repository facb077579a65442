"""Gradients of whole programs: tracked values, the rules for NumPy, and the transforms."""

from tensorops._autodiff.checkpoints import checkpoint
from tensorops._autodiff.custom import custom_vjp
from tensorops._autodiff.gates import apply_
from tensorops._autodiff.jacobians import jvp, vjp
from tensorops._autodiff.rules import linalg as _linalg
from tensorops._autodiff.rules.linalg import *  # noqa: F403
from tensorops._autodiff.shadows import Active, Duplicated, autodiff
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.transforms import grad, value_and_grad

__all__ = [
    "Active",
    "Duplicated",
    "Tracked",
    "apply_",
    "autodiff",
    "checkpoint",
    "custom_vjp",
    "grad",
    "jvp",
    "value_and_grad",
    "vjp",
]
__all__ += _linalg.__all__
