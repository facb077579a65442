# Checkpoints: a stretch of the program that is run again in the backward pass, and recorded then.
#
# Its function may reach anything through its closure, so it runs again in the same memory. The
# first run notes what it reads and overwrites there. The buffers that the two runs make are paired
# by the order of their making.


@cython.final
@cython.no_gc
cdef class Touched(Place):
    """A view of memory that may be older than the segment."""

    cdef object view  # a value of the level below
    cdef object old   # what it held before the segment wrote it, if that matters
    cdef Saved saved  # what it held at the end, if the segment only read it
    cdef Buffer buffer
    cdef bint is_plain


@cython.final
cdef class Segment(Record):
    cdef Tape tape
    cdef object function
    cdef Run first
    cdef dict states      # of each older buffer that it touched, as it found them
    cdef set outputs      # those of them that it wrote to
    cdef dict survivors   # the buffers that it made and handed on, by their order
    # During the first run.
    cdef Places reads
    cdef dict writes   # by key, in their order
    cdef set replaced  # older buffers that it overwrote whole, unread
    # After it.
    cdef list inputs, overwritten

    def __cinit__(self, Tape tape, function, Run first):
        self.tape, self.function, self.first = tape, function, first
        self.states, self.outputs = {}, set()
        self.reads, self.writes, self.replaced = Places(), {}, set()

    cdef bint is_known(self, object primal, Buffer buffer) except -1:
        """Whether the second run gets this right with no further note."""
        if buffer is not None and (buffer.birth > self.first.start or buffer in self.replaced):
            return True
        return key_of(primal) in self.writes

    cdef Touched touch(self, object primal, Buffer buffer):
        """`buffer` is None for what the tape takes as a constant."""
        is_plain = buffer is None and not isinstance(primal, Value)
        view = primal.view() if is_plain else primal
        cdef Touched touched = place_of(Touched, view)
        touched.view, touched.is_plain, touched.buffer = view, is_plain, buffer
        if buffer is not None:
            self.states.setdefault(buffer, (buffer.active, buffer.squares))
        return touched

    cdef int note_read(self, object primal, Buffer buffer) except -1:
        return 0 if self.is_known(primal, buffer) else self.reads.add(self.touch(primal, buffer))

    cdef int note_write(self, object primal, Buffer buffer, bint replaces_all) except -1:
        if self.is_known(primal, buffer):
            return 0
        cdef Touched touched = self.touch(primal, buffer)
        self.writes[touched.key] = touched
        if buffer is not None:
            self.outputs.add(buffer)
        if replaces_all and not self.reads.meeting(touched.array, 1):
            self.replaced.add(buffer)
        else:
            touched.old = private_copy(primal)
        return 0

    cdef int note_change(self, cnp.ndarray array, cnp.ndarray old) except -1:
        """A plain array held `old` when the run began."""
        cdef Touched touched = self.touch(array, None)
        touched.old = old
        self.writes.pop(touched.key, None)
        self.writes = {touched.key: touched, **self.writes}
        return 0

    cdef int finish(self) except -1:
        """End the first run. Plain arrays that only it knew are made again by the second."""
        cdef Touched touched
        self.survivors = {
            order: buffer for order, buffer in enumerate([born() for born in self.first.born])
            if buffer is not None
        }
        reads = [touched for touched in self.reads.drain() if touched.key not in self.writes]
        writes = list(self.writes.values())
        self.reads = self.writes = self.replaced = self.first.born = None
        drop_temporaries(reads + writes)
        self.inputs = [touched for touched in reads if touched.view is not None]
        self.overwritten = [touched for touched in writes if touched.view is not None]
        for touched in self.inputs:
            touched.saved = self.tape.save(touched.view, touched.key, touched.buffer, False)
        for touched in self.overwritten:
            if touched.old is not None:
                self.tape.keeper.cached_bytes += stored_bytes(touched.array)
        return 0

    cdef list written(self):
        return [*self.outputs, *self.survivors.values()]

    cdef bint spread_life(self) except -1:
        cdef Buffer buffer
        if not any([buffer.live for buffer in self.written()]):
            return False
        for buffer in self.states:
            buffer.live = True
        return True

    cdef int verify(self, Py_ssize_t now) except -1:
        cdef Touched touched
        for touched in self.inputs:
            touched.saved.verify("checkpoint", now)
        return 0

    cdef bint pull(self, Level level) except -1:
        cdef Touched touched
        if not self.has_cotangent():
            return False
        cdef list changes = [
            (touched.view, touched.saved.value) for touched in self.inputs
            if touched.saved.key is None  # it has moved to a copy
        ] + [(touched.view, touched.old) for touched in reversed(self.overwritten)]
        cdef list present = [(view, private_copy(view)) for view, _ in changes]
        cdef dict present_states = swap_states(self.states)
        try:
            put_back(changes)
            self.pull_second_run()
        finally:
            swap_states(present_states)
            put_back(present)
        return True

    cdef int pull_second_run(self) except -1:
        cdef Buffer buffer, twin
        cdef Keeper keeper = Keeper()
        cdef Run second = self.tape.run_again(self.function, keeper)
        if not second.agrees(self.first):
            raise RuntimeError(
                "checkpoint: the function's second run differed from its first. Draw random "
                "numbers outside it, and pass as an argument whatever changes between calls"
            )
        for order, buffer in self.survivors.items():
            twin = second.born[order]()
            if twin is not None:
                twin.take_over(buffer)
        for buffer in self.outputs:
            buffer.live = not buffer.blank
        if self.tape.check:
            verify_all(keeper)
        return pull_all(keeper, keeper.log)


cdef dict swap_states(dict states):
    cdef Buffer buffer
    cdef dict previous = {}
    for buffer, state in states.items():
        previous[buffer] = buffer.active, buffer.squares
        buffer.active, buffer.squares = state
    return previous


cdef int put_back(list changes) except -1:
    for view, content in changes:
        if content is not None:
            copy_into("checkpoint", writable(view), stored(content))
    return 0


cdef int drop_temporaries(list all_touched) except -1:
    """Set `view` to None in the plain arrays whose memory nothing else refers to."""
    cdef Touched touched
    cdef list owners = []
    for touched in all_touched:
        if touched.is_plain:
            owners.append((touched, weakref.ref(owner_of(touched.array))))
            touched.view, touched.array = None, outline_of(touched.array)
    for touched, reference in owners:
        owner = reference()
        if owner is not None:
            cnp.set_array_base(touched.array, owner)
            touched.view = touched.array
    return 0


cdef cnp.ndarray owner_of(cnp.ndarray array):
    while isinstance(base := (<object>array).base, np.ndarray):
        array = base
    return array
