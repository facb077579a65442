"""Gradients: split mode, the tape, tracked values and the derivatives of einsum."""
