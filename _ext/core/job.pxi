# From a described update to its passes over memory. All that can fail comes before the first write.

from libc.float cimport DBL_MAX, FLT_MAX, FLT_MIN
from libc.math cimport ceil, fabs

include "slabs.pxi"
include "gates.pxi"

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
    step.plan, step.is_borrowed, step.slabs = NULL, False, NULL
    step.data[IN_A], step.data[IN_B], step.data[OUT] = a, b, c
    memcpy(step.alpha, alpha, sizeof(step.alpha))
    memcpy(step.beta, beta, sizeof(step.beta))
    return step


cdef inline Status plan_pass(
    Job* job, Pass* step, Problem* problem, int bits, bint may_borrow, Fault* fault
) noexcept nogil:
    if has_extreme_factors(problem, step):
        return plan_widely(job, step, problem, fault)
    problem.factors = factor_bits(step.alpha, step.beta) | bits | ALONE * job.alone
    if step.data[IN_A] == step.data[IN_B] and problem.dtype[IN_B] != ABSENT:
        problem.factors |= TWINS
    cdef Status status = (
        borrow_plan(problem, step, fault) if may_borrow else find_plan(problem, &step.plan, fault)
    )
    if status == SUCCESS:
        job.scratch_bytes = max(job.scratch_bytes, step.plan.scratch_bytes)
        job.time += step.plan.schedule.time
        if step.plan.schedule.uses_blas:
            job.blas_threads = step.plan.schedule.threads
    return status


cdef Status plan_in_slabs(Job* job, Pass* step, Cutting* cutting, Fault* fault) noexcept nogil:
    cdef Status status = plan_slabs(cutting, step, job.alone, fault)
    cdef const Slabs* slabs = step.slabs
    if status == SUCCESS:
        job.scratch_bytes = max(job.scratch_bytes, slabs.threads * slabs.seat_bytes)
        job.time += slabs.time
        if slabs.uses_blas:
            job.blas_threads = slabs.threads * slabs.fills[0].plan.schedule.threads
    return status


cdef Status plan_widely(Job* job, Pass* step, const Problem* problem, Fault* fault) noexcept nogil:
    """In double precision. No input overlaps C, unless element by element."""
    cdef Cutting cutting
    start_cutting(problem, step, 0, &cutting)
    return plan_in_slabs(job, step, &cutting, fault)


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
    return plan_pass(job, step, &problem, REREAD, False, fault)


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
    return plan_pass(job, step, &problem, 0, False, fault)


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


cdef inline Pass* add_update(Job* job, const Update* update, const double* beta) noexcept nogil:
    cdef const Array* arrays = &update.arrays[0]
    # Without B, the kernels still need a pointer to add offsets of 0 to.
    cdef char* b = arrays[OUT if arrays[IN_B].dtype == ABSENT else IN_B].data
    return add_pass(job, arrays[IN_A].data, b, arrays[OUT].data, update.alpha, beta)


cdef bint are_small(const Update* update, int inputs) noexcept nogil:
    """Whether copies of these inputs would take no more than a slab for each thread."""
    cdef Machine machine = current_machine()
    cdef double size, total = 0
    cdef int i, which
    for which in range(OUT):
        size = update.arrays[which].itemsize * (inputs >> which & 1)
        for i in range(update.problem.rank):
            size *= update.problem.axes[i].extent if update.problem.axes[i].stride[which] else 1
        total += size
    return total <= machine.threads * machine.cache_bytes / 4


cdef bint can_cut(const Update* update, int inputs, Job* job) noexcept nogil:
    """Whether C has slabs of a bounded size, in none of which these inputs read another."""
    cdef Cutting cutting
    start_cutting(&update.problem, add_update(job, update, update.beta), inputs, &cutting)
    job.count -= 1
    return cutting.least_bytes <= MAX_SLAB_BYTES and cutting.least_bytes < cutting.all_bytes


cdef Status plan_cut(Update* update, int inputs, int copied, Job* job, Fault* fault) noexcept nogil:
    """In slabs, after copying those of the overlapping `inputs` whose bits `copied` has."""
    cdef Cutting cutting
    cdef Status status = plan_copies(update, copied, job, fault) if copied else SUCCESS
    if status:
        return status
    cdef Pass* step = add_update(job, update, update.beta)
    start_cutting(&update.problem, step, inputs & ~copied, &cutting)
    return plan_in_slabs(job, step, &cutting, fault)


