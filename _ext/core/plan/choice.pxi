# Choose how to run a problem: a pure function of its axes and types, and of the machine.


# Too large for the stack of a small thread.
cdef struct Choice:
    Problem problem  # simplified
    Survey surveys[2]
    Draft draft    # points into `surveys`
    int strategy   # an index into STRATEGIES
    double time    # estimated, on one thread
    Stages stages  # room to design a tile in


cdef enum:
    MAX_STRATEGIES = 32 * METHODS

cdef double SHORT_CALL = 2000  # nanoseconds
cdef double SMALL_GAIN = 50

cdef Strategy strategies[MAX_STRATEGIES]
cdef int strategy_count = 0


cdef void list_strategies() noexcept nogil:
    """Fill the table, with the fewest buffers first: of two equal estimates, the earlier wins."""
    cdef int buffers, packed, method
    for buffers in range(4):
        for packed in range(8):
            if (packed & 1) + (packed >> 1 & 1) + (packed >> 2) == buffers:
                for method in range(METHODS):
                    add_strategies(method, packed)


cdef void add_strategies(int method, int packed) noexcept nogil:
    global strategy_count
    cdef const Traits* traits = &TRAITS[method]
    cdef int swap, stream
    if traits.method == NULL or packed & ~traits.packs:
        return
    for swap in range(1 + traits.swaps):
        for stream in range(1 + (traits.streams and (packed & C_BIT != 0 or method == COPY))):
            strategies[strategy_count] = Strategy(method, swap, packed, stream)
            strategy_count += 1


cdef bint suits(const Problem* problem, const Survey* survey, Strategy strategy) noexcept nogil:
    cdef int method = strategy.method
    if strategy.stream and not (
        survey.machine.variant.streams and not problem.factors & ACCUMULATES
        and survey.dtype[OUT] == survey.product and not survey.is_symmetric
    ):
        return False
    if TRAITS[method].multiplies != (problem.dtype[IN_B] != ABSENT):
        return False
    if not TRAITS[method].multiplies:
        return TRAITS[method].sums == (survey.volume[A_BIT] > 1)
    return problem.backend != (NATIVE_BACKEND if method == BLAS else BLAS_BACKEND)


cdef bint is_promising(const Survey* survey, Strategy strategy, double best) noexcept nogil:
    """Whether a strategy may gain enough to be worth drafting, which a first call waits for."""
    cdef double cache = survey.machine.cache_bytes
    cdef bint small_a = survey.bytes[IN_A] < cache / 64
    if strategy.stream and survey.bytes[OUT] < 4 * cache:
        return False
    if strategy.method == MATRIX and strategy.packed >> IN_A & 1 and small_a:
        return False
    if strategy.method == BLAS and strategy.packed and best < SHORT_CALL:
        return False
    return least_time(survey, strategy) + SMALL_GAIN < best


cdef void consider(const Problem* problem, int index, bint forced, Choice* choice) noexcept nogil:
    """Make a strategy the choice, if it applies and beats the present one."""
    cdef Strategy strategy = strategies[index]
    cdef const Survey* survey = &choice.surveys[strategy.swap]
    cdef Draft draft
    if not suits(problem, survey, strategy):
        return
    cdef int required = required_packs(survey, strategy.method)
    if strategy.packed & required and not forced:
        return  # the same as one before it
    if not forced and not is_promising(survey, strategy, choice.time):
        return
    strategy.packed |= required
    if not start_draft(survey, strategy, &draft):
        return
    fit_tile(&draft)
    order_sweep(&draft)
    if not design_stages(&draft, draft.tile, &choice.stages):
        return
    cdef double time = total_time(&draft, &choice.stages)
    if time < choice.time:
        choice.draft, choice.strategy, choice.time = draft, index, time


cdef void survey_both_ways(
    const Machine* machine, const Problem* problem, Choice* choice
) noexcept nogil:
    make_survey(machine, problem, False, &choice.surveys[0])
    make_survey(machine, problem, problem.dtype[IN_B] != ABSENT, &choice.surveys[1])


cdef void estimate_all(const Machine* machine, Choice* choice, double* times) noexcept nogil:
    """Each strategy's time for `choice.problem`, which is infinite if it does not apply."""
    cdef int index
    survey_both_ways(machine, &choice.problem, choice)
    for index in range(strategy_count):
        choice.time = INFINITY
        consider(&choice.problem, index, False, choice)
        times[index] = choice.time


cdef void choose(const Machine* machine, const Problem* problem, Choice* choice) noexcept nogil:
    """`problem` is simplified, and each axis moves some array. Some strategy always applies."""
    cdef int index
    survey_both_ways(machine, problem, choice)
    choice.time = INFINITY
    if machine.strategy >= 0:
        consider(problem, machine.strategy, True, choice)
    if choice.time == INFINITY:
        for index in range(strategy_count):
            consider(problem, index, False, choice)
