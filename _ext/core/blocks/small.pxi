# A product so small that planning it, or even finding its plan, would take longer than running it.
#
# It is one call of a kernel, whose tables are written on the spot. So any number of different
# shapes cost the same, and none of them takes a place in the cache of plans.

cdef enum:
    MAX_SMALL_WORK = 1 << 15  # products of vectors
    MAX_SMALL_STEPS = 1024    # in all of its tables
    MAX_SMALL_PACK = 40 << 10
    SMALL_SCRATCH = 64 << 10  # the two together

cdef enum:
    SMALL_OUTER
    SMALL_ROWS
    SMALL_COLUMNS
    SMALL_SUMS
    SMALL_LOOPS


cdef struct Small:
    int kind       # MATRIX or DOT
    int a, b       # the inputs that play these parts
    Axis run       # along which the vectors lie; the problem has lost it
    bint packs     # b is not contiguous along it
    Py_ssize_t shift[3]
    Py_ssize_t vectors  # in the run
    double work


cdef inline int small_loop(const Small* small, const Axis* axis) noexcept nogil:
    if axis.stride[OUT] == 0:
        return SMALL_SUMS
    if small.kind == DOT or axis.stride[small.b] == 0:
        return SMALL_ROWS
    return SMALL_COLUMNS if axis.stride[small.a] == 0 else SMALL_OUTER


cdef inline void choose_run(Problem* problem, Py_ssize_t size, Small* small) noexcept nogil:
    """Vectors go along C and one input if they can, then along a sum, and else hold one element."""
    cdef const Py_ssize_t* stride
    cdef int i, found = -1
    small.kind, small.a, small.b, small.packs, small.run.extent = MATRIX, IN_A, IN_B, False, 1
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        if stride[OUT] == size and not (stride[IN_A] and stride[IN_B]):
            small.kind, found = MATRIX, i
            if stride[IN_A]:
                small.a, small.b = IN_B, IN_A
            small.packs = stride[small.b] != size
            break
        if stride[OUT] == 0 and stride[IN_A] == size and stride[IN_B] == size:
            small.kind, found = DOT, i
    if found >= 0:
        small.run = problem.axes[found]
        problem.rank -= 1
        for i in range(found, problem.rank):
            problem.axes[i] = problem.axes[i + 1]


cdef inline void design_small(
    const Variant* variant, Problem* problem, Small* small
) noexcept nogil:
    """The problem has terms and one fast type, and is used up."""
    cdef Py_ssize_t size = item_bytes(problem.dtype[OUT])
    simplify(problem, small.shift)
    choose_run(problem, size, small)
    small.vectors = <unsigned int>(
        min(small.run.extent, MAX_SMALL_WORK << 4) * size + variant.vector_bytes - 1
    ) // <unsigned int>variant.vector_bytes


cdef bint fits_small(const Problem* problem, Small* small) noexcept nogil:
    """Whether a designed product is within the limits. Sets its `work`."""
    cdef double steps[SMALL_LOOPS]
    cdef double packed = <double>small.run.extent * item_bytes(problem.dtype[OUT])
    cdef int i
    for i in range(SMALL_LOOPS):
        steps[i] = 1
    small.work = small.vectors
    if small.kind == MATRIX:
        steps[SMALL_COLUMNS] = small.vectors
    for i in range(problem.rank):
        steps[small_loop(small, &problem.axes[i])] *= problem.axes[i].extent
        small.work *= problem.axes[i].extent
        packed *= problem.axes[i].extent if problem.axes[i].stride[small.b] else 1
    if small.kind == DOT and steps[SMALL_SUMS] * small.run.extent > TRAITS[DOT].most_terms:
        return False
    return (
        small.work <= MAX_SMALL_WORK and not (small.packs and packed > MAX_SMALL_PACK)
        and steps[0] + steps[1] + steps[2] + steps[3] <= MAX_SMALL_STEPS
    )


