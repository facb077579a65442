"""The derivatives of one einsum, which need no tape."""
