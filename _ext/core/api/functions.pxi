# The functions of tensorops.h.

cdef extern from "tensorops.h" nogil:
    enum: TENSOROPS_BAD_ARGUMENT, TENSOROPS_OUT_OF_MEMORY, TENSOROPS_INTERNAL_ERROR

    ctypedef struct tensorops_plan


# Nanoseconds. A longer update loses nothing by looking its plan up in the cache each time.
cdef double WORTH_HOLDING = 2e5


# What a `tensorops_plan` points at. It never changes, so threads share it without a lock.
cdef struct Prepared:
    Layout layout
    Span spans[3]  # from each array's address
    Plan* held[(ACCUMULATES | IMAGINARY) + 1]  # by `factor_bits`; NULL where a job is needed


cdef inline int code_of(Status status, const Fault* fault) noexcept nogil:
    """What the caller gets. A failure's message is kept for this thread."""
    if status == SUCCESS:
        return 0
    cdef Own* own = own_state()
    if own != NULL:
        own.fault = fault[0]
    if status == BAD_ARGUMENT:
        return TENSOROPS_BAD_ARGUMENT
    return TENSOROPS_OUT_OF_MEMORY if status == OUT_OF_MEMORY else TENSOROPS_INTERNAL_ERROR


cdef const char* api_error() noexcept nogil:
    cdef Own* own = own_state()
    if own == NULL:
        return "cannot allocate memory for this thread, or for the text of its error"
    return own.fault.message


cdef inline Status describe_layout(
    const Layout* layout, Update* update, Fault* fault
) noexcept nogil:
    memcpy(update.arrays, layout.arrays, sizeof(layout.arrays))
    update.signature, update.apart = &layout.signature, False
    return describe(update, &PLAIN_NAMES, fault)


cdef Status run_as_job(
    const Layout* layout, char** data, const double* alpha, const double* beta, Fault* fault
) noexcept nogil:
    """The way that serves every update."""
    cdef Update update
    cdef Job job
    cdef int which
    if describe_layout(layout, &update, fault):
        return BAD_ARGUMENT
    for which in range(3):
        update.arrays[which].data = data[which]
    memcpy(update.alpha, alpha, sizeof(update.alpha))
    memcpy(update.beta, beta, sizeof(update.beta))
    cdef Status status = plan_job(&update, &job, fault) or run_job(&job, NULL, fault)
    end_job(&job)
    return status


cdef int api_update(
    const tensorops_tensor* C, const tensorops_tensor* A, const tensorops_tensor* B,
    const double* alpha, const double* beta,
) noexcept nogil:
    cdef Layout layout
    cdef Fault fault
    cdef char* data[3]
    cdef Status status = read_layout(C, A, B, &layout, &fault)
    if status == SUCCESS:
        data[IN_A], data[OUT] = <char*>A.data, <char*>C.data
        data[IN_B] = NULL if B == NULL else <char*>B.data
        status = check_values(&layout, data, alpha, beta, &fault)
    return code_of(status or run_as_job(&layout, data, alpha, beta, &fault), &fault)


cdef Status hold_plans(Prepared* prepared, Fault* fault) noexcept nogil:
    """Plan ahead for each kind of α and β, if the update is one short pass."""
    cdef const Layout* layout = &prepared.layout
    cdef Update update
    cdef int which, bits
    cdef Status status = describe_layout(layout, &update, fault)
    if status or has_no_terms(&update.problem) or has_repeats(&layout.signature.labels[OUT]):
        return status
    for which in range(3):
        prepared.spans[which] = span_of(&layout.arrays[which])
    for bits in range(1 + (ACCUMULATES | IMAGINARY * is_complex(layout.arrays[OUT].dtype))):
        update.problem.factors = bits
        status = find_plan(&update.problem, &prepared.held[bits], fault)
        if status or prepared.held[bits].schedule.time > WORTH_HOLDING:
            drop_plan(prepared.held[bits])
            prepared.held[bits] = NULL
            break
    return status


