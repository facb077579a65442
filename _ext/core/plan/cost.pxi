# Estimate a draft's time on one thread, in nanoseconds.
#
# The lowest estimate picks the strategy, and its size the thread count. `benchmarks.fit_weights`
# fits the weights to timings of forced strategies, and `benchmarks.cost_model` judges them.


cdef enum:
    PAGE = 4096
    BLAS_SMALL = 1000000  # up to this m·n·k, OpenBLAS's real AVX-512 kernels work in place

cdef double BLOCKED_DOT = 0.55  # what a result of DOT_MATRIX costs, as a share of one of DOT


cdef inline const Weights* weights_of(const Draft* draft) noexcept nogil:
    return &draft.survey.machine.processor.weights


cdef inline double parts_of(int dtype) noexcept nogil:
    return 2 if is_complex(dtype) else 1


cdef inline bint is_aliased(Py_ssize_t stride) noexcept nogil:
    """Whether such steps fall into only a few sets of the first-level cache."""
    return stride and stride % (16 * CACHE_LINE) == 0


cdef inline bint is_scattered(const Nest* nest) noexcept nogil:
    """Whether each element of A is on a page of its own, whose address must be looked up."""
    cdef int axis, moving = 0, distant = 0
    for axis in range(nest.rank):
        moving += nest.axes[axis].stride[IN_A] != 0
        distant += labs(nest.axes[axis].stride[IN_A]) >= PAGE
    return 0 < distant == moving


cdef double term_time(
    const Draft* draft, const Nest* nest, double height, double width
) noexcept nogil:
    """One step of a block's sum."""
    cdef const Weights* w = weights_of(draft)
    cdef Py_ssize_t a_step = first_stride(nest, SUM_LOOP, IN_A)
    cdef Py_ssize_t b_step = first_stride(nest, SUM_LOOP, IN_B)
    cdef double time = max(w.multiply_add * height * width, w.operand_load * (height + width + 2))
    time = max(time, w.term_latency)
    if not is_packed(draft, IN_B):
        time += width * w.unaligned_load + w.new_page * (b_step >= PAGE)
    if a_step >= CACHE_LINE:
        time += w.scattered_row * height * min(first_stride(nest, ROW_LOOP, IN_A) / 64.0, 1.0)
        time += w.new_page * (a_step >= PAGE)
    if nest.steps[SUM_LOOP] > 8:
        time += w.aliased * (is_aliased(a_step) + is_aliased(b_step))
    return time


cdef double matrix_time(
    const Draft* draft, const Nest* nest, double vectors, bint ragged
) noexcept nogil:
    cdef const Weights* w = weights_of(draft)
    cdef int vector_bytes = draft.survey.machine.processor.vector_bytes
    cdef double rows = nest.steps[ROW_LOOP] * parts_of(nest.dtype[IN_A])
    cdef double columns = nest.steps[COLUMN_LOOP] * vectors
    cdef double across = ceil_div(<Py_ssize_t>columns, 3)
    cdef int width = 3 if columns > 2 * across else 2
    cdef double down = ceil_div(<Py_ssize_t>rows, BLOCK_ROWS(vector_bytes, width))
    cdef double store = w.block_store + w.ragged_end * ragged / vectors
    cdef double term = term_time(draft, nest, rows / down, columns / across)
    if vector_bytes == 16:  # it borrows the weights of AVX2, and may lack fused multiply-add
        term *= 1.4
    return down * across * (w.block + nest.steps[SUM_LOOP] * term) + (
        nest.steps[ROW_LOOP] * columns * store
    )


cdef double dot_matrix_time(const Draft* draft, const Nest* nest, double vectors) noexcept nogil:
    cdef const Weights* w = weights_of(draft)
    cdef double rows = nest.steps[ROW_LOOP] * parts_of(nest.dtype[IN_A])
    cdef double columns = nest.steps[COLUMN_LOOP]
    cdef double down = ceil_div(<Py_ssize_t>rows, DOT_ROWS)
    cdef double across = ceil_div(nest.steps[COLUMN_LOOP], DOT_COLUMNS)
    cdef double height = rows / down, width = columns / across
    cdef double step = max(w.multiply_add * height * width, w.term_latency)
    # It shares the weights of DOT, whose loads and last sums overlap less with arithmetic.
    step += 0.25 * w.vector_load * (height + width)
    return down * across * (w.block + nest.steps[SUM_LOOP] * (w.term + vectors * step)) + (
        nest.steps[ROW_LOOP] * columns * BLOCKED_DOT * w.dot_result
    )


cdef double transpose_time(const Weights* w, const Nest* nest, int vector_bytes) noexcept nogil:
    cdef Py_ssize_t side = vector_bytes // item_bytes(nest.dtype[OUT])
    cdef Py_ssize_t rows = nest.steps[ROW_LOOP], columns = nest.steps[COLUMN_LOOP]
    cdef double squares = ceil_div(rows, side) * ceil_div(columns, side)
    cdef double ragged_stores = columns * (rows % side != 0)
    return squares * (w.square + side * w.square_vector) + ragged_stores * w.ragged_end


