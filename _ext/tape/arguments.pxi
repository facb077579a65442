# The differentiated arguments of a tape, whose memory the user owns.

cdef str ALIAS_MESSAGE = (
    "a differentiated argument of shape {} was changed through a plain array that shares its "
    "memory, so the tape cannot tell what it depends on. Write to the tracked argument instead"
)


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
    cdef bint watched     # checksums are on
    cdef bint unverified  # it has been read since its checksum was last compared
    cdef bint stale       # the checksum is unknown
    cdef uint64_t expected, expected_original
    cdef list untracked   # blocks that were written through plain views

    cdef object start(self, object primal, bint check):
        """Returns what to track in its place."""
        if overlaps_itself(array_of(primal)):
            # Each element needs a derivative of its own, and a view's is found by its address.
            self.original, self.expected_original = array_of(primal), checksum(array_of(primal))
            source, primal = primal, new_buffer(level_of((primal,)), np.empty_like(self.original))
            copy_into("argument", primal, source)
            array_of(primal).flags.writeable = False
        self.primal, self.untracked, self.watched = array_of(primal), [], check
        self.active = self.exposed = True
        self.expected = checksum(self.primal) if check else 0
        return primal

    cdef int take_shadow(self, cnp.ndarray given) except -1:
        self.given = given
        if given is not None:
            self.layout = given
        return 0

    cdef int refuse_alias(self) except -1:
        raise RuntimeError(ALIAS_MESSAGE.format((<object>self.primal).shape))

    cdef int verify(self) except -1:
        cdef uint64_t content = checksum(self.primal)
        if content != self.expected and not self.stale:
            self.refuse_alias()
        if self.original is not None and checksum(self.original) != self.expected_original:
            self.refuse_alias()
        self.expected, self.stale, self.unverified = content, False, False
        return 0

    cdef int note_read(self, cnp.ndarray view, bint at_once) except -1:
        """Verify now if `at_once`, or else before the end."""
        for block in self.untracked:
            if overlaps(block, view):
                self.refuse_alias()
        if self.watched and at_once:
            return self.verify()
        self.unverified = self.watched
        return 0

    cdef int before_write(self, cnp.ndarray view, bint replaces_all, bint reads) except -1:
        if reads:
            self.note_read(view, False)
        if replaces_all:
            if self.unverified:
                self.verify()
            self.expected, self.stale, self.untracked = 0, False, []
        elif self.watched:
            self.expected -= checksum(view)
        self.written = True
        return 0

    cdef int after_write(self, cnp.ndarray view) except -1:
        if self.watched:
            self.expected += checksum(view)
        return 0

    cdef int note_untracked_write(self, cnp.ndarray target) except -1:
        if self.unverified:
            self.verify()
        self.stale = True
        self.untracked.append(target.view())
        return 0

    cdef int finish(self, bint seeded) except -1:
        """Make the last checks. If `seeded`, the given shadow is the final value's cotangent."""
        self.live = seeded and self.given is not None
        if self.live and self.active:
            self.note_read(self.primal, True)
        return self.verify() if self.unverified else 0

    cdef int open(self, bint seeded, bint postpone) except -1:
        """Start the backward pass, in the user's shadow where that is safe.

        If `seeded`, it holds the cotangent of the final value; if not, a sum to add to.
        """
        if self.given is None:
            return 0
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
        if self.given is None:
            if self.blank:
                return new_buffer(level, np.zeros_like(self.primal))
            return private_copy(self.shadow) if self.misfit else self.shadow
        if self.blank:
            if seeded or self.shadow is self.given:
                self.given.fill(0)
        elif self.shadow is not self.given:
            if seeded:
                cnp.PyArray_CopyInto(self.given, self.shadow)
            else:
                np.add(self.given, self.shadow, out=self.given)
        return self.given


@cython.final
@cython.no_gc
cdef class Claim(Place):
    cdef object name
    cdef cnp.ndarray array
    cdef Argument argument  # None for a shadow


@cython.final
cdef class Claims:
    """The memory of the differentiated arguments and their shadows, which must not overlap."""

    cdef str caller
    cdef PlaceIndex index

    def __cinit__(self, str caller):
        self.caller, self.index = caller, PlaceIndex()

    cdef int add(self, object name, cnp.ndarray array, Argument argument) except -1:
        cdef Claim claim = Claim.__new__(Claim)
        self.refuse_overlap(name, array)
        claim.name, claim.array, claim.argument = name, array, argument
        return self.index.add(claim, array)

    cdef int refuse_overlap(self, object name, cnp.ndarray array) except -1:
        cdef Claim claim
        for claim in self.index.near(array):
            if overlaps(claim.array, array):
                raise ValueError(
                    f"{self.caller}: {name} overlaps {claim.name}. Pass a copy, or pass the memory "
                    "once and take its views inside the function"
                )
        return 0

    cdef int note_untracked_write(self, cnp.ndarray target) except -1:
        cdef Claim claim
        for claim in self.index.near(target):
            if claim.argument is not None and overlaps(claim.array, target):
                claim.argument.note_untracked_write(target)
        return 0
