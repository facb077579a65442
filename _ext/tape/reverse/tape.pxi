# Reverse mode.


@cython.final
cdef class Tape(Tracker):
    """Declare the arguments, `run` the function, then go `backward`. Always `close` it."""

    cdef Keeper keeper
    cdef bint may_fail  # its backward pass runs NumPy's code or the user's
    cdef Segment segment  # while this is set, nothing is recorded
    cdef list runs        # of checkpointed functions, under way
    cdef Py_ssize_t births  # of buffers during those

    def __cinit__(self, *args):
        self.keeper, self.runs = Keeper(), []

    @property
    def cached_bytes(self):
        return self.keeper.cached_bytes

    def argument(self, name, primal, cnp.ndarray shadow, /):
        """Track a differentiated argument. With no shadow, its gradient is a new array."""
        cdef Argument argument = Argument.__new__(Argument)
        value = self.declare(name, primal, argument)
        if shadow is not None:
            self.claims.add(f"the shadow of {name}", shadow, None)
            argument.given = argument.layout = shadow
        return value

    cpdef Value adopt(self, cnp.ndarray data):
        cdef Value value = Tracker.adopt(self, data)
        cdef Run run
        if self.runs:
            self.births += 1
            (<Slot>value.slot).buffer.birth = self.births
            for run in self.runs:
                run.born.append(weakref.ref((<Slot>value.slot).buffer))
        return value

    cdef int expose(self, Value value) except -1:
        cdef Run run
        if self.check and not (<Slot>value.slot).buffer.exposed:
            self.keeper.seal((<Slot>value.slot).buffer.outline)
        Tracker.expose(self, value)
        self.note_use(value)
        for run in self.runs:
            run.is_rough = True
        return 0

    cdef int observe(self, object target) except -1:
        self.protect(target, None, False)
        return Tracker.observe(self, target)

    cdef int protect(self, object primal, Buffer buffer, bint replaces_all) except -1:
        """Before a write. `buffer` is None for what this tape takes as a constant."""
        cdef Level above = swap_level(self.below)  # the copies are no part of the program
        try:
            if self.segment is not None:
                self.segment.note_write(primal, buffer, replaces_all)
            if buffer is None or buffer.saved or buffer.exposed:
                self.keeper.protect(primal)
        finally:
            swap_level(above)
        return 0

    cdef inline Buffer buffer_of(self, operand):
        cdef Slot slot = self.slot_of(operand)
        return None if slot is None or slot.buffer.borrowed else slot.buffer

    cdef inline Saved read(self, operand, bint differentiated, bint needed):
        """Note that an operand is read, and keep it if it is `needed`."""
        self.note_read(operand, differentiated)
        if self.runs and operand is not None:
            self.tell_runs(operand)
            self.note_input(operand)
        return self.keep(operand, differentiated) if needed else None

    cdef int note_use(self, object operand) except -1:
        self.read(operand, False, False)
        return 0

    cdef Saved keep(self, operand, bint is_verified):
        """`is_verified` says that it has just been read with its derivative."""
        if self.segment is not None:
            return None
        cdef Slot slot = self.slot_of(operand)
        # A plain array gets a view of its own, as the owner may reshape theirs in place.
        primal = self.unwrap(operand) if isinstance(operand, Value) else operand.view()
        is_verified = is_verified and slot.whole
        return self.save(primal, key_of(primal), self.buffer_of(operand), is_verified)

    cdef Saved save(self, primal, bytes key, Buffer buffer, bint is_verified):
        """`is_verified` says that it is a whole buffer, whose own checksum is up to date."""
        if buffer is not None:
            buffer.saved = True
        if not self.check or (buffer is not None and not buffer.exposed):
            return self.keeper.save(primal, key, False, 0)
        if is_verified and isinstance(buffer, Argument) and not self.is_replaying:
            return self.keeper.save(primal, key, True, (<Argument>buffer).expected)
        return self.keeper.save(primal, key, True, checksum(array_of(primal)))

    cdef int tell_runs(self, operand) except -1:
        cdef Run run
        for run in self.runs:
            if self.buffer_of(operand) is None:
                run.note_constant(array_of(operand))
            else:
                run.note_view(self.slot_of(operand))
        return 0

    cdef int note_operation(self, object kind) except -1:
        """A checkpoint's two runs must agree on it, whether or not it has a derivative."""
        cdef Run run
        for run in self.runs:
            run.note(kind)
        return 0

    cdef inline int append(self, Record record) except -1:
        """Log a record, before `begin_write`."""
        if self.segment is None:
            self.keeper.log.append(record)
        return 0

    cdef int begin_write(self, Value C, bint differentiated, bint reads) except -1:
        cdef Slot slot = <Slot>C.slot
        cdef Buffer buffer = self.buffer_of(C)
        if self.runs and buffer is not None:
            self.tell_runs(C)
        if buffer is not None and (buffer.saved or buffer.exposed or self.segment is not None):
            self.protect(C._primal, buffer, slot.whole and not reads)
        return Tracker.begin_write(self, C, differentiated, reads)

    cdef int describe(
        self, UpdateRecord record, str caller, const Signature* signature, C, A, B, alpha, beta
    ) except -1:
        record.caller, record.signature, record.out = caller, signature[0], self.slot_of(C)
        record.alpha = snapshot(caller, "alpha", self.unwrap(alpha))
        record.beta = snapshot(caller, "beta", self.unwrap(beta))
        record.alpha_slot, record.beta_slot = self.active_slot(alpha), self.active_slot(beta)
        if not is_constant(record.alpha, 0):
            record.a, record.b = self.active_slot(A), self.active_slot(B)
        record.is_first = not record.out.buffer.active
        record.replaces_all = record.is_first or (record.out.whole and is_constant(record.beta, 0))
        cdef bint for_alpha = record.alpha_slot is not None
        cdef bint for_beta = record.beta_slot is not None
        cdef bint is_gate = type(record) is GateRecord
        self.read(alpha, for_alpha, False)
        self.read(beta, for_beta, False)
        record.A = self.read(A, record.a is not None, for_alpha or record.b is not None or is_gate)
        record.B = self.read(
            B, record.b is not None,
            B is not None and (for_alpha or record.a is not None) and not is_gate,
        )
        if for_beta:
            record.C = self.read(C, False, True)
        return 0

    cdef int update(
        self, str caller, const Signature* signature, Value C, A, B, alpha, beta, compute
    ) except -1:
        cdef GateRecord gate = None
        if type(compute) is Reversible and self.segment is None:
            needs_state, self.may_fail = self.active_slot(A) is not None, True
            gate = new_gate(self.keeper, C, (<Reversible>compute).undo, needs_state)
        cdef UpdateRecord record = UpdateRecord.__new__(UpdateRecord) if gate is None else gate
        self.describe(record, caller, signature, C, A, B, alpha, beta)
        cdef bint differentiated = record.is_differentiated()
        if self.runs:
            self.note_operation(labels_of(signature))
        self.check_borrowed(caller, C, differentiated)
        try:
            if gate is not None:
                join_chain(self.keeper, gate)
            elif differentiated or not (record.is_first or is_constant(record.beta, 1)):
                self.append(record)
            self.begin_write(
                C, differentiated, record.beta_slot is not None or not is_constant(record.beta, 0)
            )
            # An input that was just copied spares the engine a copy of its own. A gate needs none.
            in_place = is_tiny_gate(C, A, B) or is_tiny_gate(C, B, A)
            A = self.unwrap(A) if record.A is None or in_place else record.A.value
            B = self.unwrap(B) if record.B is None or in_place else record.B.value
            self.pass_down(caller, signature, C._primal, A, B, record.alpha, record.beta, compute)
            self.end_write(C)
            if gate is not None:
                self.append(gate)  # after its own patches, as it reads what it wrote
                state = state_of(C)
                gate.chain.end = self.save(state, state_key(state), gate.out.buffer, gate.is_whole)
        except BaseException:
            self.is_broken = True
            raise
        return 0

    cdef int update_blocks(self, BlockUpdate update) except -1:
        return record_blocks(self, update)

    cdef int note_rule(self, rule, list inputs, list outputs, bint in_place) except -1:
        cdef RuleRecord record = RuleRecord.__new__(RuleRecord)
        cdef list operands = inputs + outputs
        cdef Slot slot
        record.rule, record.inputs = rule, [self.active_slot(x) for x in inputs]
        record.outputs, record.values = [self.slot_of(x) for x in outputs], [None] * len(operands)
        record.is_first = not in_place or self.active_slot(outputs[0]) is None
        cdef list active = [slot is not None for slot in record.inputs]
        cdef bint differentiated = True in active
        for operand, flag in zip(inputs, active):
            self.read(operand, flag, False)
        if in_place:
            self.check_borrowed(rule.name, outputs[0], differentiated)
        if differentiated or not record.is_first:
            for i in rule.reads(active):
                operand = operands[i]
                record.values[i] = self.keep(operand, False) if has_memory(operand) else operand
            self.may_fail = True
            self.append(record)
        if self.runs:
            self.note_operation((rule.name, rule.settings))
        if self.runs and rule.is_foreign:
            for operand in outputs:
                self.note_result(operand)
        if in_place:
            return self.begin_write(outputs[0], differentiated, True)
        if differentiated:
            activate(record.outputs)
        return 0

    @property
    def is_recording(self):
        return self.segment is None

    def checkpoint(self, first, second):
        """Return `first()`, with nothing recorded. The backward pass calls `second` to do it again.

        Both tell this tape of what they take and give, through the next three methods.
        """
        cdef Segment segment = Segment(self, second, Run(self.births))
        self.segment, self.may_fail = segment, True
        try:
            return self.call_as(segment.first, first)
        finally:
            self.segment = None
            segment.finish()
            self.keeper.log.append(segment)

    cpdef int note_input(self, operand) except -1:
        if self.segment is not None and has_memory(operand):
            self.segment.note_read(self.unwrap(operand), self.buffer_of(operand))
        return 0

    def note_change(self, cnp.ndarray array not None, cnp.ndarray old not None) -> None:
        self.segment.note_change(array, old)

    cpdef int note_result(self, result) except -1:
        cdef Run run
        if self.buffer_of(result) is not None:
            self.note_use(result)
            for run in self.runs:
                run.note_roughly(array_of(result))
        return 0

    cdef object call_as(self, Run run, function):
        self.runs.append(run)
        tuning = suspend_tuning(True)  # a tuned plan's last bits differ from one call to the next
        try:
            return function()
        finally:
            suspend_tuning(tuning)
            self.runs.pop()

    cdef Run run_again(self, function, Keeper keeper):
        """Its writes are undone afterwards, so one that fails does not spoil a later pass."""
        cdef Run run = Run(self.births)
        outer = self.keeper, self.is_replaying, self.is_broken
        self.keeper, self.is_replaying = keeper, True
        try:
            self.run(lambda: self.call_as(run, function), (), {})
            self.check_intact()
        finally:
            self.keeper, self.is_replaying, self.is_broken = outer
        return run

    def finish(self, results, bint seeded) -> None:
        cdef Argument argument
        Tracker.finish(self, results, seeded)
        for argument in self.arguments:
            if argument.given is not None and self.keeper.holders(argument.given):
                raise ValueError(f"{self.caller}: the function reads a shadow. Give it a copy")

    def hand_over(self, results) -> None:
        """The backward pass comes later, and until then nothing tells this tape of a write."""
        cdef Saved saved
        for result in results:
            if self.slot_of(result) is not None and not self.slot_of(result).buffer.exposed:
                self.keeper.protect(self.unwrap(result))
        # A checksum would miss a write that changes only an outer derivative.
        for saved in self.keeper.current.all():
            if saved.sealed and isinstance(saved.value, Value):
                self.keeper.protect(saved.value)

    def backward(self, results, cotangents, bint seeded, bint keep) -> list:
        """The gradient of each argument. With `keep`, it can be asked for again."""
        cdef Argument argument
        cdef Level level = innermost_level()
        cdef list seeds = [self.active_slot(result) for result in results]
        cdef Slot seed
        if keep:
            forget_all(self.keeper.log)
            for argument in self.arguments:
                argument.shadow, argument.blank, argument.live = None, True, False
        for seed in seeds:
            enliven(seed)
        # Whatever can fail comes first, so that an error leaves the shadows as they were.
        if self.check:
            verify_all(self.keeper)
        for argument in self.arguments:
            if argument.given is not None:
                argument.open(seeded, self.may_fail or "raise" in np.geterr().values())
        for seed, cotangent in zip(seeds, cotangents):
            if seed is not None:
                has_gaps = cnp.PyArray_NDIM(seed.outline) > 0
                accumulate(self.caller, seed.for_adding(level, NULL, has_gaps), cotangent)
        pull_all(self.keeper, self.keeper.log.copy() if keep else self.keeper.log)
        return [argument.close(level, seeded) for argument in self.arguments]

    def close(self):
        """Let go of everything, though the user may still hold tracked values."""
        self.keeper = None
        Tracker.close(self)
