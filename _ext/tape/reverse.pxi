# Reverse mode.


@cython.final
cdef class Tape(Tracker):
    """Declare the arguments, `run` the function, then go `backward`. Always `close` it."""

    cdef bint check, has_foreign_code
    cdef list log, arguments
    cdef Keeper keeper
    cdef Claims claims

    def __cinit__(self, str caller, type value_type, bint check):
        self.check, self.log, self.arguments = check, [], []
        self.keeper, self.claims = Keeper(self.log), Claims(caller)

    @property
    def cached_bytes(self):
        return self.keeper.cached_bytes

    def argument(self, name, primal, cnp.ndarray shadow):
        """Track a differentiated argument. With no shadow, its gradient is a new array."""
        cdef Argument argument = Argument.__new__(Argument)
        self.claims.add(name, array_of(primal), argument)
        if shadow is not None:
            self.claims.add(f"the shadow of {name}", shadow, None)
        value = self.track(self.lift(argument.start(primal, self.check)), argument)
        argument.take_shadow(shadow)
        self.arguments.append(argument)
        return value

    def refuse_overlap(self, name, cnp.ndarray array not None):
        """Check a constant argument."""
        self.claims.refuse_overlap(name, array)

    cdef int expose(self, Value value) except -1:
        if self.check and not (<Slot>value.slot).buffer.exposed:
            self.keeper.seal((<Slot>value.slot).buffer.outline)
        return Tracker.expose(self, value)

    cdef int observe(self, object target) except -1:
        self.keeper.protect(target)
        return self.claims.note_untracked_write(array_of(target))

    cdef Saved read(self, operand, bint differentiated, bint needed):
        """Note that an operand is read, and keep it if it is `needed`."""
        if not (differentiated or needed):
            return None
        cdef cnp.ndarray data = array_of(operand)
        cdef Slot slot = self.slot_of(operand)
        cdef Argument argument = None
        if differentiated and isinstance(slot.buffer, Argument):
            argument = <Argument>slot.buffer
            # Small parts of a large argument are all verified together, at the end.
            argument.note_read(data, 4 * data.nbytes >= cnp.PyArray_NBYTES(argument.primal))
        if not needed:
            return None
        if slot is not None:
            slot.buffer.saved = True
        # A plain array gets a view of its own, as the owner may reshape theirs in place.
        primal = self.unwrap(operand) if isinstance(operand, Value) else data.view()
        if not self.check or (slot is not None and not slot.buffer.exposed):
            return self.keeper.save(primal, False, 0)
        known = argument is not None and slot.whole
        return self.keeper.save(primal, True, argument.expected if known else checksum(data))

    cdef UpdateRecord record(self, str caller, const Signature* signature, C, A, B, alpha, beta):
        cdef UpdateRecord record = UpdateRecord.__new__(UpdateRecord)
        record.caller, record.signature, record.out = caller, signature[0], self.slot_of(C)
        record.alpha = snapshot(caller, "alpha", self.unwrap(alpha))
        record.beta = snapshot(caller, "beta", self.unwrap(beta))
        record.alpha_slot, record.beta_slot = self.active_slot(alpha), self.active_slot(beta)
        if not is_constant(record.alpha, 0):
            record.a, record.b = self.active_slot(A), self.active_slot(B)
        record.is_first = not record.out.buffer.active or (
            record.out.whole and is_constant(record.beta, 0)
        )
        cdef bint for_alpha = record.alpha_slot is not None
        cdef bint for_beta = record.beta_slot is not None
        self.read(alpha, for_alpha, False)
        self.read(beta, for_beta, False)
        record.A = self.read(A, record.a is not None, for_alpha or record.b is not None)
        if B is not None:
            record.B = self.read(B, record.b is not None, for_alpha or record.a is not None)
        record.C = self.read(C, False, for_beta)
        return record

    cdef int update(
        self, str caller, const Signature* signature, Value C, A, B, alpha, beta, compute
    ) except -1:
        cdef UpdateRecord record = self.record(caller, signature, C, A, B, alpha, beta)
        cdef Buffer buffer = record.out.buffer
        cdef bint differentiated = record.is_differentiated()
        cdef bint reads = record.beta_slot is not None or not is_constant(record.beta, 0)
        if buffer.borrowed:
            self.check_borrowed(caller, C, differentiated)
        try:
            if isinstance(buffer, Argument):
                (<Argument>buffer).before_write(
                    C._array, record.out.whole and not reads, buffer.active and reads
                )
            if differentiated or (buffer.active and not is_constant(record.beta, 1)):
                self.log.append(record)
            buffer.active = differentiated or not record.is_first
            if buffer.saved or buffer.exposed:
                self.keeper.protect(C._primal)
            # An input that was just copied spares the engine a copy of its own.
            A = self.unwrap(A) if record.A is None else record.A.value
            B = self.unwrap(B) if record.B is None else record.B.value
            self.pass_down(caller, signature, C._primal, A, B, record.alpha, record.beta, compute)
            if isinstance(buffer, Argument):
                (<Argument>buffer).after_write(C._array)
        except BaseException:
            self.is_broken = True
            raise
        return 0

    cdef int note_rule(self, rule, list inputs, list outputs) except -1:
        cdef RuleRecord record = RuleRecord.__new__(RuleRecord)
        cdef list operands = inputs + outputs
        cdef Slot slot
        record.rule, record.inputs = rule, [self.active_slot(x) for x in inputs]
        record.outputs, record.values = [self.slot_of(x) for x in outputs], [None] * len(operands)
        for operand, slot in zip(inputs, record.inputs):
            self.read(operand, slot is not None, False)
        for i in rule.reads([slot is not None for slot in record.inputs]):
            operand = operands[i]
            is_array = isinstance(operand, Value) or cnp.PyArray_Check(operand)
            record.values[i] = self.read(operand, False, True) if is_array else operand
        for slot in record.outputs:
            if slot is not None:
                slot.buffer.active = True
        self.has_foreign_code |= rule.is_foreign
        self.log.append(record)
        return 0

    def backward(self, result):
        """The gradient of each argument. If `result` is None, the shadows hold the seeds."""
        cdef Argument argument
        cdef bint seeded = result is None
        cdef Slot seed = self.active_slot(result)
        self.check_intact()
        self.read(result, seed is not None, False)
        for argument in self.arguments:
            argument.finish(seeded)
            if argument.given is not None and self.keeper.holds(argument.given):
                raise ValueError(f"{self.caller}: the function reads a shadow. Give it a copy")
        enliven(seed)
        # Whatever can fail comes first, so that an error leaves the shadows as they were.
        if self.check:
            verify_all(self.log, self.keeper)
        for argument in self.arguments:
            argument.open(seeded, self.has_foreign_code)
        if seed is not None:
            accumulate(
                self.caller, seed.for_adding(self.below, NULL), np.ones((), seed.outline.descr)
            )
        pull_all(self.log, self.keeper)
        return [argument.close(self.below, seeded) for argument in self.arguments]

    def close(self):
        """Let go of everything, though the user may still hold tracked values."""
        self.log = self.arguments = self.keeper = self.claims = None
