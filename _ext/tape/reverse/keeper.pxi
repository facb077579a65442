# Keep the values that pullbacks will read: by reference, until a write would destroy them.
#
# A write that covers a value moves that value to a copy. A write to a small part of it copies just
# that part, as a patch. The backward pass swaps each patch into place as it goes by, and all are
# swapped out again at the end.

cdef enum:
    FEW_PLACES = 16


@cython.final
@cython.no_gc
cdef class Saved(Place):
    """What a view held at one time. Pullbacks read `value`."""

    cdef object value
    cdef Py_ssize_t saved_at, verified_at  # by the keeper's clock
    cdef uint64_t checksum
    cdef bint sealed  # the checksum is known
    cdef bint changed
    cdef bint is_finite  # it has been searched for infinities and NaN, and has none

    cdef int verify(self, str caller, Py_ssize_t now) except -1:
        if self.sealed and self.verified_at != now:
            self.changed = self.changed or checksum(self.array) != self.checksum
            self.verified_at = now
        if self.changed:
            raise RuntimeError(
                f"{caller}: an array of shape {self.value.shape} that its gradient needs "
                "was changed afterwards, where the tape could not see it (through NumPy, in "
                "another thread, or after vjp returned). Pass a copy; or, inside the function, "
                "write it through tensorops, as in tensorcopy_"
            )
        return 0

    cdef int detach(self) except -1:
        """Move the value to a copy, which nothing else can reach."""
        copy = private_copy(self.value)
        self.changed |= self.sealed and checksum(self.array) != self.checksum
        self.value, self.array, self.key, self.sealed = copy, array_of(copy), None, False
        return 0


@cython.final
@cython.no_gc
cdef class Patch(Place):
    """A block of memory, and what it held on the other side of a write."""

    cdef object block, other
    cdef Py_ssize_t made_at
    cdef bint undone

    cdef int swap(self) except -1:
        present = private_copy(self.block)
        copy_into("gradient", self.block, self.other)
        self.other = present
        self.undone = not self.undone
        return 0


cdef object writable(object value):
    """The stored elements of a view that may be read-only, though its memory has been written."""
    block = stored(value)
    cnp.PyArray_ENABLEFLAGS(array_of(block), cnp.NPY_ARRAY_WRITEABLE)
    return block


@cython.final
cdef class Keeper:
    """Patches go into `log`, in order with the records of the tape."""

    cdef Places current  # the values that are in place
    cdef Places pinned   # those that count on being patched back into place
    cdef Places patched
    cdef dict chains     # of gates, by the key of their state
    cdef list log, patches
    cdef Py_ssize_t clock, cached_bytes

    def __cinit__(self):
        self.log, self.patches, self.chains, self.current = [], [], {}, Places()

    cdef inline Py_ssize_t tick(self) noexcept:
        self.clock += 1
        return self.clock

    cdef Saved save(self, object value, bytes key, bint sealed, uint64_t content):
        """`content` is the checksum, if `sealed`. Readers that give one key share a value."""
        cdef Saved saved = <Saved>self.current.get(key)
        if saved is not None and sealed and saved.sealed and saved.checksum != content:
            saved.changed = True
        if saved is None or saved.changed:
            saved = Saved.__new__(Saved)
            saved.value, saved.array, saved.key = value, array_of(value), key
            self.current.add(saved)
        if sealed:
            saved.sealed, saved.checksum = True, content
        saved.saved_at = self.tick()
        return saved

    cdef list holders(self, cnp.ndarray array):
        """The values that lie in `array`, in part at least."""
        cdef list found = self.current.meeting(array)
        return found if self.pinned is None else found + self.pinned.meeting(array)

    cdef int seal(self, cnp.ndarray array) except -1:
        """Take the checksums of the values in `array`, which NumPy can reach from now on."""
        cdef Saved saved
        for saved in self.current.meeting(array):
            if not saved.sealed:
                saved.sealed, saved.checksum = True, checksum(saved.array)
        return 0

    cdef int protect(self, object written) except -1:
        """Copy what a write would destroy: the values in its target, or else that target."""
        cdef cnp.ndarray target = array_of(written)
        cdef list current = self.current.meeting(target), pinned = []
        cdef Saved saved
        cdef bint has_many = False
        if self.pinned is not None:
            # A value that is both is served by one patch.
            current = [saved for saved in current if not self.repin(saved)]
            has_many = self.find_pinned(written, pinned)
        cdef Py_ssize_t size = 0
        for saved in current + pinned if pinned else current:
            size += stored_bytes(saved.array)
        if has_many or size > cnp.PyArray_NBYTES(target):
            return self.patch_target(written, current, pinned)
        for saved in pinned:
            self.patch(saved.value)
            self.pinned.remove(saved)
        for saved in current:
            self.current.remove(saved)
            saved.detach()
            self.cached_bytes += stored_bytes(saved.array)
        return 0

    cdef bint repin(self, Saved saved) except -1:
        if self.pinned.get(saved.key) is None:
            return False
        self.current.remove(saved)
        self.pinned.add(saved)
        return True

    cdef bint find_pinned(self, object written, list found) except -1:
        """Add the pinned values that no patch shields from a write. True if some were left out.

        The search stops when it has cost about as much as a copy of the target would.
        """
        cdef Place target = place_of(Place, written)
        cdef Py_ssize_t since = 0, most = FEW_PLACES + cnp.PyArray_SIZE(target.array)
        cdef list pinned = self.pinned.meeting(target.array, most)
        cdef Patch patch
        cdef Saved saved
        for patch in self.patched.meeting(target.array, most):
            if covers(patch, target):
                since = max(since, patch.made_at)
            elif covers(target, patch):
                self.patched.remove(patch)
        found += [saved for saved in pinned if saved.saved_at > since]
        return len(pinned) >= most

    cdef int patch_target(self, object written, list current, list pinned) except -1:
        cdef Patch patch = self.patch(written)
        cdef Saved saved
        if self.pinned is None:
            self.pinned, self.patched = Places(), Places()
        self.patched.add(patch)
        for saved in pinned:
            if covers(patch, saved):
                self.pinned.remove(saved)
        for saved in current:
            self.current.remove(saved)
            if not covers(patch, saved):
                self.pinned.add(saved)
        return 0

    cdef Patch patch(self, object value):
        cdef Patch patch = place_of(Patch, value)
        patch.block, patch.made_at = writable(value), self.tick()
        patch.other = private_copy(patch.block)
        self.cached_bytes += stored_bytes(patch.array)
        self.log.append(patch)
        self.patches.append(patch)
        return patch

    cdef int stop_watching(self) except -1:
        """Nothing more will be saved, so each value may go with its last record."""
        cdef Places places
        for places in (self.current, self.pinned, self.patched):
            if places is not None:
                places.drain()
        self.current = self.pinned = self.patched = self.chains = None
        return 0

    cdef int redo(self) except -1:
        """Leave all memory as the program left it."""
        cdef Patch patch
        for patch in self.patches:
            if patch.undone:
                patch.swap()
        return 0


cdef Py_ssize_t stored_bytes(cnp.ndarray array) noexcept:
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        if cnp.PyArray_STRIDE(array, axis):
            size *= cnp.PyArray_DIM(array, axis)
    return size
