# Autotuning: a problem's first calls take turns among a few plans, and the fastest is kept.

cdef extern from *:
    """
    static _Thread_local int tuning_is_suspended;
    """
    bint tuning_is_suspended

cdef enum:
    MAX_RIVALS = 3
    TRIALS = 2  # for each plan, since any one call may meet cold caches and fresh pages

cdef double RIVAL_REACH = 1.6  # times the lowest estimate
cdef double CLEAR_WIN = 0.97   # of the time to beat; less would be noise


cdef bint is_worth_tuning(const Machine* machine, const Plan* plan) noexcept nogil:
    """The clock cannot tell brief plans apart."""
    return machine.autotune and machine.strategy < 0 and plan.schedule.time >= BRIEF


cdef void add_rivals(const Machine* machine, const Problem* problem, Plan* plan) noexcept nogil:
    """Chain the next best plans to one that no other thread has yet. Lacking memory, fewer."""
    cdef Choice* choice = <Choice*>malloc(sizeof(Choice))
    cdef double times[MAX_STRATEGIES]
    cdef Py_ssize_t shift[3]
    if choice == NULL:
        return
    memcpy(&choice.problem, problem, problem_bytes(problem))
    make_plain(&choice.problem, shift)
    estimate_all(machine, choice, times)
    free(choice)

    cdef Machine insisting = machine[0]
    cdef Plan* last = plan
    cdef Fault ignored
    cdef double reach = RIVAL_REACH * times[lowest(times)]
    for _ in range(MAX_RIVALS):
        times[plan.strategy] = INFINITY
        insisting.strategy = lowest(times)
        if times[insisting.strategy] > reach or make_plan(
            &insisting, problem, &last.rival, &ignored
        ):
            return
        times[insisting.strategy] = INFINITY
        last = last.rival
        plan.size += last.size
        plan.trials_left = last.trials_left = TRIALS
        plan.least_seconds = last.least_seconds = INFINITY


cdef int lowest(const double* times) noexcept nogil:
    cdef int index, best = 0
    for index in range(strategy_count):
        if times[index] < times[best]:
            best = index
    return best


cdef Plan* next_in_turn(Plan* plan) noexcept nogil:
    """The one that is owed most trials, or else the fastest. Call it under the shared lock."""
    cdef Plan* owed = plan
    cdef Plan* fastest = plan
    while plan != NULL:
        if plan.trials_left > owed.trials_left:
            owed = plan
        if plan.least_seconds < CLEAR_WIN * fastest.least_seconds:
            fastest = plan
        plan = plan.rival
    return owed if owed.trials_left else fastest


cdef void record_trial(Plan* plan, double seconds) noexcept nogil:
    lock_shared()
    if plan.trials_left:
        shared_add(&plan.trials_left, -1)
        plan.least_seconds = min(plan.least_seconds, seconds)
    unlock_shared()


cdef Status find_tuned_plan(const Problem* problem, Plan** found, Fault* fault) noexcept nogil:
    """Like `find_plan`, but with autotuning it gives the plan on trial, and in the end the best."""
    cdef Status status = find_plan(problem, found, fault)
    cdef Plan* first = found[0]
    if status == SUCCESS and first.rival != NULL and not tuning_is_suspended:
        lock_shared()
        found[0] = next_in_turn(first)
        unlock_shared()
        keep_plan(found[0])
        drop_plan(first)
    return status
