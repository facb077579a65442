# Lay out one tile's buffers, and design the kernel calls that fill, multiply and empty them.


# Stages 0 to 2 copy A, B and C to or from their buffers.
cdef enum:
    MAIN = 3
    MIRROR = 4  # copies C's buffer across the diagonal of a symmetric product
    STAGES = 5


# The kernel calls for one shape of tile.
cdef struct Stages:
    Py_ssize_t extent[MAX_DIMS]
    Py_ssize_t stride[3][MAX_DIMS]  # as the main kernel sees each array
    Py_ssize_t buffer_bytes[3]
    Nest nests[STAGES]
    Gemm gemm


cdef inline bint has_stage(const Draft* draft, int stage) noexcept nogil:
    if stage == MIRROR:
        return draft.survey.is_symmetric and tile_count(draft, draft.survey.row) > 1
    return stage == MAIN or is_packed(draft, stage)


cdef inline int writing_stage(const Draft* draft) noexcept nogil:
    """The stage that writes C itself."""
    return OUT if is_packed(draft, OUT) else MAIN


# A buffer whose axes are being given strides.
cdef struct TileBuffer:
    Py_ssize_t* stride
    const Py_ssize_t* extent
    Py_ssize_t size


# Axes that act as one.
cdef struct Side:
    Py_ssize_t extent
    Py_ssize_t stride[3]


cdef bint design_stages(
    const Draft* draft, const Py_ssize_t* extents, Stages* stages
) noexcept nogil:
    """False if BLAS cannot read the tile in place. If it can, it can read any part of it too."""
    cdef const Survey* survey = draft.survey
    cdef Nest* main = &stages.nests[MAIN]
    cdef int which, axis, stage, vector_bytes = survey.machine.processor.vector_bytes
    cdef bint stream = draft.strategy.stream
    memcpy(stages.extent, extents, survey.rank * sizeof(Py_ssize_t))
    for which in range(3):
        stages.buffer_bytes[which] = 0
        main.dtype[which] = draft.held[which]
        for axis in range(survey.rank):
            stages.stride[which][axis] = survey.axes[axis].stride[which]
        if is_packed(draft, which):
            lay_out(draft, which, stages)
    cdef unsigned long long multiplied = 0
    if draft.strategy.method == BLAS and not design_gemm(draft, stages, &multiplied):
        return False
    fill_main_box(draft, stages, multiplied)
    if draft.strategy.method == COPY:
        arrange_copy(main, vector_bytes, stream and not is_packed(draft, OUT))
    else:
        arrange_product(main, draft.strategy.method, vector_bytes)
    for stage in range(STAGES):
        if stage != MAIN and has_stage(draft, stage):
            fill_copy_box(draft, stage, stages)
            arrange_copy(&stages.nests[stage], vector_bytes, stream and stage == OUT)
    return True


cdef inline void stack(TileBuffer* buffer, int axis) noexcept nogil:
    buffer.stride[axis] = buffer.size
    buffer.size *= buffer.extent[axis]


cdef inline void pad(TileBuffer* buffer, bint align) noexcept nogil:
    """Start the next row on a cache line, and keep rows from falling into the same cache sets."""
    if align and buffer.size > CACHE_LINE:
        buffer.size = ceil_div(buffer.size, CACHE_LINE) * CACHE_LINE
    if buffer.size % (16 * CACHE_LINE) == 0:
        buffer.size += CACHE_LINE