cdef int api_plan_create(
    tensorops_plan** plan, const tensorops_tensor* C, const tensorops_tensor* A,
    const tensorops_tensor* B,
) noexcept nogil:
    cdef Fault fault
    if plan == NULL:
        return code_of(refuse_argument(&fault, "the place for the plan is NULL"), &fault)
    plan[0] = NULL
    cdef Prepared* prepared = <Prepared*>calloc(1, sizeof(Prepared))
    if prepared == NULL:
        return code_of(lack_memory(sizeof(Prepared), "a plan", &fault), &fault)
    cdef Status status = (
        read_layout(C, A, B, &prepared.layout, &fault) or hold_plans(prepared, &fault)
    )
    if status:
        api_plan_destroy(<tensorops_plan*>prepared)
    else:
        plan[0] = <tensorops_plan*>prepared
    return code_of(status, &fault)


cdef void api_plan_destroy(tensorops_plan* plan) noexcept nogil:
    cdef int bits
    if plan != NULL:
        for bits in range(1 + (ACCUMULATES | IMAGINARY)):
            drop_plan((<Prepared*>plan).held[bits])
        free(plan)


cdef inline bint lies_clear(const Prepared* prepared, const Pass* step, int which) noexcept nogil:
    """Whether an input lies wholly before or after C."""
    cdef Py_ssize_t distance = <Py_ssize_t>step.data[which] - <Py_ssize_t>step.data[OUT]
    return (
        prepared.layout.is_empty[which]
        or distance + prepared.spans[which].high <= prepared.spans[OUT].low
        or distance + prepared.spans[which].low >= prepared.spans[OUT].high
    )


cdef inline bint can_run_held(const Prepared* prepared, const Pass* step) noexcept nogil:
    """Whether a job would be just this pass."""
    cdef const Plan* plan = step.plan
    # A brief plan runs on one thread, whatever the settings have become.
    if plan == NULL or (
        plan.schedule.time >= BRIEF and plan.version != shared_read(&settings.version)
    ):
        return False
    return (
        lies_clear(prepared, step, IN_A) and lies_clear(prepared, step, IN_B)
        and step.data[IN_A] != step.data[IN_B] and not equals(step.alpha, 0)
        and not has_extreme_factors(<const Problem*>plan.key, step)
    )


cdef inline Status run_held(const Pass* step, Fault* fault) noexcept nogil:
    cdef const Plan* plan = step.plan
    cdef int blas_threads = plan.schedule.threads if plan.schedule.uses_blas else 0
    cdef Block block = Block(NULL, 0)
    cdef Status status = SUCCESS
    if plan.scratch_bytes and borrow_block(plan.scratch_bytes, &block, fault):
        return OUT_OF_MEMORY
    if blas_threads and not tensorops_hold_blas(blas_threads):
        status = lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    else:
        run_pass(step, block.memory, NULL)
        if blas_threads:
            tensorops_release_blas(blas_threads)
    if block.memory != NULL:
        return_block(block)
    return status


cdef int api_plan_execute(
    const tensorops_plan* plan, void* c, const void* a, const void* b, const double* alpha,
    const double* beta,
) noexcept nogil:
    cdef const Prepared* prepared = <const Prepared*>plan
    cdef Fault fault
    cdef Pass step
    if plan == NULL:
        return code_of(refuse_argument(&fault, "the plan is NULL"), &fault)
    step.data[IN_A], step.data[OUT] = <char*>a, <char*>c
    # Without B, the kernels still need a pointer to add offsets of 0 to.
    step.data[IN_B] = <char*>c if prepared.layout.is_empty[IN_B] else <char*>b
    if check_values(&prepared.layout, step.data, alpha, beta, &fault):
        return code_of(BAD_ARGUMENT, &fault)
    step.plan, step.slabs = prepared.held[factor_bits(alpha, beta)], NULL
    memcpy(step.alpha, alpha, sizeof(step.alpha))
    memcpy(step.beta, beta, sizeof(step.beta))
    if can_run_held(prepared, &step):
        return code_of(run_held(&step, &fault), &fault)
    return code_of(run_as_job(&prepared.layout, step.data, alpha, beta, &fault), &fault)
