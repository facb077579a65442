# Turn the planner's choice into a schedule: tile codes, tasks for threads, and scratch.


# A loop over tiles.
cdef struct Sweep:
    Py_ssize_t count
    Py_ssize_t step[3]
    int ragged  # the bit that its last tile adds to the shape's number, or 0


cdef struct Sweeps:
    int rank
    Sweep* at
    Py_ssize_t count


# All that the driver needs. It never changes, so any number of threads may follow it.
cdef struct Schedule:
    TileCode* codes[16]  # by shape; 1 << MAX_RAGGED
    Sweeps kept
    Sweeps summed
    int ragged[3]          # the bits of a shape that concern each array
    Py_ssize_t shift[3]    # from each array's first element to the first tile
    double multiplicity    # the length of the sums over which neither input changes
    bint swap
    int packed
    bint conj_packing[2]
    bint conj_multiplying[2]
    bint uses_blas
    bint sums_outside
    Mirror mirror
    # The kept tiles come in stretches, and each of those is cut into pieces. So is the sum, into
    # parts. A task is one part of one piece.
    Py_ssize_t stretch
    Py_ssize_t pieces
    Py_ssize_t parts
    Py_ssize_t tasks
    Py_ssize_t part_bytes  # of each part's own C; 0 if the sum is whole
    int threads
    Py_ssize_t buffer_start[3]
    Py_ssize_t scratch_bytes  # for each thread
    double time               # estimated nanoseconds


cdef struct Plan:
    Schedule schedule
    Plan* finish  # adds up the parts, if there are any
    Sweep* sweeps
    int strategy
    const char* route
    Py_ssize_t scratch_bytes  # for all threads, the parts and the finish
    Py_ssize_t size           # of the plan itself
    Py_ssize_t version        # of the machine
    Py_ssize_t references
    Plan* rival               # the next one that autotuning tries, to which it holds a reference
    Py_ssize_t trials_left    # these two change, under the shared lock
    double least_seconds
    Plan* next                # in its bucket of the cache
    size_t key_bytes
    char key[1]               # its problem, which runs on past the end of the struct


cdef double TIME_PER_THREAD = 4000  # nanoseconds of work that repay calling on another thread
cdef double EAGER_TIME = 1e6  # what a miniature job claims to take, so that helpers wake for it
cdef double ALL_PARTS_BYTES = 6 << 20
cdef Py_ssize_t LONGEST_SINGLE_CHAIN = 64  # of tiles added to one single-precision sum


cdef void free_plan(Plan* plan) noexcept nogil:
    cdef int shape
    if plan != NULL:
        for shape in range(1 << MAX_RAGGED):
            free(plan.schedule.codes[shape])
        free_plan(plan.finish)
        drop_plan(plan.rival)
        free(plan.sweeps)
        free(plan)


cdef Status make_plan(
    const Machine* machine, const Problem* problem, Plan** made, Fault* fault
) noexcept nogil:
    """A plan with one reference."""
    cdef size_t key_bytes = problem_bytes(problem)
    cdef Plan* plan = <Plan*>calloc(1, sizeof(Plan) + key_bytes)
    cdef Choice* choice = <Choice*>malloc(sizeof(Choice))
    cdef Status status
    if plan == NULL or choice == NULL:
        status = lack_memory(sizeof(Choice), "a plan", fault)
    else:
        plan.references, plan.version = 1, machine.version
        plan.key_bytes, plan.size = key_bytes, sizeof(Plan) + key_bytes
        memcpy(plan.key, problem, key_bytes)
        memcpy(&choice.problem, problem, key_bytes)
        status = fill_plan(machine, choice, plan, fault)
    free(choice)
    if status:
        free_plan(plan)
    made[0] = NULL if status else plan
    return status