cdef void lay_out(const Draft* draft, int which, Stages* stages) noexcept nogil:
    """Put the kernel's vector axes first, then the others in the array's own order.

    The result depends only on the extents of the array's own axes, so that a buffer stays valid
    from one tile to the next.
    """
    cdef const Survey* survey = draft.survey
    cdef const AxisOrder* order = &survey.order[which]
    cdef TileBuffer buffer
    cdef int i, group, first = first_group(draft, which)
    cdef bint mirrors = which == OUT and draft.strategy.stream
    buffer.stride, buffer.extent = &stages.stride[which][0], &stages.extent[0]
    buffer.size = item_bytes(draft.held[which])
    for i in range(order.count):
        buffer.stride[order.at[i]] = 0
    if first:
        stack_chain(draft, first, &buffer)
        for group in range(8):
            if draft.chain[group].count and group != first and group >> which & 1:
                stack_chain(draft, group, &buffer)
    for i in range(order.count):
        if not buffer.stride[order.at[i]]:
            stack(&buffer, order.at[i])
            if not mirrors or buffer.extent[order.at[i]] < survey.axes[order.at[i]].extent:
                pad(&buffer, False)
    stages.buffer_bytes[which] = ceil_div(buffer.size, CACHE_LINE) * CACHE_LINE


cdef int first_group(const Draft* draft, int which) noexcept nogil:
    """The group that must be contiguous in an array's buffer, or 0."""
    cdef const AxisOrder* order = &draft.survey.order[which]
    cdef int group
    if draft.strategy.method == MATRIX:
        return 0 if which == IN_A else COLUMNS
    if draft.strategy.method == BLAS:
        if which == OUT or (which == IN_B and draft.held[IN_A] != draft.held[IN_B]):
            return COLUMNS
        # BLAS reads either way round, so spare the pack a transposition.
        if order.count and draft.survey.group[order.at[0]] == INNER:
            return INNER
        return ROWS if which == IN_A else COLUMNS
    for group in range(8):
        if draft.chain[group].count and group >> which & 1:
            return group
    return 0


cdef void stack_chain(const Draft* draft, int group, TileBuffer* buffer) noexcept nogil:
    cdef const AxisOrder* chain = &draft.chain[group]
    cdef const Axis* axis
    cdef Py_ssize_t run = item_bytes(draft.survey.dtype[OUT])
    # MATRIX starts a new vector wherever C's run ends, so the buffer may start a new line there.
    cdef bint follows_c = draft.strategy.method == MATRIX and group == COLUMNS and (
        not is_packed(draft, OUT)
    )
    cdef int i
    for i in range(chain.count):
        axis = &draft.survey.axes[chain.at[i]]
        if follows_c and axis.stride[OUT] != run:
            pad(buffer, True)
        run *= buffer.extent[chain.at[i]]
        stack(buffer, chain.at[i])
    pad(buffer, buffer.size > 4 * CACHE_LINE or draft.strategy.method == MATRIX)


cdef void fill_copy_box(const Draft* draft, int stage, Stages* stages) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef int which = OUT if stage == MIRROR else stage
    cdef const AxisOrder* order = &survey.order[which]
    cdef Nest* nest = &stages.nests[stage]
    cdef int i, axis, array = OUT if which == OUT else IN_A
    cdef int buffer = IN_A + OUT - array
    nest.dtype[array], nest.dtype[buffer] = survey.dtype[which], draft.held[which]
    nest.rank = 0
    for i in range(order.count):
        axis = mirrored_axis(survey, order.at[i]) if stage == MIRROR else order.at[i]
        if stages.extent[axis] > 1:
            nest.axes[nest.rank].extent = stages.extent[axis]
            nest.axes[nest.rank].stride[array] = survey.axes[order.at[i]].stride[which]
            nest.axes[nest.rank].stride[buffer] = stages.stride[which][axis]
            nest.axes[nest.rank].stride[IN_B] = 0
            nest.rank += 1


