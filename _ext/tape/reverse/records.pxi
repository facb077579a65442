# The two things that a tape records most, and their pullbacks.


@cython.no_gc
cdef class Record:
    cdef list written(self):
        """The buffers that it wrote to."""
        raise NotImplementedError

    cdef bint has_cotangent(self) except -1:
        cdef Buffer buffer
        return not all([buffer.blank for buffer in self.written()])

    cdef bint spread_life(self) except -1:
        """If the result depends on this record, mark its inputs as live and return True."""
        raise NotImplementedError

    cdef int verify(self, Py_ssize_t now) except -1:
        """Raise if a value that the pullback reads has changed."""
        raise NotImplementedError

    cdef bint pull(self, Level level) except -1:
        """Run the pullback, with new shadows of `level`. Returns whether the user's code ran."""
        raise NotImplementedError


cdef inline void enliven(Slot slot) noexcept:
    if slot is not None:
        slot.buffer.live = True


cdef inline object value_of(Saved saved):
    return None if saved is None else saved.value


cdef inline bint share_buffer(Slot first, Slot second) noexcept:
    return first is not None and second is not None and first.buffer is second.buffer


cdef inline bint is_same_view(Slot first, Slot second) except -1:
    return share_buffer(first, second) and (
        first is second or key_of(first.outline) == key_of(second.outline)
    )


@cython.no_gc
cdef class UpdateRecord(Record):
    """C = β·C + α·Σ op(A)·op(B)."""

    cdef str caller
    cdef Signature signature
    cdef Slot out, a, b, alpha_slot, beta_slot  # None where no gradient is needed
    cdef Saved C, A, B                          # None where no pullback reads it
    cdef object alpha, beta
    cdef bint is_first     # nothing in the buffer had a derivative before
    cdef bint replaces_all  # no gradient passes to what the buffer held before

    cdef inline bint is_differentiated(self) noexcept:
        return not (
            self.a is None and self.b is None and self.alpha_slot is None and self.beta_slot is None
        )

    cdef list written(self):
        return [self.out.buffer]

    cdef bint spread_life(self) except -1:
        if not self.out.buffer.live:
            return False
        self.out.buffer.live = not self.replaces_all
        enliven(self.a)
        enliven(self.b)
        enliven(self.alpha_slot)
        enliven(self.beta_slot)
        return True

    cdef int verify(self, Py_ssize_t now) except -1:
        cdef Saved saved
        for saved in (self.C, self.A, self.B):
            if saved is not None:
                saved.verify(self.caller, now)
        return 0

    cdef int overwritten_input(self) except -2:
        """Which input was C itself, if its pullback can be one update in place; or else NEITHER."""
        if share_buffer(self.out, self.a) == share_buffer(self.out, self.b):
            return NEITHER
        if self.alpha_slot is not None or not is_constant(self.beta, 0):
            return NEITHER
        if is_same_view(self.out, self.a):
            return IN_A
        return IN_B if is_same_view(self.out, self.b) else NEITHER

    cdef bint pull(self, Level level) except -1:
        cdef Buffer buffer = self.out.buffer
        if buffer.blank:
            return False
        cdef bint has_gaps = buffer.has_gaps
        cdef Adjoint adjoint = Adjoint.__new__(Adjoint)
        adjoint.caller, adjoint.forward = self.caller, &self.signature
        adjoint.dC, adjoint.alpha, adjoint.beta = self.out.derivative(), self.alpha, self.beta
        adjoint.C, adjoint.A, adjoint.B = value_of(self.C), value_of(self.A), value_of(self.B)
        if has_gaps:
            clear_unused(adjoint, self.C, self.A, self.B)
        has_gaps = has_gaps or has_diagonal(&self.signature)
        adjoint.need_dalpha = self.alpha_slot is not None
        adjoint.need_dbeta = self.beta_slot is not None
        cdef bint apart = not share_buffer(self.a, self.b)
        if self.a is not None:
            adjoint.dA = self.a.for_adding(level, &adjoint.blank[IN_A] if apart else NULL, has_gaps)
        if self.b is not None:
            adjoint.dB = self.b.for_adding(level, &adjoint.blank[IN_B], has_gaps)
        adjoint.scale_dC = (
            not self.replaces_all
            or share_buffer(self.out, self.a) or share_buffer(self.out, self.b)
        )
        cdef int which = self.overwritten_input()
        if which == NEITHER:
            adjoint.run()
            buffer.has_gaps = buffer.has_gaps or is_constant(self.beta, 0)
        else:
            adjoint.run_in_place(which)
            buffer.has_gaps = buffer.has_gaps or has_gaps
        buffer.blank = not adjoint.scale_dC
        if self.is_first:
            buffer.drop_shadow()
        if adjoint.need_dalpha:
            accumulate(self.caller, self.alpha_slot.for_adding(level, NULL), adjoint.dalpha)
        if adjoint.need_dbeta:
            accumulate(self.caller, self.beta_slot.for_adding(level, NULL), adjoint.dbeta)
        return False


@cython.final
@cython.no_gc
cdef class RuleRecord(Record):
    """An operation that a `Rule` pulls back."""

    cdef object rule
    cdef list outputs, inputs  # slots, or None where no gradient is needed
    cdef list values           # of the inputs and then the outputs; None where the rule reads none
    cdef bint is_first         # nothing in the outputs' buffers had a derivative before

    cdef list written(self):
        cdef Slot slot
        return [slot.buffer for slot in self.outputs if slot is not None]

    cdef bint spread_life(self) except -1:
        cdef Slot slot
        if not any([slot is not None and slot.buffer.live for slot in self.outputs]):
            return False
        for slot in self.inputs:
            enliven(slot)
        return True

    cdef int verify(self, Py_ssize_t now) except -1:
        for value in self.values:
            if isinstance(value, Saved):
                (<Saved>value).verify(self.rule.name, now)
        return 0

    cdef bint pull(self, Level level) except -1:
        cdef Slot slot
        cdef list cotangents = []
        cdef bint any_given = False, has_gaps = self.rule.leaves_gaps
        for slot in self.outputs:
            cotangents.append(None if slot is None or slot.buffer.blank else slot.derivative())
            if cotangents[len(cotangents) - 1] is not None:
                any_given, has_gaps = True, has_gaps or slot.buffer.has_gaps
        if not any_given:
            return False
        self.rule.pull(
            cotangents,
            [
                None if slot is None else slot.for_adding(level, NULL, has_gaps)
                for slot in self.inputs
            ],
            [(<Saved>value).value if isinstance(value, Saved) else value for value in self.values],
        )
        for slot in self.outputs:
            if slot is not None and self.is_first:
                slot.buffer.drop_shadow()
            elif slot is not None:
                slot.buffer.has_gaps = has_gaps
        return self.rule.is_foreign
