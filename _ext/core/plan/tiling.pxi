# Choose the box that one tile covers, and the order in which tiles are visited.


# Each axis that its tile does not divide doubles the number of tile shapes.
cdef enum:
    MAX_RAGGED = 4


cdef enum:
    STRETCH = 16           # steps that repay reading an array again
    MAX_STEPS = 1024       # of one table of offsets, and of one unblocked sum
    WIDE_BUFFER_BYTES = 23068672  # 22 MiB, which leaves room for padding and a split sum


cdef inline const BlockSizes* block_sizes(const Draft* draft) noexcept nogil:
    return &draft.survey.machine.processor.sizes


cdef double room_for(const Draft* draft) noexcept nogil:
    """The most bytes of cache that a tile may share with the next one."""
    cdef double cache = draft.survey.machine.cache_bytes
    if draft.strategy.stream:
        return cache * block_sizes(draft).streamed_room
    return cache * block_sizes(draft).room if draft.strategy.method in (MATRIX, COPY) else cache


cdef inline double volume(const Draft* draft, int groups) noexcept nogil:
    cdef double elements = 1
    cdef int axis
    for axis in range(draft.survey.rank):
        if in_groups(draft.survey, groups, axis):
            elements *= draft.tile[axis]
    return elements


cdef double footprint(const Draft* draft, int which) noexcept nogil:
    """The bytes of an array's tile, in the type that the kernel sees."""
    cdef const AxisOrder* order = &draft.survey.order[which]
    cdef double size = 0 if draft.held[which] == ABSENT else item_bytes(draft.held[which])
    cdef int i
    for i in range(order.count):
        size *= draft.tile[order.at[i]]
    return size


cdef Py_ssize_t even_share(const Draft* draft, int axis, double wanted) noexcept nogil:
    """A tile extent near `wanted` that cuts the axis evenly, in whole cache lines if it can."""
    cdef Py_ssize_t extent = draft.survey.axes[axis].extent
    if 1.4 * wanted >= extent:
        return extent
    cdef Py_ssize_t size = ceil_div(extent, <Py_ssize_t>(extent / max(wanted, 1) + 0.6))
    cdef Py_ssize_t unit = 8 if draft.survey.product & FLOAT64 else 16
    if size <= unit // 2:
        return size
    return min(extent, ceil_div(size, unit) * unit)


cdef void widen(Draft* draft, const AxisOrder* order, double wanted) noexcept nogil:
    """Grow the tile along the listed axes, first ones first, to about `wanted` elements."""
    cdef double have = 1, others
    cdef int i, axis
    for i in range(order.count):
        have *= draft.tile[order.at[i]]
    for i in range(order.count):
        if 1.4 * have >= wanted:
            return
        axis = order.at[i]
        others = have / draft.tile[axis]
        draft.tile[axis] = max(draft.tile[axis], even_share(draft, axis, wanted / others))
        have = others * draft.tile[axis]


cdef double run_length(const Draft* draft, const AxisOrder* order) noexcept nogil:
    """The elements that the tile takes in a row, in this order."""
    cdef double have = 1
    cdef int i
    for i in range(order.count):
        have *= draft.tile[order.at[i]]
        if draft.tile[order.at[i]] < draft.survey.axes[order.at[i]].extent:
            break
    return have


cdef void lengthen_run(Draft* draft, const AxisOrder* order, double wanted) noexcept nogil:
    cdef double have = 1
    cdef int i, axis
    for i in range(order.count):
        if 1.4 * have >= wanted:
            return
        axis = order.at[i]
        draft.tile[axis] = max(draft.tile[axis], even_share(draft, axis, wanted / have))
        have *= draft.tile[axis]
        if draft.tile[axis] < draft.survey.axes[axis].extent:
            return


cdef bint has_long_sides(const Draft* draft) noexcept nogil:
    """Too long for tiles that fit the cache. Those are smaller where they must hold a batch."""
    cdef const Survey* survey = draft.survey
    cdef double side = min(survey.volume[ROWS], survey.volume[COLUMNS], survey.volume[INNER])
    cdef int which
    for which in range(OUT):
        if survey.order[which].count and survey.group[survey.order[which].at[0]] == BATCH:
            return side >= block_sizes(draft).long_batched_side
    return side >= block_sizes(draft).long_side