cdef inline void copy_elements(
    char* to, const char* source, Py_ssize_t count, Py_ssize_t stride, size_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(to + i * size, source + i * stride, size)


cdef char* pack_runs(
    const Problem* problem, int rank, const Small* small, const char* source, char* to
) noexcept nogil:
    """Copy b's runs, along its first `rank` axes, side by side. Returns where they end."""
    cdef Py_ssize_t i, size = item_bytes(problem.dtype[OUT]), stride = small.run.stride[small.b]
    while rank and problem.axes[rank - 1].stride[small.b] == 0:
        rank -= 1
    if rank:
        stride = problem.axes[rank - 1].stride[small.b]
        for i in range(problem.axes[rank - 1].extent):
            to = pack_runs(problem, rank - 1, small, source + i * stride, to)
        return to
    if size == 4:  # constant sizes, which compile to single moves
        copy_elements(to, source, small.run.extent, stride, 4)
    elif size == 8:
        copy_elements(to, source, small.run.extent, stride, 8)
    else:
        copy_elements(to, source, small.run.extent, stride, 16)
    return to + small.run.extent * size


cdef void pack_small(
    Problem* problem, const Small* small, const char* source, char* buffer
) noexcept nogil:
    """Copy b, and give the problem the copy's strides."""
    cdef Py_ssize_t size = small.run.extent * item_bytes(problem.dtype[OUT])
    cdef int i
    pack_runs(problem, problem.rank, small, source, buffer)
    for i in range(problem.rank):
        if problem.axes[i].stride[small.b]:
            problem.axes[i].stride[small.b] = size
            size *= problem.axes[i].extent


cdef inline Offsets* write_small_loop(
    const Problem* problem, const Small* small, int which, Py_ssize_t count, Loop* loop,
    Offsets* table,
) noexcept nogil:
    """Repeat the table's first `count` entries along each of the loop's axes."""
    cdef Py_ssize_t j, a, b, c
    cdef const Axis* axis
    cdef int i
    for i in range(problem.rank):
        axis = &problem.axes[i]
        if small_loop(small, axis) == which:
            a, b, c = axis.stride[small.a], axis.stride[small.b], axis.stride[OUT]
            for j in range(count * (axis.extent - 1)):
                table[count + j].a = table[j].a + a
                table[count + j].b = table[j].b + b
                table[count + j].c = table[j].c + c
            count *= axis.extent
    loop.count, loop.at = count, table
    return table + count


cdef inline void write_small_loops(
    const Variant* variant, const Problem* problem, const Small* small, Loops* loops, Offsets* table
) noexcept nogil:
    cdef Py_ssize_t i, vectors = small.vectors if small.kind == MATRIX else 1
    cdef Py_ssize_t reals = small.run.extent << is_complex(problem.dtype[OUT])
    cdef Py_ssize_t lanes = variant.vector_bytes >> (2 + (problem.dtype[OUT] & FLOAT64))
    memset(loops, 0, sizeof(Loops))
    loops.run = small.run.extent
    table = write_small_loop(problem, small, SMALL_OUTER, write_origin(table), &loops.outer, table)
    table = write_small_loop(problem, small, SMALL_ROWS, write_origin(table), &loops.rows, table)
    table = write_small_loop(problem, small, SMALL_SUMS, write_origin(table), &loops.sums, table)
    for i in range(vectors):
        table[i].b = table[i].c = i * variant.vector_bytes
        table[i].lanes = min(lanes, reals - i * lanes)
    write_small_loop(problem, small, SMALL_COLUMNS, vectors, &loops.columns, table)


cdef void run_small(const Variant* variant, Update* update, char* scratch) noexcept nogil:
    """The update has passed `fits_small`, has been described afresh, and is used up."""
    cdef Problem* problem = &update.problem
    cdef Small small
    cdef Loops loops
    cdef Factors factors
    cdef Lookahead ahead
    design_small(variant, problem, &small)
    cdef const char* b = update.arrays[small.b].data + small.shift[small.b]
    if small.packs:
        pack_small(problem, &small, b, scratch)
        b = scratch
    write_small_loops(variant, problem, &small, &loops, <Offsets*>(scratch + MAX_SMALL_PACK))
    memcpy(factors.alpha, update.alpha, sizeof(factors.alpha))
    memcpy(factors.beta, update.beta, sizeof(factors.beta))
    factors.conj_a, factors.conj_b = problem.conj[small.a], problem.conj[small.b]
    ahead.pending = ahead.budget = 0
    variant.sets[problem.dtype[OUT] & FLOAT64].by_kind[small.kind][is_complex(problem.dtype[OUT])](
        &loops, update.arrays[small.a].data + small.shift[small.a], b,
        update.arrays[OUT].data + small.shift[OUT], &factors, &ahead,
    )
