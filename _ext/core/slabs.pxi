# An update that goes through a buffer, one slab of C at a time.
#
# A slab's product is complete before the slab is written, so C may be an input, provided that no
# slab reads another. And the buffer may be of double precision, for an α or β that C's type cannot
# hold.

cdef enum:
    MAX_SLAB_BYTES = 4 << 20
    MAX_SEAT_BYTES = 8 << 20  # one thread's buffer and scratch
    LONG_RUN = 512            # bytes in a row, which repay the jump to them

cdef double CARRIED = 2.0 ** 64  # more than any multiplicity


# Where a problem can be cut, and into what.
cdef struct Cutting:
    Problem problem  # simplified
    Py_ssize_t shift[3]
    bint is_free[MAX_DIMS]      # the axes that may be cut
    Py_ssize_t width[MAX_DIMS]  # of a slab
    int dtype                   # of the buffer
    double least_bytes          # of a buffer, with every free axis cut to 1
    double all_bytes            # and with none cut
    Py_ssize_t count


cdef struct Slabs:
    Pass fills[2]   # buffer = α·A·B, for a whole slab and for a last, narrower one
    Pass drains[2]  # C = β·C + buffer
    Sweeps sweeps
    Sweep at[MAX_DIMS]
    Py_ssize_t shift[3]
    Py_ssize_t buffer_bytes
    Py_ssize_t seat_bytes
    int threads
    bint uses_blas
    double time
    # For a gate, in place of the passes and the buffer.
    Gate* gate
    const KernelSet* kernels
    Py_ssize_t fibres[2]


cdef struct SlabRun:
    Run run  # for its flag and for `poll`, which is given this struct
    const Pass* step
    Py_ssize_t tasks


cdef inline double magnitude(const double* factor) noexcept nogil:
    return max(fabs(factor[0]), fabs(factor[1]))


cdef double multiplicity_of(const Problem* problem) noexcept nogil:
    cdef Problem rest
    memcpy(&rest, problem, problem_bytes(problem))
    return drop_constant_sums(&rest)


cdef inline bint has_extreme_factors(const Problem* problem, const Pass* step) noexcept nogil:
    """Whether β, or α times the multiplicity, is a finite number outside the range of C's type."""
    cdef bint is_double = problem.dtype[OUT] & FLOAT64
    cdef double least = 0 if is_double else FLT_MIN, most = DBL_MAX if is_double else FLT_MAX
    cdef double alpha = magnitude(step.alpha), beta = magnitude(step.beta)
    if 0 < alpha < least or 0 < beta < least or most < beta < INFINITY:
        return True
    return most / CARRIED < alpha < INFINITY and alpha * multiplicity_of(problem) > most


cdef void start_cutting(
    const Problem* problem, const Pass* step, int overlapping, Cutting* cutting
) noexcept nogil:
    """`overlapping` has a bit for each input that shares memory with C."""
    cdef Problem* simple = &cutting.problem
    cdef const char* origin[3]
    cdef int i, which
    memcpy(simple, problem, problem_bytes(problem))
    simplify(simple, cutting.shift)
    for which in range(3):
        origin[which] = step.data[which] + cutting.shift[which]
    cutting.dtype = problem.dtype[OUT] | FLOAT64 & (
        problem.dtype[IN_A] | problem.dtype[IN_B] | has_extreme_factors(problem, step)
    )
    cutting.least_bytes = cutting.all_bytes = item_bytes(cutting.dtype)
    for i in range(simple.rank):
        cutting.is_free[i] = simple.axes[i].stride[OUT] != 0
        for which in range(OUT):
            if overlapping >> which & 1 and cutting.is_free[i]:
                cutting.is_free[i] = not mixes_along(simple, origin, which, i)
        if simple.axes[i].stride[OUT]:
            cutting.all_bytes *= simple.axes[i].extent
            cutting.least_bytes *= 1 if cutting.is_free[i] else simple.axes[i].extent


cdef double wanted_slab_bytes(
    const Cutting* cutting, const Machine* machine, int threads
) noexcept nogil:
    """A slab and its buffer should stay in the cache, unless that costs more than it saves."""
    cdef const Problem* problem = &cutting.problem
    cdef double shared, wanted = machine.cache_bytes / 4, run = item_bytes(problem.dtype[OUT])
    cdef int i, which
    for i in range(problem.rank):
        if cutting.is_free[i] or problem.axes[i].stride[OUT] != run:
            continue
        run *= problem.axes[i].extent
    if not machine.eager:
        wanted = max(wanted, cutting.least_bytes * LONG_RUN / run)
    for which in range(OUT):  # what every slab may have to read again
        shared = item_bytes(problem.dtype[which])
        for i in range(problem.rank):
            if problem.axes[i].stride[which] and not cutting.is_free[i]:
                shared *= problem.axes[i].extent
        wanted = max(wanted, shared)
    wanted = min(wanted, MAX_SLAB_BYTES)
    if wanted < cutting.all_bytes < 4 * threads * wanted:  # so few slabs must share out evenly
        wanted = min(wanted, 1.05 * cutting.all_bytes / threads / ceil(
            cutting.all_bytes / threads / wanted
        ))
    return wanted


