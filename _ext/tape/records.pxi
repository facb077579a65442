# The two things that a tape records, and their pullbacks.


@cython.no_gc
cdef class Record:
    cdef bint spread_life(self) except -1:
        """If the result depends on this record, mark its inputs as live and return True."""
        raise NotImplementedError

    cdef int verify(self, bint again) except -1:
        """Raise if a value that the pullback reads has changed."""
        raise NotImplementedError

    cdef bint pull(self, Level level, bint distrust) except -1:
        """Run the pullback, after `verify` if `distrust`. Returns whether the user's code ran.

        New shadows are values of `level`.
        """
        raise NotImplementedError


cdef inline void enliven(Slot slot) noexcept:
    if slot is not None:
        slot.buffer.live = True


cdef inline object value_of(Saved saved):
    return None if saved is None else saved.value


cdef inline bint share_buffer(Slot first, Slot second) noexcept:
    return first is not None and second is not None and first.buffer is second.buffer


@cython.final
@cython.no_gc
cdef class UpdateRecord(Record):
    """C = β·C + α·Σ op(A)·op(B)."""

    cdef str caller
    cdef Signature signature
    cdef Slot out, a, b, alpha_slot, beta_slot  # None where no gradient is needed
    cdef Saved C, A, B                          # None where no pullback reads it
    cdef object alpha, beta
    cdef bint is_first  # no gradient passes to what the buffer held before

    cdef bint is_differentiated(self) noexcept:
        return not (
            self.a is None and self.b is None and self.alpha_slot is None and self.beta_slot is None
        )

    cdef bint spread_life(self) except -1:
        if not self.out.buffer.live:
            return False
        self.out.buffer.live = not self.is_first
        enliven(self.a)
        enliven(self.b)
        enliven(self.alpha_slot)
        enliven(self.beta_slot)
        return True

    cdef int verify(self, bint again) except -1:
        cdef Saved saved
        for saved in (self.C, self.A, self.B):
            if saved is not None:
                saved.verify(self.caller, again)
        return 0

    cdef bint pull(self, Level level, bint distrust) except -1:
        if self.out.buffer.blank:
            return False
        if distrust:
            self.verify(True)
        cdef Adjoint adjoint = Adjoint.__new__(Adjoint)
        adjoint.caller, adjoint.forward = self.caller, &self.signature
        adjoint.dC, adjoint.alpha, adjoint.beta = self.out.derivative(), self.alpha, self.beta
        adjoint.C, adjoint.A, adjoint.B = value_of(self.C), value_of(self.A), value_of(self.B)
        adjoint.need_dalpha = self.alpha_slot is not None
        adjoint.need_dbeta = self.beta_slot is not None
        cdef bint apart = not share_buffer(self.a, self.b)
        if self.a is not None:
            adjoint.dA = self.a.for_adding(level, &adjoint.blank[IN_A] if apart else NULL)
        if self.b is not None:
            adjoint.dB = self.b.for_adding(level, &adjoint.blank[IN_B])
        adjoint.scale_dC = (
            not self.is_first or share_buffer(self.out, self.a) or share_buffer(self.out, self.b)
        )
        adjoint.run()
        self.out.buffer.blank = not adjoint.scale_dC
        if adjoint.need_dalpha:
            accumulate(self.caller, self.alpha_slot.for_adding(level, NULL), adjoint.dalpha)
        if adjoint.need_dbeta:
            accumulate(self.caller, self.beta_slot.for_adding(level, NULL), adjoint.dbeta)
        return False


@cython.final
@cython.no_gc
cdef class RuleRecord(Record):
    """An operation with new outputs, which a `Rule` pulls back."""

    cdef object rule
    cdef list outputs, inputs  # slots, or None where no gradient is needed
    cdef list values           # of the inputs and then the outputs; None where the rule reads none

    cdef bint spread_life(self) except -1:
        cdef Slot slot
        if not any([slot is not None and slot.buffer.live for slot in self.outputs]):
            return False
        for slot in self.inputs:
            enliven(slot)
        return True

    cdef int verify(self, bint again) except -1:
        for value in self.values:
            if isinstance(value, Saved):
                (<Saved>value).verify(self.rule.name, again)
        return 0

    cdef bint pull(self, Level level, bint distrust) except -1:
        cdef Slot slot
        cdef list cotangents = [
            None if slot is None or slot.buffer.blank else slot.derivative()
            for slot in self.outputs
        ]
        if all([cotangent is None for cotangent in cotangents]):
            return False
        if distrust:
            self.verify(True)
        self.rule.pull(
            cotangents,
            [None if slot is None else slot.for_adding(level, NULL) for slot in self.inputs],
            [(<Saved>value).value if isinstance(value, Saved) else value for value in self.values],
        )
        return self.rule.is_foreign


cdef int verify_all(list log, Keeper keeper) except -1:
    """Go back through the log, checking every value that the result depends on."""
    try:
        for entry in reversed(log):
            if isinstance(entry, Patch):
                (<Patch>entry).swap()
            elif (<Record>entry).spread_life():
                (<Record>entry).verify(False)
    finally:
        keeper.redo()
    return 0


cdef int pull_all(list log, Keeper keeper) except -1:
    """Go back through the log, running and freeing each record."""
    cdef bint distrust = False  # the user's pullbacks may write to anything
    cdef Level level = innermost_level()
    keeper.regions = keeper.index = None  # so that each value goes with its last record
    try:
        while log:
            entry = log.pop()
            if isinstance(entry, Patch):
                (<Patch>entry).swap()
            else:
                distrust |= (<Record>entry).pull(level, distrust)
    finally:
        keeper.redo()
    return 0
