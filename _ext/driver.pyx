"""Run a plan's tiles, on threads if it has several."""

from cpython.exc cimport PyErr_CheckSignals

from tensorops._ext cimport blas, scratch, signals
from tensorops._ext.kernels cimport Lookahead
from tensorops._ext.plan cimport Schedule, Sweep, Sweeps
from tensorops._ext.problem cimport IN_A, IN_B, OUT
from tensorops._ext.tables cimport Call, Program
from tensorops._ext.stages cimport MAIN

cdef extern from "pool.h" nogil:
    void tensorops_pool_run(
        int helpers, double seconds, void (*work)(void*, int) noexcept nogil,
        void (*waiting)(void*) noexcept nogil, void* job,
    )
    double tensorops_clock()
    Py_ssize_t shared_increment(Py_ssize_t* counter)
    Py_ssize_t shared_read(const Py_ssize_t* counter)

cdef extern from *:
    """
    static int raise_pending(void) { return -1; }
    """
    int raise_pending() except -1

cdef double WORTH_RELEASING_GIL = 4000  # nanoseconds of work
cdef double WORTH_INTERRUPTING = 1e6
cdef double SIGNAL_INTERVAL = 0.1  # seconds


cdef struct Job:
    const Schedule* schedule
    const char* origin[3]
    Update update  # only its α and β
    char* scratch
    Py_ssize_t next_task
    Py_ssize_t stopped
    double next_signal_check  # 0 for never


cdef struct Tile:
    const char* at[3]
    int shape
    bint opens   # the first of its sum
    bint closes  # the last of its sum


# One thread's state.
cdef struct Worker:
    Job* job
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


cdef inline Update plain_update(double beta) noexcept nogil:
    cdef Update update
    update.alpha[0], update.alpha[1], update.beta[0], update.beta[1] = 1, 0, beta, 0
    update.conj_a = update.conj_b = False
    return update


cdef inline void call_kernel(
    Worker* worker, const Call* call, const char* a, const char* b, const char* c,
    const Update* update,
) noexcept nogil:
    worker.ahead.budget = <Py_ssize_t>(call.share * worker.lines)
    call.kernel(&call.loops, a, b, <char*>c, update, &worker.ahead)


cdef inline const char* pack(Worker* worker, const Tile* tile, int which) noexcept nogil:
    """Where the main kernel finds an input. A buffer that already holds the tile is kept."""
    cdef const Schedule* schedule = worker.job.schedule
    cdef int shape = tile.shape & schedule.ragged[which]
    cdef Update update
    if not schedule.packed >> which & 1:
        return tile.at[which]
    if worker.packed_from[which] != tile.at[which] or worker.packed_shape[which] != shape:
        worker.packed_from[which], worker.packed_shape[which] = tile.at[which], shape
        update = plain_update(0)
        update.conj_a = schedule.conj_packing[which]
        call_kernel(
            worker, &schedule.programs[tile.shape].calls[which], tile.at[which], NULL,
            worker.buffer[which], &update,
        )
    return worker.buffer[which]


cdef inline void run_tile(Worker* worker, const Tile* tile) noexcept nogil:
    cdef const Schedule* schedule = worker.job.schedule
    cdef const Program* program = schedule.programs[tile.shape]
    cdef const char* a = pack(worker, tile, IN_A)
    cdef const char* b = pack(worker, tile, IN_B)
    cdef const char* c = tile.at[OUT]
    cdef bint buffered = schedule.packed >> OUT
    # A buffer for C gathers the whole sum, unless other tiles of C come in between.
    cdef bint gathers = buffered and not schedule.sums_outside
    cdef Update main, final = worker.job.update
    if not (tile.opens or gathers):
        final.beta[0], final.beta[1] = 1, 0
    main = final
    if buffered:
        main, c = plain_update(gathers and not tile.opens), worker.buffer[OUT]
    main.conj_a, main.conj_b = schedule.conj_multiplying[IN_A], schedule.conj_multiplying[IN_B]
    if schedule.uses_blas:
        blas.multiply(&program.gemm, &program.calls[MAIN].loops, a, b, <char*>c, &main)
    else:
        call_kernel(worker, &program.calls[MAIN], a, b, c, &main)
    if buffered and (tile.closes or not gathers):
        call_kernel(worker, &program.calls[OUT], c, NULL, tile.at[OUT], &final)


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


cdef Tile locate(const Job* job, const Task* task, Py_ssize_t index) noexcept nogil:
    cdef const Schedule* schedule = job.schedule
    cdef Py_ssize_t kept, summed
    cdef Tile tile
    if schedule.sums_outside:
        kept, summed = index % task.kept, index // task.kept
    else:
        kept, summed = index // task.summed, index % task.summed
    tile.at[IN_A], tile.at[IN_B] = job.origin[IN_A], job.origin[IN_B]
    tile.at[OUT] = job.origin[OUT] + task.part * schedule.part_bytes
    tile.shape, tile.opens, tile.closes = 0, summed == 0, summed == task.summed - 1
    advance(&tile, &schedule.kept, task.first_kept + kept)
    advance(&tile, &schedule.summed, task.first_summed + summed)
    return tile