cdef void fill_main_box(const Draft* draft, Stages* stages, unsigned long long skip) noexcept nogil:
    """List the axes not in `skip`, by their stride in the largest array that has them."""
    cdef const Survey* survey = draft.survey
    cdef Nest* nest = &stages.nests[MAIN]
    cdef size_t keys[MAX_DIMS]
    cdef size_t key
    cdef int axis, which, i, first = survey.by_size[0]
    if draft.strategy.method == MATRIX and footprint(draft, IN_A) > survey.machine.cache_bytes / 64:
        first = IN_A  # it is read element by element, so only its own order uses whole lines
    nest.rank = 0
    for axis in range(survey.rank):
        if stages.extent[axis] == 1 or skip >> axis & 1:
            continue
        which, i = first, 0
        while not has(survey, which, axis):
            which, i = survey.by_size[i], i + 1
        key = <size_t>labs(stages.stride[which][axis]) - 1  # 0 comes last
        i = nest.rank
        while i and keys[i - 1] > key:
            keys[i], nest.axes[i] = keys[i - 1], nest.axes[i - 1]
            i -= 1
        keys[i] = key
        nest.axes[i].extent = stages.extent[axis]
        for which in range(3):
            nest.axes[i].stride[which] = stages.stride[which][axis]
        nest.rank += 1


cdef Side fuse_side(
    const Draft* draft, const Stages* stages, int group, unsigned long long* fused
) noexcept nogil:
    """As much of a chain as has one stride within this tile."""
    cdef const AxisOrder* chain = &draft.chain[group]
    cdef Side side
    cdef int i, which, axis
    side.extent = 1
    for which in range(3):
        side.stride[which] = stages.stride[which][chain.at[0]] if chain.count else 0
    for i in range(chain.count):
        axis = chain.at[i]
        for which in range(3):
            if stages.stride[which][axis] != side.stride[which] * side.extent:
                return side
        side.extent *= stages.extent[axis]
        fused[0] |= 1ULL << axis
    return side


cdef bint read_as(
    char form, const Side* fast, const Side* slow, int which, Py_ssize_t size, BlasMatrix* operand
) noexcept nogil:
    """Whether BLAS can take a matrix with a unit stride along `fast`.

    A side of extent 1 may have any stride, but the leading dimension must still cover a column.
    """
    cdef Py_ssize_t leading = slow.stride[which] if slow.extent > 1 else fast.extent * size
    if fast.extent > 1 and fast.stride[which] != size:
        return False
    if leading % size or leading < fast.extent * size:
        return False
    if leading // size > INT_MAX // slow.extent // 2:  # BLAS may compute offsets in 32 bits too
        return False
    operand.form, operand.leading = form, leading // size
    return True


cdef bint read_matrix(
    const Draft* draft, int which, const Side* rows, const Side* columns, BlasMatrix* operand
) noexcept nogil:
    cdef Py_ssize_t size = item_bytes(draft.held[which])
    if draft.survey.conj[which] and not is_packed(draft, which):
        return read_as(b"C", columns, rows, which, size, operand)
    if read_as(b"N", rows, columns, which, size, operand):
        return True
    if which == IN_B and draft.held[IN_A] != draft.held[IN_B]:
        return False  # as a real matrix, B has the two parts of a number in one column
    return read_as(b"T", columns, rows, which, size, operand)


cdef bint design_gemm(const Draft* draft, Stages* stages, unsigned long long* fused) noexcept nogil:
    cdef Side m = fuse_side(draft, stages, ROWS, fused)
    cdef Side n = fuse_side(draft, stages, COLUMNS, fused)
    cdef Side k = fuse_side(draft, stages, INNER, fused)
    cdef Gemm* gemm = &stages.gemm
    if not (
        read_matrix(draft, IN_A, &k, &m, &gemm.a) and read_matrix(draft, IN_B, &n, &k, &gemm.b)
        and read_as(b"N", &n, &m, OUT, item_bytes(draft.held[OUT]), &gemm.c)
    ):
        return False
    gemm.dtype, gemm.m, gemm.n, gemm.k = draft.held[IN_A], m.extent, n.extent, k.extent
    gemm.conjugates = is_hermitian(draft.survey)
    if is_complex(draft.held[IN_B]) and not is_complex(gemm.dtype):
        gemm.n *= 2
        gemm.b.leading *= 2
        gemm.c.leading *= 2
    return True
