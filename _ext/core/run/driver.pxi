# Run a plan's tiles, on threads if it has several.


cdef double WORTH_INTERRUPTING = 1e6  # nanoseconds of work
cdef double POLL_INTERVAL = 0.1  # seconds


# One schedule under way, shared by its threads.
cdef struct Run:
    const Schedule* schedule
    const char* origin[3]
    Factors factors  # only its α and β
    char* scratch
    Py_ssize_t stopped
    Interrupted interrupted
    double next_poll  # 0 for never


cdef struct Tile:
    const char* at[3]
    int shape
    bint opens   # the first of its sum
    bint closes  # the last of its sum


# One thread's state.
cdef struct Worker:
    Run* run
    char* buffer[3]
    const char* packed_from[2]
    int packed_shape[2]
    Lookahead ahead
    Py_ssize_t lines  # to fetch during the present tile


# The tiles of one task.
cdef struct Task:
    Py_ssize_t first_kept
    Py_ssize_t kept
    Py_ssize_t first_summed
    Py_ssize_t summed
    Py_ssize_t part


cdef inline Factors plain_factors(double beta) noexcept nogil:
    cdef Factors factors
    factors.alpha[0], factors.alpha[1], factors.beta[0], factors.beta[1] = 1, 0, beta, 0
    factors.conj_a = factors.conj_b = False
    return factors


cdef inline void call_kernel(
    Worker* worker, const KernelCall* call, const char* a, const char* b, const char* c,
    const Factors* factors,
) noexcept nogil:
    worker.ahead.budget = <Py_ssize_t>(call.share * worker.lines)
    call.kernel(&call.loops, a, b, <char*>c, factors, &worker.ahead)


cdef inline const char* pack(Worker* worker, const Tile* tile, int which) noexcept nogil:
    """Where the main kernel finds an input. A buffer that already holds the tile is kept."""
    cdef const Schedule* schedule = worker.run.schedule
    cdef int shape = tile.shape & schedule.ragged[which]
    cdef Factors factors
    if not schedule.packed >> which & 1:
        return tile.at[which]
    if worker.packed_from[which] != tile.at[which] or worker.packed_shape[which] != shape:
        worker.packed_from[which], worker.packed_shape[which] = tile.at[which], shape
        factors = plain_factors(0)
        factors.conj_a = schedule.conj_packing[which]
        call_kernel(
            worker, &schedule.codes[tile.shape].calls[which], tile.at[which], NULL,
            worker.buffer[which], &factors,
        )
    return worker.buffer[which]


cdef inline void run_tile(Worker* worker, const Tile* tile) noexcept nogil:
    cdef const Schedule* schedule = worker.run.schedule
    cdef const TileCode* code = schedule.codes[tile.shape]
    cdef bint is_symmetric = schedule.mirror.input_stride != 0
    if is_symmetric and tile.at[IN_B] < tile.at[IN_A]:
        return  # its mirror image writes it
    cdef bint on_diagonal = is_symmetric and tile.at[IN_B] == tile.at[IN_A]
    cdef const char* a = pack(worker, tile, IN_A)
    cdef const char* b = pack(worker, tile, IN_B)
    cdef const char* c = tile.at[OUT]
    cdef bint buffered = schedule.packed >> OUT
    # A buffer for C gathers the whole sum, unless other tiles of C come in between.
    cdef bint gathers = buffered and not schedule.sums_outside
    cdef Factors main, final = worker.run.factors
    if not (tile.opens or gathers):
        final.beta[0], final.beta[1] = 1, 0
    main = final
    if buffered:
        main, c = plain_factors(gathers and not tile.opens), worker.buffer[OUT]
    main.conj_a, main.conj_b = schedule.conj_multiplying[IN_A], schedule.conj_multiplying[IN_B]
    if schedule.uses_blas:
        multiply(&code.gemm, &code.calls[MAIN].loops, a, b, <char*>c, &main, on_diagonal)
    else:
        call_kernel(worker, &code.diagonal if on_diagonal else &code.calls[MAIN], a, b, c, &main)
    if buffered and (tile.closes or not gathers):
        if on_diagonal:
            fill_squares(&code.squares, <char*>c, schedule.mirror.conjugates)
        call_kernel(worker, &code.calls[OUT], c, NULL, tile.at[OUT], &final)
        if is_symmetric and not on_diagonal:
            final.conj_a = schedule.mirror.conjugates
            call_kernel(worker, &code.calls[MIRROR], c, NULL, image_of(tile, schedule), &final)


