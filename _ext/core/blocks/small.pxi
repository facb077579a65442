# A product so small that planning it, or even finding its plan, would take longer than running it.
#
# It is one call of a kernel, whose tables are written on the spot. So any number of different
# shapes cost the same, and none of them takes a place in the cache of plans.

cdef enum:
    MAX_SMALL_WORK = 1 << 15  # products of vectors
    MAX_SMALL_STEPS = 1024    # in all of its tables
    MAX_SMALL_PACK = 40 << 10
    SMALL_SCRATCH = 64 << 10  # the two together
    MAX_FETCHED_LINES = 128   # of each array of the next product; the hardware follows longer ones

cdef enum:
    SMALL_OUTER
    SMALL_ROWS
    SMALL_COLUMNS
    SMALL_SUMS
    SMALL_LOOPS

cdef Py_ssize_t LINE_OFFSETS[MAX_FETCHED_LINES]


cdef void list_line_offsets() noexcept nogil:
    cdef int i
    for i in range(MAX_FETCHED_LINES):
        LINE_OFFSETS[i] = i * CACHE_LINE


list_line_offsets()


# Its A and B are as the kernel takes them, which may be the other way round.
cdef struct Small:
    char* data[3]
    Py_ssize_t run, b_step   # the extent of the axis along which the vectors lie, and B's stride
    unsigned char kind       # MATRIX or DOT
    unsigned char dtype, rank
    unsigned char conj[2]
    unsigned char lines[3]   # to fetch beforehand
    Axis axes[1]             # the others, which run on past the end of the struct


cdef inline int small_loop(const Small* small, const Axis* axis) noexcept nogil:
    if axis.stride[OUT] == 0:
        return SMALL_SUMS
    if small.kind == DOT or axis.stride[IN_B] == 0:
        return SMALL_ROWS
    return SMALL_COLUMNS if axis.stride[IN_A] == 0 else SMALL_OUTER


cdef inline int choose_run(const Problem* problem, Py_ssize_t size) noexcept nogil:
    """Vectors go along C and one input if they can, or else along a sum. -1 if neither will do."""
    cdef const Py_ssize_t* stride
    cdef int i, found = -1
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        if stride[OUT] == size and not (stride[IN_A] and stride[IN_B]):
            return i
        if stride[OUT] == 0 and stride[IN_A] == size and stride[IN_B] == size:
            found = i
    return found


cdef inline void design_small(Update* update, Small* small) noexcept nogil:
    """The update has terms and one fast type, and is used up."""
    cdef Problem* problem = &update.problem
    cdef Py_ssize_t size = item_bytes(problem.dtype[OUT])
    cdef Py_ssize_t shift[3]
    cdef const Axis* axis
    simplify(problem, shift)
    cdef int i, swap = 0, found = choose_run(problem, size)
    small.kind, small.dtype, small.rank = MATRIX, problem.dtype[OUT], 0
    small.run, small.b_step = 1, size
    if found >= 0:
        axis = &problem.axes[found]
        swap = axis.stride[OUT] != 0 and axis.stride[IN_A] != 0
        small.kind = MATRIX if axis.stride[OUT] else DOT
        small.run, small.b_step = axis.extent, axis.stride[IN_B ^ swap]
    for i in range(OUT):
        small.data[i ^ swap] = update.arrays[i].data + shift[i]
        small.conj[i ^ swap] = problem.conj[i]
    small.data[OUT] = update.arrays[OUT].data + shift[OUT]
    for i in range(problem.rank):
        if i != found:
            axis = &problem.axes[i]
            small.axes[small.rank] = axis[0]
            small.axes[small.rank].stride[IN_A] = axis.stride[IN_A ^ swap]
            small.axes[small.rank].stride[IN_B] = axis.stride[IN_B ^ swap]
            small.rank += 1


cdef inline Py_ssize_t small_vectors(const Variant* variant, const Small* small) noexcept nogil:
    """In its run, which is within the limits."""
    cdef unsigned int size = small.run * item_bytes(small.dtype), width = variant.vector_bytes
    return (size + width - 1) // width


cdef inline double measure_small(const Variant* variant, Small* small) noexcept nogil:
    """Set its `lines`, and return its work. That is infinite if it is beyond some limit."""
    if small.run > MAX_SMALL_WORK:
        return INFINITY
    cdef double steps[SMALL_LOOPS]
    cdef double spans[3]  # in bytes, if the array is dense
    cdef double size = item_bytes(small.dtype), work = small_vectors(variant, small)
    cdef const Axis* axis
    cdef int i, which
    steps[SMALL_OUTER] = steps[SMALL_ROWS] = steps[SMALL_SUMS] = 1
    steps[SMALL_COLUMNS] = work if small.kind == MATRIX else 1
    spans[IN_A] = spans[IN_B] = spans[OUT] = size * small.run
    spans[IN_A if small.kind == MATRIX else OUT] = size
    for i in range(small.rank):
        axis = &small.axes[i]
        steps[small_loop(small, axis)] *= axis.extent
        work *= axis.extent
        for which in range(3):
            spans[which] *= axis.extent if axis.stride[which] else 1
    for which in range(3):
        small.lines[which] = <int>min(spans[which] / CACHE_LINE + 2, <double>MAX_FETCHED_LINES) & ~1
    if (
        work > MAX_SMALL_WORK or steps[0] + steps[1] + steps[2] + steps[3] > MAX_SMALL_STEPS
        or (small.b_step != size and spans[IN_B] > MAX_SMALL_PACK)
        or (small.kind == DOT and steps[SMALL_SUMS] * small.run > TRAITS[DOT].most_terms)
    ):
        return INFINITY
    return work


