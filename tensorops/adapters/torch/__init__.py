"""einsum, tensordot and the in-place primitives for PyTorch's CPU tensors, with autograd."""

from tensorops.adapters.torch._in_place import tensoradd_, tensorcontract_, tensortrace_
from tensorops.adapters.torch._notation import einsum, tensordot

__all__ = ["einsum", "tensoradd_", "tensorcontract_", "tensordot", "tensortrace_"]
