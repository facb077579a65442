"""Estimate a draft's time on one thread, in nanoseconds.

Only the order of the estimates matters. The weights were fitted to timings of forced strategies
on random problems; `python -m benchmarks.cost_model` judges them on other ones.
"""

from libc.stdlib cimport labs

from tensorops._ext.blas cimport Gemm, Operand
from tensorops._ext.draft cimport (
    ALL_GROUPS, BLAS, SUMMED_GROUPS, ceil_div, is_one_gemm, is_packed, tiles_in,
)
from tensorops._ext.kernels cimport (
    CACHE_LINE, CONVERT, COPY_RUNS, DOT, DOT_SUM, GATHER, LANES, LANES_SUM, MATRIX, SCALAR,
    SCALAR_SUM, STREAM_RUNS, TRANSPOSE,
)
from tensorops._ext.nest cimport COLUMN_LOOP, OUTER_LOOP, ROW_LOOP, SUM_LOOP, Nest
from tensorops._ext.problem cimport ABSENT, ACCUMULATES, IN_A, IN_B, OUT, is_complex, item_bytes
from tensorops._ext.stages cimport MAIN, writing_stage
from tensorops._ext.tiling cimport footprint, has_long_sides
from tensorops._ext.traffic cimport (
    Runs, crowding, looks_ahead, runs_of, share_of_full, touched_bytes, visits,
)

cdef enum:
    PAGE = 4096
    BLAS_SMALL = 1000000  # up to this m·n·k, OpenBLAS's real AVX-512 kernels work in place

cdef double KERNEL_CALL = 12
cdef double OUTER_STEP = 0.68

# MATRIX, for each block and for each term of its sums.
cdef double BLOCK = 5.9
cdef double BLOCK_STORE = 1.1
cdef double BLOCK_LOAD = 0.25  # when C is read
cdef double BLOCK_MASKED_LOAD = 0.24
cdef double BLOCK_UNALIGNED_STORE = 0.12
cdef double MULTIPLY_ADD = 0.16
cdef double OPERAND_LOAD = 0.18
cdef double TERM_LATENCY = 2
cdef double UNALIGNED_LOAD = 0.15
cdef double SCATTERED_ROW = 0.072  # an element of A from a cache line of its own
cdef double NEW_PAGE = 0.14
cdef double CROWDED = 0.28  # as a share of the whole

# The other kernels.
cdef double RUN = 2.3
cdef double RUN_VECTOR = 1.2
cdef double RUN_TAIL = 2.2  # a masked load of C waits for the masked store before it
cdef double STREAMED_RUN = 7.2
cdef double SQUARE = 3.4
cdef double SQUARE_VECTOR = 0.99
cdef double SQUARE_SHUFFLE = 0.027
cdef double SQUARE_EDGE = 1
cdef double ELEMENT = 1.1
cdef double LONE_ELEMENT = 0.89  # from a cache line of its own
cdef double CONVERTED_ELEMENT = 1.6
cdef double CONVERTED_RUN = 2.8
cdef double CONVERTED_VECTOR = 0.48
cdef double LANES_BLOCK = 2.1
cdef double LANES_STORE = 0.44
cdef double LANES_LOAD = 0.43
cdef double LANES_TERM = 0.58
cdef double DOT_RESULT = 2.4
cdef double DOT_TERM = 2.3
cdef double DOT_LOAD = 0.36
cdef double SCALAR_RESULT = 0.67
cdef double SCALAR_LOAD = 0.13
cdef double SCALAR_TERM = 0.22  # reading its offsets, which up to four rows share

cdef double BLAS_SETUP = 150  # holding its threads, and releasing the GIL
cdef double BLAS_CALL = 44
cdef double BLAS_MULTIPLY_ADD = 0.16
cdef double BLAS_PACKED_ELEMENT = 0.12
cdef double BLAS_PACKED_BYTE = 0.047
cdef double BLAS_STORED_BYTE = 0.02
cdef double BLAS_SMALL_DOT = 0.77  # for each element of C, when it then sums along both inputs
cdef double BLAS_SMALL_TRANSPOSED = 0.12
cdef double BLAS_COLUMN = 0.1
cdef double BLAS_FAR_COLUMN = 8
cdef double THIN_BLAS_RISK = 1.2  # on thin shapes it is at times far slower than estimated
cdef double GEMV_BYTE = 0.015
cdef double GEMV_COLUMN = 0.56

