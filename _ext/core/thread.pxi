# What each thread keeps for itself, so that brief jobs take no lock and share no cache line.

cdef enum:
    RECENT_BITS = 8
    MAX_OWN_SCRATCH = 128 << 10
    MAX_KEPT_TABLES = 16 << 20


cdef struct Own:
    Plan* recent[1 << RECENT_BITS]
    Block spare
    Fault fault  # of its last call of the C API that failed


cdef void forget_thread(void* data) noexcept nogil:
    cdef Own* own = <Own*>data
    cdef int i
    for i in range(1 << RECENT_BITS):
        drop_plan(own.recent[i])
    free(own.spare.memory)
    free(own)


cdef inline Own* own_state() noexcept nogil:
    """NULL if there is no memory for it. The thread then does without."""
    cdef Own* own = <Own*>get_thread_data()
    if own == NULL:
        own = <Own*>calloc(1, sizeof(Own))
        if own != NULL and set_thread_data(own):
            free(own)
            return NULL
    return own


cdef inline Status borrow_plan(const Problem* problem, Pass* step, Fault* fault) noexcept nogil:
    """Set the plan of a job's only pass. One that `is_borrowed` lasts until the next is asked for.

    Only brief plans are lent, since a long job may be interrupted by code that asks for another.
    """
    cdef Own* own = own_state()
    if own == NULL:
        return find_tuned_plan(problem, &step.plan, fault)
    cdef Plan** slot = &own.recent[hash_of(problem) >> (64 - RECENT_BITS)]
    cdef Plan* plan = slot[0]
    if plan != NULL and plan.version == shared_read(&settings.version):
        if is_plan_for(plan, problem):
            step.plan, step.is_borrowed = plan, True
            return SUCCESS
    cdef Status status = find_tuned_plan(problem, &step.plan, fault)
    if status == SUCCESS and step.plan.schedule.time < BRIEF:
        drop_plan(plan)
        slot[0], step.is_borrowed = step.plan, True
    return status


cdef inline Status borrow_block(Py_ssize_t size, Block* block, Fault* fault) noexcept nogil:
    cdef Own* own = own_state()
    if own == NULL or own.spare.size < size:
        return acquire_block(size, block, fault)
    block[0], own.spare = own.spare, Block(NULL, 0)
    return SUCCESS


cdef inline void return_block(Block block) noexcept nogil:
    cdef Own* own = own_state()
    if own == NULL or SANITIZED or not own.spare.size < block.size <= MAX_OWN_SCRATCH:
        release_block(block)
    else:
        free(own.spare.memory)
        own.spare = block


cdef inline void return_unless_large(Block block) noexcept nogil:
    """For a block whose size has no bound."""
    if block.size > MAX_KEPT_TABLES:
        free(block.memory)
    else:
        return_block(block)