cdef inline const char* image_of(const Tile* tile, const Schedule* schedule) noexcept nogil:
    cdef Py_ssize_t ahead = (tile.at[IN_B] - tile.at[IN_A]) // schedule.mirror.input_stride
    return tile.at[OUT] + ahead * schedule.mirror.step


cdef inline void advance(Tile* tile, const Sweeps* sweeps, Py_ssize_t index) noexcept nogil:
    cdef const Sweep* sweep
    cdef Py_ssize_t step
    cdef int i, which
    for i in range(sweeps.rank):
        sweep = &sweeps.at[i]
        step = index % sweep.count
        index //= sweep.count
        for which in range(3):
            tile.at[which] += step * sweep.step[which]
        if step == sweep.count - 1:
            tile.shape |= sweep.ragged


cdef Tile locate(const Run* run, const Task* task, Py_ssize_t index) noexcept nogil:
    cdef const Schedule* schedule = run.schedule
    cdef Py_ssize_t kept, summed
    cdef Tile tile
    if schedule.sums_outside:
        kept, summed = index % task.kept, index // task.kept
    else:
        kept, summed = index // task.summed, index % task.summed
    tile.at[IN_A], tile.at[IN_B] = run.origin[IN_A], run.origin[IN_B]
    tile.at[OUT] = run.origin[OUT] + task.part * schedule.part_bytes
    tile.shape, tile.opens, tile.closes = 0, summed == 0, summed == task.summed - 1
    advance(&tile, &schedule.kept, task.first_kept + kept)
    advance(&tile, &schedule.summed, task.first_summed + summed)
    return tile


cdef void look_ahead(Worker* worker, const Tile* tile, const Tile* following) noexcept nogil:
    cdef const TileCode* code = worker.run.schedule.codes[following.shape]
    cdef Lookahead* ahead = &worker.ahead
    cdef int which
    ahead.pending = worker.lines = 0
    for which in range(OUT, -1, -1):
        if code.lines[which] and following.at[which] != tile.at[which]:
            ahead.regions[ahead.pending] = code.regions[which]
            ahead.regions[ahead.pending].origin = following.at[which]
            ahead.pending += 1
            worker.lines += code.lines[which]


cdef inline Py_ssize_t cut(Py_ssize_t count, Py_ssize_t pieces, Py_ssize_t index) noexcept nogil:
    """Where piece `index` of `count` things begins."""
    return count // pieces * index + count % pieces * index // pieces


cdef Task task_at(const Schedule* schedule, Py_ssize_t index) noexcept nogil:
    cdef Py_ssize_t part = index % schedule.parts, piece = index // schedule.parts % schedule.pieces
    cdef Py_ssize_t stretch = index // schedule.parts // schedule.pieces
    cdef Py_ssize_t kept = cut(schedule.stretch, schedule.pieces, piece)
    cdef Py_ssize_t summed = cut(schedule.summed.count, schedule.parts, part)
    return Task(
        stretch * schedule.stretch + kept, cut(schedule.stretch, schedule.pieces, piece + 1) - kept,
        summed, cut(schedule.summed.count, schedule.parts, part + 1) - summed, part,
    )


cdef void poll(void* argument) noexcept nogil:
    """Only the calling thread may do this."""
    cdef Run* run = <Run*>argument
    if run.next_poll and tensorops_clock() > run.next_poll:
        run.next_poll = tensorops_clock() + POLL_INTERVAL
        if run.interrupted():
            run.next_poll = 0
            shared_add(&run.stopped, 1)


