"""Estimate a draft's time on one thread, in nanoseconds. Only the order of estimates matters."""

from libc.stdlib cimport labs

from tensorops._ext.blas cimport Gemm
from tensorops._ext.draft cimport (
    ALL_GROUPS, BLAS, COPY, KEPT_GROUPS, SUMMED_GROUPS, AxisOrder, ceil_div, has, is_packed,
    tile_count, tiles_in,
)
from tensorops._ext.kernels cimport (
    CACHE_LINE, CONVERT, COPY_RUNS, DOT, DOT_SUM, GATHER, LANES, LANES_SUM, MATRIX, SCALAR,
    STREAM_RUNS, TRANSPOSE,
)
from tensorops._ext.nest cimport COLUMN_LOOP, OUTER_LOOP, ROW_LOOP, SUM_LOOP, Nest
from tensorops._ext.problem cimport ABSENT, ACCUMULATES, IN_A, IN_B, OUT, is_complex, item_bytes
from tensorops._ext.stages cimport MAIN
from tensorops._ext.tiling cimport footprint

cdef double CYCLE = 0.27
cdef double KERNEL_CALL = 12
cdef double BLAS_CALL = 70
cdef double BLAS_SETUP = 150  # holding its threads, and releasing the GIL

# For each byte that comes from the shared cache or from memory, or is streamed to memory.
cdef double SHARED_CACHE_BYTE = 0.012
cdef double MEMORY_BYTE = 0.028
cdef double STREAMED_BYTE = 0.012
cdef double SHARED_CACHE_SIZE = 24  # in units of the private cache
cdef double UNFETCHED_RUN = 25      # the wait at the start of a run that nothing fetched ahead


cdef inline double parts_of(int dtype) noexcept nogil:
    return 2 if is_complex(dtype) else 1


cdef double matrix_cycles(const Nest* nest, double vectors, int block_rows) noexcept nogil:
    cdef double rows = nest.steps[ROW_LOOP] * parts_of(nest.dtype[IN_A])
    cdef double columns = nest.steps[COLUMN_LOOP] * vectors
    cdef double down = ceil_div(<Py_ssize_t>rows, block_rows)
    cdef double across = ceil_div(<Py_ssize_t>columns, 3)
    cdef double height = rows / down, width = columns / across
    # Two multiply-adds or two loads a cycle, and four cycles from one sum to the next.
    cdef double term = max(0.53 * height * width, 0.6 * (height + width) + 1, 4.0)
    return down * across * (40 + 2 * height * width + nest.steps[SUM_LOOP] * term)


cdef double transpose_cycles(const Nest* nest, int vector_bytes) noexcept nogil:
    cdef Py_ssize_t side = vector_bytes // item_bytes(nest.dtype[OUT])
    cdef double squares = ceil_div(nest.steps[ROW_LOOP], side)
    return squares * ceil_div(nest.steps[COLUMN_LOOP], side) * (6 + side * (3 + 0.12 * side))


cdef double row_cycles(const Nest* nest, double vectors) noexcept nogil:
    """For one step of the row loop."""
    cdef double terms = nest.steps[SUM_LOOP], parts = parts_of(nest.dtype[OUT])
    cdef double loads = 1 + parts if nest.kind in (LANES, DOT, SCALAR) else 1.2
    cdef double blocks = ceil_div(<Py_ssize_t>vectors, 4)
    if nest.kind in (COPY_RUNS, STREAM_RUNS):
        return (5 if nest.kind == COPY_RUNS else 20) + 2.5 * vectors
    if nest.kind == GATHER:
        return 1.5 + parts
    if nest.kind == CONVERT:
        return 4 if nest.run == 1 else 14 + 2.5 * vectors * parts_of(nest.dtype[IN_A])
    if nest.kind in (LANES, LANES_SUM):
        return 8 * blocks + 2 * vectors + terms * max(vectors * loads, 3 * blocks)
    if nest.kind in (DOT, DOT_SUM):
        return 14 + terms * (6 + vectors * loads)
    return 2 * parts + terms * max(0.5 * loads * parts, 3.0 / min(nest.steps[ROW_LOOP], 4))


