"""The order in which operands are contracted, and the slices that keep it within a limit."""

from tensorops._ext.search import numbered_pairs
from tensorops._notation.paths.choice import MOST_UNCACHED, find_path, warn_of_slices
from tensorops._notation.paths.given import Path, left_to_right
from tensorops._notation.paths.options import Limit, MemoryLimit, Optimize, read_optimize
from tensorops._notation.paths.slicing import choose_slices

__all__ = [
    "MOST_UNCACHED",
    "Limit",
    "MemoryLimit",
    "Optimize",
    "Path",
    "choose_slices",
    "find_path",
    "left_to_right",
    "numbered_pairs",
    "read_optimize",
    "warn_of_slices",
]
