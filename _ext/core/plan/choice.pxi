# Choose how to run a problem: a pure function of its axes and types, and of the machine.


# Too large for the stack of a small thread.
cdef struct Choice:
    Problem problem  # simplified
    Survey surveys[2]
    Draft draft    # points into `surveys`
    int strategy   # an index into STRATEGIES
    double time    # estimated, on one thread
    double to_beat  # what another strategy's estimate must be under
    bint is_gemm   # the arrays are three matrices as they lie
    Stages stages  # room to design a tile in


cdef enum:
    MAX_STRATEGIES = 64

cdef double SHORT_CALL = 2000  # nanoseconds
cdef double SMALL_GAIN = 50
cdef double GEMM_MARGIN = 0.95  # a plain GEMM is level with NumPy, so only a clear gain beats it

cdef Strategy strategies[MAX_STRATEGIES]  # from planning.py
cdef int strategy_count = 0


cdef const Survey* survey_for(const Choice* choice, Strategy strategy) noexcept nogil:
    """The problem with its inputs in the parts that the strategy gives them."""
    cdef const Survey* given = &choice.surveys[0]
    cdef const AxisOrder* order = &given.order[OUT]
    cdef bint swap = given.bytes[IN_A] < given.bytes[IN_B]
    cdef int i
    for i in range(order.count if strategy.method in (BLAS, MATRIX) else 0):
        if given.group[order.at[i]] != BATCH:
            swap = given.group[order.at[i]] == ROWS
            break
    if strategy.method == BLAS and is_complex(given.dtype[IN_A]) != is_complex(given.dtype[IN_B]):
        swap = is_complex(given.dtype[IN_A])  # a real A halves the work
    return &choice.surveys[swap != strategy.swap]


cdef bint suits(const Problem* problem, const Survey* survey, Strategy strategy) noexcept nogil:
    cdef int method = strategy.method
    if strategy.stream and not (
        method == COPY and survey.machine.processor.streams and not problem.factors & ACCUMULATES
        and survey.dtype[OUT] == survey.product
    ):
        return False
    if TRAITS[method].multiplies != (problem.dtype[IN_B] != ABSENT):
        return False
    if not TRAITS[method].multiplies:
        return TRAITS[method].sums == (survey.volume[A_BIT] > 1)
    return problem.backend != (NATIVE_BACKEND if method == BLAS else BLAS_BACKEND)


cdef bint is_promising(
    const Choice* choice, const Survey* survey, Strategy strategy
) noexcept nogil:
    """Whether a strategy may gain enough to be worth drafting, which a first call waits for."""
    cdef double cache = survey.machine.cache_bytes
    cdef bint small_a = survey.bytes[IN_A] < cache / 64
    if strategy.stream and survey.bytes[OUT] < 4 * cache:
        return False
    if strategy.method == MATRIX and strategy.packed & A_BIT and small_a:
        return False
    if strategy.method == BLAS and choice.problem.backend != BLAS_BACKEND:
        if strategy.packed and (choice.is_gemm or choice.time < SHORT_CALL):
            return False  # BLAS packs a plain product by itself
        if survey.volume[INNER] == 1 and not survey.factors & ACCUMULATES:
            return False  # clearing C first would double the work
    return least_time(survey, strategy) + SMALL_GAIN < choice.to_beat


cdef bint repeats_earlier(int index, int required) noexcept nogil:
    """Whether the `required` packs make a strategy the same as one before it."""
    cdef Strategy own = strategies[index], other
    for other in strategies[:index if required else 0]:
        if other.method == own.method and other.swap == own.swap and other.stream == own.stream:
            if other.packed | required == own.packed | required:
                return True
    return False


cdef void consider(const Problem* problem, int index, bint forced, Choice* choice) noexcept nogil:
    """Make a strategy the choice, if it applies and beats the present one."""
    cdef Strategy strategy = strategies[index]
    cdef const Survey* survey = survey_for(choice, strategy)
    cdef Draft draft
    if not suits(problem, survey, strategy):
        return
    cdef int required = required_packs(survey, strategy.method)
    if not forced and (
        not is_promising(choice, survey, strategy) or repeats_earlier(index, required)
    ):
        return
    strategy.packed |= required
    if not start_draft(survey, strategy, &draft):
        return
    fit_tile(&draft)
    order_sweep(&draft)
    if not design_stages(&draft, draft.tile, &choice.stages):
        return
    if strategy.stream and not forced and choice.stages.nests[writing_stage(&draft)].kind != (
        STREAM_RUNS
    ):
        return
    cdef double time = total_time(&draft, &choice.stages)
    cdef bint is_gemm = strategy.method == BLAS and is_one_gemm(&draft)
    cdef double score = GEMM_MARGIN * time if is_gemm else time
    choice.is_gemm |= is_gemm
    if score < choice.to_beat:
        choice.draft, choice.strategy, choice.time, choice.to_beat = draft, index, time, score


cdef void survey_both_ways(
    const Machine* machine, const Problem* problem, Choice* choice
) noexcept nogil:
    choice.is_gemm, choice.strategy = False, 0
    make_survey(machine, problem, False, &choice.surveys[0])
    make_survey(machine, problem, problem.dtype[IN_B] != ABSENT, &choice.surveys[1])


cdef void estimate_all(const Machine* machine, Choice* choice, double* times) noexcept nogil:
    """Each strategy's time for `choice.problem`, which is infinite if it does not apply."""
    cdef int index
    survey_both_ways(machine, &choice.problem, choice)
    for index in range(strategy_count):
        choice.time = choice.to_beat = INFINITY
        consider(&choice.problem, index, False, choice)
        times[index] = choice.time


cdef void choose(const Machine* machine, const Problem* problem, Choice* choice) noexcept nogil:
    """`problem` is simplified, and each axis moves some array. Some strategy always applies."""
    cdef int index
    survey_both_ways(machine, problem, choice)
    choice.time = choice.to_beat = INFINITY
    if machine.strategy >= 0:
        consider(problem, machine.strategy, True, choice)
    if choice.time < INFINITY:
        return
    # A bound that needs only the count of packs spares a small problem most of the list.
    cdef const Weights* w = &machine.processor.weights
    cdef double floor = SMALL_GAIN + least_arithmetic(&choice.surveys[0])
    for index in range(strategy_count):
        if floor + least_overhead(w, strategies[index]) < choice.to_beat:
            consider(problem, index, False, choice)
