# Plan and run a table of products. All that can fail comes before the first write.
#
# One thread adds all the terms of an output, in the table's order and by plans that were made for
# one thread. So the bits do not depend on the number of threads, unless a product is so large that
# they share it.

include "crowd.pxi"
include "small.pxi"
include "rows.pxi"

# Nanoseconds.
cdef double SMALL_TIME = 150, VECTOR_TIME = 0.3  # for a small product, and each step of its work
cdef double WORTH_SHARING = 1e5  # a product, if its output would keep other threads waiting
cdef double ALWAYS_SHARED = 5e7  # a product, since a helper cannot be interrupted within one

cdef enum:
    NO_TERM = -1
    TASKS_PER_THREAD = 16


# Terms are numbered as `Blocks.notes` are.
cdef struct Term:
    Job* job         # NULL for a small product
    Py_ssize_t next  # of the same output


cdef struct Output:
    Py_ssize_t first, last  # terms
    double time
    bint is_shared  # the caller does it first, with all threads on each large product


cdef struct Batch:
    Run run  # for its counters and for `poll`, which is given this struct
    const Blocks* blocks
    Machine machine
    Term* terms
    Output* outputs
    Py_ssize_t* starts  # the first output of each task, and then the end
    Py_ssize_t tasks
    double time         # of the outputs that are not shared
    int threads, blas_threads
    Py_ssize_t seat_bytes, shared_bytes  # of scratch


cdef inline Status describe_term(
    const Batch* batch, Py_ssize_t row, Update* update, Squeezed* squeezed, Fault* fault
) noexcept nogil:
    cdef const Blocks* blocks = batch.blocks
    cdef const double* beta = ONE
    if batch.outputs[block_index(blocks, row, OUT)].first == row:
        beta = &blocks.beta[0]
    memcpy(update.alpha, blocks.alpha + row * blocks.alpha_step, sizeof(update.alpha))
    memcpy(update.beta, beta, sizeof(update.beta))
    if describe_row(blocks, row, update, squeezed, &PLAIN_NAMES, fault):
        return refuse_row(blocks, row, fault)
    return SUCCESS


cdef inline bint may_be_small(const Update* update) noexcept nogil:
    cdef const Problem* problem = &update.problem
    cdef int dtype = problem.dtype[OUT]
    cdef Pass factors
    if problem.dtype[IN_A] != dtype or problem.dtype[IN_B] != dtype or equals(update.alpha, 0):
        return False
    if factor_bits(update.alpha, update.beta) & IMAGINARY and not is_complex(dtype):
        return False
    memcpy(factors.alpha, update.alpha, sizeof(update.alpha))
    memcpy(factors.beta, update.beta, sizeof(update.beta))
    return not (
        has_no_terms(problem) or has_repeats(&update.signature.labels[OUT])
        or has_extreme_factors(problem, &factors)
    )


cdef Status plan_term(Batch* batch, Py_ssize_t index, bint alone, Fault* fault) noexcept nogil:
    """Give a term a job, in place of any that it has."""
    cdef const Blocks* blocks = batch.blocks
    cdef Term* term = &batch.terms[index]
    cdef Update update
    cdef Squeezed squeezed
    cdef Py_ssize_t c = index - blocks.rows
    cdef int i
    if c < 0:
        c = block_index(blocks, index, OUT)
        describe_term(batch, index, &update, &squeezed, fault)
    else:
        update.arrays[OUT], update.problem.rank = blocks.arrays[OUT][c], 0
        memcpy(update.alpha, ZERO, sizeof(update.alpha))
        memcpy(update.beta, blocks.beta, sizeof(update.beta))
    if term.job != NULL:
        end_job(term.job)
    else:
        term.job = <Job*>malloc(sizeof(Job))
        if term.job == NULL:
            return lack_memory(sizeof(Job), "a plan", fault)
    cdef Status status = plan_passes(&update, alone, term.job, fault)
    for i in range(term.job.count):  # they must outlive the update, and the next plan
        term.job.passes[i].cleared = &blocks.arrays[OUT][c]
        if term.job.passes[i].is_borrowed:
            keep_plan(term.job.passes[i].plan)
            term.job.passes[i].is_borrowed = False
    return status


