# Write out the tables of offsets that the kernels follow.


cdef struct KernelCall:
    Kernel kernel  # NULL for BLAS
    Loops loops
    double share   # of the next tile's cache lines, for this call to fetch


# All that is needed to compute one shape of tile. Its tables follow it in one allocation.
cdef struct TileCode:
    KernelCall calls[STAGES]
    Gemm gemm
    KernelCall diagonal  # the main call for a tile on the diagonal of a symmetric product
    Squares squares      # and that tile
    Region regions[3]    # each array's memory, from the tile's origin; empty if it is not fetched
    Py_ssize_t lines[3]  # the fetches that each region takes
    Py_ssize_t size      # of the allocation


cdef TileCode* build_tile_code(const Draft* draft, const Stages* stages) noexcept nogil:
    """NULL for lack of memory. The caller frees the result."""
    cdef Py_ssize_t size = sizeof(TileCode)
    cdef Py_ssize_t lines[3]
    cdef int stage, which
    for stage in range(STAGES):
        if has_stage(draft, stage):
            size += table_length(draft, &stages.nests[stage]) * sizeof(Offsets)
    for which in range(3):
        lines[which] = fetched_lines(draft, stages, which)
        size += lines[which] * sizeof(Py_ssize_t)
    cdef TileCode* code = <TileCode*>malloc(size)
    if code == NULL:
        return NULL
    memset(code, 0, sizeof(TileCode))
    code.size = size
    if draft.strategy.method == BLAS:
        code.gemm = stages.gemm
    if draft.survey.is_symmetric:
        code.squares = squares_of(draft, stages)
    cdef Offsets* table = <Offsets*>(code + 1)
    for stage in range(STAGES):
        if has_stage(draft, stage):
            table = write_call(draft, &stages.nests[stage], &code.calls[stage], table)
            code.calls[stage].loops.along_a = writes_buffer(draft, stage)
    cdef Py_ssize_t* offsets = <Py_ssize_t*>table
    for which in range(3):
        if lines[which]:
            write_region(draft, stages, which, offsets)
            code.lines[which] = lines[which]
            code.regions[which].next = offsets
            offsets += lines[which]
            code.regions[which].end = offsets
    if offsets != <Py_ssize_t*>table:
        share_fetches(draft, stages, code)
    code.diagonal = code.calls[MAIN]
    code.diagonal.loops.triangle = True
    return code


cdef inline bint writes_buffer(const Draft* draft, int stage) noexcept nogil:
    """A buffer is in cache and padded, so it takes jumps better than an array does."""
    return is_packed(draft, OUT) if stage == MAIN else stage < OUT


cdef inline Py_ssize_t vectors_in_run(const Draft* draft, const Nest* nest) noexcept nogil:
    if nest.kind != MATRIX:
        return 1
    return ceil_div(
        nest.run * item_bytes(nest.dtype[OUT]), draft.survey.machine.processor.vector_bytes
    )


cdef Py_ssize_t table_length(const Draft* draft, const Nest* nest) noexcept nogil:
    return (
        nest.steps[OUTER_LOOP] + nest.steps[ROW_LOOP] + nest.steps[SUM_LOOP]
        + nest.steps[COLUMN_LOOP] * vectors_in_run(draft, nest)
    )


cdef Kernel kernel_for(const Draft* draft, const Nest* nest) noexcept nogil:
    cdef const KernelSet* kernels = draft.survey.machine.variant.sets[nest.dtype[OUT] & FLOAT64]
    if nest.kind == BLAS:
        return NULL
    if nest.kind == MATRIX and nest.dtype[IN_A] != nest.dtype[IN_B]:
        return kernels.mixed_matrix
    return kernels.by_kind[nest.kind][is_complex(nest.dtype[OUT])]


cdef Offsets* write_call(
    const Draft* draft, const Nest* nest, KernelCall* call, Offsets* table
) noexcept nogil:
    """Returns the end of the tables."""
    call.kernel = kernel_for(draft, nest)
    call.loops.run = nest.run
    call.loops.even_rows = nest.loops[ROW_LOOP].count == 1
    call.loops.by_term = goes_by_term(draft, nest)
    call.loops.source = nest.dtype[IN_A]
    table = write_loop(nest, OUTER_LOOP, write_origin(table), &call.loops.outer, table)
    table = write_loop(nest, ROW_LOOP, write_origin(table), &call.loops.rows, table)
    table = write_loop(nest, SUM_LOOP, write_origin(table), &call.loops.sums, table)
    cdef Py_ssize_t first = (
        write_vectors(draft, nest, table) if nest.kind == MATRIX else write_origin(table)
    )
    return write_loop(nest, COLUMN_LOOP, first, &call.loops.columns, table)


