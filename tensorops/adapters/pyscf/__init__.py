"""Route PySCF's contractions to tensorops."""

from tensorops.adapters.pyscf._hooks import enable

__all__ = ["enable"]