cdef double kernel_time(const Draft* draft, const Nest* nest) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.variant.vector_bytes
    cdef double cycles, vectors = ceil_div(nest.run * item_bytes(nest.dtype[OUT]), vector_bytes)
    if nest.kind == MATRIX:
        cycles = matrix_cycles(nest, vectors, draft.survey.machine.variant.block_rows)
        if vector_bytes == 16:
            cycles *= 1.5  # it may lack fused multiply-add, and is not tuned as BLAS is
    elif nest.kind == TRANSPOSE:
        cycles = transpose_cycles(nest, vector_bytes)
    else:
        cycles = nest.steps[ROW_LOOP] * row_cycles(nest, vectors)
    return KERNEL_CALL + CYCLE * nest.steps[OUTER_LOOP] * (cycles + 2)


cdef double gemm_time(const Draft* draft, const Gemm* gemm) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.blas_vector_bytes
    cdef double size = item_bytes(gemm.dtype), parts = parts_of(gemm.dtype)
    cdef double m = gemm.m, n = gemm.n, k = gemm.k
    if gemm.m == 1 and gemm.a.form != b"C":
        return BLAS_CALL + CYCLE * (
            n * k * size / min(vector_bytes, 32) * parts + 3 * (k if gemm.b.form == b"N" else n)
        )
    cdef double vectors = ceil_div(<Py_ssize_t>(n * size), vector_bytes)
    cdef double arithmetic = 0.56 * parts * max(vectors, 2.0) * max(m, 4.0) * (k + 4)
    # BLAS packs both inputs, and passes over C once more for β.
    cdef double copies = (m * k + k * n) * (0.5 + size / 32) + m * n * size / 24
    return BLAS_CALL + CYCLE * (arithmetic + copies)


cdef double visits(const Draft* draft, int which) noexcept nogil:
    """How many times an array's tile changes."""
    cdef const Survey* survey = draft.survey
    cdef double count = tiles_in(draft, ALL_GROUPS)
    cdef int i, axis
    cdef bint follows_sum = False
    for axis in range(survey.rank):
        if not has(survey, OUT, axis) and has(survey, which, axis) and tile_count(draft, axis) > 1:
            follows_sum = True
    # Divide by the innermost loops, for as long as they leave the array where it is.
    for i in range(draft.sweep.count + 1):
        if i == (draft.stationary_sweeps if draft.sums_outside else 0):
            if follows_sum:
                break
            count /= tiles_in(draft, SUMMED_GROUPS)
        if i == draft.sweep.count or has(survey, which, draft.sweep.at[i]):
            break
        count /= tile_count(draft, draft.sweep.at[i])
    return count


cdef double share_of_full(const Draft* draft, int stage) noexcept nogil:
    """The mean size of a stage's tiles, as a share of a full one's."""
    cdef const Survey* survey = draft.survey
    cdef double share = 1
    cdef int axis
    for axis in range(survey.rank):
        if draft.tile[axis] < survey.axes[axis].extent and (
            stage == MAIN or has(survey, stage, axis)
        ):
            share *= survey.axes[axis].extent / <double>(draft.tile[axis] * tile_count(draft, axis))
    return share


cdef double crowding(const Draft* draft, const Stages* stages, int which, Py_ssize_t way) noexcept nogil:
    """How many of the tile's lines compete for one set of a cache whose ways have `way` bytes."""
    cdef const AxisOrder* order = &draft.survey.order[which]
    cdef const Py_ssize_t* stride = stages.stride[which]
    cdef Py_ssize_t period
    cdef double lines, most = 0
    cdef int i, j
    for i in range(order.count):
        period = min(stride[order.at[i]] & -stride[order.at[i]], way)
        if period < 8 * CACHE_LINE:
            continue
        lines = period / <double>way
        for j in range(order.count):
            if stride[order.at[j]] & (period - 1) == 0:
                lines *= stages.extent[order.at[j]]
        most = max(most, lines)
    return most


cdef double stage_time(const Draft* draft, const Stages* stages, int stage) noexcept nogil:
    """The time in one stage over all tiles, with the data in cache."""
    cdef const Nest* nest = &stages.nests[stage]
    cdef double time, calls
    cdef int which
    if stage != MAIN:
        if not is_packed(draft, stage):
            return 0
        return visits(draft, stage) * share_of_full(draft, stage) * kernel_time(draft, nest)
    calls = tiles_in(draft, ALL_GROUPS) * share_of_full(draft, MAIN)
    if nest.kind == BLAS:
        return calls * nest.steps[OUTER_LOOP] * nest.steps[SUM_LOOP] * gemm_time(draft, &stages.gemm)
    time = calls * kernel_time(draft, nest)
    for which in range(OUT):
        if nest.kind == MATRIX and not is_packed(draft, which):
            time *= crowding_penalty(draft, stages, which)
    return time


