# The first steps of a plan: group the axes, settle the types, and find axes that act as one.


# An axis's group is the set of arrays that have it, as bits 1 << IN_A and so on.
cdef enum:
    INNER = 3    # A and B
    ROWS = 5     # A and C
    COLUMNS = 6  # B and C
    BATCH = 7

# Sets of groups, as bits 1 << group.
cdef enum:
    SUMMED_GROUPS = 0x0E
    KEPT_GROUPS = 0xF0
    ALL_GROUPS = 0xFE


cdef struct AxisOrder:
    int count
    unsigned char at[MAX_DIMS]


# A simplified problem, with A and B perhaps exchanged, and what is known of it before any choice.
cdef struct Survey:
    const Machine* machine
    bint swapped        # the problem's B is its A
    int rank
    Axis axes[MAX_DIMS]
    unsigned char group[MAX_DIMS]
    AxisOrder order[3]  # each array's axes, fastest first
    int dtype[3]
    int product         # the type of A·B, at the working precision
    bint conj[2]
    int factors
    double bytes[3]     # of each array's elements
    double volume[8]    # of each group
    double terms        # in all the sums
    double results
    double touched      # bytes of memory, where a strided element takes a cache line of its own
    int unit_groups[3]  # for each array, the groups that have an axis of unit stride there
    int by_size[3]      # the arrays, largest first
    int smaller         # of the two inputs
    bint is_symmetric   # in the next two axes; see symmetry.pxi
    int row
    int column


cdef struct Strategy:
    int method   # BLAS, COPY or a kernel kind
    bint swap    # the inputs exchange their usual parts
    int packed   # the arrays that go through a buffer, as bits
    bint stream  # a copy writes C past the cache


# One way to run a problem.
cdef struct Draft:
    const Survey* survey
    Strategy strategy
    int held[3]              # each array's type as the main kernel sees it
    AxisOrder chain[8]       # for some groups: the axes that are to act as one, fastest first
    Py_ssize_t tile[MAX_DIMS]
    AxisOrder sweep          # the kept axes that have several tiles, innermost first
    int stationary_sweeps    # how many of those, from the first, leave the smaller input in place
    bint sums_outside        # those are swept within each tile of the sum, not around it


cdef inline int groups_of(int which) noexcept nogil:
    """The groups along which an array moves."""
    return 0xAA if which == IN_A else 0xCC if which == IN_B else KEPT_GROUPS


cdef inline bint has(const Survey* survey, int which, int axis) noexcept nogil:
    return survey.group[axis] >> which & 1


cdef inline bint in_groups(const Survey* survey, int groups, int axis) noexcept nogil:
    return groups >> survey.group[axis] & 1


cdef inline bint is_packed(const Draft* draft, int which) noexcept nogil:
    return draft.strategy.packed >> which & 1


cdef inline void append(AxisOrder* order, int axis) noexcept nogil:
    order.at[order.count] = axis
    order.count += 1


cdef inline Py_ssize_t tile_count(const Draft* draft, int axis) noexcept nogil:
    if draft.tile[axis] == draft.survey.axes[axis].extent:
        return 1
    return ceil_div(draft.survey.axes[axis].extent, draft.tile[axis])


cdef inline bint is_ragged(const Draft* draft, int axis) noexcept nogil:
    return draft.survey.axes[axis].extent % draft.tile[axis] != 0


cdef void make_survey(
    const Machine* machine, const Problem* problem, bint swap, Survey* survey
) noexcept nogil:
    cdef int axis, which, source
    survey.machine, survey.swapped = machine, swap
    survey.rank = problem.rank
    survey.factors = problem.factors
    for which in range(3):
        source = 1 - which if swap and which != OUT else which
        survey.dtype[which] = problem.dtype[source]
        for axis in range(problem.rank):
            survey.axes[axis].extent = problem.axes[axis].extent
            survey.axes[axis].stride[which] = problem.axes[axis].stride[source]
        if which != OUT:
            survey.conj[which] = problem.conj[source]
    # ABSENT has neither of the two bits.
    survey.product = (survey.dtype[IN_A] | survey.dtype[IN_B]) & 3 | survey.dtype[OUT] & FLOAT64
    group_axes(survey)
    find_symmetry(survey, problem.backend == BLAS_BACKEND)
    survey.touched = 0
    for which in range(3):
        sort_axes(survey, which)
        survey.touched += touched_bytes(survey, which)
    survey.results = survey.bytes[OUT] / item_bytes(survey.dtype[OUT])
    survey.terms = survey.results * survey.volume[A_BIT] * survey.volume[INNER]
    survey.smaller = IN_A if survey.bytes[IN_A] < survey.bytes[IN_B] else IN_B
    cdef int* by_size = survey.by_size
    by_size[0], by_size[1], by_size[2] = OUT, 1 - survey.smaller, survey.smaller
    for which in range(2):
        if survey.bytes[by_size[which]] < survey.bytes[by_size[which + 1]]:
            by_size[which], by_size[which + 1] = by_size[which + 1], by_size[which]


