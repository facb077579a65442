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
    cdef list views  # the arena's for this executable
    cdef bint is_repeat  # the executable has run to its end in this arena before

    cdef int reserve_arena(self) except -1:
        try:
            self.arena.reserve(<Py_ssize_t>self.code.workspace_bytes)
        except MemoryError:
            raise MemoryError(
                f"{self.caller}: the path's intermediates need "
                f"{spell_bytes(self.code.workspace_bytes)}, which do not fit in memory; set "
                "memory_limit or choose another path"
            ) from None
        self.views = self.arena.views.get(self.code)
        self.is_repeat = self.views is not None
        if not self.is_repeat:
            self.views = [None] * len(self.values)
        return 0

    cdef int keep_views(self) except -1:
        if not self.is_repeat:
            self.arena.views.put(self.code, self.views, MAX_WEIGHT // MAX_EXECUTABLES_PER_ARENA)
        return 0

    cdef object allocate(self, int value, Box box):
        cdef const Storage* storage = &self.code.storage[value]
        cdef const Py_ssize_t* sizes = box.widths if storage.is_local else self.code.sizes
        cdef cnp.dtype dtype = <cnp.dtype>self.code.dtypes[value]
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef bint is_usual = not (storage.is_local and box.is_short())
        cdef int axis
        if is_usual and self.views is not None and self.views[value] is not None:
            return self.views[value]
        for axis in range(storage.ndim):
            shape[axis] = sizes[storage.labels[axis]]
        if self.arena is not None and storage.offset >= 0:
            array = new_array(
                dtype, storage.ndim, shape, NULL, self.arena.start + <Py_ssize_t>storage.offset,
                cnp.NPY_ARRAY_WRITEABLE,
            )
            cnp.set_array_base(array, self.arena.memory)
            if is_usual:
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

    cdef int run_steps(self, list values, Py_ssize_t start, Py_ssize_t stop, Box box) except -1:
        """Once through these steps, on whole values or on those cut to `box`."""
        cdef const Instruction* step
        cdef Py_ssize_t i
        cdef int a, b, c
        for i in range(start, stop):
            step = &self.code.instructions[i]
            a, b, c = step.values[IN_A], step.values[IN_B], step.values[OUT]
            if values[c] is None:
                values[c] = self.allocate(c, box)
            alpha, beta = self.alpha_of(step), self.beta_of(step)
            if box is not None and not self.code.storage[c].is_local and step.mode != ADD:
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

    cdef inline object alpha_of(self, const Instruction* step):
        return self.alpha if step.mode == SCALED else 1

    cdef inline object beta_of(self, const Instruction* step):
        return self.beta if step.mode == SCALED else 1 if step.mode == ADD else 0

    cdef object beta_in_slice(self, int value, Box box, object beta):
        """β applies once to each part of a target: in the first slice that reaches it."""
        cdef const Storage* storage = &self.code.storage[value]
        if not box.cuts_diagonal(storage):
            return beta if box.is_first_for(storage) else 1
        if box.is_first():  # no slice reaches off the diagonal
            scale(self.caller, self.values[value], beta)
        return 1

    cdef int allocate_results(self) except -1:
        for value in self.code.results:
            if self.values[value] is None:
                self.values[value] = self.allocate(value, None)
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
        cdef set read = self.whole_values(IN_A) | self.whole_values(IN_B)
        cdef set written = self.whole_values(OUT)
        cdef set outs = {value for value in written if value < self.code.given}
        self.alpha = snapshot(self.caller, "alpha", self.alpha)
        self.beta = snapshot(self.caller, "beta", self.beta)
        for value in written - outs:
            self.values[value] = self.allocate(value, None)
        cdef dict whole = {value: self.values[value] for value in read | written}
        for out in outs:
            for value in read:
                if not self.is_read_before_written(value, out):
                    whole[value] = apart_from(whole[value], whole[out])
        if not (
            self.code.form.side_by_side and self.level is None
            and SideBySide(self, whole).run(written)
        ):
            self.run_in_turn(whole)
        for value in read:
            if value >= self.code.given:
                self.values[value] = None
        return 0

    cdef int run_in_turn(self, dict whole) except -1:
        cdef Box box = Box(self.code)
        # Only a caller's `out` is written by a scaled step, and must be left alone by a failure.
        cdef bint writes_out = self.code.instructions[self.code.loop_stop - 1].mode == SCALED
        if writes_out and self.level is None and not self.is_repeat:
            self.reserve_slices(whole)
        while True:
            self.run_steps(self.parts(whole, box), self.code.loop_start, self.code.loop_stop, box)
            if not box.advance():
                return 0

    cdef set whole_values(self, int which):
        """The values that the loop's steps have in this place, other than the local ones."""
        cdef Py_ssize_t i
        found = {
            self.code.instructions[i].values[which]
            for i in range(self.code.loop_start, self.code.loop_stop)
        }
        return {v for v in found if v >= 0 and not self.code.storage[<int>v].is_local}

    cdef list parts(self, dict whole, Box box):
        cdef list parts = [None] * len(self.values)
        for value, operand in whole.items():
            parts[value] = box.cut(operand, &self.code.storage[<int>value])
        return parts

    cdef bint is_read_before_written(self, int source, int out) except -1:
        """Whether the source is `out` itself, and each slice has a part of it to itself."""
        labels = self.code.form.labels
        return (
            self.values[source] is self.values[out] and labels[source] == labels[out]
            and len(self.code.results) == 1
            and all([label in labels[out] for label, _ in self.code.form.slices])
        )

    cdef int reserve_slices(self, dict whole) except -1:
        """Take the memory that any shape of slice needs, so that none lacks it after a write.

        The core keeps the plans and the scratch, so a repeated run has them already.
        """
        cdef Box box = Box(self.code)
        while True:
            self.reserve_steps(self.parts(whole, box), box)
            if not box.advance_to_new_shape():
                return 0

    cdef int reserve_steps(self, list values, Box box) except -1:
        cdef const Instruction* step
        cdef Py_ssize_t i
        cdef int a, b, c
        for i in range(self.code.loop_start, self.code.loop_stop):
            step = &self.code.instructions[i]
            a, b, c = step.values[IN_A], step.values[IN_B], step.values[OUT]
            if values[c] is None:
                values[c] = self.allocate(c, box)
            first_beta = self.beta_of(step)
            for beta in (first_beta,) if self.code.storage[c].is_local else (first_beta, 1):
                reserve_update(
                    self.caller, values[c], values[a], None if b < 0 else values[b],
                    &step.signature, self.alpha_of(step), beta,
                )
        return 0