cdef inline void copy_elements(
    char* to, const char* source, Py_ssize_t count, Py_ssize_t stride, size_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(to + i * size, source + i * stride, size)


cdef char* pack_runs(const Small* small, int rank, const char* source, char* to) noexcept nogil:
    """Copy B's runs, along its first `rank` axes, side by side. Returns where they end."""
    cdef Py_ssize_t i, size = item_bytes(small.dtype)
    while rank and small.axes[rank - 1].stride[IN_B] == 0:
        rank -= 1
    if rank:
        for i in range(small.axes[rank - 1].extent):
            to = pack_runs(small, rank - 1, source + i * small.axes[rank - 1].stride[IN_B], to)
        return to
    if size == 4:  # constant sizes, which compile to single moves
        copy_elements(to, source, small.run, small.b_step, 4)
    elif size == 8:
        copy_elements(to, source, small.run, small.b_step, 8)
    else:
        copy_elements(to, source, small.run, small.b_step, 16)
    return to + small.run * size


cdef void pack_small(Small* small, char* buffer) noexcept nogil:
    """Make B a copy that is contiguous along the run."""
    cdef Py_ssize_t size = small.run * item_bytes(small.dtype)
    cdef int i
    pack_runs(small, small.rank, small.data[IN_B], buffer)
    small.data[IN_B] = buffer
    for i in range(small.rank):
        if small.axes[i].stride[IN_B]:
            small.axes[i].stride[IN_B] = size
            size *= small.axes[i].extent


cdef inline Offsets* write_small_loop(
    const Small* small, int which, Py_ssize_t count, Loop* loop, Offsets* table
) noexcept nogil:
    """Repeat the table's first `count` entries along each of the loop's axes."""
    cdef Py_ssize_t j, k, a, b, c
    cdef Axis axis
    cdef int i
    for i in range(small.rank):
        if small_loop(small, &small.axes[i]) != which:
            continue
        axis = small.axes[i]
        for j in range(count):
            a, b, c = table[j].a, table[j].b, table[j].c
            for k in range(1, axis.extent):
                a, b, c = a + axis.stride[IN_A], b + axis.stride[IN_B], c + axis.stride[OUT]
                table[k * count + j].a, table[k * count + j].b, table[k * count + j].c = a, b, c
        count *= axis.extent
    loop.count, loop.at = count, table
    return table + count


cdef inline void write_small_loops(
    const Variant* variant, const Small* small, Loops* loops, Offsets* table
) noexcept nogil:
    cdef Py_ssize_t i, vectors = small_vectors(variant, small) if small.kind == MATRIX else 1
    cdef Py_ssize_t reals = small.run << is_complex(small.dtype)
    cdef Py_ssize_t lanes = variant.vector_bytes >> (2 + (small.dtype & FLOAT64))
    memset(loops, 0, sizeof(Loops))
    loops.run = small.run
    table = write_small_loop(small, SMALL_OUTER, write_origin(table), &loops.outer, table)
    table = write_small_loop(small, SMALL_ROWS, write_origin(table), &loops.rows, table)
    table = write_small_loop(small, SMALL_SUMS, write_origin(table), &loops.sums, table)
    for i in range(vectors):
        table[i].b = table[i].c = i * variant.vector_bytes
        table[i].lanes = min(lanes, reals - i * lanes)
    write_small_loop(small, SMALL_COLUMNS, vectors, &loops.columns, table)


cdef inline void fetch_small(const Small* small, Lookahead* ahead) noexcept nogil:
    cdef Region* region
    cdef int which
    ahead.pending = ahead.budget = 0
    for which in range(3 if small != NULL else 0):
        region = &ahead.regions[OUT - which]
        region.origin, region.next = small.data[which], &LINE_OFFSETS[0]
        region.end = region.next + small.lines[which]
        ahead.pending += 1
        ahead.budget += small.lines[which]


cdef inline void run_small(
    const Variant* variant, Small* small, const double* alpha, const double* beta, char* scratch,
    const Small* following,
) noexcept nogil:
    """It is used up. The arrays of `following`, which may be NULL, are fetched meanwhile."""
    cdef Loops loops
    cdef Factors factors
    cdef Lookahead ahead
    if small.b_step != item_bytes(small.dtype):
        pack_small(small, scratch)
    write_small_loops(variant, small, &loops, <Offsets*>(scratch + MAX_SMALL_PACK))
    memcpy(factors.alpha, alpha, sizeof(factors.alpha))
    memcpy(factors.beta, beta, sizeof(factors.beta))
    factors.conj_a, factors.conj_b = small.conj[IN_A], small.conj[IN_B]
    fetch_small(following, &ahead)
    variant.sets[small.dtype & FLOAT64].by_kind[small.kind][is_complex(small.dtype)](
        &loops, small.data[IN_A], small.data[IN_B], small.data[OUT], &factors, &ahead
    )