cdef inline size_t sort_key(const Survey* survey, int which, int axis) noexcept nogil:
    """Orders axes by stride, with a stride of 0 last."""
    return <size_t>labs(survey.axes[axis].stride[which]) - 1


cdef void sort_axes(Survey* survey, int which) noexcept nogil:
    cdef AxisOrder* order = &survey.order[which]
    cdef int axis, i
    order.count = survey.unit_groups[which] = 0
    survey.bytes[which] = 0 if survey.dtype[which] == ABSENT else item_bytes(survey.dtype[which])
    for axis in range(survey.rank):
        if has(survey, which, axis):
            survey.bytes[which] *= survey.axes[axis].extent
            if survey.axes[axis].stride[which] == item_bytes(survey.dtype[which]):
                survey.unit_groups[which] |= 1 << survey.group[axis]
            i = order.count
            while i and sort_key(survey, which, order.at[i - 1]) > sort_key(survey, which, axis):
                order.at[i] = order.at[i - 1]
                i -= 1
            order.at[i] = axis
            order.count += 1


cdef inline double touched_bytes(const Survey* survey, int which) noexcept nogil:
    if not survey.order[which].count:
        return survey.bytes[which]
    cdef Py_ssize_t step = labs(survey.axes[survey.order[which].at[0]].stride[which])
    return survey.bytes[which] * min(step, <Py_ssize_t>CACHE_LINE) / item_bytes(survey.dtype[which])


cdef void group_axes(Survey* survey) noexcept nogil:
    """Group each axis by the arrays that move along it.

    The kernels for products know no axis that only one array has. Such an axis is treated as if an
    input had it too, with a stride of 0; packing that input then repeats its elements.
    """
    cdef int axis, which, group
    for group in range(8):
        survey.volume[group] = 1
    for axis in range(survey.rank):
        group = 0
        for which in range(3):
            group |= (survey.axes[axis].stride[which] != 0) << which
        if survey.dtype[IN_B] != ABSENT and group in (1 << IN_A, 1 << IN_B):
            group = INNER
        survey.group[axis] = group
        survey.volume[group] *= survey.axes[axis].extent
    for axis in range(survey.rank):
        if survey.dtype[IN_B] != ABSENT and survey.group[axis] == 1 << OUT:
            group = ROWS if survey.volume[ROWS] < survey.volume[COLUMNS] else COLUMNS
            survey.group[axis] = group
            survey.volume[group] *= survey.axes[axis].extent
            survey.volume[1 << OUT] = 1


cdef inline int working_type(const Survey* survey, int method, int which) noexcept nogil:
    """A matrix product leaves a real A real: a complex B is then a real one, twice as wide."""
    if which == IN_A and method in (MATRIX, BLAS):
        return survey.product & FLOAT64 | survey.dtype[IN_A] & COMPLEX64
    return survey.product


cdef int required_packs(const Survey* survey, int method) noexcept nogil:
    """The arrays that the method cannot use in place, whatever their strides."""
    cdef int which, packed = C_BIT * survey.is_symmetric
    if method == COPY:
        return 0
    for which in range(3):
        if survey.dtype[which] not in (ABSENT, working_type(survey, method, which)):
            packed |= 1 << which
    if method == BLAS and is_complex(survey.product) and not is_complex(survey.dtype[IN_A]):
        # A real GEMM neither conjugates nor takes complex factors.
        packed |= survey.conj[IN_B] << IN_B | (survey.factors & IMAGINARY != 0) << OUT
    return packed


