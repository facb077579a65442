"""Equations in index notation, parsed and lowered to programs."""

__all__: list[str] = []
