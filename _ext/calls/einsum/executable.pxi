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
    bint is_local  # only one slice of it exists at a time
    bint in_arena
    double nbytes
    double offset  # in the arena, or -1 for an array that is always new


@cython.final
@cython.no_gc
cdef class Executable:
    """A program, ready to run. It holds no state of a run, so threads may share it."""

    cdef object form  # the program, but for its sizes
    cdef readonly double workspace_bytes
    cdef Instruction* instructions
    cdef Storage* storage
    cdef Py_ssize_t* sizes   # of each label
    cdef Py_ssize_t* widths  # the same, within a full slice
    cdef Py_ssize_t count, label_count, axis_count, given
    cdef Py_ssize_t loop_start, loop_stop  # the steps that run once for each slice
    cdef tuple dtypes, results
    cdef bint is_empty, is_sliced, fortran

    def __init__(self, program, kept=(), bint fortran=False):
        """`kept` intermediates outlive a run. `fortran` is the order of new results."""
        self.form, self.dtypes, self.results = program, program.dtypes, program.results
        self.count, self.given, self.fortran = len(program.steps), program.given, fortran
        self.label_count, self.axis_count = len(program.sizes), sum(map(len, program.labels))
        self.is_empty, self.is_sliced = 0 in program.sizes, bool(program.slices)
        if self.is_sliced:
            self.loop_start, self.loop_stop, _ = slice(*program.loop).indices(self.count)
        self.allocate_tables()
        for label, (size, width) in enumerate(zip(program.sizes, program.slice_sizes())):
            self.sizes[label], self.widths[label] = size, width
        self.describe_values({*kept, *program.results})
        self.read_steps({*kept, *program.results})
        self.place_values()

    def __dealloc__(self):
        PyMem_Free(self.instructions)

    @property
    def program(self):
        return self.form._replace(sizes=tuple([self.sizes[i] for i in range(self.label_count)]))

    cpdef Executable resized(self, tuple sizes):
        """The same steps for other sizes, none of them 0."""
        if self.is_sliced or self.is_empty or len(sizes) != self.label_count:
            raise ValueError("the program cannot take these sizes")
        cdef Executable twin = Executable.__new__(Executable)
        cdef Py_ssize_t value, label
        twin.form, twin.dtypes, twin.results = self.form, self.dtypes, self.results
        twin.count, twin.given, twin.fortran = self.count, self.given, self.fortran
        twin.label_count, twin.axis_count = self.label_count, self.axis_count
        twin.allocate_tables()
        memcpy(twin.instructions, self.instructions, self.table_bytes())
        for label in range(self.label_count):
            twin.sizes[label] = twin.widths[label] = sizes[label]
        for value in range(len(self.dtypes)):
            twin.storage[value].labels = (
                <int*>twin.sizes + (self.storage[value].labels - <int*>self.sizes)
            )
        twin.place_values()
        return twin

    cdef size_t table_bytes(self) noexcept:
        return (
            (self.count + 1) * sizeof(Instruction) + len(self.dtypes) * sizeof(Storage)
            + 2 * self.label_count * sizeof(Py_ssize_t) + self.axis_count * sizeof(int)
        )

    cdef int allocate_tables(self) except -1:
        PyMem_Free(self.instructions)
        self.instructions = <Instruction*>PyMem_Calloc(1, self.table_bytes())
        if self.instructions == NULL:
            raise MemoryError
        self.storage = <Storage*>((<size_t>(self.instructions + self.count) + 7) & ~<size_t>7)
        self.sizes = <Py_ssize_t*>(self.storage + len(self.dtypes))
        self.widths = self.sizes + self.label_count
        return 0

    cdef int describe_values(self, set kept) except -1:
        cdef int* at = <int*>(self.widths + self.label_count)
        cdef Storage* storage = self.storage
        cdef cnp.dtype dtype
        cdef Py_ssize_t number = 0
        for labels, dtype in zip(self.form.labels, self.dtypes):
            storage.ndim, storage.labels = len(labels), at
            storage.in_arena = (
                number >= self.given and number not in kept and dtype.type_num != cnp.NPY_OBJECT
            )
            for label in labels:
                at[0] = label
                at += 1
            storage += 1
            number += 1
        for value in self.results:
            self.storage[<int>value].is_result = True
        for value in self.form.local_values():
            self.storage[<int>value].is_local = True
        return 0

    cdef inline const Py_ssize_t* sizes_for(self, int value) noexcept:
        return self.widths if self.storage[value].is_local else self.sizes

    cdef int read_steps(self, set kept) except -1:
        cdef Instruction* instruction = self.instructions + self.count
        cdef bint real_part = self.form.real_part
        cdef int i
        for step in reversed(self.form.steps):
            instruction -= 1
            instruction.values[IN_B], instruction.values[OUT] = -1, step.target
            instruction.mode = step.mode
            for i, source in enumerate(step.sources):
                instruction.values[i] = source
                instruction.frees[i] = source not in kept and source >= self.given
                instruction.signature.conj[i] = step.conj[i]
                kept.add(source)
            instruction.signature.real_part = real_part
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

    cdef void measure_values(self) noexcept:
        cdef Storage* storage
        cdef int value, axis
        for value in range(len(self.dtypes)):
            storage = &self.storage[value]
            storage.nbytes, storage.offset = (<cnp.dtype>self.dtypes[value]).itemsize, -1
            for axis in range(storage.ndim):
                storage.nbytes *= self.sizes_for(value)[storage.labels[axis]]

    cdef int place_values(self) except -1:
        """Give each intermediate its place in an arena, from its first write to its last read."""
        cdef Occupancy used = Occupancy(0, <Stretch*>PyMem_Calloc(self.count + 1, sizeof(Stretch)))
        cdef Py_ssize_t i = 0
        if used.at == NULL:
            raise MemoryError
        self.measure_values()
        while i < self.count:
            if self.is_sliced and i == self.loop_start:
                self.place_loop(&used)
                i = self.loop_stop
            else:
                self.place_target(&used, i, False)
                self.free_sources(&used, i, False)
                i += 1
        PyMem_Free(used.at)
        return 0

    cdef void place_loop(self, Occupancy* used) noexcept:
        """What is not local to the loop keeps its place through all of it."""
        cdef Py_ssize_t i
        for i in range(self.loop_start, self.loop_stop):
            self.place_target(used, i, False)
        for i in range(self.loop_start, self.loop_stop):
            self.place_target(used, i, True)
            self.free_sources(used, i, True)
        for i in range(self.loop_start, self.loop_stop):
            self.free_sources(used, i, False)

    cdef void place_target(self, Occupancy* used, Py_ssize_t step, bint is_local) noexcept:
        cdef Storage* made = &self.storage[self.instructions[step].values[OUT]]
        if made.in_arena and made.offset < 0 and made.is_local == is_local:
            made.offset = occupy(used, made.nbytes)
            self.workspace_bytes = max(self.workspace_bytes, made.offset + made.nbytes)

    cdef void free_sources(self, Occupancy* used, Py_ssize_t step, bint is_local) noexcept:
        cdef const Storage* source
        cdef int which
        for which in range(OUT):
            if self.instructions[step].frees[which]:
                source = &self.storage[self.instructions[step].values[which]]
                if source.offset >= 0 and source.is_local == is_local:
                    vacate(used, source.offset)

    cdef double largest_intermediate(self) noexcept:
        """In bytes."""
        cdef int value = self.largest_value()
        return 0 if value < 0 or self.is_empty else self.storage[value].nbytes

    cdef int largest_value(self) noexcept:
        cdef int value, largest = -1
        for value in range(self.given, len(self.dtypes)):
            if not self.storage[value].is_result and (
                largest < 0 or self.storage[value].nbytes > self.storage[largest].nbytes
            ):
                largest = value
        return largest

    def check_memory(self, str caller):
        """Refuse an intermediate that is sure not to fit. Returns the executable.

        Systems that overcommit would grant the memory, and kill the process when it is used.
        """
        if self.largest_intermediate() > PHYSICAL_MEMORY:
            self.refuse_intermediate(caller, self.largest_value())
        return self

    cdef int refuse_intermediate(self, str caller, int value) except -1:
        shape = tuple([self.sizes_for(value)[<int>label] for label in self.form.labels[value]])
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
                run.run_steps(run.values, 0, self.loop_start, None)
                run.run_slices()
            run.run_steps(run.values, self.loop_stop, self.count, None)
            if run.arena is not None:
                run.keep_views()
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
