"""Gradients of whole programs: tracked values, the rules for NumPy, and the transforms."""

from tensorops._autodiff.custom import custom_vjp
from tensorops._autodiff.rules import linalg as _linalg
from tensorops._autodiff.rules.linalg import *  # noqa: F403
from tensorops._autodiff.tracked import Tracked
from tensorops._autodiff.transforms import Active, Duplicated, autodiff, grad, value_and_grad

__all__ = ["Active", "Duplicated", "Tracked", "autodiff", "custom_vjp", "grad", "value_and_grad"]
__all__ += _linalg.__all__