# Moving data from the shared cache (near) or from memory (far).
cdef double SHARED_CACHE = 7.9  # in units of the private cache
cdef double NEAR_BYTE = 0.0064
cdef double FAR_BYTE = 0.034
cdef double NEAR_WRITE = 0.21  # as a share of the read
cdef double FAR_WRITE = 0.17
cdef double NEAR_STREAMED_BYTE = 0.013
cdef double FAR_STREAMED_BYTE = 0.012
cdef double STREAMED_ENDS = 7.6
cdef double FETCHED_RUN = 0.63
cdef double FETCHED_LINE = 0.33
cdef double NEAR_UNFETCHED_RUN = 1.4
cdef double FAR_UNFETCHED_RUN = 15
cdef double SPILLED_BYTE = 0.0078
cdef double BLAS_SPILLED_BYTE = 0.01
cdef double GEMM_UNHIDDEN = 0.47
cdef double UNHIDDEN = 0.73  # the share of the lesser of memory and arithmetic that still shows


cdef inline double parts_of(int dtype) noexcept nogil:
    return 2 if is_complex(dtype) else 1


cdef inline Py_ssize_t first_stride(const Nest* nest, int loop, int which) noexcept nogil:
    return labs(nest.axes[nest.loops[loop].at[0]].stride[which]) if nest.loops[loop].count else 0


cdef double term_time(
    const Draft* draft, const Nest* nest, double height, double width
) noexcept nogil:
    """One step of a block's sum."""
    cdef Py_ssize_t a_step = first_stride(nest, SUM_LOOP, IN_A)
    cdef double time = max(MULTIPLY_ADD * height * width, OPERAND_LOAD * (height + width + 2))
    time = max(time, TERM_LATENCY)
    if not is_packed(draft, IN_B):
        time += width * UNALIGNED_LOAD + NEW_PAGE * (first_stride(nest, SUM_LOOP, IN_B) >= PAGE)
    if a_step >= CACHE_LINE:
        time += SCATTERED_ROW * height * min(first_stride(nest, ROW_LOOP, IN_A) / 64.0, 1.0)
        time += NEW_PAGE * (a_step >= PAGE)
    return time


cdef double matrix_time(
    const Draft* draft, const Nest* nest, double vectors, bint reads
) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef double rows = nest.steps[ROW_LOOP] * parts_of(nest.dtype[IN_A])
    cdef double columns = nest.steps[COLUMN_LOOP] * vectors
    cdef double down = ceil_div(<Py_ssize_t>rows, survey.machine.variant.block_rows)
    cdef double across = ceil_div(<Py_ssize_t>columns, 3)
    cdef bint masked = nest.run * item_bytes(nest.dtype[OUT]) % survey.machine.variant.vector_bytes
    cdef double store = BLOCK_STORE + BLOCK_LOAD * reads + BLOCK_MASKED_LOAD * (masked and reads)
    store += BLOCK_UNALIGNED_STORE * (not is_packed(draft, OUT))
    cdef double term = term_time(draft, nest, rows / down, columns / across)
    # With fewer registers the blocks are smaller, and the baseline may lack fused multiply-add.
    if survey.machine.variant.vector_bytes < 64:
        term *= 1.12 if survey.machine.variant.vector_bytes == 32 else 1.6
    return down * across * (BLOCK + nest.steps[SUM_LOOP] * term) + (
        nest.steps[ROW_LOOP] * columns * store
    )


