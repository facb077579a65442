# Hand the loop of a program in slabs to the core, whose threads each take whole slabs.

cdef enum:
    TASKS_PER_THREAD = 8


@cython.final
@cython.no_gc
cdef class SideBySide:
    cdef Execution execution
    cdef Executable code
    cdef core.Chain chain
    cdef int planned    # links
    cdef int label
    cdef dict whole     # the values that are not local
    cdef dict totals    # for a value that sums over the slabs, one for each task
    cdef list tallied   # for each step, its arrays and its flops in the first slab

    def __cinit__(self, Execution execution, dict whole):
        self.execution, self.code, self.whole = execution, execution.code, whole.copy()
        self.totals, self.tallied = {}, []
        ((self.label, width),) = self.code.form.slices
        self.chain.count = self.code.loop_stop - self.code.loop_start
        self.chain.slabs = (self.code.sizes[self.label] + width - 1) // width
        self.chain.tasks = min(self.chain.slabs, TASKS_PER_THREAD * get_threads())
        self.chain.links = <core.Link*>PyMem_Calloc(2 * self.chain.count, sizeof(core.Link))
        if self.chain.links == NULL:
            raise MemoryError

    def __dealloc__(self):
        cdef int i
        for i in range(self.planned):
            core.end_job(&self.chain.links[i].job)
        PyMem_Free(self.chain.links)

    cdef bint run(self, set written) except -1:
        """False, with nothing done, if some step is not one that the core can repeat."""
        cdef Box box = Box(self.code)
        for value in written:
            if not count_label(&self.code.storage[<int>value], self.label):
                shape, dtype = self.whole[value].shape, self.whole[value].dtype
                self.totals[value] = np.zeros((self.chain.tasks, *shape), dtype)
                self.whole[value] = self.totals[value][0, ...]
        if not self.plan_slab(box):
            return False
        box.go_to_last()
        if not self.plan_slab(box):
            return False
        self.find_locals()
        for value in written:
            announce_write(self.execution.values[value], None)
        self.run_chain()
        for value, totals in self.totals.items():
            copy_into(self.execution.caller, self.execution.values[value], totals[0, ...])
            accumulate(self.execution.caller, self.execution.values[value], totals[1:])
        return True

    cdef bint plan_slab(self, Box box) except -1:
        cdef list parts = self.execution.parts(self.whole, box)
        cdef const Instruction* step
        cdef Py_ssize_t i
        for i in range(self.code.loop_start, self.code.loop_stop):
            step = &self.code.instructions[i]
            if parts[step.values[OUT]] is None:
                parts[step.values[OUT]] = self.execution.allocate(step.values[OUT], box)
            if not self.plan_step(step, parts):
                return False
        return True

    cdef bint plan_step(self, const Instruction* step, list parts) except -1:
        cdef core.Link* link = &self.chain.links[self.planned]
        cdef str caller = self.execution.caller
        cdef Update update
        cdef Fault fault
        cdef int which
        C, A = parts[step.values[OUT]], parts[step.values[IN_A]]
        B = None if step.values[IN_B] < 0 else parts[step.values[IN_B]]
        alpha = self.execution.alpha_of(step)
        beta = self.execution.beta if step.mode == SCALED else int(step.values[OUT] in self.totals)
        prepare(caller, &ABC, C, A, B, &step.signature, alpha, beta, &update)
        if not is_fast(&update.problem):
            return False
        for which in range(3):
            if step.values[which] >= 0:
                self.describe_moves(link, which, step.values[which])
        if self.planned < self.chain.count and is_tallied():
            self.tallied.append((C, A, B, flops_of(&update.problem, C)))
        cdef Status status = core.plan_link(&update, link, &fault)
        self.planned += 1
        if status:
            raise_fault(caller, status, &fault)
        return core.can_move(link)

    cdef int describe_moves(self, core.Link* link, int which, int value) except -1:
        cdef const Storage* storage = &self.code.storage[value]
        cdef Py_ssize_t width = self.code.widths[self.label]
        cdef int axis
        link.is_local[which] = storage.is_local
        if value in self.totals:
            link.per_task[which] = self.totals[value].strides[0]
        for axis in range(0 if storage.is_local else storage.ndim):
            if storage.labels[axis] == self.label:
                link.per_slab[which] += width * cnp.PyArray_STRIDE(self.whole[value], axis)
        return 0

    cdef void find_locals(self) noexcept:
        """The stretch of the arena that they lie in."""
        cdef double start = INFINITY, end = 0
        cdef const Storage* made
        cdef Py_ssize_t i
        for i in range(self.code.loop_start, self.code.loop_stop):
            made = &self.code.storage[self.code.instructions[i].values[OUT]]
            if made.is_local:
                start, end = min(start, made.offset), max(end, made.offset + made.nbytes)
        self.chain.local_start = self.execution.arena.start + <Py_ssize_t>start
        self.chain.local_bytes = <Py_ssize_t>(end - start)

    cdef int run_chain(self) except -1:
        cdef core.Interrupted interrupted = NULL
        cdef Fault fault
        cdef Status status
        if handles_signals():
            interrupted = handler_raised
        start = time.perf_counter()
        with nogil:
            status = core.run_chain(&self.chain, interrupted, &fault)
        if status:
            raise_fault(self.execution.caller, status, &fault)
        return self.tally(time.perf_counter() - start) if self.tallied else 0

    cdef int tally(self, double seconds) except -1:
        """Each step counts as one call on a slab's shapes, with its estimated share of the time."""
        cdef const Job* job
        cdef Py_ssize_t i
        cdef double estimate = sum([self.chain.links[i].job.time for i in range(self.chain.count)])
        size, width = self.code.sizes[self.label], self.code.widths[self.label]
        for i, (C, A, B, flops) in enumerate(self.tallied):
            job = &self.chain.links[i].job
            tally_update(
                &self.code.instructions[self.code.loop_start + i].signature, C, A, B,
                core.summarise_job(job).route.decode(), seconds * job.time / estimate,
                <object>flops * size // width, 0,
            )
        return 0
