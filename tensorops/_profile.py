"""A table of the updates that a thread makes."""

__all__: list[str] = []