cdef bint is_wide(const Draft* draft) noexcept nogil:
    """Whether the tile is to be as large as possible, rather than to fit the cache."""
    cdef int packed = draft.strategy.packed & ~(C_BIT * draft.survey.is_symmetric)
    return draft.strategy.method == BLAS and (not packed or has_long_sides(draft))


cdef bint is_matrix_product(const Draft* draft) noexcept nogil:
    return draft.strategy.method in (BLAS, MATRIX)


cdef Py_ssize_t most_terms(const Draft* draft) noexcept nogil:
    return TRAITS[draft.strategy.method].most_terms or MAX_STEPS


cdef inline bint fits_in_cache(const Draft* draft) noexcept nogil:
    return fits_in(draft, draft.survey.machine.cache_bytes)


cdef bint fits_in(const Draft* draft, double cache) noexcept nogil:
    """The cache must hold this tile, the next one, and an input that both share."""
    cdef double shared = footprint(draft, draft.survey.smaller)
    cdef double moving = footprint(draft, 1 - draft.survey.smaller) + footprint(draft, OUT)
    if volume(draft, SUMMED_GROUPS) > most_terms(draft):
        return False
    if is_matrix_product(draft):
        return moving <= 0.25 * cache and shared <= 0.35 * cache
    return moving + shared <= 0.25 * cache


cdef void fit_tile(Draft* draft) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef int axis
    for axis in range(survey.rank):
        draft.tile[axis] = survey.axes[axis].extent
    if not fits_in_cache(draft):
        cut_tile(draft)
    elif survey.is_symmetric:
        fit_square(draft)


cdef void cut_tile(Draft* draft) noexcept nogil:
    if is_wide(draft):
        fit_wide_product(draft)
    else:
        start_with_runs(draft, 3)
        if not fits_in_cache(draft):
            start_with_runs(draft, 1)
        if is_matrix_product(draft):
            fit_thin_product(draft)
        else:
            cover_reuse(draft)
    fill_cache(draft)
    if draft.survey.is_symmetric:
        fit_square(draft)
    enforce_limits(draft)
    keep_square(draft)


cdef void start_with_runs(Draft* draft, int length) noexcept nogil:
    """The least tile with `length` vectors for the kernel, and whole lines in each large array."""
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes
    cdef double vectors = length * survey.machine.processor.vector_bytes
    cdef double lines = min(min(length, 2) * <double>CACHE_LINE, cache / 64)
    cdef int axis, group, which
    for axis in range(survey.rank):
        draft.tile[axis] = 1
    for group in range(8):
        if group == COLUMNS or not is_matrix_product(draft):
            lengthen_run(draft, &draft.chain[group], vectors / item_bytes(draft.held[OUT]))
    for which in range(3):
        if survey.bytes[which] > 0.25 * cache:
            lengthen_run(draft, &survey.order[which], lines / item_bytes(survey.dtype[which]))


cdef void fit_thin_product(Draft* draft) noexcept nogil:
    """A block of the smaller input stays in cache while the other two arrays pass by."""
    cdef const Survey* survey = draft.survey
    cdef const BlockSizes* sizes = block_sizes(draft)
    cdef double cache = survey.machine.cache_bytes
    cdef double room = 0.3 * cache / item_bytes(draft.held[survey.smaller])
    cdef int own = ROWS if survey.smaller == IN_A else COLUMNS
    cdef int other = ROWS + COLUMNS - own
    widen(draft, &draft.chain[other], min(24.0, cache / 256))
    cdef double slack = 0.2 * cache / footprint(draft, 1 - survey.smaller)
    cdef double depth = slack * volume(draft, SUMMED_GROUPS)
    widen(draft, &draft.chain[INNER], min(max(depth, 32.0), cache / 2048, sizes.depth))
    # With few terms the time goes to writing C, whose long runs are then worth more than reuse.
    cdef double breadth = min(sizes.breadth, 8 * survey.volume[INNER])
    widen(draft, &draft.chain[own], min(room / volume(draft, SUMMED_GROUPS), breadth))


cdef bint needs_reuse(const Draft* draft, int group) noexcept nogil:
    if not TRAITS[draft.strategy.method].rereads or group == INNER:
        return True
    return draft.survey.bytes[IN_B if group == ROWS else IN_A] > draft.survey.machine.cache_bytes


cdef int wanted_terms(const Draft* draft) noexcept nogil:
    """Where each term is a long stream of its own, memory serves only a few at full speed."""
    cdef const Survey* survey = draft.survey
    cdef const Traits* traits = &TRAITS[draft.strategy.method]
    if not traits.streams:
        return STRETCH
    cdef Py_ssize_t run = survey.axes[draft.chain[traits.run].at[0]].extent
    return traits.streams if run * item_bytes(survey.product) >= traits.long_run else STRETCH


