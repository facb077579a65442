# Run a chain of updates on one slab after another. Each thread takes whole slabs, and has the
# values between the links to itself, so they stay in its cache. All memory is taken first.


cdef struct ChainRun:
    Run run  # for its flag and for `poll`, which is given this struct
    const Chain* chain
    Py_ssize_t local_bytes, seat_bytes  # a seat has the local values, and then its scratch


cdef Status plan_link(Update* update, Link* link, Fault* fault) noexcept nogil:
    return plan_passes(update, True, &link.job, fault)


cdef bint can_move(const Link* link) noexcept nogil:
    """Whether its plan, which was made for one slab, holds at the addresses of the others."""
    cdef const Pass* step = &link.job.passes[0]
    if link.job.count != 1 or step.plan == NULL:
        return False
    return step.data[IN_A] != step.data[IN_B] or link.per_slab[IN_A] == link.per_slab[IN_B]


cdef bint run_links(
    const ChainRun* shared, Py_ssize_t slab, Py_ssize_t task, int seat
) noexcept nogil:
    """False if it was interrupted."""
    cdef const Chain* chain = shared.chain
    cdef bint is_last = slab == chain.slabs - 1
    cdef char* own = shared.run.scratch + seat * shared.seat_bytes
    cdef const Link* link
    cdef Pass step
    cdef int i, which
    for i in range(chain.count):
        link = &chain.links[is_last * chain.count + i]
        step = link.job.passes[0]
        for which in range(3):
            if link.is_local[which]:
                step.data[which] = own + (step.data[which] - chain.local_start)
            else:
                step.data[which] += task * link.per_task[which]
                step.data[which] += 0 if is_last else slab * link.per_slab[which]
        if not run_pass(&step, own + shared.local_bytes, NULL if seat else shared.run.interrupted):
            return False
    return True


cdef void work_on_chain(void* argument, Seat* seat) noexcept nogil:
    cdef ChainRun* shared = <ChainRun*>argument
    cdef Py_ssize_t task, slab, slabs = shared.chain.slabs, tasks = shared.chain.tasks
    while claim_task(seat, &task):
        for slab in range(cut(slabs, tasks, task), cut(slabs, tasks, task + 1)):
            if shared_read(&shared.run.stopped):
                return
            note_progress(&shared.run, seat.number, run_links(shared, slab, task, seat.number))


cdef Status run_chain(const Chain* chain, Interrupted interrupted, Fault* fault) noexcept nogil:
    """Every link `can_move`. After any other failure than INTERRUPTED, nothing is written."""
    cdef Machine machine = current_machine()
    cdef ChainRun shared
    cdef Block block
    cdef Py_ssize_t scratch_bytes = 0
    cdef double time = 0
    cdef bint uses_blas = False
    cdef int i, threads = min(machine.threads, chain.tasks)
    for i in range(2 * chain.count):
        scratch_bytes = max(scratch_bytes, chain.links[i].job.scratch_bytes)
        uses_blas |= chain.links[i].job.blas_threads > 0
        time += chain.links[i].job.time * (chain.slabs - 1 if i < chain.count else 1)
    if uses_blas:
        threads = min(threads, machine.blas_callers)
    if machine.eager:
        time = max(time, EAGER_TIME)
    shared.chain, shared.local_bytes = chain, ceil_div(chain.local_bytes, CACHE_LINE) * CACHE_LINE
    shared.seat_bytes = shared.local_bytes + ceil_div(scratch_bytes, CACHE_LINE) * CACHE_LINE
    if borrow_block(threads * shared.seat_bytes, &block, fault):
        return OUT_OF_MEMORY
    if uses_blas and not tensorops_hold_blas(threads):
        return_block(block)
        return lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    start_run(&shared.run, block.memory, interrupted, time)
    tensorops_pool_run(threads, chain.tasks, 1e-9 * time, work_on_chain, poll, &shared)
    if uses_blas:
        tensorops_release_blas(threads)
    return_block(block)
    return INTERRUPTED if shared.run.stopped else SUCCESS