cdef double copied_row_time(
    const Weights* w, const Nest* nest, double vectors, bint ragged
) noexcept nogil:
    if nest.kind == GATHER:
        return w.element * (1 + parts_of(nest.dtype[OUT])) / 2
    if nest.kind == CONVERT:  # it widens half a vector at a time
        vectors *= 2
    return w.run + w.run_vector * vectors + w.ragged_end * ragged


cdef double summed_row_time(
    const Weights* w, const Nest* nest, int vector_bytes, double vectors, bint ragged
) noexcept nogil:
    cdef bint product = TRAITS[nest.kind].multiplies
    cdef double terms = nest.steps[SUM_LOOP], parts = parts_of(nest.dtype[OUT])
    cdef double loads = 1 + parts if product else 1
    cdef double blocks = ceil_div(<Py_ssize_t>vectors, LANES_VECTORS(vector_bytes))
    cdef double groups = ceil_div(nest.steps[SUM_LOOP], SCALAR_TERMS(product))
    if nest.run == 1 and TRAITS[nest.kind].run:
        terms *= 3  # masked loads of single elements do not overlap their misses
    if nest.kind == BROADCAST:
        loads = parts
    if nest.kind in (LANES, LANES_SUM, BROADCAST):
        return blocks * (w.run + terms * w.term) + w.ragged_end * ragged + vectors * (
            w.run_vector + terms * loads * w.vector_load
        )
    if nest.kind in (DOT, DOT_SUM):
        return w.dot_result + terms * (w.term + vectors * loads * w.vector_load)
    return w.element + w.scalar_group * groups + terms * (
        w.scalar_load * (1 + loads * parts) + w.term / nest.steps[ROW_LOOP]
    )


cdef double kernel_time(const Draft* draft, const Nest* nest) noexcept nogil:
    cdef const Weights* w = weights_of(draft)
    cdef int vector_bytes = draft.survey.machine.processor.vector_bytes
    cdef Py_ssize_t run_bytes = nest.run * item_bytes(nest.dtype[OUT])
    cdef double time, vectors = ceil_div(run_bytes, vector_bytes)
    cdef bint ragged = run_bytes % vector_bytes != 0
    if nest.kind == MATRIX:
        time = matrix_time(draft, nest, vectors, ragged)
    elif nest.kind == DOT_MATRIX:
        time = dot_matrix_time(draft, nest, vectors)
    elif nest.kind == TRANSPOSE:
        time = transpose_time(w, nest, vector_bytes)
    elif not TRAITS[nest.kind].sums:
        time = nest.steps[ROW_LOOP] * copied_row_time(w, nest, vectors, ragged)
    else:
        time = summed_row_time(w, nest, vector_bytes, vectors, ragged)
        time += w.lone_element * nest.steps[SUM_LOOP] * is_scattered(nest)
        time *= nest.steps[ROW_LOOP]
    return w.kernel_call + nest.steps[OUTER_LOOP] * time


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
    cdef const Weights* w = weights_of(draft)
    cdef int vector_bytes = draft.survey.machine.blas_vector_bytes
    cdef double size = item_bytes(gemm.dtype), parts = parts_of(gemm.dtype)
    cdef double m = gemm.m, n = gemm.n, k = gemm.k
    cdef int matrix = gemv_matrix(gemm)
    if matrix != NO_GEMV:
        return w.blas_call + m * n * k * size * w.gemv_byte + (
            w.gemv_column * stored_shape(gemm, matrix)[1]
        )
    cdef double vectors = ceil_div(<Py_ssize_t>(n * size), vector_bytes)
    cdef double time = w.blas_multiply_add * parts * max(vectors, 2.0) * max(m, 4.0) * (k + 4)
    time += w.blas_call
    if not works_in_place(draft, gemm):
        time += (m + n) * k * (w.blas_packed_element + w.blas_packed_byte * size)
        if draft.survey.factors & ACCUMULATES and not is_packed(draft, OUT):
            return time  # β is mostly 1, which needs no pass
        return time + m * n * size * w.blas_stored_byte
    # In place, it ends each element with a sum across a vector if it sums along both inputs.
    return time + m * n * w.blas_small_dot * (gemm.b.form != b"N" and gemm.a.form == b"N")


cdef double stage_time(const Draft* draft, const Stages* stages, int stage) noexcept nogil:
    """The time in one stage over all tiles, with the data in cache."""
    cdef const Nest* nest = &stages.nests[stage]
    if stage != MAIN:
        if not is_packed(draft, stage):
            return 0
        return visits(draft, stage) * share_of_full(draft, stage) * kernel_time(draft, nest)
    cdef double calls = tiles_in(draft, ALL_GROUPS) * share_of_full(draft, MAIN)
    calls *= computed_share(draft)
    if nest.kind == BLAS:
        calls *= nest.steps[OUTER_LOOP] * nest.steps[SUM_LOOP]
        return calls * gemm_time(draft, &stages.gemm)
    return calls * kernel_time(draft, nest)


