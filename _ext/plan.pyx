"""Turn the planner's choice into a schedule: tile programs, tasks for threads, and scratch."""

cimport cython
from libc.math cimport sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from tensorops._ext.draft cimport (
    BLAS, INNER, KEPT_GROUPS, SUMMED_GROUPS, AxisOrder, Draft, Survey, ceil_div, has, is_one_gemm,
    is_ragged, list_sweep, tile_count, tiles_in,
)
from tensorops._ext.planner cimport Choice, choose
from tensorops._ext.problem cimport (
    ABSENT, ANY_BACKEND, FLOAT64, IN_A, IN_B, MAX_DIMS, OUT, Axis, item_bytes, problem_bytes,
    simplify,
)
from tensorops._ext.tables cimport build_program
from tensorops._ext.stages cimport MAIN, Stages, design_stages
from tensorops._ext.tiling cimport (
    MAX_RAGGED, footprint, limit_ragged_axes, order_sweep, split_tile,
)

cdef double TIME_PER_THREAD = 4000  # nanoseconds of work that repay calling on another thread
cdef double EAGER_TIME = 1e6  # what a miniature job claims to take, so that helpers wake for it
cdef double ALL_PARTS_BYTES = 6 << 20
cdef Py_ssize_t LONGEST_SINGLE_CHAIN = 64  # of tiles added to one single-precision sum


@cython.final
cdef class Plan:
    def __dealloc__(self):
        cdef int shape
        for shape in range(1 << MAX_RAGGED):
            free(self.schedule.programs[shape])
        free(self.sweeps)


cdef Plan make_plan(const Machine* machine, const Problem* problem):
    cdef Choice* choice = <Choice*>malloc(sizeof(Choice))
    if choice == NULL:
        raise MemoryError(f"tensorops cannot allocate {sizeof(Choice)} bytes to make a plan")
    try:
        return plan_with(choice, machine, problem)
    finally:
        free(choice)


cdef Plan plan_with(Choice* choice, const Machine* machine, const Problem* original):
    cdef Plan plan = Plan.__new__(Plan)
    cdef Schedule* schedule = &plan.schedule
    cdef Problem problem
    memcpy(&problem, original, problem_bytes(original))
    simplify(&problem, schedule.shift)
    schedule.multiplicity = drop_constant_sums(&problem)
    choose(machine, &problem, choice)
    schedule.threads = thread_count(choice)
    schedule.parts = part_count(choice, schedule.threads)
    if schedule.parts > 1:
        sum_in_parts(machine, &problem, plan, choice)
    divide_among_threads(&choice.draft, schedule)
    plan.strategy = choice.strategy
    schedule.time = max(choice.time, EAGER_TIME) if machine.eager else choice.time
    plan.size += sizeof(Schedule)
    write_sweeps(&choice.draft, plan)
    write_programs(&choice.draft, &choice.stages, plan)
    plan.scratch_bytes += (
        schedule.threads * schedule.scratch_bytes + schedule.parts * schedule.part_bytes
    )
    return plan


cdef double drop_constant_sums(Problem* problem) noexcept:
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


cdef int thread_count(const Choice* choice) noexcept:
    cdef const Machine* machine = choice.draft.survey.machine
    cdef int most = machine.threads
    if choice.draft.strategy.method == BLAS:
        most = min(most, machine.blas_callers)
    return most if machine.eager else <int>max(1.0, min(choice.time / TIME_PER_THREAD, most))


cdef Py_ssize_t stretch_of(const Draft* draft) noexcept:
    """The kept tiles that share one tile of the smaller input."""
    cdef Py_ssize_t tiles = 1
    cdef int i
    for i in range(draft.stationary_sweeps):
        tiles *= tile_count(draft, draft.sweep.at[i])
    return tiles


cdef Py_ssize_t tiles_per_pack(const Draft* draft) noexcept:
    """The fewest kept tiles in a task that repay loading the smaller input for them."""
    if not draft.sums_outside:
        return 1
    cdef int larger = 1 - draft.survey.smaller
    cdef double tiles = 6 * footprint(draft, draft.survey.smaller) / footprint(draft, larger)
    return <Py_ssize_t>min(tiles + 1, stretch_of(draft))


cdef Py_ssize_t part_count(const Choice* choice, int threads) noexcept:
    """Cut the sum when C is too small to share among threads, or float32 would lose digits."""
    cdef const Survey* survey = choice.draft.survey
    cdef double outputs = survey.bytes[OUT] / item_bytes(survey.dtype[OUT])
    cdef double terms = survey.volume[1 << IN_A] * survey.volume[INNER]
    cdef double parts = 1, chain = tiles_in(&choice.draft, SUMMED_GROUPS)
    cdef double worthwhile = 2 if survey.machine.eager else 16
    if threads > 1 and terms >= worthwhile * threads * sqrt(outputs):
        if tiles_in(&choice.draft, KEPT_GROUPS) / tiles_per_pack(&choice.draft) < 2 * threads:
            parts = threads * (4 if terms >= 8 * worthwhile * threads * sqrt(outputs) else 2)
    if not survey.product & FLOAT64 and chain > LONGEST_SINGLE_CHAIN:
        parts = max(parts, sqrt(chain))
    return <Py_ssize_t>max(1.0, min(parts, ALL_PARTS_BYTES / outputs / item_bytes(survey.product)))


