"""Route quimb's contractions to tensorops."""

from tensorops.adapters.quimb._hooks import enable

__all__ = ["enable"]