cdef inline Py_ssize_t write_origin(Offsets* table) noexcept nogil:
    table.a = table.b = table.c = 0
    return 1


cdef Py_ssize_t write_vectors(const Draft* draft, const Nest* nest, Offsets* table) noexcept nogil:
    cdef Py_ssize_t i, width = draft.survey.machine.processor.vector_bytes
    cdef Py_ssize_t size = nest.run * item_bytes(nest.dtype[OUT])
    for i in range(vectors_in_run(draft, nest)):
        table[i].b = table[i].c = i * width
        table[i].lanes = min(width, size - i * width) // item_bytes(nest.dtype[OUT] & FLOAT64)
    return vectors_in_run(draft, nest)


cdef Offsets* write_loop(
    const Nest* nest, int which, Py_ssize_t count, Loop* loop, Offsets* table
) noexcept nogil:
    """Repeat the table's first `count` entries along each of the loop's axes."""
    cdef const Axis* axis
    cdef Py_ssize_t j
    cdef int i
    for i in range(nest.loops[which].count):
        axis = &nest.axes[nest.loops[which].at[i]]
        for j in range(count * (axis.extent - 1)):
            table[count + j].a = table[j].a + axis.stride[IN_A]
            table[count + j].b = table[j].b + axis.stride[IN_B]
            table[count + j].c = table[j].c + axis.stride[OUT]
        count *= axis.extent
    loop.count, loop.at = count, table
    return table + count


cdef Py_ssize_t line_step(
    const Draft* draft, const Stages* stages, int which, Runs runs
) noexcept nogil:
    """Of a run that is streamed, only the lines at its two ends are read."""
    if which == OUT and stages.nests[writing_stage(draft)].kind == STREAM_RUNS:
        return runs.bytes
    return CACHE_LINE


cdef Py_ssize_t lines_in_run(
    const Draft* draft, int which, Runs runs, Py_ssize_t step
) noexcept nogil:
    """A run may start anywhere in a line, so its last element needs a fetch of its own."""
    return ceil_div(runs.bytes - item_bytes(draft.survey.dtype[which]), step) + 1


cdef Py_ssize_t fetched_lines(const Draft* draft, const Stages* stages, int which) noexcept nogil:
    """The length of an array's region, made even."""
    cdef Runs runs = runs_of(draft.survey, stages.extent, which)
    if tiles_in(draft, ALL_GROUPS) == 1 or not looks_ahead(draft, stages, which, runs):
        return 0
    cdef Py_ssize_t step = line_step(draft, stages, which, runs)
    cdef Py_ssize_t lines = runs.count * lines_in_run(draft, which, runs, step)
    return lines + lines % 2


cdef void write_region(
    const Draft* draft, const Stages* stages, int which, Py_ssize_t* offsets
) noexcept nogil:
    cdef const AxisOrder* order = &draft.survey.order[which]
    cdef Runs runs = runs_of(draft.survey, stages.extent, which)
    cdef Py_ssize_t step = line_step(draft, stages, which, runs)
    cdef Py_ssize_t j, stride, extent, count = lines_in_run(draft, which, runs, step)
    cdef int i
    for j in range(count):
        offsets[j] = min(j * step, runs.bytes - item_bytes(draft.survey.dtype[which]))
    for i in range(order.count):
        stride = draft.survey.axes[order.at[i]].stride[which]
        extent = stages.extent[order.at[i]]
        if i >= runs.leading:
            for j in range(count * (extent - 1)):
                offsets[count + j] = offsets[j] + stride
            count *= extent
        elif stride < 0:
            for j in range(count):
                offsets[j] += stride * (extent - 1)
    if count % 2:
        offsets[count] = offsets[count - 1]


cdef void share_fetches(const Draft* draft, const Stages* stages, TileCode* code) noexcept nogil:
    cdef double total = 0
    cdef int stage
    for stage in range(4):
        code.calls[stage].share = stage_time(draft, stages, stage)
        total += code.calls[stage].share
    for stage in range(4):
        code.calls[stage].share /= total
