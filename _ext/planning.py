"""The strategies that the planner chooses among, and the block sizes of each kind of processor.

The core reads these at import, so a change needs no rebuild, only new timings and a new fit.
"""

# A kernel from kernels/catalogue.h, the arrays that go through a buffer, and whether a copy writes
# past the cache. `survey_for` in core/plan/choice.pxi says which input is B: in a matrix product,
# the one with C's fastest free axis. "swap" exchanges them. Of equal estimates, the first wins.
STRATEGIES = (
    "copy", "copy+stream", "copy+pack_c+stream",
    "lanes_sum", "lanes_sum+pack_c", "dot_sum", "scalar_sum",
    "matrix", "lanes", "dot", "dot_matrix", "matrix+pack_b", "scalar", "blas", "blas+swap",
    "matrix+pack_c", "matrix+pack_ab", "matrix+pack_bc", "matrix+pack_abc",
    "matrix+swap+pack_c", "matrix+swap+pack_bc",
    "lanes+pack_a", "lanes+pack_b", "lanes+pack_c", "lanes+pack_bc", "lanes+pack_abc",
    "dot+pack_b", "dot_matrix+pack_b",
    "blas+pack_c", "blas+pack_ab", "blas+pack_ac", "blas+pack_abc",
)  # fmt: skip

# The kinds of processor, which the columns below follow, and the bytes of their vectors.
KINDS = {"baseline": 16, "avx2": 32, "avx512": 64}

BLOCK_SIZES: dict[str, tuple[float, float, float]] = {
    # A tile takes a quarter of the core's own cache. To lengthen a run through memory that has
    # fewer bytes than the first row, it may grow by the factor in one of the next two.
    "short_run": (800, 800, 800),
    "room": (1, 4, 1),  # for the matrix kernel and copies
    "streamed_room": (2, 4, 2),  # for a copy whose C goes past the cache
    # The block of the smaller input that stays in cache: its terms, and its free side.
    "depth": (128, 128, 320),
    "breadth": (128, 128, 320),
    "blas_depth": (384, 384, 384),  # about the length of sum that BLAS takes at a time
    "long_side": (160, 160, 160),  # matrices with no side below this get BLAS's large tiles
    "long_batched_side": (40, 40, 160),  # the same, if an input's fastest axis is a batch
    "longest_square": (768, 768, 768),  # of a symmetric product, whose buffer is read twice
}
