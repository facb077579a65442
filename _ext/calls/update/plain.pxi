# An update of plain arrays: hand it to the core, or to the general path.

cdef extern from *:
    """
    static int raise_pending(void) { return -1; }
    """
    int raise_pending() except -1


# How an update ran.
cdef struct Outcome:
    const char* route
    int copied  # the inputs that were read from copies, as bits
    int copies  # at most so many, as both may be one array


cdef int raise_fault(str caller, Status status, Fault* fault) except -1:
    if status == core.INTERRUPTED:
        return raise_pending()  # what the signal handler raised
    kinds = {core.BAD_ARGUMENT: ValueError, core.OUT_OF_MEMORY: MemoryError}
    raise kinds.get(status, SystemError)(f"{caller}: {fault.message.decode()}")


cdef inline bint is_fast(const Problem* problem) noexcept:
    return OTHER_TYPE not in (problem.dtype[IN_A], problem.dtype[IN_B], problem.dtype[OUT])


cdef int update_arrays(
    str caller, const Names* names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta, Level watching,
) except -1:
    """`watching` is the innermost level, unless all have been told of the write already."""
    cdef Update update
    prepare(caller, names, C, A, B, signature, alpha, beta, &update)
    if watching is not None:
        announce_write(C, None)
    if is_tallied():
        return run_tallied(caller, &update, C, A, B, alpha, beta)
    if is_fast(&update.problem):
        return run_in_core(caller, &update, NULL)
    return run_general(caller, &update, C, A, B, as_scalar(alpha), as_scalar(beta), NULL)


cdef inline int run_in_core(str caller, Update* update, Outcome* outcome) except -1:
    """`outcome` is NULL, unless the update has terms and is being profiled."""
    cdef Job job
    cdef Fault fault
    cdef Status status = core.plan_job(update, &job, &fault)
    cdef bint brief = job.time < core.BRIEF
    cdef core.Interrupted interrupted = NULL
    if status == core.SUCCESS and outcome != NULL:
        outcome[0] = Outcome(core.summarise_job(&job).route, job.copied, job.copies)
    if status == core.SUCCESS and brief:
        status = core.run_job(&job, NULL, &fault)
    elif status == core.SUCCESS:
        if handles_signals():
            interrupted = handler_raised
        with nogil:
            status = core.run_job(&job, interrupted, &fault)
    core.end_job(&job)
    if status:
        raise_fault(caller, status, &fault)
    # For a series of updates that are each too short to look for signals.
    return 0 if brief else PyErr_CheckSignals()


cdef int reserve_update(
    str caller, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, const Signature* signature,
    object alpha, object beta,
) except -1:
    """Have the core make the plan and take the scratch of an update, without running it."""
    cdef Update update
    cdef Job job
    cdef Fault fault
    prepare(caller, &ABC, C, A, B, signature, alpha, beta, &update)
    if not is_fast(&update.problem):
        return 0
    cdef Status status = core.plan_job(&update, &job, &fault)
    status = status or core.take_memory(&job, &fault)
    core.end_job(&job)
    return raise_fault(caller, status, &fault) if status else 0


def labelled_plan(
    cnp.ndarray C not None, c, cnp.ndarray A not None, a, cnp.ndarray B=None, b=(), *,
    beta=0, bint conj_a=False, bint conj_b=False, backend=None, bint apart=True,
) -> dict:
    """How `labelled_update` would run. Addresses are looked at only if C may not lie `apart`."""
    cdef Signature signature
    cdef Update update
    cdef Job job
    cdef Fault fault
    cdef core.Summary summary
    read_signature("plan", c, a, b, conj_a, conj_b, True, backend, &signature)
    prepare("plan", &ABC, C, A, B, &signature, 1, beta, &update)
    if has_no_terms(&update.problem):
        return {"route": "scale", "packed": (), "scratch_bytes": 0}
    if not is_fast(&update.problem):
        return {"route": "general", "packed": (), "scratch_bytes": above.general.SCRATCH_BYTES}
    update.apart = apart
    cdef Status status = core.plan_job(&update, &job, &fault)
    if status == core.SUCCESS:
        summary = core.summarise_job(&job)
    core.end_job(&job)
    if status:
        raise_fault("plan", status, &fault)
    return {
        "route": summary.route.decode(),
        "strategy": STRATEGIES[summary.strategy] if summary.strategy >= 0 else "gate",
        "packed": tuple([name for i, name in enumerate("ABC") if summary.packed >> i & 1]),
        "scratch_bytes": job.scratch_bytes,
        "copied_bytes": job.copied_bytes,
        "threads": summary.threads,
        "tiles": summary.tiles,
        "parts": summary.parts,
        "seconds": 1e-9 * job.time,
    }