cdef inline void start_worker(Worker* worker, Run* run, int seat) noexcept nogil:
    cdef int which
    worker.run = run
    worker.packed_from[IN_A] = worker.packed_from[IN_B] = NULL
    worker.ahead.pending = worker.lines = 0
    if run.scratch != NULL:
        for which in range(3):
            worker.buffer[which] = (
                run.scratch + seat * run.schedule.scratch_bytes + run.schedule.buffer_start[which]
            )


cdef void work(void* argument, Seat* seat) noexcept nogil:
    cdef Run* run = <Run*>argument
    cdef Worker worker
    cdef Task task
    cdef Tile tile, following
    cdef Py_ssize_t i, index
    start_worker(&worker, run, seat.number)
    while claim_task(seat, &index):
        task = task_at(run.schedule, index)
        following = locate(run, &task, 0)
        for i in range(1, task.kept * task.summed + 1):
            if shared_read(&run.stopped):
                return
            tile = following
            if i < task.kept * task.summed:
                following = locate(run, &task, i)
            look_ahead(&worker, &tile, &following)
            run_tile(&worker, &tile)
            if seat.number == 0:
                poll(run)


cdef inline void run_tiles(Run* run) noexcept nogil:
    cdef const Schedule* schedule = run.schedule
    cdef Worker worker
    cdef Tile tile
    if schedule.kept.rank or schedule.summed.rank:
        tensorops_pool_run(schedule.threads, schedule.tasks, 1e-9 * schedule.time, work, poll, run)
    else:
        tile.at, tile.shape, tile.opens, tile.closes = run.origin, 0, True, True
        start_worker(&worker, run, 0)
        run_tile(&worker, &tile)


cdef inline bint run_schedule(
    const Schedule* schedule, const char* a, const char* b, char* c, const Factors* factors,
    char* memory, Interrupted interrupted,
) noexcept nogil:
    """The three pointers are at the first tile. False if it was interrupted."""
    cdef Run run
    run.schedule, run.factors, run.scratch = schedule, factors[0], memory
    run.origin[schedule.swap], run.origin[1 - schedule.swap], run.origin[OUT] = a, b, c
    run.stopped = 0
    run.interrupted, run.next_poll = interrupted, 0
    if interrupted != NULL and schedule.time > WORTH_INTERRUPTING:
        run.next_poll = tensorops_clock() + POLL_INTERVAL
    run_tiles(&run)
    return not run.stopped


cdef bint run_plan(
    const Plan* plan, const char* a, const char* b, char* c, const Factors* factors, char* memory,
    Interrupted interrupted,
) noexcept nogil:
    cdef const Schedule* schedule = &plan.schedule
    a, b, c = a + schedule.shift[IN_A], b + schedule.shift[IN_B], c + schedule.shift[OUT]
    if plan.finish == NULL:
        return run_schedule(schedule, a, b, c, factors, memory, interrupted)
    cdef char* rest = memory + schedule.parts * schedule.part_bytes
    cdef Factors plain = plain_factors(0)
    return run_schedule(schedule, a, b, memory, &plain, rest, interrupted) and run_plan(
        plan.finish, memory, memory, c, factors, rest, interrupted
    )


cdef inline bint run_pass(const Pass* step, char* scratch, Interrupted interrupted) noexcept nogil:
    cdef Factors factors = plain_factors(0)
    cdef int i
    for i in range(2):
        factors.alpha[i] = step.alpha[i] * step.plan.schedule.multiplicity
        factors.beta[i] = step.beta[i]
    cdef bint on_trial = shared_read(&step.plan.trials_left) > 0
    cdef double start = tensorops_clock() if on_trial else 0
    cdef bint finished = run_plan(
        step.plan, step.data[IN_A], step.data[IN_B], step.data[OUT], &factors, scratch, interrupted
    )
    if on_trial and finished:
        record_trial(<Plan*>step.plan, tensorops_clock() - start)
    return finished