cdef int sum_in_parts(
    const Machine* machine, Problem* problem, Plan plan, Choice* choice
) except -1:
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
    problem.dtype[OUT], problem.factors = product, 0
    choose(machine, problem, choice)
    schedule.threads = min(schedule.threads, thread_count(choice))  # it may now be BLAS
    split_tile(&choice.draft, SUMMED_GROUPS, schedule.parts)
    schedule.parts = min(schedule.parts, tiles_in(&choice.draft, SUMMED_GROUPS))
    schedule.part_bytes = (size + 63) // 64 * 64  # no two threads write one cache line
    append_axis(&reduction, schedule.parts, schedule.part_bytes, 0)
    reduction.dtype[IN_A], reduction.dtype[IN_B] = product, ABSENT
    reduction.conj[IN_A] = reduction.conj[IN_B] = False
    reduction.backend = ANY_BACKEND
    plan.finish = make_finish(machine, &reduction)
    plan.size, plan.scratch_bytes = plan.finish.size, plan.finish.scratch_bytes
    return 0


cdef Plan make_finish(const Machine* machine, const Problem* reduction):
    cdef Machine alone = machine[0]
    alone.threads = 1
    return make_plan(&alone, reduction)


cdef void append_axis(Problem* problem, Py_ssize_t extent, Py_ssize_t a, Py_ssize_t c) noexcept:
    cdef Axis* axis = &problem.axes[problem.rank]
    axis.extent, axis.stride[IN_A], axis.stride[IN_B], axis.stride[OUT] = extent, a, 0, c
    problem.rank += extent > 1


cdef void divide_among_threads(Draft* draft, Schedule* schedule) noexcept:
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


cdef int ragged_bit(const Draft* draft, int axis) noexcept:
    """Ragged axes take the bits of a shape's number in order. Any other axis gives 0."""
    cdef int earlier, bit = 1
    if not is_ragged(draft, axis):
        return 0
    for earlier in range(axis):
        bit <<= is_ragged(draft, earlier)
    return bit


cdef int write_sweeps(const Draft* draft, Plan plan) except -1:
    cdef AxisOrder summed
    summed.count = 0
    list_sweep(draft, SUMMED_GROUPS, &summed)
    cdef size_t size = (draft.sweep.count + summed.count + 1) * sizeof(Sweep)
    plan.sweeps = <Sweep*>malloc(size)
    if plan.sweeps == NULL:
        raise MemoryError(f"tensorops cannot allocate {size} bytes for a plan")
    plan.size += size
    cdef Schedule* schedule = &plan.schedule
    schedule.kept = sweep_over(draft, &draft.sweep, plan.sweeps, schedule)
    schedule.summed = sweep_over(draft, &summed, plan.sweeps + draft.sweep.count, schedule)
    return 0


cdef Sweeps sweep_over(
    const Draft* draft, const AxisOrder* order, Sweep* at, Schedule* schedule
) noexcept:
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


cdef int write_programs(const Draft* draft, Stages* stages, Plan plan) except -1:
    cdef const Survey* survey = draft.survey
    cdef Schedule* schedule = &plan.schedule
    cdef Py_ssize_t extents[MAX_DIMS]
    cdef Py_ssize_t buffer_bytes[3]
    cdef int shape, axis, which
    buffer_bytes[:] = [0, 0, 0]
    cdef int last = schedule.ragged[IN_A] | schedule.ragged[IN_B] | schedule.ragged[OUT]
    for shape in range(last, -1, -1):
        for axis in range(survey.rank):
            extents[axis] = draft.tile[axis]
            if shape and shape & ragged_bit(draft, axis):
                extents[axis] = survey.axes[axis].extent % draft.tile[axis]
        if not design_stages(draft, extents, stages):
            raise SystemError("tensorops planned a tile that BLAS cannot read")
        schedule.programs[shape] = build_program(draft, stages)
        plan.size += schedule.programs[shape].size
        for which in range(3):
            buffer_bytes[which] = max(buffer_bytes[which], stages.buffer_bytes[which])
    for which in range(3):
        schedule.buffer_start[which] = schedule.scratch_bytes
        schedule.scratch_bytes += buffer_bytes[which]
    schedule.swap, schedule.packed = draft.strategy.swap, draft.strategy.packed
    schedule.uses_blas = draft.strategy.method == BLAS
    for which in range(OUT):
        # Our kernels conjugate for free. BLAS does it only for a matrix that it reads in place.
        schedule.conj_packing[which] = survey.conj[which] and schedule.uses_blas
        schedule.conj_multiplying[which] = survey.conj[which] and not schedule.uses_blas
    plan.kind = stages.nests[MAIN].kind
    plan.loops_over_blas = schedule.uses_blas and not is_one_gemm(draft)
    return 0
