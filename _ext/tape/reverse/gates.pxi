# Updates C ← A·C that the backward pass can undo, so that the old C need not be kept.
#
# Such gates on one state form a chain, and only the state after the last of them is saved. The
# backward pass undoes them on one copy of it, so rounding never reaches the user's array.

cdef enum:
    SMALL_PART = 16  # a view with less than this fraction of its buffer is a state of its own


@cython.final
@cython.no_gc
cdef class Chain:
    cdef Saved end     # the state after its last gate
    cdef object state  # in the backward pass, that before the gate which was last undone
    cdef bint is_finite  # of that state; the gates keep it so
    cdef Py_ssize_t length


@cython.final
@cython.no_gc
cdef class GateRecord(UpdateRecord):
    cdef object undo
    cdef Chain chain
    cdef Py_ssize_t position  # in the chain
    cdef bint is_whole        # the state is C's whole buffer, and not just C

    cdef bint has_cotangent(self) except -1:
        return self.position > 0 or not self.out.buffer.blank

    cdef bint spread_life(self) except -1:
        return UpdateRecord.spread_life(self) or self.position > 0

    cdef int verify(self, Py_ssize_t now) except -1:
        if self.position == self.chain.length - 1:
            self.chain.end.verify(self.caller, now)
        return UpdateRecord.verify(self, now)

    cdef bint pull(self, Level level) except -1:
        if not self.has_cotangent():
            self.chain.state = None
            return False
        if self.position == self.chain.length - 1:
            layout = self.out.buffer if self.is_whole else None
            self.chain.state = copy_for_undoing(self.chain.end.value, layout, level)
            self.chain.is_finite = is_finite_value(self.chain.end)
        self.B = Saved.__new__(Saved)
        self.B.value = self.out.within(self.chain.state) if self.is_whole else self.chain.state
        self.B.array, self.B.is_finite = array_of(self.B.value), self.chain.is_finite
        try:
            self.undo(self.B.value, self.A.value)
            return UpdateRecord.pull(self, level)
        finally:
            self.B = None
            if self.position == 0:
                self.chain.state = None


cdef object copy_for_undoing(object value, Buffer layout, Level level):
    copy = new_buffer(level, empty_like(array_of(value))) if layout is None else (
        layout.allocate(level)
    )
    copy_into("gradient", copy, value)
    return copy


cdef inline bint is_tiny_gate(Value C, object state, object U) except -1:
    """Whether the core may apply U in registers, and so round otherwise than from a copy."""
    return state is C and U is not None and cnp.PyArray_SIZE(array_of(U)) <= 64


cdef inline bint has_whole_state(Value C) noexcept:
    cdef cnp.ndarray whole = (<Slot>C.slot).buffer.outline
    return SMALL_PART * cnp.PyArray_NBYTES(C._array) >= cnp.PyArray_NBYTES(whole)


cdef object state_of(Value C):
    """What a gate on C undoes, as a value of the level below."""
    if not has_whole_state(C):
        return C._primal
    whole = outline_of((<Slot>C.slot).buffer.outline)
    cnp.set_array_base(whole, C._array)
    return view_of(C._primal, whole)


cdef inline bytes state_key(object state):
    """No other reader shares a gate's saved state, so the next gate may take it away."""
    return b"gate" + key_of(state)


cdef GateRecord new_gate(Keeper keeper, Value C, object undo, bint needs_state):
    """None if neither this gate nor an earlier one needs the old state."""
    cdef GateRecord gate = GateRecord.__new__(GateRecord)
    key = state_key(state_of(C))
    cdef Chain chain = keeper.chains.get(key)
    if chain is None or keeper.current.get(key) is not chain.end:
        if not needs_state:
            return None
        chain = keeper.chains[key] = Chain.__new__(Chain)
    gate.undo, gate.is_whole = undo, has_whole_state(C)
    gate.chain, gate.position = chain, chain.length
    return gate


cdef int join_chain(Keeper keeper, GateRecord gate) except -1:
    """Give up the chain's saved state, which this gate is about to overwrite."""
    gate.chain.length += 1
    if gate.position == 0:
        return 0
    if not isinstance(gate.out.buffer, Argument):  # which verifies itself
        gate.chain.end.verify(gate.caller, keeper.tick())
    return keeper.current.remove(gate.chain.end)
