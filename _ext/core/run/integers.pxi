# An update of integers, as plain loops around one run. It needs no plan and no scratch.

cdef enum:
    SHORTEST_RUN = 8  # that repays a call
    PIECE = 512       # elements of a run that is converted, or that other loops lie within


cdef struct IntegerLoops:
    const IntegerKernels* kernels
    const Axis* axes  # fastest first
    int along         # the axis of the run
    Py_ssize_t piece
    Py_ssize_t size   # of C's elements
    bint is_product
    bint converts[2]
    int sources[2]
    uint64_t alpha
    uint64_t buffers[2][PIECE]


cdef void run_integers(
    Update* update, const int* sources, unsigned long long alpha, unsigned long long beta
) noexcept nogil:
    """`sources` has each input's size in bytes: negative if it is signed, and 0 for booleans.

    The update is described and has terms. C has no repeated label, and overlaps no input that
    needs a copy. The problem is used up.
    """
    cdef Problem* problem = &update.problem
    cdef IntegerLoops loops
    cdef Py_ssize_t shift[3]
    cdef char* at[3]
    cdef int which
    simplify(problem, shift)
    if problem.rank == 0:
        memset(problem.axes, 0, sizeof(Axis))
        problem.rank = problem.axes[0].extent = 1
    sort_by_strides(problem)
    loops.size, loops.is_product = update.arrays[OUT].itemsize, problem.dtype[IN_B] != ABSENT
    loops.kernels = &settings.variant.integers[loops.size]
    loops.axes, loops.along, loops.alpha = problem.axes, run_axis(problem), alpha
    loops.piece = PIECE if loops.along else problem.axes[0].extent
    for which in range(3):
        at[which] = update.arrays[IN_A if problem.dtype[which] == ABSENT else which].data
        at[which] += shift[which]
    for which in range(1 + loops.is_product):
        loops.sources[which], loops.converts[which] = sources[which], (
            labs(sources[which]) != loops.size
        )
        if loops.converts[which]:
            loops.piece = PIECE
    walk_integers(&loops, problem.rank - 1, at[IN_A], at[IN_B], at[OUT], 0, beta)


cdef inline Py_ssize_t total_stride(const Axis* axis) noexcept nogil:
    return labs(axis.stride[IN_A]) + labs(axis.stride[IN_B]) + labs(axis.stride[OUT])


cdef void sort_by_strides(Problem* problem) noexcept nogil:
    cdef Axis* axes = problem.axes
    cdef int i, j
    for i in range(problem.rank):
        j = i
        while j and total_stride(&axes[j - 1]) > total_stride(&axes[j]):
            axes[j - 1], axes[j] = axes[j], axes[j - 1]
            j -= 1


cdef int run_axis(const Problem* problem) noexcept nogil:
    """The fastest that is long enough, or else the longest."""
    cdef int axis, longest = 0
    for axis in range(problem.rank):
        if problem.axes[axis].extent >= SHORTEST_RUN:
            return axis
        if problem.axes[axis].extent > problem.axes[longest].extent:
            longest = axis
    return longest


cdef void walk_integers(
    IntegerLoops* loops, int level, const char* a, const char* b, char* c, Py_ssize_t count,
    uint64_t beta,
) noexcept nogil:
    """`count` is the length of the run, once the level of its axis has set it."""
    cdef const Axis* axis = &loops.axes[level]
    cdef const Py_ssize_t* stride = &axis.stride[0]
    cdef Py_ssize_t i = 0, step = loops.piece if level == loops.along else 1
    while i < axis.extent:
        if level == loops.along:
            count = min(step, axis.extent - i)
        if level:
            walk_integers(
                loops, level - 1, a + i * stride[IN_A], b + i * stride[IN_B], c + i * stride[OUT],
                count, beta,
            )
        else:
            update_run(
                loops, a + i * stride[IN_A], b + i * stride[IN_B], c + i * stride[OUT], count, beta
            )
        if not stride[OUT]:
            beta = 1
        i += step


cdef inline void update_run(
    IntegerLoops* loops, const char* a, const char* b, char* c, Py_ssize_t count, uint64_t beta
) noexcept nogil:
    cdef const Py_ssize_t* stride = &loops.axes[loops.along].stride[0]
    cdef IntegerRun run = IntegerRun(count, a, NULL, c, stride[IN_A], stride[IN_B], stride[OUT])
    if loops.converts[IN_A]:
        run.a = converted(loops, IN_A, a, count, &run.a_step)
    if loops.is_product:
        run.b = converted(loops, IN_B, b, count, &run.b_step) if loops.converts[IN_B] else b
    loops.kernels.update(&run, loops.alpha, beta)


cdef inline const char* converted(
    IntegerLoops* loops, int which, const char* first, Py_ssize_t count, Py_ssize_t* step
) noexcept nogil:
    cdef void* buffer = loops.buffers[which]
    loops.kernels.convert(loops.sources[which], count if step[0] else 1, first, step[0], buffer)
    step[0] = loops.size if step[0] else 0
    return <const char*>buffer
