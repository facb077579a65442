"""Statements beside einsum_ and NumPy."""
