"""Count what a call allocates."""

import tracemalloc


def peak_bytes(call):
    """The most memory that NumPy and Python hold at once during the call, beyond the start."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
