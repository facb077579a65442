# How a draft moves through memory: its runs, its revisits, and what it fetches ahead.


# The memory of one array's tile.
cdef struct Runs:
    int leading  # how many of the array's axes, fastest first, make up one run
    Py_ssize_t bytes
    Py_ssize_t count


cdef enum:
    LONG_COPIED_RUN = 32768  # bytes; a copy gains from our fetches for longer than the others do
    SHORT_PIECE = 512        # bytes
    FEW_TERMS = 6            # that the hardware's prefetcher follows as streams of their own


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


cdef double bytes_in_cache(Runs runs) noexcept nogil:
    """On average, a run's two ends take one more line."""
    return runs.count * <double>(runs.bytes + CACHE_LINE)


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


cdef Py_ssize_t shared_run(const Draft* draft) noexcept nogil:
    """The bytes that the tile takes along an axis that is the fastest of both A and C."""
    cdef const AxisOrder* order = &draft.survey.order[0]
    if not order[IN_A].count or order[IN_A].at[0] != order[OUT].at[0]:
        return 0
    return draft.tile[order[OUT].at[0]] * item_bytes(draft.survey.dtype[OUT])


cdef bint goes_by_term(const Draft* draft, const Nest* nest) noexcept nogil:
    """Lanes that took a block of each term in turn would jump about within a page of memory."""
    cdef const Machine* machine = draft.survey.machine
    cdef int vector_bytes = machine.processor.vector_bytes
    cdef Py_ssize_t size = nest.run * item_bytes(nest.dtype[OUT])
    cdef Py_ssize_t step = first_stride(nest, SUM_LOOP, IN_B if nest.kind == BROADCAST else IN_A)
    return (
        nest.kind in (LANES, LANES_SUM, BROADCAST) and 0 < step <= 2 * size
        and vector_bytes * LANES_VECTORS(vector_bytes) < size <= LONGEST_BY_TERM
        and draft.survey.touched > 2 * machine.cache_bytes
    )


cdef inline bint jumps_within(const Nest* nest, int which, Runs runs) noexcept nogil:
    """Whether the kernel skips through a run for short pieces of one row, and then of the next."""
    cdef Py_ssize_t row_step = first_stride(nest, ROW_LOOP, which)
    cdef Py_ssize_t term_step = first_stride(nest, SUM_LOOP, which)
    return 0 < row_step < SHORT_PIECE and row_step < term_step < runs.bytes


cdef inline const Traits* habits_of(const Draft* draft, const Nest* nest) noexcept nogil:
    """A plain product of a few terms goes through its arrays in order, as a sum of lanes does."""
    if nest.kind == MATRIX and nest.rank <= 3 and draft.survey.volume[INNER] <= FEW_TERMS:
        return &TRAITS[LANES_SUM]
    return &TRAITS[nest.kind]


cdef bint looks_ahead(
    const Draft* draft, const Stages* stages, int which, Runs runs
) noexcept nogil:
    """Whether the array's next tile is to be fetched during the present one."""
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes
    cdef int method = draft.strategy.method
    cdef const Traits* traits = habits_of(draft, &stages.nests[MAIN])
    if survey.touched < traits.overlapped * cache:
        return False
    if traits.long_run and runs.bytes >= traits.long_run and not is_packed(draft, which):
        if not jumps_within(&stages.nests[MAIN], which, runs):
            return False
    if method == COPY and not draft.strategy.packed and shared_run(draft) >= LONG_COPIED_RUN:
        return False
    if bytes_in_cache(runs) > room_for(draft) / 2:  # it would push out the present one
        return False
    return (
        method != BLAS and survey.touched > 2 * cache and survey.bytes[which] > 0.1 * cache
    )
