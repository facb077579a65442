# One run of an executable.


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Execution:
    cdef Executable code
    cdef str caller
    cdef list values
    cdef object alpha, beta
    cdef Level level
    cdef Arena arena
    cdef list views  # the arena's for this executable, unless slices change their shapes

    cdef int reserve_arena(self) except -1:
        try:
            self.arena.reserve(<Py_ssize_t>self.code.workspace_bytes)
        except MemoryError:
            raise MemoryError(
                f"{self.caller}: the path's intermediates need "
                f"{spell_bytes(self.code.workspace_bytes)}, which do not fit in memory; set "
                "memory_limit or choose another path"
            ) from None
        if not self.code.is_sliced:
            self.views = self.arena.views.get(self.code)
            if self.views is None:
                if len(self.arena.views) >= MAX_EXECUTABLES_PER_ARENA:
                    self.arena.views.clear()
                self.views = self.arena.views[self.code] = [None] * len(self.values)
        return 0

    cdef object allocate(self, int value, const Py_ssize_t* sizes):
        cdef const Storage* storage = &self.code.storage[value]
        cdef cnp.dtype dtype = <cnp.dtype>self.code.dtypes[value]
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef int axis
        if self.views is not None and self.views[value] is not None:
            return self.views[value]
        for axis in range(storage.ndim):
            shape[axis] = sizes[storage.labels[axis]]
        if self.arena is not None and storage.offset >= 0:
            array = new_array(
                dtype, storage.ndim, shape, NULL, self.arena.start + <Py_ssize_t>storage.offset,
                cnp.NPY_ARRAY_WRITEABLE,
            )
            cnp.set_array_base(array, self.arena.memory)
            if self.views is not None:
                self.views[value] = array
            return array
        try:
            array = new_array(
                dtype, storage.ndim, shape, NULL, NULL, self.code.fortran and storage.is_result
            )
        except MemoryError:
            if storage.is_result:
                raise
            self.code.refuse_intermediate(self.caller, value)
        return new_buffer(self.level, array)

    cdef int run_steps(self, list values, const Py_ssize_t* sizes, dict box) except -1:
        """Once through the steps, on whole values or on those cut to `box`."""
        cdef const Instruction* step
        cdef Py_ssize_t i
        cdef int a, b, c
        for i in range(self.code.count):
            step = &self.code.instructions[i]
            a, b, c = step.values[IN_A], step.values[IN_B], step.values[OUT]
            if values[c] is None:
                values[c] = self.allocate(c, sizes)
            alpha = self.alpha if step.mode == SCALED else 1
            beta = self.beta if step.mode == SCALED else 1 if step.mode == ADD else 0
            if box is not None and self.code.storage[c].is_result and step.mode != ADD:
                beta = self.beta_in_slice(c, box, beta)
            PyErr_CheckSignals()  # many short steps can add up to a long call
            apply_update(
                self.caller, &ABC, values[c], values[a], None if b < 0 else values[b],
                &step.signature, alpha, beta,
            )
            if step.frees[IN_A]:
                values[a] = None
            if step.frees[IN_B]:
                values[b] = None
        return 0

    cdef object beta_in_slice(self, int value, dict box, object beta):
        """β applies once to each part of a result: in the first slice that reaches it."""
        labels = self.code.program.labels[value]
        if any([labels.count(label) > 1 for label in box]):  # no slice reaches off the diagonal
            if not any([part.start for part in box.values()]):
                scale(self.caller, self.values[value], beta)
            return 1
        return 1 if any([box[label].start for label in box if label not in labels]) else beta

    cdef int allocate_results(self) except -1:
        program = self.code.program
        for value in program.results:
            if self.values[value] is None:
                order = "F" if self.code.fortran else "C"
                array = np.empty(program.shape(value), program.dtypes[value], order)
                self.values[value] = new_buffer(self.level, array)
        return 0

    cdef int scale_results(self) except -1:
        """With no terms, or α = 0, no operand is read: its NaNs must not reach a result."""
        cdef Signature signature
        self.allocate_results()
        for value in self.code.results:
            target = self.values[value]
            # An empty sum, so that α is checked all the same.
            align(rank_of(target), 0, 0, &signature)
            signature.labels[IN_A].count, signature.labels[IN_A].at[0] = 1, MAX_DIMS
            nothing = np.empty(0, array_of(target).dtype)
            apply_update(
                self.caller, &ABC, target, nothing, None, &signature, self.alpha, self.beta
            )
        return 0

    cdef int run_slices(self) except -1:
        program = self.code.program
        cdef cnp.ndarray sizes = np.array(program.sizes, np.intp)
        self.allocate_results()
        self.alpha = snapshot(self.caller, "alpha", self.alpha)
        self.beta = snapshot(self.caller, "beta", self.beta)
        whole = self.values.copy()
        for result in program.results:
            for value in range(program.given):
                if value != result:
                    whole[value] = apart_from(whole[value], whole[result])
        for box in boxes(dict(enumerate(program.sizes)), dict(program.slices)):
            for label, part in box.items():
                sizes[label] = part.stop - part.start
            parts = [x if x is None else cut(x, own, box) for x, own in zip(whole, program.labels)]
            self.run_steps(parts, <Py_ssize_t*>cnp.PyArray_DATA(sizes), box)
        return 0