cdef Status plan_overlapping(Update* update, int inputs, Job* job, Fault* fault) noexcept nogil:
    """These inputs share memory with C. Work on them directly, in slabs or on copies."""
    cdef Slabs* gate
    cdef int which, copied, mixed = inputs
    for which in range(OUT):
        gate = plan_gate(update, which, job.alone) if inputs >> which & 1 else NULL
        if gate != NULL:
            add_update(job, update, ZERO).slabs, job.time = gate, gate.time
            return SUCCESS
        if update.problem.backend != BLAS_BACKEND and is_elementwise(update, which):
            mixed &= ~(1 << which)
    if mixed and not are_small(update, mixed) and not has_repeats(&update.signature.labels[OUT]):
        # With no copy, or else with that of one small input, as in T ← T·T[0].
        for copied in range(AB_BITS if inputs == AB_BITS else 1):
            if are_small(update, copied) and can_cut(update, inputs & ~copied, job):
                return plan_cut(update, inputs, copied, job, fault)
    cdef Status status = plan_copies(update, mixed, job, fault) if mixed else SUCCESS
    if mixed == inputs:
        return status or plan_apart(update, 0, job, fault)
    # Our kernels read an element before they write it, whereas BLAS may begin by scaling C.
    update.problem.backend = NATIVE_BACKEND
    return status or plan_apart(update, REREAD, job, fault)


cdef inline Status plan_apart(Update* update, int bits, Job* job, Fault* fault) noexcept nogil:
    cdef const double* beta = update.beta
    cdef Status status = SUCCESS
    if has_repeats(&update.signature.labels[OUT]):
        status, beta = plan_scaling(update, job, fault), ONE  # β applies off the diagonal too
    if status:
        return status
    cdef Pass* step = add_update(job, update, beta)
    return plan_pass(job, step, &update.problem, bits, job.count == 1 and not job.alone, fault)


cdef inline Status plan_passes(Update* update, bint alone, Job* job, Fault* fault) noexcept nogil:
    job.count = job.copied = job.copied_bytes = job.scratch_bytes = job.blas_threads = 0
    job.time, job.block, job.alone = 0, Block(NULL, 0), alone
    if has_no_terms(&update.problem) or equals(update.alpha, 0):
        return SUCCESS if is_empty(&update.arrays[OUT]) else plan_scaling(update, job, fault)
    cdef int inputs = overlaps_target(update, IN_A) | overlaps_target(update, IN_B) << IN_B
    if inputs:
        return plan_overlapping(update, inputs, job, fault)
    return plan_apart(update, 0, job, fault)


cdef Status plan_job(Update* update, Job* job, Fault* fault) noexcept nogil:
    """`update` is described and of the fast types, and is used up. C must outlive the job."""
    return plan_passes(update, False, job, fault)


cdef Summary summarise_job(const Job* job) noexcept nogil:
    """The job has been planned, and its update has terms."""
    cdef const Pass* last = &job.passes[job.count - 1]
    if last.slabs != NULL and last.slabs.gate != NULL:
        return Summary("native", -1, 0, last.slabs.threads, last.slabs.sweeps.count, 1)
    cdef Summary summary = summarise(last.plan if last.slabs == NULL else last.slabs.fills[0].plan)
    if last.slabs != NULL:
        summary.tiles *= last.slabs.sweeps.count
        summary.threads *= last.slabs.threads
    return summary


cdef void place_copies(Job* job) noexcept nogil:
    """Turn offsets into addresses, in the passes that write the copies and that read them."""
    cdef Pass* last = &job.passes[job.count - 1]
    cdef int i
    for i in range(job.copies):
        job.passes[i].data[OUT] = job.block.memory + <size_t>job.passes[i].data[OUT]
    for i in range(OUT):
        if job.copied >> i & 1:
            last.data[i] = job.block.memory + <size_t>last.data[i]


cdef inline bint run_any_pass(
    const Pass* step, char* scratch, Interrupted interrupted
) noexcept nogil:
    if step.plan != NULL:
        return run_pass(step, scratch, interrupted)
    if step.slabs != NULL:
        return run_slabs(step, scratch, interrupted)
    clear_array(step.cleared)
    return True


cdef inline void end_pass(Pass* step) noexcept nogil:
    if step.slabs != NULL:
        clear_slabs(step.slabs)
        free(step.slabs)
    elif not step.is_borrowed:
        drop_plan(step.plan)


cdef Status take_memory(Job* job, Fault* fault) noexcept nogil:
    cdef Py_ssize_t size = job.copied_bytes + job.scratch_bytes
    return borrow_block(size, &job.block, fault) if size else SUCCESS


cdef Status run_job(Job* job, Interrupted interrupted, Fault* fault) noexcept nogil:
    """`interrupted` may be NULL. After any other failure than INTERRUPTED, nothing is written."""
    cdef Status status = SUCCESS
    cdef char* scratch = NULL
    cdef int i
    if take_memory(job, fault):
        return OUT_OF_MEMORY
    if job.block.memory != NULL:
        scratch = job.block.memory + job.copied_bytes
        if job.copied:
            place_copies(job)
    if job.blas_threads and not tensorops_hold_blas(job.blas_threads):
        return lack_memory(BLAS_BUFFER_MIB << 20, "BLAS to work in", fault)
    for i in range(job.count):
        if not run_any_pass(&job.passes[i], scratch, interrupted):
            status = INTERRUPTED
            break
    if job.blas_threads:
        tensorops_release_blas(job.blas_threads)
    return status


cdef void end_job(Job* job) noexcept nogil:
    cdef int i
    for i in range(job.count):
        end_pass(&job.passes[i])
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
