"""The two things that a tape records, and their pullbacks."""

cimport cython

from tensorops._ext.adjoint cimport Adjoint
from tensorops._ext.keeper cimport Patch
from tensorops._ext.core cimport IN_A, IN_B


@cython.no_gc
cdef class Record:
    cdef bint spread_life(self) except -1:
        """If the result depends on this record, mark its inputs as live and return True."""
        raise NotImplementedError

    cdef int verify(self, bint again) except -1:
        """Raise if a value that the pullback reads has changed."""
        raise NotImplementedError

    cdef bint pull(self, bint distrust) except -1:
        """Run the pullback, after `verify` if `distrust`. Returns whether the user's code ran."""
        raise NotImplementedError


cdef inline void enliven(Slot slot) noexcept:
    if slot is not None:
        slot.buffer.live = True


cdef inline object value_of(Saved saved):
    return None if saved is None else saved.array


cdef inline bint share_buffer(Slot first, Slot second) noexcept:
    return first is not None and second is not None and first.buffer is second.buffer


@cython.final
@cython.no_gc
cdef class Update(Record):
    """C = β·C + α·Σ op(A)·op(B)."""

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

    cdef bint pull(self, bint distrust) except -1:
        if self.out.buffer.blank:
            return False
        if distrust:
            self.verify(True)
        cdef Adjoint job = Adjoint.__new__(Adjoint)
        job.caller, job.forward = self.caller, &self.labelling.signature
        job.dC, job.alpha, job.beta = self.out.cotangent(), self.alpha, self.beta
        job.C, job.A, job.B = value_of(self.C), value_of(self.A), value_of(self.B)
        job.need_dalpha, job.need_dbeta = self.alpha_slot is not None, self.beta_slot is not None
        cdef bint apart = not share_buffer(self.a, self.b)
        if self.a is not None:
            job.dA = self.a.for_adding(&job.blank[IN_A] if apart else NULL)
        if self.b is not None:
            job.dB = self.b.for_adding(&job.blank[IN_B])
        job.scale_dC = (
            not self.is_first or share_buffer(self.out, self.a) or share_buffer(self.out, self.b)
        )
        job.run()
        self.out.buffer.blank = not job.scale_dC
        add_scalar(self.alpha_slot, job.dalpha)
        add_scalar(self.beta_slot, job.dbeta)
        return False


cdef int add_scalar(Slot slot, object value) except -1:
    if slot is not None:
        cotangent = slot.for_adding(NULL)
        cotangent[()] += value
    return 0


@cython.final
@cython.no_gc
cdef class Callback(Record):
    """An operation with new outputs, pulled back by `function(cotangents, targets, values)`.

    It adds to the targets, which are the inputs' cotangents. In the first two lists, None stands
    for zero and for a gradient that is not needed.
    """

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
                (<Saved>value).verify(self.caller, again)
        return 0

    cdef bint pull(self, bint distrust) except -1:
        cdef Slot slot
        cdef list cotangents = [
            None if slot is None or slot.buffer.blank else slot.cotangent() for slot in self.outputs
        ]
        if all([cotangent is None for cotangent in cotangents]):
            return False
        if distrust:
            self.verify(True)
        self.function(
            cotangents,
            [None if slot is None else slot.for_adding(NULL) for slot in self.inputs],
            [(<Saved>value).array if isinstance(value, Saved) else value for value in self.values],
        )
        return self.is_foreign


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
    keeper.regions = keeper.index = None  # so that each value goes with its last record
    try:
        while log:
            entry = log.pop()
            if isinstance(entry, Patch):
                (<Patch>entry).swap()
            else:
                distrust |= (<Record>entry).pull(distrust)
    finally:
        keeper.redo()
    return 0