cdef bint start_draft(const Survey* survey, Strategy strategy, Draft* draft) noexcept nogil:
    """Settle the types and the chains. False if the strategy does not apply."""
    cdef int which, group
    draft.survey = survey
    draft.strategy = strategy
    for which in range(3):
        draft.held[which] = survey.dtype[which]
        if is_packed(draft, which):
            draft.held[which] = working_type(survey, strategy.method, which)
    for group in range(8):
        draft.chain[group].count = 0
    if strategy.method in (BLAS, MATRIX):
        for group in range(8):
            if group in (ROWS, COLUMNS, INNER):
                link_chain(draft, group, strategy.method == BLAS)
        return strategy.method == BLAS or draft.chain[COLUMNS].count > 0
    group = TRAITS[strategy.method].run
    if group:
        link_chain(draft, group, False)
    return not group or draft.chain[group].count > 0


cdef int leader(const Draft* draft, int group) noexcept nogil:
    """The array whose order a group's axes take: the largest of those that stay in place."""
    cdef const Survey* survey = draft.survey
    cdef int which, best = OUT
    cdef double weight, heaviest = -1
    for which in range(OUT, -1, -1):
        weight = survey.bytes[which] * (1 if is_packed(draft, which) else 1e30)
        if group >> which & 1 and weight > heaviest:
            best, heaviest = which, weight
    return best


cdef void link_chain(Draft* draft, int group, bint must_fuse) noexcept nogil:
    """List the group's axes. With `must_fuse`, only a stretch that fuses in the unpacked arrays."""
    cdef const Survey* survey = draft.survey
    cdef const AxisOrder* order = &survey.order[leader(draft, group)]
    cdef AxisOrder* chain = &draft.chain[group]
    cdef int i, axis, in_place = group & ~draft.strategy.packed if must_fuse else 0
    cdef AxisOrder stretch
    cdef double score = 0, best = 0
    stretch.count = 0
    for i in range(order.count):
        axis = order.at[i]
        if survey.group[axis] != group:
            continue
        if stretch.count and not fuses(survey, in_place, stretch.at[stretch.count - 1], axis):
            stretch.count = 0
        if not stretch.count:
            # BLAS needs a unit stride in every matrix, so such an axis outweighs any length.
            score = 1e30 if has_unit_stride(survey, in_place, axis) else 1
        append(&stretch, axis)
        score *= survey.axes[axis].extent
        if score > best:
            best = score
            chain[0] = stretch


cdef inline bint fuses(const Survey* survey, int arrays, int inner, int outer) noexcept nogil:
    cdef int which
    for which in range(3):
        if arrays >> which & 1 and survey.axes[outer].stride[which] != (
            survey.axes[inner].stride[which] * survey.axes[inner].extent
        ):
            return False
    return True


cdef inline bint has_unit_stride(const Survey* survey, int arrays, int axis) noexcept nogil:
    cdef int which
    for which in range(3):
        if arrays >> which & 1 and (
            survey.axes[axis].stride[which] == item_bytes(survey.dtype[which])
        ):
            return True
    return False


cdef Py_ssize_t tiles_in(const Draft* draft, int groups) noexcept nogil:
    cdef Py_ssize_t count = 1
    cdef int axis
    for axis in range(draft.survey.rank):
        if in_groups(draft.survey, groups, axis):
            count *= tile_count(draft, axis)
    return count


cdef void list_axes(const Survey* survey, int groups, AxisOrder* axes) noexcept nogil:
    """Append the axes of these groups: the largest array's in its order, then the next one's."""
    cdef const AxisOrder* order
    cdef int i, place, which
    for place in range(3):
        which = survey.by_size[place]
        order = &survey.order[which]
        for i in range(order.count):
            if in_groups(survey, groups, order.at[i]):
                append(axes, order.at[i])
        groups &= ~groups_of(which)


cdef void list_sweep(const Draft* draft, int groups, AxisOrder* sweep) noexcept nogil:
    """Append those of `list_axes` that have several tiles."""
    cdef AxisOrder axes
    cdef int i
    if tiles_in(draft, groups) == 1:
        return
    axes.count = 0
    list_axes(draft.survey, groups, &axes)
    for i in range(axes.count):
        if tile_count(draft, axes.at[i]) > 1:
            append(sweep, axes.at[i])


cdef bint is_one_gemm(const Draft* draft) noexcept nogil:
    """For a BLAS draft: whether the arrays are three matrices as they lie."""
    cdef int group, chained = 0
    for group in range(8):
        chained += draft.chain[group].count
    return chained == draft.survey.rank and not draft.strategy.packed
