"""einsum and tensordot for JAX, on tensorops's kernels (CPU only)."""

from tensorops.adapters.jax._notation import einsum, tensordot

__all__ = ["einsum", "tensordot"]
