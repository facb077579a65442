"""einsum, tensordot and their gradients for Dask arrays, block by block on tensorops's kernels."""

from tensorops.adapters.dask._notation import einsum, einsum_vjp, tensordot

__all__ = ["einsum", "einsum_vjp", "tensordot"]