cdef void look_ahead(Worker* worker, const Tile* tile, const Tile* following) noexcept nogil:
    cdef const Program* program = worker.job.schedule.programs[following.shape]
    cdef Lookahead* ahead = &worker.ahead
    cdef int which
    ahead.pending = worker.lines = 0
    for which in range(OUT, -1, -1):
        if program.lines[which] and following.at[which] != tile.at[which]:
            ahead.regions[ahead.pending] = program.regions[which]
            ahead.regions[ahead.pending].origin = following.at[which]
            ahead.pending += 1
            worker.lines += program.lines[which]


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


cdef void check_signals(void* argument) noexcept nogil:
    """Only the calling thread may do this."""
    cdef Job* job = <Job*>argument
    if job.next_signal_check and tensorops_clock() > job.next_signal_check:
        job.next_signal_check = tensorops_clock() + SIGNAL_INTERVAL
        if signals.handler_raised():
            job.next_signal_check = 0
            shared_increment(&job.stopped)


cdef inline void start_worker(Worker* worker, Job* job, int seat) noexcept nogil:
    cdef int which
    worker.job = job
    worker.packed_from[IN_A] = worker.packed_from[IN_B] = NULL
    worker.ahead.pending = worker.lines = 0
    if job.scratch != NULL:
        for which in range(3):
            worker.buffer[which] = (
                job.scratch + seat * job.schedule.scratch_bytes + job.schedule.buffer_start[which]
            )


cdef void work(void* argument, int seat) noexcept nogil:
    cdef Job* job = <Job*>argument
    cdef Worker worker
    cdef Task task
    cdef Tile tile, following
    cdef Py_ssize_t i, index = shared_increment(&job.next_task)
    start_worker(&worker, job, seat)
    while index < job.schedule.tasks:
        task = task_at(job.schedule, index)
        following = locate(job, &task, 0)
        for i in range(1, task.kept * task.summed + 1):
            if shared_read(&job.stopped):
                return
            tile = following
            if i < task.kept * task.summed:
                following = locate(job, &task, i)
            look_ahead(&worker, &tile, &following)
            run_tile(&worker, &tile)
            if seat == 0:
                check_signals(job)
        index = shared_increment(&job.next_task)


cdef inline void run_job(Job* job) noexcept nogil:
    cdef const Schedule* schedule = job.schedule
    cdef Worker worker
    cdef Tile tile
    if schedule.kept.rank or schedule.summed.rank:
        tensorops_pool_run(schedule.threads - 1, 1e-9 * schedule.time, work, check_signals, job)
    else:
        tile.at, tile.shape, tile.opens, tile.closes = job.origin, 0, True, True
        start_worker(&worker, job, 0)
        run_tile(&worker, &tile)


cdef int run_schedule(
    const Schedule* schedule, const char* a, const char* b, char* c, const Update* update,
    char* memory,
) except -1:
    """The three pointers are at the first tile."""
    cdef Job job
    job.schedule, job.update, job.scratch = schedule, update[0], memory
    job.origin[schedule.swap], job.origin[1 - schedule.swap], job.origin[OUT] = a, b, c
    job.next_task = job.stopped = 0
    job.next_signal_check = 0
    if schedule.time < WORTH_RELEASING_GIL and not schedule.uses_blas:
        run_job(&job)
        return 0
    PyErr_CheckSignals()  # for a series of updates that are each too short to look
    if schedule.time > WORTH_INTERRUPTING and signals.are_handled_here():
        job.next_signal_check = tensorops_clock() + SIGNAL_INTERVAL
    if schedule.uses_blas:
        blas.hold(schedule.threads)
    with nogil:
        run_job(&job)
    if schedule.uses_blas:
        blas.release(schedule.threads)
    return raise_pending() if job.stopped else 0


cdef int run_in_parts(
    Plan plan, const char* a, const char* b, char* c, const Update* update, char* memory
) except -1:
    cdef const Schedule* schedule = &plan.schedule
    cdef char* rest = memory + schedule.parts * schedule.part_bytes
    cdef Update plain = plain_update(0)
    run_schedule(schedule, a, b, memory, &plain, rest)
    return run_in(plan.finish, memory, memory, c, update, rest)


cdef inline int run_in(
    Plan plan, const char* a, const char* b, char* c, const Update* update, char* memory
) except -1:
    cdef const Py_ssize_t* shift = plan.schedule.shift
    a, b, c = a + shift[IN_A], b + shift[IN_B], c + shift[OUT]
    if plan.finish is None:
        return run_schedule(&plan.schedule, a, b, c, update, memory)
    return run_in_parts(plan, a, b, c, update, memory)


cdef int run_plan(Plan plan, const char* a, const char* b, char* c, Update update) except -1:
    """All memory is taken before anything is written. `b` must point somewhere, even if unused."""
    cdef scratch.Block block
    update.alpha[0] *= plan.schedule.multiplicity
    update.alpha[1] *= plan.schedule.multiplicity
    if not plan.scratch_bytes:
        return run_in(plan, a, b, c, &update, NULL)
    scratch.acquire(plan.scratch_bytes, &block)
    try:
        return run_in(plan, a, b, c, &update, block.memory)
    finally:
        scratch.release(&block)
