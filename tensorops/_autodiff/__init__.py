"""Gradients of whole programs: tracked values, the rules for NumPy, and the transforms."""
