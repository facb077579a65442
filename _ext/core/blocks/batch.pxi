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
    TERMS_PER_CHORE = 128
    SMALLS_PER_POLL = 64  # looking at the clock takes a tenth of a small product's time


# Terms are numbered as `Blocks.notes` are.
cdef struct Term:
    Job* job         # NULL for a small product
    Py_ssize_t next  # of the same output
    double time


cdef struct Output:
    Py_ssize_t first, last  # terms
    double time
    bint is_shared  # the caller does it first, with all threads on each large product


cdef struct Batch:
    Run run  # for its flag and for `poll`, which is given this struct
    const Blocks* blocks
    Machine machine
    Block tables  # the memory of the next four
    Term* terms
    Output* outputs
    Py_ssize_t* starts  # the first output of each task, and then the end
    char* smalls        # room for a `Small` for each row
    Py_ssize_t small_bytes
    Py_ssize_t tasks
    double time         # of the outputs that are not shared
    int threads, blas_threads
    Py_ssize_t seat_bytes, shared_bytes  # of scratch
    Py_ssize_t failures  # in planning; the next two are of one of them
    Status status
    Fault fault


cdef inline Small* small_at(const Batch* batch, Py_ssize_t row) noexcept nogil:
    return <Small*>(batch.smalls + row * batch.small_bytes)


cdef inline const double* beta_of(const Batch* batch, Py_ssize_t row) noexcept nogil:
    if batch.outputs[block_index(batch.blocks, row, OUT)].first == row:
        return &batch.blocks.beta[0]
    return &ONE[0]


cdef inline Status describe_term(
    const Batch* batch, Py_ssize_t row, Update* update, Squeezed* squeezed, Fault* fault
) noexcept nogil:
    cdef const Blocks* blocks = batch.blocks
    memcpy(update.alpha, blocks.alpha + row * blocks.alpha_step, sizeof(update.alpha))
    memcpy(update.beta, beta_of(batch, row), sizeof(update.beta))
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


cdef inline void append_term(Batch* batch, Py_ssize_t c, Py_ssize_t index) noexcept nogil:
    cdef Output* output = &batch.outputs[c]
    if output.first == NO_TERM:
        output.first = index
    else:
        batch.terms[output.last].next = index
    output.last, batch.terms[index].next = index, NO_TERM


cdef void list_terms(Batch* batch) noexcept nogil:
    """An output that no row names has a term that only scales it."""
    cdef const Blocks* blocks = batch.blocks
    cdef Py_ssize_t i
    for i in range(blocks.outputs):
        batch.outputs[i].first = NO_TERM
    for i in range(blocks.rows):
        append_term(batch, block_index(blocks, i, OUT), i)
    for i in range(0 if equals(blocks.beta, 1) else blocks.outputs):
        if batch.outputs[i].first == NO_TERM and blocks.arrays[OUT][i].dtype != ABSENT:
            append_term(batch, i, blocks.rows + i)


cdef inline Status plan_alone(Batch* batch, Py_ssize_t index, Fault* fault) noexcept nogil:
    """Design a term as a small product, or else give it a job for one thread."""
    cdef Term* term = &batch.terms[index]
    cdef Update update
    cdef Squeezed squeezed
    if index < batch.blocks.rows:
        if describe_term(batch, index, &update, &squeezed, fault):
            return BAD_ARGUMENT
        if may_be_small(&update):
            design_small(&update, small_at(batch, index))
            term.time = SMALL_TIME + VECTOR_TIME * measure_small(
                batch.machine.variant, small_at(batch, index)
            )
            if term.time < INFINITY:
                return SUCCESS
    elif batch.outputs[index - batch.blocks.rows].first != index:
        return SUCCESS
    cdef Status status = plan_term(batch, index, True, fault)
    term.time = 0 if status else term.job.time
    return status


