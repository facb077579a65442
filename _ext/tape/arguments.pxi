# The differentiated arguments of a transform, whose memory the user owns.

cdef enum:
    SMALL_ARGUMENT = 1024  # bytes: its checksum costs less than a note of which part was read

cdef str ALIAS_WRITE = (
    "a differentiated argument of shape {} was changed through a plain array that shares its "
    "memory, so the tape cannot tell what it depends on. Write to the tracked argument instead"
)
cdef str ALIAS_READ = (
    "a differentiated argument of shape {} was overwritten with tracked data, and then read "
    "through another array that shares its memory, which would lose that gradient. Read the "
    "tracked argument instead, or its .value; or differentiate a copy"
)


@cython.final
@cython.no_gc
cdef class Reading(Place):
    """A small part of an argument, and its checksum when it was read."""

    cdef uint64_t checksum


@cython.final
@cython.no_gc
cdef class Argument(Buffer):
    """A buffer that the user owns, and may also reach through plain arrays.

    Even a linear use of it gives a wrong gradient if it has changed unseen, so its checksum is
    carried through each tracked write.
    """

    cdef cnp.ndarray primal
    cdef cnp.ndarray original  # what `primal` is a copy of, if it is one
    cdef cnp.ndarray given     # the user's shadow, or None
    cdef bint written
    cdef bint shown       # its `value` has been asked for
    cdef bint watched     # checksums are on
    cdef bint unverified  # it has been read since its checksum was last compared
    cdef bint stale       # the checksum is unknown
    cdef uint64_t expected, expected_original
    # Each is None while it is empty.
    cdef Places readings   # since the checksum was last compared
    cdef Places untracked  # blocks that were written through plain views
    cdef Places derived    # blocks that were overwritten with what has a derivative

    cdef object start(self, object primal, bint check):
        """Returns what to track in its place."""
        if overlaps_itself(array_of(primal)):
            # Each element needs a derivative of its own, and a view's is found by its address.
            self.original, self.expected_original = array_of(primal), checksum(array_of(primal))
            source, primal = primal, new_buffer(level_of((primal,)), np.empty_like(self.original))
            copy_into("argument", primal, source)
            array_of(primal).flags.writeable = False
        self.primal, self.watched = array_of(primal), check
        self.active = self.exposed = True
        self.expected = checksum(self.primal) if check else 0
        return primal

    cdef int refuse(self, str message) except -1:
        raise RuntimeError(message.format((<object>self.primal).shape))

    cdef int verify(self) except -1:
        cdef uint64_t content = checksum(self.primal)
        if content != self.expected and not self.stale:
            self.refuse(ALIAS_WRITE)
        if self.original is not None and checksum(self.original) != self.expected_original:
            self.refuse(ALIAS_WRITE)
        if self.readings is not None:
            self.verify_readings(self.readings.all())
        self.expected, self.stale, self.unverified, self.readings = content, False, False, None
        return 0

    cdef int verify_readings(self, list readings) except -1:
        """A change that was undone after a read does not show in the checksum of the whole."""
        cdef Reading reading
        for reading in readings:
            if checksum(reading.array) != reading.checksum:
                self.refuse(ALIAS_WRITE)
            self.readings.remove(reading)
        return 0

    cdef int refuse_untracked(self, cnp.ndarray view) except -1:
        if self.untracked is not None and self.untracked.meeting(view, 1):
            self.refuse(ALIAS_WRITE)
        return 0

    cdef int note_read(self, cnp.ndarray view) except -1:
        """Small parts of a large argument are all verified together, later."""
        cdef Py_ssize_t size = cnp.PyArray_NBYTES(self.primal)
        self.refuse_untracked(view)
        if not self.watched:
            return 0
        if size <= SMALL_ARGUMENT or 4 * cnp.PyArray_NBYTES(view) >= size:
            return self.verify()
        cdef Reading reading = place_of(Reading, view)
        reading.checksum, self.unverified = checksum(view), True
        if self.readings is None:
            self.readings = Places()
        cdef Reading earlier = <Reading>self.readings.get(reading.key)
        if earlier is None:
            return self.readings.add(reading)
        return 0 if earlier.checksum == reading.checksum else self.refuse(ALIAS_WRITE)

    cdef int before_write(
        self, cnp.ndarray view, bint replaces_all, bint reads, bint differentiated
    ) except -1:
        if reads:
            self.refuse_untracked(view)
            self.unverified = self.watched
        if replaces_all:
            if self.unverified:
                self.verify()
            self.expected, self.stale, self.untracked, self.derived = 0, False, None, None
        elif self.watched:
            if self.readings is not None:
                self.verify_readings(self.readings.meeting(view))
            self.expected -= checksum(view)
        if reads or differentiated:
            self.derived = with_block(self.derived, view)
        self.written = True
        return 0

    cdef int after_write(self, cnp.ndarray view) except -1:
        if self.watched:
            self.expected += checksum(view)
        return 0

    cdef int note_untracked_write(self, cnp.ndarray target) except -1:
        if self.unverified:
            self.verify()
        self.stale, self.untracked = True, with_block(self.untracked, target.view())
        return 0

    cdef int note_untracked_read(self, cnp.ndarray source) except -1:
        # What comes from `value` is read-only, and is meant to have no gradient.
        if self.derived is None or (self.shown and not cnp.PyArray_ISWRITEABLE(source)):
            return 0
        return self.refuse(ALIAS_READ) if self.derived.meeting(source, 1) else 0

    cdef int finish(self, bint seeded) except -1:
        """Make the last checks. If `seeded`, the given shadow is the final value's cotangent."""
        self.live = seeded and self.given is not None
        if self.live and self.active:
            self.note_read(self.primal)
        return self.verify() if self.unverified else 0

    cdef int open(self, bint seeded, bint postpone) except -1:
        """Start the backward pass, in the user's shadow where that is safe.

        If `seeded`, it holds the cotangent of the final value; if not, a sum to add to.
        """
        if self.given is None:
            return 0
        self.has_gaps = seeded
        # Pulling back a write scales the shadow, and with it whatever was there.
        if not (postpone or self.misfit or (self.written and not seeded and self.given.any())):
            self.shadow, self.blank = self.given, self.written and not seeded
            return 0
        self.misfit = self.misfit or not has_same_strides(self.given, empty_like(self.primal))
        if seeded:
            self.shadow, self.blank = self.allocate(None), False
            cnp.PyArray_CopyInto(self.shadow, self.given)
        return 0

    cdef object close(self, Level level, bint seeded):
        """End the backward pass. Returns the gradient."""
        shadow, blank = self.shadow, self.blank
        self.shadow, self.blank, self.live = None, True, False
        if self.given is None:
            if blank:
                return new_buffer(level, np.zeros_like(self.primal))
            return private_copy(shadow) if self.misfit else shadow
        if blank:
            if seeded or shadow is self.given:
                self.given.fill(0)
        elif shadow is not self.given:
            if seeded:
                cnp.PyArray_CopyInto(self.given, shadow)
            else:
                with np.errstate(all="ignore"):  # too late for an error: others are written
                    np.add(self.given, shadow, out=self.given)
        return self.given