cdef void cover_reuse(Draft* draft) noexcept nogil:
    """Take a stretch of the axes that an array lacks, or it is read again for each step."""
    cdef Py_ssize_t before[MAX_DIMS]
    cdef int group, everywhere = ROWS if draft.held[IN_B] == ABSENT else BATCH
    cdef AxisOrder axes
    for group in range(1, 8):
        if group != everywhere and draft.survey.volume[group] > 1 and needs_reuse(draft, group):
            axes.count = 0
            list_axes(draft.survey, 1 << group, &axes)
            memcpy(before, draft.tile, draft.survey.rank * sizeof(Py_ssize_t))
            widen(draft, &axes, wanted_terms(draft) if SUMMED_GROUPS >> group & 1 else STRETCH)
            if not fits_in_cache(draft):
                memcpy(draft.tile, before, draft.survey.rank * sizeof(Py_ssize_t))


cdef void fit_wide_product(Draft* draft) noexcept nogil:
    """BLAS blocks for the caches itself, and repays the largest tile that scratch allows."""
    cdef int group
    start_with_runs(draft, 2)
    for group in range(8):
        widen(draft, &draft.chain[group], 1 << 20)


cdef double room_to_lengthen(const Draft* draft, int which, double run) noexcept nogil:
    """Only short runs through memory are worth outgrowing the core's own cache."""
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes
    cdef bint is_short = run * item_bytes(survey.dtype[which]) < block_sizes(draft).short_run
    return room_for(draft) if is_short and survey.bytes[which] > 8 * cache else cache


cdef void fill_cache(Draft* draft) noexcept nogil:
    """Double the run whose shortness costs most, for as long as the tile fits."""
    cdef const Survey* survey = draft.survey
    cdef Py_ssize_t before[MAX_DIMS]
    cdef int which, neediest = 0, finished = 0
    cdef double runs, most, run, room
    while finished != 7:
        most = -1
        for which in range(3):
            runs = survey.bytes[which] / item_bytes(survey.dtype[which])
            runs /= run_length(draft, &survey.order[which])
            if which == OUT and draft.strategy.stream:
                runs *= 2  # the ends of its runs cannot be streamed
            if not finished >> which & 1 and runs > most:
                neediest, most = which, runs
        memcpy(before, draft.tile, survey.rank * sizeof(Py_ssize_t))
        run = run_length(draft, &survey.order[neediest])
        room = room_to_lengthen(draft, neediest, run)
        lengthen_run(draft, &survey.order[neediest], 2 * run)
        if run_length(draft, &survey.order[neediest]) == run or not fits_in(draft, room):
            memcpy(draft.tile, before, survey.rank * sizeof(Py_ssize_t))
            finished |= 1 << neediest


cdef void halve(Draft* draft, int axis) noexcept nogil:
    cdef Py_ssize_t size = draft.tile[axis]
    cdef Py_ssize_t half = even_share(draft, axis, size / 2.0)
    if is_wide(draft) and size <= 128:
        half = size  # with so few tiles, equal ones matter more than whole lines
    draft.tile[axis] = half if half < size else (size + 1) // 2


cdef void halve_longest(Draft* draft, int groups) noexcept nogil:
    cdef int axis, longest = -1
    for axis in range(draft.survey.rank):
        if in_groups(draft.survey, groups, axis) and (
            longest < 0 or draft.tile[axis] >= draft.tile[longest]
        ):
            longest = axis
    halve(draft, longest)


cdef void limit_wide_buffers(Draft* draft) noexcept nogil:
    """Shorten the sum first: BLAS cuts it anyway, and no input is packed twice for that."""
    cdef double room = min(WIDE_BUFFER_BYTES, 44 * draft.survey.machine.cache_bytes)
    cdef double depth = block_sizes(draft).blas_depth
    cdef double sizes[3]
    cdef int which, largest
    while True:
        largest = 0
        for which in range(3):
            sizes[which] = footprint(draft, which) * is_packed(draft, which)
            if sizes[which] > sizes[largest]:
                largest = which
        if sizes[IN_A] + sizes[IN_B] + sizes[OUT] <= room:
            return
        if volume(draft, SUMMED_GROUPS) > depth and sizes[OUT] < 0.75 * room:
            halve_longest(draft, SUMMED_GROUPS)
        else:
            halve_longest(draft, groups_of(largest))