cdef void choose_widths(Cutting* cutting, double wanted) noexcept nogil:
    """Take the free axes whole, fastest first, until one must be cut. Later ones get width 1."""
    cdef Py_ssize_t extent, room = <Py_ssize_t>max(1.0, wanted / cutting.least_bytes)
    cdef Py_ssize_t width, line = CACHE_LINE // item_bytes(cutting.problem.dtype[OUT])
    cdef int i
    cutting.count = 1
    for i in range(cutting.problem.rank):
        extent = width = cutting.problem.axes[i].extent
        if cutting.is_free[i] and extent <= room:
            room //= extent
        elif cutting.is_free[i]:
            room -= room % line if room > line else 0
            width = ceil_div(extent, ceil_div(extent, room))
            width, room = min(room, ceil_div(width, line) * line), 1
        cutting.width[i] = width
        cutting.count *= ceil_div(extent, width)


cdef Py_ssize_t describe_slab(
    const Cutting* cutting, bint ragged, Problem* fill, Problem* drain
) noexcept nogil:
    """Returns the bytes of its buffer, which is dense and has C's order."""
    cdef const Problem* problem = &cutting.problem
    cdef Py_ssize_t size = item_bytes(cutting.dtype)
    cdef Axis axis
    cdef int i
    memcpy(fill, problem, problem_bytes(problem))
    fill.rank = drain.rank = drain.conj[IN_A] = drain.conj[IN_B] = 0
    fill.dtype[OUT] = drain.dtype[IN_A] = cutting.dtype
    drain.dtype[IN_B], drain.dtype[OUT], drain.backend = ABSENT, problem.dtype[OUT], ANY_BACKEND
    for i in range(problem.rank):
        axis = problem.axes[i]
        axis.extent = (axis.extent - 1) % cutting.width[i] + 1 if ragged else cutting.width[i]
        if axis.stride[OUT]:
            append_axis(drain, axis.extent, size, axis.stride[OUT])
            axis.stride[OUT] = size
            size *= axis.extent
        fill.axes[fill.rank] = axis
        fill.rank += axis.extent > 1
    return size


cdef void list_slabs(const Cutting* cutting, Slabs* slabs) noexcept nogil:
    cdef const Axis* axis
    cdef Sweep* sweep
    cdef int i, which
    slabs.sweeps = Sweeps(0, &slabs.at[0], cutting.count)
    memcpy(slabs.shift, cutting.shift, sizeof(slabs.shift))
    for i in range(cutting.problem.rank):
        axis = &cutting.problem.axes[i]
        if cutting.width[i] < axis.extent:
            sweep = &slabs.at[slabs.sweeps.rank]
            slabs.sweeps.rank += 1
            sweep.count = ceil_div(axis.extent, cutting.width[i])
            sweep.ragged = axis.extent % cutting.width[i] != 0
            for which in range(3):
                sweep.step[which] = cutting.width[i] * axis.stride[which]


cdef Status plan_stage(
    Slabs* slabs, Pass* stage, Problem* problem, int bits, Fault* fault
) noexcept nogil:
    problem.factors = factor_bits(stage.alpha, stage.beta) | bits
    cdef Status status = find_plan(problem, &stage.plan, fault)
    if status == SUCCESS:
        slabs.seat_bytes = max(slabs.seat_bytes, slabs.buffer_bytes + stage.plan.scratch_bytes)
        slabs.uses_blas |= stage.plan.schedule.uses_blas
    return status


cdef Status plan_stages(
    const Cutting* cutting, const Pass* step, bint alone, Slabs* slabs, Fault* fault
) noexcept nogil:
    cdef Problem fill, drain
    cdef Status status = SUCCESS
    cdef int ragged, i, bits = REREAD | ALONE * alone
    # Part of a huge α waits for the second stage, so that it can be multiplied by the multiplicity.
    cdef double carried = 1
    if magnitude(step.alpha) * multiplicity_of(&cutting.problem) > DBL_MAX:
        carried = CARRIED
    for ragged in range(2):
        slabs.buffer_bytes = max(slabs.buffer_bytes, describe_slab(cutting, ragged, &fill, &drain))
        slabs.buffer_bytes = ceil_div(slabs.buffer_bytes, CACHE_LINE) * CACHE_LINE
        slabs.drains[ragged].alpha[0] = carried
        for i in range(2):
            slabs.fills[ragged].alpha[i] = step.alpha[i] / carried
            slabs.drains[ragged].beta[i] = step.beta[i]
        status = status or plan_stage(slabs, &slabs.fills[ragged], &fill, bits, fault)
        status = status or plan_stage(slabs, &slabs.drains[ragged], &drain, bits, fault)
    slabs.seat_bytes = ceil_div(slabs.seat_bytes, CACHE_LINE) * CACHE_LINE
    return status


