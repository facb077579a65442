"""Call tensorops from code that numba compiles, with no GIL and no Python in between."""

from tensorops.adapters.numba._einsum import einsum_

__all__ = ["einsum_"]
