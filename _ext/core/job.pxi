# From a described update to its passes over memory. All that can fail comes before the first write.

cdef enum:
    MAX_KEPT_COPY = 4 << 20  # a block with larger copies in it is not kept as a spare

cdef double ZERO[2]
cdef double ONE[2]
ONE[0] = 1


cdef inline bint equals(const double* factor, double value) noexcept nogil:
    return factor[0] == value and factor[1] == 0


cdef inline Pass* add_pass(
    Job* job, char* a, char* b, char* c, const double* alpha, const double* beta
) noexcept nogil:
    cdef Pass* step = &job.passes[job.count]
    job.count += 1
    step.plan, step.is_borrowed = NULL, False
    step.data[IN_A], step.data[IN_B], step.data[OUT] = a, b, c
    memcpy(step.alpha, alpha, sizeof(step.alpha))
    memcpy(step.beta, beta, sizeof(step.beta))
    return step


cdef inline Status plan_pass(
    Job* job, Pass* step, Problem* problem, bint is_alone, Fault* fault
) noexcept nogil:
    problem.factors = factor_bits(step.alpha, step.beta)
    cdef Status status = (
        borrow_plan(problem, step, fault) if is_alone else find_plan(problem, &step.plan, fault)
    )
    if status == SUCCESS:
        job.scratch_bytes = max(job.scratch_bytes, step.plan.scratch_bytes)
        job.time += step.plan.schedule.time
        if step.plan.schedule.uses_blas:
            job.blas_threads = step.plan.schedule.threads
    return status


cdef Status plan_scaling(const Update* update, Job* job, Fault* fault) noexcept nogil:
    """C = β·C."""
    cdef const Array* C = &update.arrays[OUT]
    cdef Problem problem
    if equals(update.beta, 1):
        return SUCCESS
    cdef Pass* step = add_pass(job, C.data, C.data, C.data, update.beta, ZERO)
    if equals(update.beta, 0):
        step.cleared = C
        job.time += 0.1 * (span_of(C).high - span_of(C).low)
        return SUCCESS
    describe_copy(C, C.strides, &problem)
    return plan_pass(job, step, &problem, False, fault)


cdef Status plan_copy(Array* input, Py_ssize_t* strides, Job* job, Fault* fault) noexcept nogil:
    """Make `input` its copy, which gets `strides`. Its address is an offset into the block."""
    cdef Problem problem
    cdef Pass* step = add_pass(job, input.data, input.data, <char*>job.copied_bytes, ONE, ZERO)
    cdef double size = dense_strides(input, strides)
    if size > MAX_TERMS / 4:
        return lack_memory(size, "the copy of an input that C overlaps", fault)
    job.copied_bytes += ceil_div(<Py_ssize_t>size, CACHE_LINE) * CACHE_LINE
    describe_copy(input, strides, &problem)
    input.data, input.strides = step.data[OUT], strides
    return plan_pass(job, step, &problem, False, fault)


cdef Status plan_copies(Update* update, int copied, Job* job, Fault* fault) noexcept nogil:
    """Copy the inputs whose bits are set, and describe the update on the copies."""
    cdef Py_ssize_t strides[2][MAX_DIMS]
    cdef Array* inputs = update.arrays
    cdef bint twins = copied == AB_BITS and is_same_array(&inputs[IN_A], &inputs[IN_B])
    cdef Status status = SUCCESS
    cdef int which
    for which in range(2 - twins):
        if status == SUCCESS and copied >> which & 1:
            status = plan_copy(&inputs[which], strides[which], job, fault)
    if twins:
        inputs[IN_B] = inputs[IN_A]
    job.copies, job.copied = job.count, copied
    return status or describe(update, &PLAIN_NAMES, fault)


cdef Status plan_job(Update* update, Job* job, Fault* fault) noexcept nogil:
    """`update` is described and of the fast types, and is used up. C must outlive the job."""
    cdef const Array* arrays = update.arrays
    cdef const double* beta = update.beta
    cdef Status status = SUCCESS
    job.count = job.copied = job.copied_bytes = job.scratch_bytes = job.blas_threads = 0
    job.time, job.block = 0, Block(NULL, 0)
    if has_no_terms(&update.problem) or equals(update.alpha, 0):
        return SUCCESS if is_empty(&arrays[OUT]) else plan_scaling(update, job, fault)
    cdef int copied = needs_copy(update, IN_A) | needs_copy(update, IN_B) << IN_B
    if copied:
        status = plan_copies(update, copied, job, fault)
    if status == SUCCESS and has_repeats(&update.signature.labels[OUT]):
        status, beta = plan_scaling(update, job, fault), ONE  # β applies off the diagonal too
    if status:
        return status
    # Without B, the kernels still need a pointer to add offsets of 0 to.
    cdef char* b = arrays[OUT if arrays[IN_B].dtype == ABSENT else IN_B].data
    cdef Pass* step = add_pass(job, arrays[IN_A].data, b, arrays[OUT].data, update.alpha, beta)
    return plan_pass(job, step, &update.problem, job.count == 1, fault)


cdef void place_copies(Job* job) noexcept nogil:
    """Turn offsets into addresses, in the passes that write the copies and that read them."""
    cdef Pass* last = &job.passes[job.count - 1]
    cdef int i
    for i in range(job.copies):
        job.passes[i].data[OUT] = job.block.memory + <size_t>job.passes[i].data[OUT]
    for i in range(OUT):
        if job.copied >> i & 1:
            last.data[i] = job.block.memory + <size_t>last.data[i]


cdef Status run_job(Job* job, Interrupted interrupted, Fault* fault) noexcept nogil:
    """`interrupted` may be NULL. After any other failure than INTERRUPTED, nothing is written."""
    cdef Status status = SUCCESS
    cdef char* scratch = NULL
    cdef const Pass* step
    cdef int i
    if job.copied_bytes or job.scratch_bytes:
        if borrow_block(job.copied_bytes + job.scratch_bytes, &job.block, fault):
            return OUT_OF_MEMORY
        scratch = job.block.memory + job.copied_bytes
        if job.copied:
            place_copies(job)
    if job.blas_threads and not tensorops_hold_blas(job.blas_threads):
        return lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    for i in range(job.count):
        step = &job.passes[i]
        if step.plan == NULL:
            clear_array(step.cleared)
        elif not run_pass(step, scratch, interrupted):
            status = INTERRUPTED
            break
    if job.blas_threads:
        tensorops_release_blas(job.blas_threads)
    return status


cdef void end_job(Job* job) noexcept nogil:
    cdef int i
    for i in range(job.count):
        if not job.passes[i].is_borrowed:
            drop_plan(job.passes[i].plan)
    if job.copied_bytes > MAX_KEPT_COPY:
        free(job.block.memory)
    elif job.block.memory != NULL:
        return_block(job.block)


cdef void clear_array(const Array* array) noexcept nogil:
    cdef Problem problem
    cdef Py_ssize_t shift[3]
    describe_copy(array, array.strides, &problem)
    simplify(&problem, shift)
    clear_axes(array.data + shift[OUT], problem.axes, problem.rank, array.itemsize)


cdef void clear_axes(char* at, const Axis* axes, int rank, Py_ssize_t size) noexcept nogil:
    """The axes come fastest first."""
    cdef Py_ssize_t i
    if rank == 0:
        memset(at, 0, size)
    elif axes[0].stride[OUT] == size:
        clear_axes(at, axes + 1, rank - 1, size * axes[0].extent)
    else:
        for i in range(axes[rank - 1].extent):
            clear_axes(at + i * axes[rank - 1].stride[OUT], axes, rank - 1, size)
