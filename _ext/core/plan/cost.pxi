# Estimate a draft's time on one thread, in nanoseconds.
#
# The lowest estimate picks the strategy, and its size the thread count. `benchmarks.fit_weights`
# fits the weights to timings of forced strategies, and `benchmarks.cost_model` judges them.


cdef enum:
    PAGE = 4096
    BLAS_SMALL = 1000000  # up to this m·n·k, OpenBLAS's real AVX-512 kernels work in place

cdef Weights w


cdef inline double parts_of(int dtype) noexcept nogil:
    return 2 if is_complex(dtype) else 1


cdef inline Py_ssize_t first_stride(const Nest* nest, int loop, int which) noexcept nogil:
    return labs(nest.axes[nest.loops[loop].at[0]].stride[which]) if nest.loops[loop].count else 0


cdef double term_time(
    const Draft* draft, const Nest* nest, double height, double width
) noexcept nogil:
    """One step of a block's sum."""
    cdef Py_ssize_t a_step = first_stride(nest, SUM_LOOP, IN_A)
    cdef double time = max(w.multiply_add * height * width, w.operand_load * (height + width + 2))
    time = max(time, w.term_latency) * (1 + w.complex_term * is_complex(nest.dtype[IN_A]))
    if not is_packed(draft, IN_B):
        time += width * w.unaligned_load + w.new_page * (first_stride(nest, SUM_LOOP, IN_B) >= PAGE)
    if a_step >= CACHE_LINE:
        time += w.scattered_row * height * min(first_stride(nest, ROW_LOOP, IN_A) / 64.0, 1.0)
        time += w.new_page * (a_step >= PAGE)
    return time


cdef double matrix_time(
    const Draft* draft, const Nest* nest, double vectors, bint reads
) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef double rows = nest.steps[ROW_LOOP] * parts_of(nest.dtype[IN_A])
    cdef double columns = nest.steps[COLUMN_LOOP] * vectors
    cdef double down = ceil_div(<Py_ssize_t>rows, survey.machine.variant.block_rows)
    cdef double across = ceil_div(<Py_ssize_t>columns, 3)
    cdef double store = w.block_store + w.block_load * reads
    store += w.block_unaligned_store * (not is_packed(draft, OUT))
    cdef double term = term_time(draft, nest, rows / down, columns / across)
    # With fewer registers the blocks are smaller, and the baseline may lack fused multiply-add.
    if survey.machine.variant.vector_bytes < 64:
        term *= 1.12 if survey.machine.variant.vector_bytes == 32 else 1.6
    return down * across * (w.block + nest.steps[SUM_LOOP] * term) + (
        nest.steps[ROW_LOOP] * columns * store
    )