cdef Places with_block(Places blocks, cnp.ndarray block):
    if blocks is None:
        blocks = Places()
    blocks.add(place_of(Place, block))
    return blocks


@cython.final
@cython.no_gc
cdef class Claim(Place):
    cdef object name
    cdef Argument argument  # None for a shadow


@cython.final
cdef class Claims:
    """The memory of the differentiated arguments and their shadows, which must not overlap."""

    cdef str caller
    cdef Places places
    cdef bint any_written

    def __cinit__(self, str caller):
        self.caller, self.places = caller, Places()

    cdef int add(self, object name, cnp.ndarray array, Argument argument) except -1:
        cdef Claim claim = place_of(Claim, array)
        self.refuse_overlap(name, array, False)
        claim.name, claim.argument = name, argument
        return self.places.add(claim)

    cdef int refuse_overlap(self, object name, cnp.ndarray array, bint is_plain) except -1:
        """An argument that stays plain may overlap one that has no tangent."""
        cdef Claim claim
        for claim in self.places.meeting(array):
            if is_plain and claim.argument is not None and not claim.argument.active:
                continue
            raise ValueError(
                f"{self.caller}: {name} overlaps {claim.name}. Pass a copy, or pass the memory "
                "once and take its views inside the function"
            )
        return 0

    cdef int note_untracked_write(self, cnp.ndarray target) except -1:
        cdef Claim claim
        for claim in self.places.meeting(target):
            if claim.argument is not None:
                claim.argument.note_untracked_write(target)
        return 0

    cdef int note_untracked_read(self, cnp.ndarray source) except -1:
        cdef Claim claim
        for claim in self.places.meeting(source):
            if claim.argument is not None:
                claim.argument.note_untracked_read(source)
        return 0