cdef void clear_slabs(Slabs* slabs) noexcept nogil:
    cdef int ragged
    for ragged in range(2):
        drop_plan(slabs.fills[ragged].plan)
        drop_plan(slabs.drains[ragged].plan)
    memset(slabs, 0, sizeof(Slabs))


cdef Status plan_slabs(Cutting* cutting, Pass* step, bint alone, Fault* fault) noexcept nogil:
    """Set `step.slabs`, which is then to be cleared and freed whatever the status."""
    cdef Machine machine = current_machine()
    cdef int threads = 1 if alone else machine.threads
    cdef double wanted = wanted_slab_bytes(cutting, &machine, threads)
    cdef Slabs* slabs = <Slabs*>calloc(1, sizeof(Slabs))
    cdef Status status
    step.slabs = slabs
    if slabs == NULL:
        return lack_memory(sizeof(Slabs), "a plan", fault)
    while True:
        choose_widths(cutting, wanted)
        status = plan_stages(cutting, step, alone or cutting.count > 1, slabs, fault)
        if status:
            return status
        if slabs.seat_bytes <= MAX_SEAT_BYTES:
            break
        if slabs.uses_blas and cutting.problem.backend == ANY_BACKEND:
            cutting.problem.backend = NATIVE_BACKEND  # which packs far less
        elif wanted > cutting.least_bytes:
            wanted /= 2
        else:
            break
        clear_slabs(slabs)
    list_slabs(cutting, slabs)
    cdef const Schedule* fill = &slabs.fills[0].plan.schedule
    slabs.time = cutting.count * (fill.time + slabs.drains[0].plan.schedule.time)
    slabs.threads = min(cutting.count, threads)
    if slabs.uses_blas:
        slabs.threads = min(slabs.threads, machine.blas_callers)
    return SUCCESS


cdef bint run_slab(
    const Pass* step, Py_ssize_t index, char* buffer, Interrupted interrupted
) noexcept nogil:
    cdef const Slabs* slabs = step.slabs
    cdef Tile slab
    cdef int which
    slab.shape = 0
    for which in range(3):
        slab.at[which] = step.data[which] + slabs.shift[which]
    advance(&slab, &slabs.sweeps, index)
    if slabs.gate != NULL:
        slabs.kernels.gate(slabs.gate, <char*>slab.at[OUT], slabs.fibres[slab.shape])
        return True
    cdef Pass fill = slabs.fills[slab.shape], drain = slabs.drains[slab.shape]
    fill.data[IN_A], fill.data[IN_B] = <char*>slab.at[IN_A], <char*>slab.at[IN_B]
    fill.data[OUT] = drain.data[IN_A] = drain.data[IN_B] = buffer
    drain.data[OUT] = <char*>slab.at[OUT]
    cdef char* scratch = buffer + slabs.buffer_bytes
    return run_pass(&fill, scratch, interrupted) and run_pass(&drain, scratch, interrupted)


cdef void work_on_slabs(void* argument, Seat* seat) noexcept nogil:
    """A task is a stretch of slabs, so that threads seldom write to one cache line."""
    cdef SlabRun* shared = <SlabRun*>argument
    cdef Run* run = &shared.run
    cdef const Slabs* slabs = shared.step.slabs
    cdef char* buffer = run.scratch + seat.number * slabs.seat_bytes
    cdef Interrupted interrupted = NULL if seat.number else run.interrupted
    cdef Py_ssize_t task, index, count = slabs.sweeps.count
    while claim_task(seat, &task):
        for index in range(cut(count, shared.tasks, task), cut(count, shared.tasks, task + 1)):
            if shared_read(&run.stopped):
                return
            note_progress(run, seat.number, run_slab(shared.step, index, buffer, interrupted))


cdef inline void start_run(
    Run* run, char* scratch, Interrupted interrupted, double time
) noexcept nogil:
    """For threads that each run whole plans of their own."""
    memset(run, 0, sizeof(Run))
    run.scratch, run.interrupted = scratch, interrupted
    if interrupted != NULL and time > WORTH_INTERRUPTING:
        run.next_poll = tensorops_clock() + POLL_INTERVAL


cdef inline void note_progress(Run* run, int seat, bint was_finished) noexcept nogil:
    if not was_finished:
        run.next_poll = 0  # an exception is pending already
        shared_add(&run.stopped, 1)
    elif seat == 0:
        poll(run)


cdef bint run_slabs(const Pass* step, char* scratch, Interrupted interrupted) noexcept nogil:
    """False if it was interrupted."""
    cdef const Slabs* slabs = step.slabs
    cdef SlabRun shared
    start_run(&shared.run, scratch, interrupted, slabs.time)
    shared.step, shared.tasks = step, min(slabs.sweeps.count, 16 * slabs.threads)
    tensorops_pool_run(slabs.threads, shared.tasks, 1e-9 * slabs.time, work_on_slabs, poll, &shared)
    return not shared.run.stopped
