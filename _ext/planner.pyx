"""Choose how to run a problem: a pure function of its axes and types, and of the machine."""

from libc.math cimport INFINITY

from tensorops._ext.cost cimport least_time, total_time
from tensorops._ext.draft cimport BLAS, COPY, Strategy, make_survey, required_packs, start_draft
from tensorops._ext.kernels cimport DOT, DOT_SUM, LANES, LANES_SUM, MATRIX, SCALAR, SCALAR_SUM
from tensorops._ext.problem cimport (
    ABSENT, ACCUMULATES, BLAS_BACKEND, IN_A, IN_B, NATIVE_BACKEND, OUT,
)
from tensorops._ext.runtime cimport machine as current_machine
from tensorops._ext.stages cimport design_stages
from tensorops._ext.tiling cimport fit_tile, order_sweep

cdef enum:
    MAX_STRATEGIES = 96

cdef double SHORT_CALL = 2000  # nanoseconds
cdef double SMALL_GAIN = 50

cdef Strategy strategies[MAX_STRATEGIES]
cdef int strategy_count = 0

# Name, method, what it may gain by packing, whether A and B differ in role, whether it can stream.
METHODS = (
    ("copy", COPY, "ac", False, True),
    ("lanes_sum", LANES_SUM, "ac", False, False),
    ("dot_sum", DOT_SUM, "", False, False),
    ("scalar_sum", SCALAR_SUM, "", False, False),
    ("matrix", MATRIX, "abc", True, True),
    ("lanes", LANES, "abc", False, True),
    ("dot", DOT, "ab", False, False),
    ("scalar", SCALAR, "", False, False),
    ("blas", BLAS, "abc", True, False),
)


cdef tuple list_strategies():
    """Fill the table, with the fewest buffers first, and return the names."""
    global strategy_count
    names = []
    for packed in sorted(range(8), key=int.bit_count):
        letters = "".join([letter for i, letter in enumerate("abc") if packed >> i & 1])
        for name, method, packable, swaps, streams in METHODS:
            if not set(letters) <= set(packable):
                continue
            for swap in range(1 + swaps):
                for stream in range(1 + (streams and ("c" in letters or method == COPY))):
                    strategies[strategy_count] = Strategy(method, swap, packed, stream)
                    strategy_count += 1
                    words = (name, "swap" * swap, letters and f"pack_{letters}", "stream" * stream)
                    names.append("+".join(filter(None, words)))
    return tuple(names)


STRATEGIES = list_strategies()


def force(strategy: str | None = None) -> None:
    """For tests and benchmarks: use this strategy wherever it applies. None undoes it."""
    current_machine().strategy = -1 if strategy is None else STRATEGIES.index(strategy)
    current_machine().version += 1


cdef bint suits(const Problem* problem, const Survey* survey, Strategy strategy) noexcept nogil:
    cdef int method = strategy.method
    if strategy.stream and not (
        survey.machine.variant.streams and not problem.factors & ACCUMULATES
        and survey.dtype[OUT] == survey.product
    ):
        return False
    if problem.dtype[IN_B] == ABSENT:
        if survey.volume[1] == 1:  # nothing is summed
            return method == COPY
        return method in (LANES_SUM, DOT_SUM, SCALAR_SUM)
    if method == BLAS:
        return problem.backend != NATIVE_BACKEND
    return problem.backend != BLAS_BACKEND and method in (MATRIX, LANES, DOT, SCALAR)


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


cdef void choose(const Machine* machine, const Problem* problem, Choice* choice) noexcept nogil:
    """`problem` is simplified, and each axis moves some array. Some strategy always applies."""
    cdef int index
    make_survey(machine, problem, False, &choice.surveys[0])
    make_survey(machine, problem, problem.dtype[IN_B] != ABSENT, &choice.surveys[1])
    choice.time = INFINITY
    if machine.strategy >= 0:
        consider(problem, machine.strategy, True, choice)
    if choice.time == INFINITY:
        for index in range(strategy_count):
            consider(problem, index, False, choice)