cdef void enforce_limits(Draft* draft) noexcept nogil:
    """Bound the scratch, the tables, the length of a sum and the time between checks for Ctrl-C."""
    cdef const Survey* survey = draft.survey
    cdef double cache = survey.machine.cache_bytes
    cdef bint wide = is_wide(draft)
    cdef int which, axis
    while volume(draft, SUMMED_GROUPS) > most_terms(draft):
        halve_longest(draft, SUMMED_GROUPS)
    if wide:
        limit_wide_buffers(draft)
    for which in range(3):
        while not wide and footprint(draft, which) > room_for(draft):
            halve_longest(draft, groups_of(which))
    while volume(draft, SUMMED_GROUPS | KEPT_GROUPS) * item_bytes(survey.product) > cache * 16384:
        halve_longest(draft, SUMMED_GROUPS | KEPT_GROUPS)
    for axis in range(survey.rank):
        while draft.tile[axis] > MAX_STEPS and not (wide or is_fastest_everywhere(survey, axis)):
            halve(draft, axis)


cdef bint is_fastest_everywhere(const Survey* survey, int axis) noexcept nogil:
    cdef int which
    for which in range(3):
        if survey.axes[axis].stride[which] not in (0, item_bytes(survey.dtype[which])):
            return False
    return True


cdef void split_tile(Draft* draft, int groups, Py_ssize_t pieces) noexcept nogil:
    """Cut slow axes of these groups until there are at least `pieces` tiles, if there can be."""
    cdef AxisOrder axes
    cdef int i, group, shared = groups_of(draft.survey.smaller) & ~(1 << BATCH)
    axes.count = 0
    # The list is cut from its end. Cutting the smaller input has the larger one read again.
    list_axes(draft.survey, groups & shared, &axes)
    list_axes(draft.survey, groups & ~shared, &axes)
    if draft.strategy.method == BLAS:
        for group in range(8):
            if groups >> group & 1:
                follow_chain(&axes, &draft.chain[group])
    for i in range(axes.count - 1, -1, -1):
        while draft.tile[axes.at[i]] > 1 and tiles_in(draft, groups) < pieces:
            halve(draft, axes.at[i])
            keep_square(draft)


cdef void follow_chain(AxisOrder* axes, const AxisOrder* chain) noexcept nogil:
    """Put the chain's axes in its own order, since it fuses only up to the first that is cut."""
    cdef int i, link, placed = 0
    for i in range(axes.count):
        for link in range(chain.count):
            if axes.at[i] == chain.at[link]:
                axes.at[i] = chain.at[placed]
                placed += 1
                break


cdef void limit_ragged_axes(Draft* draft) noexcept nogil:
    """Shrink extents to divisors, where that loses least, until few enough are ragged."""
    cdef const Survey* survey = draft.survey
    cdef int axis, ragged, best_axis
    cdef Py_ssize_t divisor, best_divisor
    cdef double best
    while True:
        ragged, best, best_axis, best_divisor = 0, 0, 0, 1
        for axis in range(survey.rank):
            ragged += is_ragged(draft, axis)
        if ragged <= MAX_RAGGED:
            return
        for axis in range(survey.rank):
            divisor = draft.tile[axis]
            while survey.axes[axis].extent % divisor:
                divisor -= 1
            if best < divisor / <double>draft.tile[axis] < 1:
                best, best_axis, best_divisor = divisor / <double>draft.tile[axis], axis, divisor
        draft.tile[best_axis] = best_divisor


cdef void order_sweep(Draft* draft) noexcept nogil:
    """Visit tiles so that the smaller input changes least often, and the largest array in order."""
    cdef const Survey* survey = draft.survey
    draft.sweep.count = 0
    list_sweep(draft, KEPT_GROUPS & ~groups_of(survey.smaller), &draft.sweep)
    draft.stationary_sweeps = draft.sweep.count
    list_sweep(draft, KEPT_GROUPS & groups_of(survey.smaller), &draft.sweep)
    # C then carries the sum from tile to tile, which it may only do at the working precision.
    draft.sums_outside = (
        draft.stationary_sweeps > 0 and not survey.is_symmetric
        and survey.dtype[OUT] == survey.product and tiles_in(draft, SUMMED_GROUPS) > 1
        and footprint(draft, survey.smaller) > 2 * footprint(draft, OUT)
    )
