# Python's handles on the planner.

cimport cython

from tensorops._ext import fitted, planning

STRATEGIES = planning.STRATEGIES

cdef Processor processors[3]  # one for each variant


def get_autotune() -> bool:
    return current_machine().autotune


def set_autotune(bint enabled) -> None:
    cdef Machine machine = current_machine()
    if enabled != machine.autotune:
        machine.autotune = enabled
        change_machine(&machine)


def suspend_tuning(bint suspended) -> bool:
    """While set, this thread takes the planner's own choices. Returns the old value."""
    global tuning_is_suspended
    previous, tuning_is_suspended = tuning_is_suspended, suspended
    return previous


def force_strategy(strategy: str | None) -> None:
    """For tests and benchmarks: use this strategy wherever it applies. None undoes it."""
    cdef Machine machine = current_machine()
    machine.strategy = -1 if strategy is None else STRATEGIES.index(strategy)
    change_machine(&machine)


@cython.final
cdef class Planner:
    """For fitting and judging the cost model: it plans for one thread of any machine.

    A problem is its three dtypes, whether β ≠ 0, whether A is B, and a list of axes. Each axis is
    an extent and three strides.
    """

    cdef Processor processor
    cdef Machine machine
    cdef Choice choice

    def __init__(self, kind: str, cache_bytes: int, blas_vector_bytes: int, weights=None):
        self.processor = describe_processor(kind)
        if weights is not None:
            self.processor.weights = weights
        self.machine.processor, self.machine.cache_bytes = &self.processor, cache_bytes
        self.machine.blas_vector_bytes = blas_vector_bytes
        self.machine.threads, self.machine.blas_callers, self.machine.strategy = 1, 1, -1

    def choose(self, problem: tuple) -> str:
        self.read(problem)
        choose(&self.machine, &self.choice.problem, &self.choice)
        return STRATEGIES[self.choice.strategy]

    def estimate(self, problem: tuple, names) -> list[float]:
        """The seconds that each strategy would take; infinite if the planner rules it out."""
        self.read(problem)
        survey_both_ways(&self.machine, &self.choice.problem, &self.choice)
        seconds = []
        for name in names:
            self.choice.time = self.choice.to_beat = INFINITY
            consider(&self.choice.problem, STRATEGIES.index(name), False, &self.choice)
            seconds.append(1e-9 * self.choice.time)
        return seconds

    cdef int read(self, tuple described) except -1:
        cdef Problem* problem = &self.choice.problem
        cdef Py_ssize_t shift[3]
        dtypes, accumulates, twins, axes = described
        if len(axes) > MAX_DIMS:
            raise ValueError(f"a problem has at most {MAX_DIMS} axes, not {len(axes)}")
        problem.rank, problem.dtype = len(axes), [DTYPE_NAMES.index(name) for name in dtypes]
        problem.factors = ACCUMULATES * accumulates | TWINS * twins
        for i, (extent, strides) in enumerate(axes):
            problem.axes[i].extent, problem.axes[i].stride = extent, strides
        make_plain(problem, shift)
        return 0


DTYPE_NAMES = ("float32", "float64", "complex64", "complex128", None)


def this_machine() -> dict:
    """The arguments of a `Planner` that plans as the core now does."""
    cdef Machine machine = current_machine()
    return {
        "kind": machine.variant.name.decode(),
        "cache_bytes": machine.cache_bytes,
        "blas_vector_bytes": machine.blas_vector_bytes,
    }


def weights_for(kind: str) -> dict[str, float]:
    """A kind of processor that has no timings of its own borrows those of AVX2."""
    return fitted.WEIGHTS.get(kind, fitted.WEIGHTS["avx2"])


cdef Processor describe_processor(str kind) except *:
    column = list(planning.KINDS).index(kind)
    sizes = {name: row[column] for name, row in planning.BLOCK_SIZES.items()}
    return Processor(planning.KINDS[kind], True, sizes, weights_for(kind))


cdef Strategy parse_strategy(str name) except *:
    method, *options = name.split("+")
    methods = [TRAITS[i].method.decode() if TRAITS[i].method else "" for i in range(METHODS)]
    letters = "".join([option[5:] for option in options if option.startswith("pack_")])
    packed = sum([1 << "abc".index(letter) for letter in letters])
    return Strategy(methods.index(method), "swap" in options, packed, "stream" in options)


cdef int read_tables() except -1:
    global strategy_count
    cdef int i
    strategy_count = len(STRATEGIES)
    if strategy_count > MAX_STRATEGIES:
        raise ValueError(f"planning.py may list {MAX_STRATEGIES} strategies at most")
    for i in range(strategy_count):
        strategies[i] = parse_strategy(STRATEGIES[i])
    for i in range(3):
        if tensorops_variant(i) != NULL:
            processors[i] = describe_processor(tensorops_variant(i).name.decode())
            processors[i].streams = tensorops_variant(i).streams
    return 0


read_tables()
