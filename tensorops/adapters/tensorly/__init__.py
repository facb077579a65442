"""Route TensorLy's mode products and MTTKRP to tensorops."""

from tensorops.adapters.tensorly._hooks import enable

__all__ = ["enable"]