cdef double transpose_time(const Nest* nest, int vector_bytes) noexcept nogil:
    cdef Py_ssize_t side = vector_bytes // item_bytes(nest.dtype[OUT])
    cdef Py_ssize_t rows = nest.steps[ROW_LOOP], columns = nest.steps[COLUMN_LOOP]
    cdef double squares = ceil_div(rows, side) * ceil_div(columns, side)
    return squares * (SQUARE + side * (SQUARE_VECTOR + SQUARE_SHUFFLE * side)) + SQUARE_EDGE * (
        squares - (rows // side) * (columns // side)
    )


cdef double row_time(const Nest* nest, double vectors, bint tail) noexcept nogil:
    """One step of the row loop."""
    cdef double terms = nest.steps[SUM_LOOP], parts = parts_of(nest.dtype[OUT])
    cdef double loads = 1 + parts if nest.kind in (LANES, DOT, SCALAR) else 1
    cdef double blocks = ceil_div(<Py_ssize_t>vectors, 4)
    if nest.kind in (COPY_RUNS, STREAM_RUNS):
        return RUN_VECTOR * vectors + (
            RUN + RUN_TAIL * tail if nest.kind == COPY_RUNS else STREAMED_RUN
        )
    if nest.kind == GATHER:
        return ELEMENT * (1 + parts) / 2 + LONE_ELEMENT * (first_stride(nest, ROW_LOOP, IN_A) > 32)
    if nest.kind == CONVERT:
        if nest.run == 1:
            return CONVERTED_ELEMENT
        parts = max(parts, parts_of(nest.dtype[IN_A]))
        return CONVERTED_RUN + CONVERTED_VECTOR * nest.run * parts / 4
    if nest.run == 1 and nest.kind in (LANES, LANES_SUM, DOT, DOT_SUM):
        terms *= 3  # masked loads of single elements do not overlap their misses
    if nest.kind in (LANES, LANES_SUM):
        return blocks * (LANES_BLOCK + terms * LANES_TERM) + vectors * (
            LANES_STORE + terms * loads * LANES_LOAD
        ) + RUN_TAIL * tail
    if nest.kind in (DOT, DOT_SUM):
        return DOT_RESULT + terms * (DOT_TERM + vectors * loads * DOT_LOAD)
    return SCALAR_RESULT * parts + terms * (
        SCALAR_LOAD * (1 + loads * parts) + SCALAR_TERM / min(nest.steps[ROW_LOOP], 4)
    )


cdef bint reads_output(const Draft* draft, int stage) noexcept nogil:
    if stage == MAIN and tiles_in(draft, SUMMED_GROUPS) > 1:
        return True
    return stage == writing_stage(draft) and draft.survey.factors & ACCUMULATES


cdef double kernel_time(const Draft* draft, const Nest* nest, bint reads) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.variant.vector_bytes
    cdef Py_ssize_t run_bytes = nest.run * item_bytes(nest.dtype[OUT])
    cdef double time, vectors = ceil_div(run_bytes, vector_bytes)
    if nest.kind == MATRIX:
        time = matrix_time(draft, nest, vectors, reads)
    elif nest.kind == TRANSPOSE:
        time = transpose_time(nest, vector_bytes)
    else:
        time = nest.steps[ROW_LOOP] * row_time(nest, vectors, reads and run_bytes % vector_bytes)
    return KERNEL_CALL + nest.steps[OUTER_LOOP] * (time + OUTER_STEP)


cdef double gemm_time(const Draft* draft, const Gemm* gemm) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.blas_vector_bytes
    cdef double size = item_bytes(gemm.dtype), parts = parts_of(gemm.dtype)
    cdef double columns, m = gemm.m, n = gemm.n, k = gemm.k
    if gemm.m == 1 and gemm.a.form != b"C":
        columns = k if gemm.b.form == b"N" else n
        return BLAS_CALL + GEMV_BYTE * n * k * size + GEMV_COLUMN * columns
    cdef double vectors = ceil_div(<Py_ssize_t>(n * size), vector_bytes)
    cdef double time = BLAS_CALL + m * BLAS_COLUMN + (
        BLAS_MULTIPLY_ADD * parts * max(vectors, 2.0) * max(m, 4.0) * (k + 4)
    )
    if m * n * k > BLAS_SMALL or parts == 2 or vector_bytes < 64:
        # It packs both inputs, and passes over C once more for β.
        time += (m + n) * k * (BLAS_PACKED_ELEMENT + BLAS_PACKED_BYTE * size)
        return time + m * n * size * BLAS_STORED_BYTE
    if gemm.b.form == b"N":
        return time
    return time + m * n * (BLAS_SMALL_DOT if gemm.a.form == b"N" else BLAS_SMALL_TRANSPOSED)


cdef double stage_time(const Draft* draft, const Stages* stages, int stage) noexcept nogil:
    """The time in one stage over all tiles, with the data in cache."""
    cdef const Nest* nest = &stages.nests[stage]
    cdef bint reads = reads_output(draft, stage)
    cdef int which
    if stage != MAIN:
        if not is_packed(draft, stage):
            return 0
        return visits(draft, stage) * share_of_full(draft, stage) * kernel_time(draft, nest, reads)
    cdef double calls = tiles_in(draft, ALL_GROUPS) * share_of_full(draft, MAIN)
    if nest.kind == BLAS:
        calls *= nest.steps[OUTER_LOOP] * nest.steps[SUM_LOOP]
        return calls * gemm_time(draft, &stages.gemm)
    for which in range(OUT):
        # MATRIX reads each input many times, which strides of large powers of two make slow.
        if nest.kind == MATRIX and nest.steps[SUM_LOOP] >= 12 and not is_packed(draft, which):
            calls *= 1 + CROWDED * (crowding(draft, which) > 12)
    return calls * kernel_time(draft, nest, reads)


cdef inline double between(double near, double far, double distance) noexcept nogil:
    return near + distance * (far - near)


cdef double separate_columns(const Stages* stages, int which) noexcept nogil:
    """How often BLAS jumps to a new address within one array's tile."""
    cdef const Gemm* gemm = &stages.gemm
    cdef const Operand* matrix = &gemm.a if which == IN_A else &gemm.b if which == IN_B else &gemm.c
    cdef double rows = gemm.k if which == IN_A else gemm.n
    cdef double columns = gemm.k if which == IN_B else gemm.m
    if matrix.form != b"N":
        rows, columns = columns, rows
    return stages.nests[MAIN].steps[OUTER_LOOP] * (columns if matrix.leading > rows else 1)


cdef double spill_time(const Draft* draft, const Stages* stages) noexcept nogil:
    """For a tile that, with the next one, outgrows the private cache."""
    cdef double held = 0
    cdef int which
    for which in range(3):
        held += stages.buffer_bytes[which]
        if draft.strategy.method != BLAS:
            held += footprint(draft, which) * (1 if which == draft.survey.smaller else 2)
    held = max(0.0, held - 0.8 * draft.survey.machine.cache_bytes)
    return held * tiles_in(draft, ALL_GROUPS) * share_of_full(draft, MAIN) * (
        BLAS_SPILLED_BYTE if draft.strategy.method == BLAS else SPILLED_BYTE
    )


cdef double memory_time(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes, total = touched_bytes(survey)
    cdef Runs runs = runs_of(survey, draft.tile, which)
    cdef double tiles = visits(draft, which) * share_of_full(draft, which)
    cdef double far = max(0.0, 1 - SHARED_CACHE * cache / total)
    cdef double byte = between(NEAR_BYTE, FAR_BYTE, far), run = FETCHED_RUN
    cdef const Nest* writer = &stages.nests[writing_stage(draft)]
    if which == OUT and writer.kind == STREAM_RUNS:
        byte = between(NEAR_STREAMED_BYTE, FAR_STREAMED_BYTE, far)
        return tiles * writer.steps[OUTER_LOOP] * writer.steps[ROW_LOOP] * (
            writer.run * item_bytes(survey.dtype[OUT]) * byte + STREAMED_ENDS
        )
    if total < cache or survey.bytes[which] < 0.1 * cache:
        return 0
    if which == OUT:
        byte *= 1 + between(NEAR_WRITE, FAR_WRITE, far)
    if looks_ahead(draft, which, runs):
        byte += FETCHED_LINE / CACHE_LINE
    elif draft.strategy.method not in (SCALAR_SUM, LANES_SUM):  # their loads overlap anyway
        run = between(NEAR_UNFETCHED_RUN, FAR_UNFETCHED_RUN, far)
    if draft.strategy.method == BLAS and not is_packed(draft, which):
        run += BLAS_FAR_COLUMN * far * separate_columns(stages, which) / runs.count
    return tiles * runs.count * ((runs.bytes + CACHE_LINE) * byte + run)


cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil:
    cdef double compute = spill_time(draft, stages), memory = 0
    cdef int stage
    for stage in range(4):
        compute += stage_time(draft, stages, stage)
        if stage != MAIN and draft.held[stage] != ABSENT:
            memory += memory_time(draft, stages, stage)
    if draft.strategy.method != BLAS:
        return max(compute, memory) + UNHIDDEN * min(compute, memory)
    if is_one_gemm(draft):
        return BLAS_SETUP + max(compute, memory) + GEMM_UNHIDDEN * min(compute, memory)
    return (BLAS_SETUP + compute + memory) * (1 if has_long_sides(draft) else THIN_BLAS_RISK)


cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil:
    """A bound that needs no tile, so that hopeless strategies cost little to plan."""
    cdef int which, group, method = strategy.method
    cdef double vectors, time = BLAS_SETUP + BLAS_CALL if method == BLAS else KERNEL_CALL
    cdef double width = survey.machine.variant.vector_bytes
    for which in range(3):
        if strategy.packed >> which & 1:
            time += KERNEL_CALL + RUN_VECTOR * survey.bytes[which] / width
    vectors = item_bytes(survey.product) / max(width, survey.machine.blas_vector_bytes)
    for group in range(8):
        vectors *= survey.volume[group]
    return time + vectors * (MULTIPLY_ADD if method in (BLAS, MATRIX) else LANES_LOAD)