cdef void do_planning_chore(void* argument, Py_ssize_t chore) noexcept nogil:
    """The first is the search for overlap, and each of the others plans a stretch of terms."""
    cdef Batch* batch = <Batch*>argument
    cdef Py_ssize_t index, count = batch.blocks.rows + batch.blocks.outputs
    cdef Status status = SUCCESS
    cdef Fault fault
    if chore == 0:
        status = search_crowd(batch.blocks.crowd, &fault)
    else:
        for index in range((chore - 1) * TERMS_PER_CHORE, min(chore * TERMS_PER_CHORE, count)):
            status = status or plan_alone(batch, index, &fault)
    if status and shared_add(&batch.failures, 1) == 1:
        batch.status, batch.fault = status, fault


cdef inline Py_ssize_t output_of(const Batch* batch, Py_ssize_t index) noexcept nogil:
    cdef const Blocks* blocks = batch.blocks
    return block_index(blocks, index, OUT) if index < blocks.rows else index - blocks.rows


cdef Status plan_terms(Batch* batch, Fault* fault) noexcept nogil:
    cdef Py_ssize_t index, count = batch.blocks.rows + batch.blocks.outputs
    list_terms(batch)
    share_chores(
        do_planning_chore, batch, 1 + ceil_div(count, TERMS_PER_CHORE),
        1e-9 * SMALL_TIME * batch.blocks.rows,
    )
    if batch.failures:
        if check_rows(batch.blocks, fault):  # which names the first bad row
            return BAD_ARGUMENT
        fault[0] = batch.fault
        return batch.status
    for index in range(count):
        batch.outputs[output_of(batch, index)].time += batch.terms[index].time
        batch.time += batch.terms[index].time
    return SUCCESS


cdef Status share_large_terms(Batch* batch, Fault* fault) noexcept nogil:
    """Plan again, for all threads, what would keep the others waiting. Then count the scratch."""
    cdef double fair = batch.time / (4 * batch.machine.threads) * (not batch.blocks.crowd.has_clash)
    cdef Py_ssize_t index
    cdef Output* output
    cdef const Job* job
    for index in range(batch.blocks.rows + batch.blocks.outputs):
        job = batch.terms[index].job
        if job == NULL:
            continue
        output = &batch.outputs[output_of(batch, index)]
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
    cdef int most = 1 if batch.blocks.crowd.has_clash else batch.machine.threads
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


cdef inline const Small* small_after(
    const Batch* batch, Py_ssize_t row, Py_ssize_t end
) noexcept nogil:
    """The next term before the output `end`, if that is a small product."""
    cdef Py_ssize_t index = batch.terms[row].next, c = block_index(batch.blocks, row, OUT) + 1
    if index == NO_TERM and c < end:
        index = batch.outputs[c].first
    return NULL if index == NO_TERM or batch.terms[index].job != NULL else small_at(batch, index)


cdef inline void run_term(
    Batch* batch, Py_ssize_t index, Py_ssize_t end, int seat, Py_ssize_t* done
) noexcept nogil:
    cdef char* scratch = batch.run.scratch + seat * batch.seat_bytes
    cdef const Job* job = batch.terms[index].job
    cdef Interrupted interrupted = NULL if seat else batch.run.interrupted
    cdef bint was_finished = True
    cdef int i
    if job == NULL:
        run_small(
            batch.machine.variant, small_at(batch, index),
            batch.blocks.alpha + index * batch.blocks.alpha_step, beta_of(batch, index), scratch,
            small_after(batch, index, end),
        )
    else:
        for i in range(job.count):
            was_finished = was_finished and run_any_pass(&job.passes[i], scratch, interrupted)
    done[0] += 1
    if job != NULL or done[0] % SMALLS_PER_POLL == 0:
        note_progress(&batch.run, seat, was_finished)


cdef const char* route_of_term(const Term* term) noexcept nogil:
    if term.job == NULL:
        return "native"
    if term.job.count == 0:
        return "scale"
    cdef const Pass* last = &term.job.passes[term.job.count - 1]
    if last.plan == NULL and last.slabs == NULL or last.data[IN_A] == last.data[OUT]:
        return "scale"
    return summarise_job(term.job).route