cdef double transpose_time(const Nest* nest, int vector_bytes) noexcept nogil:
    cdef Py_ssize_t side = vector_bytes // item_bytes(nest.dtype[OUT])
    cdef Py_ssize_t rows = nest.steps[ROW_LOOP], columns = nest.steps[COLUMN_LOOP]
    cdef double squares = ceil_div(rows, side) * ceil_div(columns, side)
    cdef double square = w.square + side * (w.square_vector + w.square_shuffle * side)
    return squares * square + w.square_edge * (squares - (rows // side) * (columns // side))


cdef double copied_row_time(const Nest* nest, double vectors, bint tail) noexcept nogil:
    cdef double parts = parts_of(nest.dtype[OUT])
    if nest.kind in (COPY_RUNS, STREAM_RUNS):
        return w.run_vector * vectors + (
            w.run + w.run_tail * tail if nest.kind == COPY_RUNS else w.streamed_run
        )
    if nest.kind == GATHER:
        return w.element * (1 + parts) / 2 + w.lone_element * (
            first_stride(nest, ROW_LOOP, IN_A) > 32
        )
    if nest.run == 1:
        return w.converted_element
    parts = max(parts, parts_of(nest.dtype[IN_A]))
    return w.converted_run + w.converted_vector * nest.run * parts / 4


cdef double summed_row_time(
    const Nest* nest, int vector_bytes, double vectors, bint tail
) noexcept nogil:
    cdef bint product = TRAITS[nest.kind].multiplies
    cdef double terms = nest.steps[SUM_LOOP], parts = parts_of(nest.dtype[OUT])
    cdef double loads = 1 + parts if product else 1
    cdef double blocks = ceil_div(<Py_ssize_t>vectors, LANES_VECTORS(vector_bytes))
    cdef double groups = ceil_div(nest.steps[SUM_LOOP], SCALAR_TERMS(product))
    if nest.run == 1 and TRAITS[nest.kind].run:
        terms *= 3  # masked loads of single elements do not overlap their misses
    if nest.kind in (LANES, LANES_SUM):
        return blocks * (w.lanes_block + terms * w.lanes_term) + vectors * (
            w.lanes_store + terms * loads * w.lanes_load
        ) + w.run_tail * tail
    if nest.kind in (DOT, DOT_SUM):
        return w.dot_result + w.dot_chains * (terms * vectors > SHORT_DOT) + terms * (
            w.dot_term + vectors * loads * w.dot_load
        )
    return w.scalar_result + w.scalar_group * groups + terms * (
        w.scalar_load * (1 + loads * parts) + w.scalar_term / nest.steps[ROW_LOOP]
    )


cdef bint reads_output(const Draft* draft, int stage) noexcept nogil:
    if stage == MAIN and tiles_in(draft, SUMMED_GROUPS) > 1:
        return True
    return stage == writing_stage(draft) and draft.survey.factors & ACCUMULATES


cdef double kernel_time(const Draft* draft, const Nest* nest, bint reads) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.variant.vector_bytes
    cdef Py_ssize_t run_bytes = nest.run * item_bytes(nest.dtype[OUT])
    cdef double time, vectors = ceil_div(run_bytes, vector_bytes)
    cdef bint tail = reads and run_bytes % vector_bytes
    if nest.kind == MATRIX:
        time = matrix_time(draft, nest, vectors, reads)
    elif nest.kind == TRANSPOSE:
        time = transpose_time(nest, vector_bytes)
    elif not TRAITS[nest.kind].sums:
        time = nest.steps[ROW_LOOP] * copied_row_time(nest, vectors, tail)
    else:
        time = nest.steps[ROW_LOOP] * summed_row_time(nest, vector_bytes, vectors, tail)
    return w.kernel_call + nest.steps[OUTER_LOOP] * (time + w.outer_step)


cdef inline bint works_in_place(const Draft* draft, const Gemm* gemm) noexcept nogil:
    """Otherwise BLAS packs both inputs, and passes over C once more for β."""
    return (
        <double>gemm.m * gemm.n * gemm.k <= BLAS_SMALL and not is_complex(gemm.dtype)
        and draft.survey.machine.blas_vector_bytes == 64
    )


cdef inline const BlasMatrix* operand_of(const Gemm* gemm, int which) noexcept nogil:
    return &gemm.a if which == IN_A else &gemm.b if which == IN_B else &gemm.c


cdef (double, double) stored_shape(const Gemm* gemm, int which) noexcept nogil:
    """An operand's rows and columns, as it lies in memory."""
    cdef double rows = gemm.k if which == IN_A else gemm.n
    cdef double columns = gemm.k if which == IN_B else gemm.m
    if operand_of(gemm, which).form != b"N":
        return columns, rows
    return rows, columns


cdef double gemm_time(const Draft* draft, const Gemm* gemm) noexcept nogil:
    cdef int vector_bytes = draft.survey.machine.blas_vector_bytes
    cdef double size = item_bytes(gemm.dtype), parts = parts_of(gemm.dtype)
    cdef double m = gemm.m, n = gemm.n, k = gemm.k
    cdef int matrix = gemv_matrix(gemm)
    if matrix != NO_GEMV:
        size *= w.gemv_byte if parts == 1 else w.complex_gemv_byte
        return w.blas_call + m * n * k * size + w.gemv_column * stored_shape(gemm, matrix)[1]
    cdef double vectors = ceil_div(<Py_ssize_t>(n * size), vector_bytes)
    cdef double time = w.blas_call + m * w.blas_column + (
        w.blas_multiply_add * parts * max(vectors, 2.0) * max(m, 4.0) * (k + 4)
    )
    if not works_in_place(draft, gemm):
        time += (m + n) * k * (w.blas_packed_element + w.blas_packed_byte * size)
        return time + m * n * (w.blas_stored_byte * size + w.blas_stored_complex * (parts == 2))
    if gemm.b.form == b"N":
        return time
    return time + m * n * (w.blas_small_dot if gemm.a.form == b"N" else w.blas_small_transposed)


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
    calls *= 0.6 if nest.kind == BLAS and draft.survey.is_symmetric else computed_share(draft)
    if nest.kind == BLAS:
        calls *= nest.steps[OUTER_LOOP] * nest.steps[SUM_LOOP]
        return calls * gemm_time(draft, &stages.gemm)
    for which in range(OUT):
        # MATRIX reads each input many times, which strides of large powers of two make slow.
        if nest.kind == MATRIX and nest.steps[SUM_LOOP] >= 12 and not is_packed(draft, which):
            calls *= 1 + w.crowded * (crowding(draft, which) > 12)
    return calls * kernel_time(draft, nest, reads)


cdef inline double between(double near, double far, double distance) noexcept nogil:
    return near + distance * (far - near)


cdef double separate_columns(const Stages* stages, int which) noexcept nogil:
    """How often BLAS jumps to a new address within one array's tile."""
    cdef const BlasMatrix* matrix = operand_of(&stages.gemm, which)
    cdef double rows, columns
    rows, columns = stored_shape(&stages.gemm, which)
    return stages.nests[MAIN].steps[OUTER_LOOP] * (columns if matrix.leading > rows else 1)


cdef double spill_time(const Draft* draft, const Stages* stages) noexcept nogil:
    """For a tile that, with the next one, outgrows the private cache."""
    cdef double held = 0
    cdef Runs runs
    cdef int which
    for which in range(3):
        held += stages.buffer_bytes[which]
        if draft.strategy.method != BLAS and draft.held[which] != ABSENT:
            runs = runs_of(draft.survey, draft.tile, which)
            held += bytes_in_cache(runs) * (1 if which == draft.survey.smaller else 2)
    held = max(0.0, held - 0.8 * draft.survey.machine.cache_bytes)
    return held * tiles_in(draft, ALL_GROUPS) * share_of_full(draft, MAIN) * (
        w.blas_spilled_byte if draft.strategy.method == BLAS else w.spilled_byte
    )


cdef double memory_time(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes, total = touched_bytes(survey)
    cdef Runs runs = runs_of(survey, draft.tile, which)
    cdef double tiles = visits(draft, which) * share_of_full(draft, which)
    # An array that fits in the private cache comes from afar once, however it is cut into runs.
    cdef double far = max(0.0, 1 - w.shared_cache * cache / total) * (survey.bytes[which] > cache)
    cdef double byte = between(w.near_byte, w.far_byte, far), run = w.fetched_run
    cdef const Nest* writer = &stages.nests[writing_stage(draft)]
    if which == OUT and writer.kind == STREAM_RUNS:
        byte = between(w.near_streamed_byte, w.far_streamed_byte, far)
        return tiles * writer.steps[OUTER_LOOP] * writer.steps[ROW_LOOP] * (
            writer.run * item_bytes(survey.dtype[OUT]) * byte + w.streamed_ends
        )
    if total < cache or survey.bytes[which] < 0.1 * cache:
        return 0
    if which == OUT:
        byte *= 1 + between(w.near_write, w.far_write, far)
    if looks_ahead(draft, which, runs):
        byte += w.fetched_line / CACHE_LINE
    elif TRAITS[draft.strategy.method].overlapped:
        run = w.overlapped_run
    else:
        run = between(w.near_unfetched_run, w.far_unfetched_run, far)
    if draft.strategy.method == BLAS and not is_packed(draft, which):
        if which == OUT and not works_in_place(draft, &stages.gemm):
            byte *= 1 + w.blas_second_pass * min(footprint(draft, OUT) / cache, 1.0)
        run += w.blas_far_column * far * separate_columns(stages, which) / runs.count
    return tiles * (bytes_in_cache(runs) * byte + runs.count * run)


cdef inline double overlapped(double compute, double memory, double unhidden) noexcept nogil:
    return max(compute, memory) + unhidden * min(compute, memory)


cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil:
    cdef double compute = spill_time(draft, stages), memory = 0
    cdef int stage
    for stage in range(4):
        compute += stage_time(draft, stages, stage)
        if stage != MAIN and draft.held[stage] != ABSENT:
            memory += memory_time(draft, stages, stage)
    if draft.strategy.method == MATRIX:
        compute *= 1 + w.long_sides * has_long_sides(draft)
        return overlapped(compute, memory, w.matrix_unhidden)
    if draft.strategy.method != BLAS:
        return overlapped(compute, memory, w.unhidden)
    cdef int matrix = gemv_matrix(&stages.gemm)
    if matrix != NO_GEMV and not is_packed(draft, matrix):
        return w.blas_setup + overlapped(compute, memory, w.gemv_unhidden)
    if is_one_gemm(draft):
        return w.blas_setup + overlapped(compute, memory, w.gemm_unhidden)
    return w.blas_setup + compute + w.tiled_memory * memory


cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil:
    """A bound that needs no tile, so that hopeless strategies cost little to plan."""
    cdef int which, group, method = strategy.method
    cdef double vectors, time = w.blas_setup + w.blas_call if method == BLAS else w.kernel_call
    cdef double width = survey.machine.variant.vector_bytes
    for which in range(3):
        if strategy.packed >> which & 1:
            time += w.kernel_call + w.run_vector * survey.bytes[which] / width
    vectors = item_bytes(survey.product) / max(width, survey.machine.blas_vector_bytes)
    for group in range(8):
        vectors *= survey.volume[group]
    return time + vectors * (w.multiply_add if method in (BLAS, MATRIX) else w.lanes_load)