cdef inline void append_term(Batch* batch, Output* output, Py_ssize_t index) noexcept nogil:
    if output.first == NO_TERM:
        output.first = index
    else:
        batch.terms[output.last].next = index
    output.last, batch.terms[index].next = index, NO_TERM


cdef inline Status plan_row(Batch* batch, Py_ssize_t row, Fault* fault) noexcept nogil:
    cdef Output* output = &batch.outputs[block_index(batch.blocks, row, OUT)]
    cdef Update update
    cdef Squeezed squeezed
    cdef Small small
    append_term(batch, output, row)
    if describe_term(batch, row, &update, &squeezed, fault):
        return BAD_ARGUMENT
    if may_be_small(&update):
        design_small(batch.machine.variant, &update.problem, &small)
        if fits_small(&update.problem, &small):
            output.time += SMALL_TIME + VECTOR_TIME * small.work
            return SUCCESS
    cdef Status status = plan_term(batch, row, True, fault)
    if status == SUCCESS:
        output.time += batch.terms[row].job.time
    return status


cdef Status plan_outputs(Batch* batch, Fault* fault) noexcept nogil:
    """Each for one thread. An output that no row names has a term that only scales it."""
    cdef const Blocks* blocks = batch.blocks
    cdef Output* output
    cdef Status status = SUCCESS
    cdef Py_ssize_t i
    for i in range(blocks.outputs):
        batch.outputs[i].first = NO_TERM
    for i in range(blocks.rows):
        status = status or plan_row(batch, i, fault)
    for i in range(blocks.outputs):
        output = &batch.outputs[i]
        if status == SUCCESS and output.first == NO_TERM:
            if blocks.arrays[OUT][i].dtype != ABSENT and not equals(blocks.beta, 1):
                append_term(batch, output, blocks.rows + i)
                status = plan_term(batch, blocks.rows + i, True, fault)
                output.time = 0 if status else batch.terms[blocks.rows + i].job.time
        batch.time += output.time
    return status


cdef Status share_large_terms(Batch* batch, Fault* fault) noexcept nogil:
    """Plan again, for all threads, what would keep the others waiting. Then count the scratch."""
    cdef double fair = 0 if batch.blocks.in_order else batch.time / (4 * batch.machine.threads)
    cdef Py_ssize_t index, c, rows = batch.blocks.rows
    cdef Output* output
    cdef const Job* job
    for index in range(rows + batch.blocks.outputs):
        job = batch.terms[index].job
        if job == NULL:
            continue
        c = block_index(batch.blocks, index, OUT) if index < rows else index - rows
        output = &batch.outputs[c]
        if batch.machine.threads > 1 and job.time > (
            WORTH_SHARING if output.time > fair else ALWAYS_SHARED
        ):
            output.is_shared = True
            if plan_term(batch, index, False, fault):
                return OUT_OF_MEMORY
            batch.shared_bytes = max(batch.shared_bytes, job.scratch_bytes)
        else:
            batch.seat_bytes = max(batch.seat_bytes, job.scratch_bytes)
        batch.blas_threads = max(batch.blas_threads, job.blas_threads)
    batch.seat_bytes = ceil_div(batch.seat_bytes, CACHE_LINE) * CACHE_LINE
    return SUCCESS


cdef void divide_outputs(Batch* batch) noexcept nogil:
    """A task is a stretch of outputs, so that threads seldom write to one cache line."""
    cdef Py_ssize_t c, count = batch.blocks.outputs
    cdef int most = 1 if batch.blocks.in_order else batch.machine.threads
    batch.time = 0
    for c in range(count):
        batch.time += 0 if batch.outputs[c].is_shared else batch.outputs[c].time
    if batch.machine.eager:
        batch.time = max(batch.time, EAGER_TIME)
    if batch.blas_threads:
        most = min(most, batch.machine.blas_callers)
    cdef double wanted = 0 if batch.machine.eager else batch.time / TASKS_PER_THREAD / most
    cdef double taken = 0
    for c in range(count):
        taken += 0 if batch.outputs[c].is_shared else batch.outputs[c].time
        if taken > wanted or c == count - 1:
            batch.tasks += 1
            batch.starts[batch.tasks], taken = c + 1, 0
    batch.threads = <int>max(1.0, min(batch.time / TIME_PER_THREAD, min(batch.tasks, most)))
    if batch.blas_threads:
        batch.blas_threads = max(batch.blas_threads, batch.threads)


