# Run a program: the steps of `tensorops._program.Program`, on operands of any kind.

# The values of `Mode` there.
cdef enum:
    SET = 0
    ADD = 1
    SCALED = 2

cdef double PHYSICAL_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


cdef struct Instruction:
    Signature signature
    int values[3]  # the numbers of A, B and C; -1 for no B
    bint frees[2]  # nothing reads that input afterwards
    int mode


# What is known of a value that a step makes.
cdef struct Storage:
    int ndim
    int* labels
    bint is_result
    double nbytes
    double offset  # in an arena, or -1 for an array that is always new


@cython.final
cdef class Executable:
    """A program, ready to run. It holds no state of a run, so threads may share it."""

    cdef readonly object program
    cdef readonly double workspace_bytes
    cdef Instruction* instructions
    cdef Storage* storage
    cdef Py_ssize_t* sizes  # of each label, within a full slice
    cdef Py_ssize_t count
    cdef tuple dtypes, results
    cdef bint is_empty, is_sliced, fortran

    def __cinit__(self, program, kept=(), bint fortran=False):
        """`kept` intermediates outlive a run. `fortran` is the order of new results."""
        self.program, self.dtypes, self.results = program, program.dtypes, program.results
        self.count, self.fortran = len(program.steps), fortran
        self.is_empty, self.is_sliced = 0 in program.sizes, bool(program.slices)
        self.allocate_tables()
        for label, size in enumerate(program.slice_sizes()):
            self.sizes[label] = size
        self.describe_values()
        self.read_steps({*kept, *program.results})
        self.place_values({*kept, *program.results})

    def __dealloc__(self):
        PyMem_Free(self.instructions)

    cdef int allocate_tables(self) except -1:
        cdef size_t values = len(self.dtypes), labels = len(self.program.sizes)
        cdef size_t axes = sum(map(len, self.program.labels))
        self.instructions = <Instruction*>PyMem_Calloc(
            1, (self.count + 1) * sizeof(Instruction) + values * sizeof(Storage)
            + labels * sizeof(Py_ssize_t) + axes * sizeof(int),
        )
        if self.instructions == NULL:
            raise MemoryError
        self.storage = <Storage*>((<size_t>(self.instructions + self.count) + 7) & ~<size_t>7)
        self.sizes = <Py_ssize_t*>(self.storage + values)
        return 0

    cdef int describe_values(self) except -1:
        cdef int* at = <int*>(self.sizes + len(self.program.sizes))
        cdef Storage* storage = self.storage
        for labels, dtype in zip(self.program.labels, self.dtypes):
            storage.ndim, storage.labels, storage.offset = len(labels), at, -1
            storage.nbytes = dtype.itemsize
            for label in labels:
                at[0] = label
                storage.nbytes *= self.sizes[at[0]]
                at += 1
            storage += 1
        for value in self.results:
            self.storage[<int>value].is_result = True
        return 0

    cdef int read_steps(self, set kept) except -1:
        cdef Instruction* instruction = self.instructions + self.count
        cdef int i
        for step in reversed(self.program.steps):
            instruction -= 1
            instruction.values[IN_B], instruction.values[OUT] = -1, step.target
            instruction.mode = step.mode
            for i, source in enumerate(step.sources):
                instruction.values[i] = source
                instruction.frees[i] = source not in kept and source >= self.program.given
                instruction.signature.conj[i] = step.conj[i]
                kept.add(source)
            instruction.signature.real_part = self.program.real_part
            self.number_labels(instruction)
        return 0

    cdef void number_labels(self, Instruction* instruction) noexcept:
        """From 0 up, as the core needs. A value with too many axes is refused for its size."""
        cdef int seen[MAX_LABELS]
        cdef const Storage* storage
        cdef Labels* labels
        cdef int which, axis, number, count = 0
        for which in range(3):
            if instruction.values[which] < 0:
                continue
            storage = &self.storage[instruction.values[which]]
            labels = &instruction.signature.labels[which]
            labels.count = min(storage.ndim, <int>MAX_DIMS)
            for axis in range(labels.count):
                number, seen[count] = 0, storage.labels[axis]
                while seen[number] != seen[count]:
                    number += 1
                labels.at[axis] = number
                count += number == count

    cdef int place_values(self, set kept) except -1:
        """Give each intermediate its place in an arena, from its first write to its last read."""
        cdef Occupancy used = Occupancy(0, <Stretch*>PyMem_Calloc(self.count + 1, sizeof(Stretch)))
        cdef const Instruction* instruction
        cdef Storage* made
        cdef int i, which, target, given = self.program.given
        if used.at == NULL:
            raise MemoryError
        for i in range(self.count):
            instruction = &self.instructions[i]
            target = instruction.values[OUT]
            made = &self.storage[target]
            if not (target < given or target in kept or made.offset >= 0):
                if not self.dtypes[target].hasobject:
                    made.offset = occupy(&used, made.nbytes)
                    self.workspace_bytes = max(self.workspace_bytes, made.offset + made.nbytes)
            for which in range(OUT):
                if instruction.frees[which] and self.storage[instruction.values[which]].offset >= 0:
                    vacate(&used, self.storage[instruction.values[which]].offset)
        PyMem_Free(used.at)
        return 0

    def check_memory(self, str caller):
        """Refuse an intermediate that is sure not to fit. Returns the executable.

        Systems that overcommit would grant the memory, and kill the process when it is used.
        """
        cdef int value, largest = -1
        for value in range(self.program.given, len(self.dtypes)):
            if not self.storage[value].is_result and (
                largest < 0 or self.storage[value].nbytes > self.storage[largest].nbytes
            ):
                largest = value
        if largest >= 0 and not self.is_empty and self.storage[largest].nbytes > PHYSICAL_MEMORY:
            self.refuse_intermediate(caller, largest)
        return self

    cdef int refuse_intermediate(self, str caller, int value) except -1:
        shape = tuple([self.sizes[<int>label] for label in self.program.labels[value]])
        elements, dtype = math.prod(shape), self.dtypes[value]
        raise MemoryError(
            f"{caller}: the path has an intermediate of {spell_bytes(elements * dtype.itemsize)} "
            f"({elements} elements of {dtype}, shape {shape}), which does not fit in memory; "
            "set memory_limit or choose another path"
        ) from None

    def compute(self, str caller, list given not None) -> tuple:
        """The results alone."""
        cdef list values = self.run(caller, given)
        return tuple([values[<Py_ssize_t>value] for value in self.results])

    cpdef list run(self, str caller, list given, alpha=1, beta=0, Arenas workspace=None):
        """Every value by its number: the results, those that are kept, and the given ones."""
        cdef Execution run = Execution.__new__(Execution)
        cdef Py_ssize_t i
        run.code, run.caller, run.alpha, run.beta = self, caller, alpha, beta
        run.values = [None] * len(self.dtypes)
        for i in range(len(given)):
            run.values[i] = given[i]
        if running_level != NULL or isinstance(alpha, Value):
            run.level = higher_level(higher_level(level_of(given), alpha), beta)
        if self.is_empty or is_zero(caller, alpha):
            run.scale_results()
            return run.values
        # A tape keeps the intermediates. Slices share theirs, so no later one can lack memory.
        if run.level is None and self.workspace_bytes and (workspace is not None or self.is_sliced):
            run.arena = Arena() if workspace is None else workspace.borrow()
        try:
            if run.arena is not None:
                run.reserve_arena()
            if self.is_sliced:
                run.run_slices()
            else:
                run.run_steps(run.values, self.sizes, None)
        finally:
            if run.arena is not None and workspace is not None:
                workspace.give_back(run.arena)
        return run.values


cdef bint is_zero(str caller, object alpha) except -1:
    cdef Factor factor
    read_factor(caller, "alpha", alpha, &factor)
    # A longdouble or a Fraction may be too small for a double, yet not zero.
    return factor.re == 0 and factor.im == 0 and is_constant(alpha, 0)


def spell_bytes(count) -> str:
    """A number of bytes, in the largest unit that it fills."""
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = max(int(count).bit_length() - 1, 0) // 10
    if power >= len(units):
        return f"2^{math.log2(count):.1f} bytes"
    return f"{count / (1 << 10 * power):.4g} {units[power]}"
