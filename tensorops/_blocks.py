"""Many small products in one call."""

__all__: list[str] = []
