"""Decompositions, solves and the matrix exponential."""

__all__: list[str] = []