cdef Status fill_plan(
    const Machine* machine, Choice* choice, Plan* plan, Fault* fault
) noexcept nogil:
    cdef Schedule* schedule = &plan.schedule
    cdef Status status = SUCCESS
    schedule.multiplicity = make_plain(&choice.problem, schedule.shift)
    choose(machine, &choice.problem, choice)
    schedule.threads = thread_count(choice)
    schedule.parts = part_count(choice, schedule.threads)
    if schedule.parts > 1:
        status = sum_in_parts(machine, &choice.problem, plan, choice, fault)
    divide_among_threads(&choice.draft, schedule)
    plan.strategy, plan.route = choice.strategy, route_of(&choice.draft)
    schedule.time = max(choice.time, EAGER_TIME) if machine.eager else choice.time
    status = status or write_sweeps(&choice.draft, plan, fault)
    status = status or write_tile_codes(&choice.draft, &choice.stages, plan, fault)
    plan.scratch_bytes += (
        schedule.threads * schedule.scratch_bytes + schedule.parts * schedule.part_bytes
    )
    return status


cdef const char* route_of(const Draft* draft) noexcept nogil:
    cdef const Traits* traits = &TRAITS[draft.strategy.method]
    if draft.strategy.method != BLAS:
        return "native" if traits.multiplies else "reduce" if traits.sums else "permute"
    if draft.survey.is_symmetric:
        return "syrk"
    return "tiled" if draft.strategy.packed else "gemm" if is_one_gemm(draft) else "gemm_loop"


cdef Summary summarise(const Plan* plan) noexcept nogil:
    cdef const Schedule* schedule = &plan.schedule
    cdef int packed = schedule.packed
    if schedule.swap:
        packed = packed & C_BIT | (packed & A_BIT) << 1 | (packed & B_BIT) >> 1
    return Summary(
        plan.route, plan.strategy, packed, schedule.threads,
        schedule.kept.count * schedule.summed.count, schedule.parts,
    )


cdef double make_plain(Problem* problem, Py_ssize_t* shift) noexcept nogil:
    """Ready a problem for `choose`. Returns the length of the sums that were left out."""
    simplify(problem, shift)
    if shift[IN_A] != shift[IN_B]:  # turning an axis has moved one input's origin alone
        problem.factors &= ~TWINS
    return drop_constant_sums(problem)


cdef double drop_constant_sums(Problem* problem) noexcept nogil:
    cdef double terms = 1
    cdef const Axis* axis
    cdef int i, rank = 0
    for i in range(problem.rank):
        axis = &problem.axes[i]
        if axis.stride[IN_A] or axis.stride[IN_B] or axis.stride[OUT]:
            problem.axes[rank] = axis[0]
            rank += 1
        else:
            terms *= axis.extent
    problem.rank = rank
    return terms


cdef int thread_count(const Choice* choice) noexcept nogil:
    cdef const Machine* machine = choice.draft.survey.machine
    cdef int most = machine.threads
    if choice.draft.strategy.method == BLAS:
        most = min(most, machine.blas_callers)
    return most if machine.eager else <int>max(1.0, min(choice.time / TIME_PER_THREAD, most))


cdef Py_ssize_t stretch_of(const Draft* draft) noexcept nogil:
    """The kept tiles that share one tile of the smaller input."""
    cdef Py_ssize_t tiles = 1
    cdef int i
    for i in range(draft.stationary_sweeps):
        tiles *= tile_count(draft, draft.sweep.at[i])
    return tiles


cdef Py_ssize_t tiles_per_pack(const Draft* draft) noexcept nogil:
    """The fewest kept tiles in a task that repay loading the smaller input for them."""
    if not draft.sums_outside:
        return 1
    cdef int larger = 1 - draft.survey.smaller
    cdef double tiles = 6 * footprint(draft, draft.survey.smaller) / footprint(draft, larger)
    return <Py_ssize_t>min(tiles + 1, stretch_of(draft))