cdef inline bint run_term(Batch* batch, Py_ssize_t index, int seat) noexcept nogil:
    """False if it was interrupted."""
    cdef char* scratch = batch.run.scratch + seat * batch.seat_bytes
    cdef const Job* job = batch.terms[index].job
    cdef Update update
    cdef Squeezed squeezed
    cdef Fault ignored  # it has been described before
    cdef int i
    if job == NULL:
        describe_term(batch, index, &update, &squeezed, &ignored)
        run_small(batch.machine.variant, &update, scratch)
        return True
    for i in range(job.count):
        if not run_any_pass(&job.passes[i], scratch, NULL if seat else batch.run.interrupted):
            return False
    return True


cdef const char* route_of_term(const Term* term) noexcept nogil:
    if term.job == NULL:
        return "native"
    if term.job.count == 0:
        return "scale"
    cdef const Pass* last = &term.job.passes[term.job.count - 1]
    if last.plan == NULL and last.slabs == NULL or last.data[IN_A] == last.data[OUT]:
        return "scale"
    return summarise_job(term.job).route


cdef void run_output(Batch* batch, Py_ssize_t c, int seat) noexcept nogil:
    cdef Note* notes = batch.blocks.notes
    cdef Py_ssize_t index = batch.outputs[c].first
    cdef double start
    while index != NO_TERM and not shared_read(&batch.run.stopped):
        start = 0 if notes == NULL else tensorops_clock()
        note_progress(&batch.run, seat, run_term(batch, index, seat))
        if notes != NULL:
            notes[index] = Note(route_of_term(&batch.terms[index]), tensorops_clock() - start)
        index = batch.terms[index].next


cdef void work_on_outputs(void* argument, int seat) noexcept nogil:
    cdef Batch* batch = <Batch*>argument
    cdef Py_ssize_t c, task = shared_increment(&batch.run.next_task)
    while task < batch.tasks:
        for c in range(batch.starts[task], batch.starts[task + 1]):
            if not batch.outputs[c].is_shared:
                run_output(batch, c, seat)
        task = shared_increment(&batch.run.next_task)


cdef Status run_batch(Batch* batch, Interrupted interrupted, Fault* fault) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t c
    if borrow_block(max(batch.threads * batch.seat_bytes, batch.shared_bytes), &block, fault):
        return OUT_OF_MEMORY
    if batch.blas_threads and not tensorops_hold_blas(batch.blas_threads):
        return_block(block)
        return lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    start_run(&batch.run, block.memory, interrupted, INFINITY)
    for c in range(batch.blocks.outputs):
        if batch.outputs[c].is_shared:
            run_output(batch, c, 0)
    tensorops_pool_run(batch.threads - 1, 1e-9 * batch.time, work_on_outputs, poll, batch)
    if batch.blas_threads:
        tensorops_release_blas(batch.blas_threads)
    return_block(block)
    return INTERRUPTED if batch.run.stopped else SUCCESS


cdef Status run_blocks(const Blocks* blocks, Interrupted interrupted, Fault* fault) noexcept nogil:
    """The blocks are of the fast types, and no input overlaps an output."""
    cdef Py_ssize_t i, outputs = blocks.outputs, terms = blocks.rows + outputs
    cdef size_t size = (
        terms * sizeof(Term) + outputs * sizeof(Output) + (outputs + 1) * sizeof(Py_ssize_t)
    )
    cdef Batch batch
    memset(&batch, 0, sizeof(Batch))
    batch.blocks, batch.machine, batch.seat_bytes = blocks, current_machine(), SMALL_SCRATCH
    batch.terms = <Term*>calloc(1, size)
    if batch.terms == NULL:
        return lack_memory(size, "a plan", fault)
    batch.outputs = <Output*>(batch.terms + terms)
    batch.starts = <Py_ssize_t*>(batch.outputs + outputs)
    cdef Status status = plan_outputs(&batch, fault) or share_large_terms(&batch, fault)
    if status == SUCCESS:
        divide_outputs(&batch)
        status = run_batch(&batch, interrupted, fault)
    for i in range(terms):
        if batch.terms[i].job != NULL:
            end_job(batch.terms[i].job)
            free(batch.terms[i].job)
    free(batch.terms)
    return status
