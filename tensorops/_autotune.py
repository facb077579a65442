"""Choosing plans by their measured times."""

__all__: list[str] = []