cdef Py_ssize_t part_count(const Choice* choice, int threads) noexcept nogil:
    """Cut the sum when C is too small to share among threads, or float32 would lose digits."""
    cdef const Survey* survey = choice.draft.survey
    cdef double outputs = survey.results, terms = survey.terms / survey.results
    cdef double parts = 1, chain = tiles_in(&choice.draft, SUMMED_GROUPS)
    # The tiles of a triangle are uneven, and smaller ones waste more on its diagonal.
    cdef double awkward = 4 if survey.is_symmetric else 1
    cdef double worthwhile = 2 if survey.machine.eager else min(threads, 16 / awkward)
    cdef Py_ssize_t tasks = tiles_in(&choice.draft, KEPT_GROUPS) // tiles_per_pack(&choice.draft)
    cdef double enough = worthwhile * threads * sqrt(outputs)
    if threads > 1 and terms >= enough and tasks < 2 * awkward * threads:
        parts = threads * (4 if terms >= 8 * enough else 2)
    if not survey.product & FLOAT64 and chain > LONGEST_SINGLE_CHAIN:
        parts = max(parts, sqrt(chain))
    return <Py_ssize_t>max(1.0, min(parts, ALL_PARTS_BYTES / outputs / item_bytes(survey.product)))


cdef Status sum_in_parts(
    const Machine* machine, Problem* problem, Plan* plan, Choice* choice, Fault* fault
) noexcept nogil:
    """Aim the problem at a dense C for each part, and plan the reduction of those."""
    cdef Schedule* schedule = &plan.schedule
    cdef int i, product = choice.draft.survey.product
    cdef Py_ssize_t size = item_bytes(product)
    cdef Problem reduction
    memcpy(&reduction, problem, problem_bytes(problem))
    reduction.rank = 0
    for i in range(problem.rank):
        if problem.axes[i].stride[OUT]:
            append_axis(&reduction, problem.axes[i].extent, size, problem.axes[i].stride[OUT])
            problem.axes[i].stride[OUT] = size
            size *= problem.axes[i].extent
    problem.dtype[OUT], problem.factors = product, problem.factors & TWINS
    choose(machine, problem, choice)
    schedule.threads = min(schedule.threads, thread_count(choice))  # it may now be BLAS
    split_tile(&choice.draft, SUMMED_GROUPS, schedule.parts)
    schedule.parts = min(schedule.parts, tiles_in(&choice.draft, SUMMED_GROUPS))
    schedule.part_bytes = (size + 63) // 64 * 64  # no two threads write one cache line
    append_axis(&reduction, schedule.parts, schedule.part_bytes, 0)
    reduction.dtype[IN_A], reduction.dtype[IN_B] = product, ABSENT
    reduction.conj[IN_A] = reduction.conj[IN_B] = False
    reduction.backend = ANY_BACKEND
    cdef Machine alone = machine[0]
    alone.threads = 1
    cdef Status status = make_plan(&alone, &reduction, &plan.finish, fault)
    if status == SUCCESS:
        plan.size += plan.finish.size
        plan.scratch_bytes = plan.finish.scratch_bytes
        add_in_order(&plan.finish.schedule)
    return status


cdef void add_in_order(Schedule* schedule) noexcept nogil:
    """Elements that are equal in every part must stay so, or XᵀX would not be symmetric."""
    cdef int shape
    for shape in range(1 << MAX_RAGGED):
        if schedule.codes[shape] != NULL:
            schedule.codes[shape].calls[MAIN].loops.in_order = True