cdef double memory_time(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef const Weights* w = weights_of(draft)
    cdef double cache = survey.machine.cache_bytes, total = survey.touched
    cdef Runs runs = runs_of(survey, draft.tile, which)
    cdef double tiles = visits(draft, which) * share_of_full(draft, which)
    # An array that fits in the private cache comes from afar once, however it is cut into runs.
    cdef double far = max(0.0, 1 - w.shared_cache * cache / total) * (survey.bytes[which] > cache)
    cdef double byte = w.near_byte + far * w.far_byte, run = 0
    cdef const Nest* writer = &stages.nests[writing_stage(draft)]
    if which == OUT and writer.kind == STREAM_RUNS:
        return tiles * writer.steps[OUTER_LOOP] * writer.steps[ROW_LOOP] * (
            writer.run * item_bytes(survey.dtype[OUT]) * w.streamed_byte + w.streamed_ends
        )
    if survey.bytes[which] < 0.1 * cache:
        return 0
    if which == OUT:
        byte *= 1 + w.write
    if not (looks_ahead(draft, stages, which, runs) or TRAITS[draft.strategy.method].overlapped):
        run = w.unfetched_run
    return tiles * (bytes_in_cache(runs) * byte + runs.count * run)


cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil:
    cdef const Weights* w = weights_of(draft)
    cdef double compute = 0, memory = 0, unhidden = 1
    cdef bint stays_in_cache = (
        draft.survey.touched < draft.survey.machine.cache_bytes and not draft.strategy.stream
    )
    cdef int stage
    for stage in range(4):
        compute += stage_time(draft, stages, stage)
        if stage != MAIN and draft.held[stage] != ABSENT and not stays_in_cache:
            memory += memory_time(draft, stages, stage)
    if draft.strategy.method == MATRIX:
        compute *= 1 + w.long_sides * has_long_sides(draft)
        unhidden = w.matrix_unhidden
    elif draft.strategy.method == BLAS:
        compute += w.blas_setup
        if is_one_gemm(draft) or gemv_matrix(&stages.gemm) != NO_GEMV:
            unhidden = w.blas_unhidden
        else:
            memory *= w.tiled_memory
    return max(compute, memory) + unhidden * min(compute, memory)


cdef inline double least_overhead(const Weights* w, Strategy strategy) noexcept nogil:
    cdef int packs = (strategy.packed & 1) + (strategy.packed >> 1 & 1) + (strategy.packed >> 2)
    return packs * w.kernel_call + (
        w.blas_setup + w.blas_call if strategy.method == BLAS else w.kernel_call
    )


cdef double least_arithmetic(const Survey* survey) noexcept nogil:
    cdef const Processor* processor = survey.machine.processor
    cdef double width = max(processor.vector_bytes, survey.machine.blas_vector_bytes)
    cdef double vectors = survey.terms * item_bytes(survey.product) / width
    return min(processor.weights.multiply_add, processor.weights.blas_multiply_add) * vectors / (
        1 + survey.is_symmetric
    )


cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil:
    """A bound that needs no tile, so that hopeless strategies cost little to plan."""
    cdef const Weights* w = &survey.machine.processor.weights
    cdef int which, method = strategy.method
    cdef double per_vector = min(w.run_vector, w.square_vector)
    cdef double time = least_overhead(w, strategy)
    for which in range(3):
        if strategy.packed >> which & 1:
            time += per_vector * survey.bytes[which] / survey.machine.processor.vector_bytes
    if method in (DOT, DOT_SUM, DOT_MATRIX):
        time += BLOCKED_DOT * w.dot_result * survey.results
    return time + survey.terms * least_term_time(survey, strategy) / (1 + survey.is_symmetric)


cdef double least_term_time(const Survey* survey, Strategy strategy) noexcept nogil:
    cdef const Weights* w = &survey.machine.processor.weights
    cdef int method = strategy.method, along = TRAITS[method].run
    cdef double size = item_bytes(survey.product)
    if method == BLAS:
        return w.blas_multiply_add * size / survey.machine.blas_vector_bytes
    if method in (SCALAR, SCALAR_SUM):
        return w.scalar_load * (2 + TRAITS[method].multiplies)
    cdef double lanes = survey.machine.processor.vector_bytes / size
    if along:
        lanes = min(lanes, survey.volume[along]) if has_run(survey, strategy) else 1
    return (w.multiply_add if method in (MATRIX, DOT_MATRIX) else w.vector_load) / lanes


cdef inline bint has_run(const Survey* survey, Strategy strategy) noexcept nogil:
    """Whether the arrays that stay in place might be contiguous along the kernel's vectors."""
    cdef int which, along = TRAITS[strategy.method].run
    for which in range(3):
        if (along & ~strategy.packed) >> which & 1 and not survey.unit_groups[which] >> along & 1:
            return False
    return True