cdef void run_outputs(
    Batch* batch, Py_ssize_t start, Py_ssize_t end, bint shared, int seat
) noexcept nogil:
    """Those in a range that are `shared`, or those that are not."""
    cdef Note* notes = batch.blocks.notes
    cdef Py_ssize_t c, index, done = 0
    cdef double began
    for c in range(start, end):
        index = batch.outputs[c].first if batch.outputs[c].is_shared == shared else NO_TERM
        while index != NO_TERM and not shared_read(&batch.run.stopped):
            began = 0 if notes == NULL else tensorops_clock()
            run_term(batch, index, end, seat, &done)
            if notes != NULL:
                notes[index] = Note(route_of_term(&batch.terms[index]), tensorops_clock() - began)
            index = batch.terms[index].next


cdef void work_on_outputs(void* argument, Seat* seat) noexcept nogil:
    cdef Batch* batch = <Batch*>argument
    cdef Py_ssize_t task
    while claim_task(seat, &task):
        run_outputs(batch, batch.starts[task], batch.starts[task + 1], False, seat.number)


cdef Status run_batch(Batch* batch, Interrupted interrupted, Fault* fault) noexcept nogil:
    """No input overlaps an output. Outputs that overlap are done one at a time, and β is then 1."""
    cdef Block block
    if borrow_block(max(batch.threads * batch.seat_bytes, batch.shared_bytes), &block, fault):
        return OUT_OF_MEMORY
    if batch.blas_threads and not tensorops_hold_blas(batch.blas_threads):
        return_block(block)
        return lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    start_run(&batch.run, block.memory, interrupted, INFINITY)
    run_outputs(batch, 0, batch.blocks.outputs, True, 0)
    tensorops_pool_run(batch.threads, batch.tasks, 1e-9 * batch.time, work_on_outputs, poll, batch)
    if batch.blas_threads:
        tensorops_release_blas(batch.blas_threads)
    return_block(block)
    return INTERRUPTED if batch.run.stopped else SUCCESS


cdef int count_labels(const Signature* signature) noexcept nogil:
    """Or more. They are numbered from 0."""
    cdef int which, i, count = 0
    for which in range(3):
        for i in range(signature.labels[which].count):
            count = max(count, signature.labels[which].at[i] + 1)
    return count


cdef Status start_batch(const Blocks* blocks, Batch* batch, Fault* fault) noexcept nogil:
    cdef Py_ssize_t outputs = blocks.outputs, terms = blocks.rows + outputs
    cdef size_t size = (
        terms * sizeof(Term) + outputs * sizeof(Output) + (outputs + 1) * sizeof(Py_ssize_t)
    )
    batch.blocks, batch.machine, batch.seat_bytes = blocks, current_machine(), SMALL_SCRATCH
    batch.small_bytes = sizeof(Small) + max(count_labels(blocks.signature) - 1, 0) * sizeof(Axis)
    if borrow_block(size + blocks.rows * batch.small_bytes, &batch.tables, fault):
        return OUT_OF_MEMORY
    batch.terms = <Term*>memset(batch.tables.memory, 0, size)
    batch.outputs = <Output*>(batch.terms + terms)
    batch.starts = <Py_ssize_t*>(batch.outputs + outputs)
    batch.smalls = <char*>batch.terms + size
    return SUCCESS


cdef Status plan_batch(const Blocks* blocks, Batch** made, Fault* fault) noexcept nogil:
    """The blocks are of the fast types. Their crowd is searched meanwhile."""
    cdef Batch* batch = <Batch*>calloc(1, sizeof(Batch))
    made[0] = batch
    if batch == NULL:
        return lack_memory(sizeof(Batch), "a plan", fault)
    cdef Status status = (
        start_batch(blocks, batch, fault) or plan_terms(batch, fault)
        or share_large_terms(batch, fault)
    )
    if status == SUCCESS:
        divide_outputs(batch)
    return status


cdef void end_batch(Batch* batch) noexcept nogil:
    cdef Py_ssize_t i
    if batch != NULL and batch.terms != NULL:
        for i in range(batch.blocks.rows + batch.blocks.outputs):
            if batch.terms[i].job != NULL:
                end_job(batch.terms[i].job)
                free(batch.terms[i].job)
        return_unless_large(batch.tables)
    free(batch)