cdef void divide_among_threads(Draft* draft, Schedule* schedule) noexcept nogil:
    """Make several tasks for each thread, so that a slow one can be helped out."""
    cdef int threads = schedule.threads
    cdef Py_ssize_t wanted = 1 if threads == 1 else ceil_div(4 * threads, schedule.parts)
    if draft.strategy.method == BLAS and threads > 1:
        # BLAS packs its inputs again for every tile, so it gets as few as keep all threads busy.
        split_tile(draft, KEPT_GROUPS, ceil_div(threads, schedule.parts))
        if tiles_in(draft, KEPT_GROUPS) * schedule.parts % threads:
            split_tile(draft, KEPT_GROUPS, wanted)
    elif schedule.parts < threads:
        split_tile(draft, KEPT_GROUPS, wanted)
    limit_ragged_axes(draft)
    keep_square(draft)
    order_sweep(draft)
    cdef Py_ssize_t tiles = tiles_in(draft, KEPT_GROUPS)
    schedule.sums_outside = draft.sums_outside
    schedule.stretch = stretch_of(draft) if draft.sums_outside else tiles
    cdef Py_ssize_t stretches = tiles // schedule.stretch
    cdef Py_ssize_t uncut = stretches * schedule.parts  # tasks
    cdef Py_ssize_t needed = ceil_div(threads, uncut)
    cdef Py_ssize_t welcome = 1 if threads == 1 else ceil_div(16 * threads, uncut)
    schedule.pieces = max(needed, min(welcome, schedule.stretch // tiles_per_pack(draft)))
    schedule.pieces = min(schedule.pieces, schedule.stretch)
    schedule.tasks = uncut * schedule.pieces
    schedule.threads = min(threads, schedule.tasks)


cdef int ragged_bit(const Draft* draft, int axis) noexcept nogil:
    """Ragged axes take the bits of a shape's number in order. Any other axis gives 0."""
    cdef int earlier, bit = 1
    if not is_ragged(draft, axis):
        return 0
    for earlier in range(axis):
        bit <<= is_ragged(draft, earlier)
    return bit


cdef Status write_sweeps(const Draft* draft, Plan* plan, Fault* fault) noexcept nogil:
    cdef AxisOrder summed
    summed.count = 0
    list_sweep(draft, SUMMED_GROUPS, &summed)
    cdef size_t size = (draft.sweep.count + summed.count + 1) * sizeof(Sweep)
    plan.sweeps = <Sweep*>malloc(size)
    if plan.sweeps == NULL:
        return lack_memory(size, "a plan", fault)
    plan.size += size
    cdef Schedule* schedule = &plan.schedule
    schedule.kept = sweep_over(draft, &draft.sweep, plan.sweeps, schedule)
    schedule.summed = sweep_over(draft, &summed, plan.sweeps + draft.sweep.count, schedule)
    return SUCCESS


cdef Sweeps sweep_over(
    const Draft* draft, const AxisOrder* order, Sweep* at, Schedule* schedule
) noexcept nogil:
    cdef Sweeps sweeps = Sweeps(order.count, at, 1)
    cdef int i, axis, which
    for i in range(order.count):
        axis = order.at[i]
        at[i].count, at[i].ragged = tile_count(draft, axis), ragged_bit(draft, axis)
        sweeps.count *= at[i].count
        for which in range(3):
            at[i].step[which] = draft.tile[axis] * draft.survey.axes[axis].stride[which]
            if has(draft.survey, which, axis):
                schedule.ragged[which] |= at[i].ragged
    return sweeps


cdef Status write_tile_codes(
    const Draft* draft, Stages* stages, Plan* plan, Fault* fault
) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef Schedule* schedule = &plan.schedule
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef Py_ssize_t buffer_bytes[3]
    cdef int shape, axis, which
    memset(buffer_bytes, 0, sizeof(buffer_bytes))
    cdef int last = schedule.ragged[IN_A] | schedule.ragged[IN_B] | schedule.ragged[OUT]
    for shape in range(last, -1, -1):
        for axis in range(survey.rank):
            extents[axis] = draft.tile[axis]
            if shape and shape & ragged_bit(draft, axis):
                extents[axis] = survey.axes[axis].extent % draft.tile[axis]
        if not design_stages(draft, extents, stages):
            return report_bug("planned a tile that BLAS cannot read", fault)
        schedule.codes[shape] = build_tile_code(draft, stages)
        if schedule.codes[shape] == NULL:
            return lack_memory(sizeof(TileCode), "a plan and its tables", fault)
        plan.size += schedule.codes[shape].size
        for which in range(3):
            buffer_bytes[which] = max(buffer_bytes[which], stages.buffer_bytes[which])
    for which in range(3):
        schedule.buffer_start[which] = schedule.scratch_bytes
        schedule.scratch_bytes += buffer_bytes[which]
    schedule.swap, schedule.packed = survey.swapped, draft.strategy.packed
    schedule.uses_blas, schedule.mirror = draft.strategy.method == BLAS, mirror_of(survey)
    for which in range(OUT):
        # Our kernels conjugate for free. BLAS does it only for a matrix that it reads in place.
        schedule.conj_packing[which] = survey.conj[which] and schedule.uses_blas
        schedule.conj_multiplying[which] = survey.conj[which] and not schedule.uses_blas
    return SUCCESS
