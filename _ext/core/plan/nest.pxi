# Give each axis of a box to one of a kernel's loops. Any strides will do.


# The four loops of a kernel, as indices.
cdef enum:
    OUTER_LOOP = 0
    ROW_LOOP = 1
    COLUMN_LOOP = 2
    SUM_LOOP = 3


# One kernel call: a box of axes, and the loop that each goes to.
cdef struct Nest:
    int kind
    int dtype[3]
    int rank
    Axis axes[MAX_DIMS]  # roughly fastest first; none has extent 1
    unsigned long long placed  # axes, as bits
    AxisOrder loops[4]
    Py_ssize_t steps[4]
    Py_ssize_t run


cdef enum:
    # Beyond this many steps, further axes go to the outer loop, which keeps the tables short.
    ENOUGH_STEPS = 128


cdef void start_nest(Nest* nest, int kind) noexcept nogil:
    cdef int loop
    nest.kind = kind
    nest.placed = 0
    nest.run = 1
    for loop in range(4):
        nest.loops[loop].count = 0
        nest.steps[loop] = 1


cdef inline bint is_placed(const Nest* nest, int axis) noexcept nogil:
    return nest.placed >> axis & 1


cdef inline void place(Nest* nest, int loop, int axis) noexcept nogil:
    nest.placed |= 1ULL << axis
    append(&nest.loops[loop], axis)
    nest.steps[loop] *= nest.axes[axis].extent


cdef inline Py_ssize_t first_stride(const Nest* nest, int loop, int which) noexcept nogil:
    return labs(nest.axes[nest.loops[loop].at[0]].stride[which]) if nest.loops[loop].count else 0


cdef int next_in_run(const Nest* nest, Py_ssize_t run, int moving, int still) noexcept nogil:
    """The free axis that continues a run in the `moving` arrays and is absent from `still`."""
    cdef int axis, which
    cdef Py_ssize_t stride
    for axis in range(nest.rank):
        if is_placed(nest, axis):
            continue
        for which in range(3):
            stride = nest.axes[axis].stride[which]
            if still >> which & 1 and stride:
                break
            if moving >> which & 1 and stride != run * item_bytes(nest.dtype[which]):
                break
        else:
            return axis
    return -1


cdef void take_run(Nest* nest, int moving) noexcept nogil:
    cdef int axis = next_in_run(nest, 1, moving, ~moving)
    while axis >= 0:
        nest.placed |= 1ULL << axis
        nest.run *= nest.axes[axis].extent
        axis = next_in_run(nest, nest.run, moving, ~moving)


cdef void take_square(Nest* nest) noexcept nogil:
    """Rows that are a run in C and columns that are one in A, extending the shorter in turn."""
    cdef int row, column
    while True:
        row = next_in_run(nest, nest.steps[ROW_LOOP], C_BIT, 0)
        column = next_in_run(nest, nest.steps[COLUMN_LOOP], A_BIT, 0)
        if nest.steps[ROW_LOOP] >= ENOUGH_STEPS:
            row = -1
        if nest.steps[COLUMN_LOOP] >= ENOUGH_STEPS:
            column = -1
        if row >= 0 and (column < 0 or nest.steps[ROW_LOOP] <= nest.steps[COLUMN_LOOP]):
            place(nest, ROW_LOOP, row)
        elif column >= 0:
            place(nest, COLUMN_LOOP, column)
        else:
            return


cdef inline int loop_for(const Nest* nest, const Axis* axis) noexcept nogil:
    if not axis.stride[OUT]:
        return SUM_LOOP
    if nest.kind in (BLAS, TRANSPOSE):
        return OUTER_LOOP
    if nest.kind in (MATRIX, DOT_MATRIX) and axis.stride[IN_B]:
        return OUTER_LOOP if axis.stride[IN_A] else COLUMN_LOOP
    return ROW_LOOP if nest.steps[ROW_LOOP] < ENOUGH_STEPS else OUTER_LOOP


cdef void arrange(Nest* nest) noexcept nogil:
    cdef int axis
    if TRAITS[nest.kind].run:
        take_run(nest, TRAITS[nest.kind].run)
    elif nest.kind == TRANSPOSE:
        take_square(nest)
    for axis in range(nest.rank):
        if not is_placed(nest, axis):
            place(nest, loop_for(nest, &nest.axes[axis]), axis)


cdef void arrange_product(Nest* nest, int method, int vector_bytes) noexcept nogil:
    """With one row or one term, MATRIX has no use for its blocks, and long runs do without."""
    start_nest(nest, method)
    arrange(nest)
    if method != MATRIX or nest.dtype[IN_A] != nest.dtype[IN_B]:
        return
    cdef bint is_long = nest.run * item_bytes(nest.dtype[OUT]) >= 6 * vector_bytes
    if is_long and min(nest.steps[ROW_LOOP], nest.steps[SUM_LOOP]) == 1:
        start_nest(nest, BROADCAST)
        arrange(nest)


cdef void arrange_copy(Nest* nest, int vector_bytes, bint stream) noexcept nogil:
    """Pick the copy kernel that suits the box."""
    start_nest(nest, COPY_RUNS if nest.dtype[IN_A] == nest.dtype[OUT] else CONVERT)
    arrange(nest)
    if nest.kind == CONVERT or nest.run > 2:
        if stream and nest.kind == COPY_RUNS:
            nest.kind = STREAM_RUNS
        return
    start_nest(nest, TRANSPOSE)
    arrange(nest)
    cdef Py_ssize_t side = vector_bytes // item_bytes(nest.dtype[OUT])
    cdef Py_ssize_t used = min(nest.steps[ROW_LOOP], side) * min(nest.steps[COLUMN_LOOP], side)
    if used < 1.5 * side:  # a square costs about as much as that many single elements
        start_nest(nest, GATHER)
        arrange(nest)