cdef double crowding_penalty(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    """MATRIX reads each input many times, which strides of large powers of two make slow."""
    cdef const Nest* nest = &stages.nests[MAIN]
    if nest.steps[SUM_LOOP] < 12:
        return 1
    if crowding(draft, stages, which, draft.survey.machine.cache_bytes // 16) > 12:
        return 1.5
    return 1


cdef Runs runs_of(const Survey* survey, const Py_ssize_t* extents, int which) noexcept nogil:
    """Axes belong to one run for as long as their steps skip no cache line."""
    cdef const AxisOrder* order = &survey.order[which]
    cdef Runs runs = Runs(0, item_bytes(survey.dtype[which]), 1)
    cdef Py_ssize_t stride
    cdef int i
    for i in range(order.count):
        stride = labs(survey.axes[order.at[i]].stride[which])
        if runs.leading == i and stride < runs.bytes + CACHE_LINE:
            runs.leading += 1
            runs.bytes += (extents[order.at[i]] - 1) * stride
        else:
            runs.count *= extents[order.at[i]]
    return runs


cdef inline double all_bytes(const Survey* survey) noexcept nogil:
    """The memory that the problem touches. A strided element takes a cache line of its own."""
    cdef double total = 0, size
    cdef int which
    for which in range(3):
        size = survey.bytes[which]
        if survey.order[which].count:
            size *= min(
                labs(survey.axes[survey.order[which].at[0]].stride[which]), <Py_ssize_t>CACHE_LINE
            ) / <double>item_bytes(survey.dtype[which])
        total += size
    return total


cdef bint looks_ahead(const Draft* draft, int which) noexcept nogil:
    """Whether the array's next tile is to be fetched during the present one."""
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes
    return (
        draft.strategy.method != BLAS and all_bytes(survey) > 2 * cache
        and survey.bytes[which] > 0.1 * cache
    )


cdef double memory_time(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes, total = all_bytes(survey)
    cdef Runs runs = runs_of(survey, stages.extent, which)
    cdef double count = visits(draft, which) * share_of_full(draft, which) * runs.count
    cdef double far = max(0.0, 1 - 0.5 * SHARED_CACHE_SIZE * cache / total)
    cdef double byte = SHARED_CACHE_BYTE + far * (MEMORY_BYTE - SHARED_CACHE_BYTE)
    cdef const Nest* writer = &stages.nests[OUT if is_packed(draft, OUT) else MAIN]
    if which == OUT and writer.kind == STREAM_RUNS:
        count *= writer.steps[OUTER_LOOP] * writer.steps[ROW_LOOP] / <double>runs.count
        return count * (
            writer.run * item_bytes(survey.dtype[OUT]) * STREAMED_BYTE * (3 - 2 * far)
            + 6 * CACHE_LINE * byte
        )
    if total < cache or survey.bytes[which] < 0.1 * cache:
        return 0
    if which == OUT:
        byte *= 1 + far
    if looks_ahead(draft, which):
        return count * (runs.bytes + CACHE_LINE) * byte
    return count * ((runs.bytes + CACHE_LINE) * byte + UNFETCHED_RUN * (0.2 + far))


cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil:
    cdef double compute = 0, memory = 0
    cdef int stage
    for stage in range(4):
        compute += stage_time(draft, stages, stage)
        if stage != MAIN and draft.held[stage] != ABSENT:
            memory += memory_time(draft, stages, stage)
    if draft.strategy.method == BLAS:
        return BLAS_SETUP + compute + memory
    return max(compute, memory) + 0.4 * min(compute, memory)


cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil:
    """A bound that needs no tile, so that hopeless strategies cost little to plan."""
    cdef int which, group, method = strategy.method
    cdef double terms = 1, time = BLAS_SETUP + BLAS_CALL if method == BLAS else KERNEL_CALL
    cdef double width = max(survey.machine.variant.vector_bytes, survey.machine.blas_vector_bytes)
    for group in range(8):
        terms *= survey.volume[group]
    for which in range(3):
        if strategy.packed >> which & 1:
            time += KERNEL_CALL + CYCLE * 2.5 * survey.bytes[which] / width
    cdef double cycles = 0.5 if method in (BLAS, MATRIX) else 1
    return time + CYCLE * cycles * terms * item_bytes(survey.product) / width
