# Keep the values that pullbacks will read: by reference, until a write would destroy them.
#
# A write that covers a value moves that value to a copy. A write to a small part of it copies just
# that part, as a patch. The backward pass swaps each patch into place as it goes by, and all are
# swapped out again at the end.


@cython.final
@cython.no_gc
cdef class Saved:
    """What a view held at one time. Pullbacks read `value`."""

    cdef object value
    cdef uint64_t checksum
    cdef bint sealed  # the checksum is known, and has yet to be compared
    cdef bint changed
    cdef bint verified

    cdef int verify(self, str caller, bint again) except -1:
        if self.sealed and (again or not self.verified):
            self.changed |= checksum(array_of(self.value)) != self.checksum
            self.verified = True
        if self.changed:
            raise RuntimeError(
                f"{caller}: an array of shape {self.value.shape} that its gradient needs "
                "was changed afterwards, where the tape could not see it (through NumPy, or in "
                "another thread). Write it through tensorops, as in tensorcopy_, or pass a copy"
            )
        return 0


@cython.final
@cython.no_gc
cdef class Patch:
    """A block of memory, and what it held on the other side of a write."""

    cdef object block, other
    cdef bint undone

    cdef int swap(self) except -1:
        present = private_copy(self.block)
        copy_into("gradient", self.block, self.other)
        self.other = present
        self.undone = not self.undone
        return 0


@cython.final
@cython.no_gc
cdef class Region(Place):
    """The memory under one view, across all the values that it holds in turn."""

    cdef object key
    cdef object value       # None while nothing in it is needed
    cdef cnp.ndarray array  # its array
    cdef Saved current      # the value that it holds now, if that is needed
    cdef bint pinned        # an earlier value counts on being patched back into place
    cdef Py_ssize_t saved_at, patched_at

    cdef void release(self) noexcept:
        self.value = self.array = self.current = None
        self.pinned = False


@cython.final
cdef class Keeper:
    """Patches go into `log`, in order with the records of the tape."""

    cdef dict regions
    cdef PlaceIndex index
    cdef list log, patches
    cdef Py_ssize_t clock, cached_bytes

    def __cinit__(self, list log):
        self.log, self.patches = log, []
        self.regions, self.index = {}, PlaceIndex()

    cdef object region(self, object value):
        key = key_of(value)
        cdef Region region = self.regions.get(key)
        if region is None:
            region = self.regions[key] = Region.__new__(Region)
            region.key = key
            self.index.add(region, array_of(value))
        return region

    cdef Saved save(self, object value, bint sealed, uint64_t content):
        """`content` is the checksum, if `sealed`."""
        cdef Region region = self.region(value)
        cdef Saved saved = region.current
        if saved is not None and sealed and saved.sealed and saved.checksum != content:
            saved.changed = True
        if saved is None or saved.changed:
            saved = region.current = Saved.__new__(Saved)
            saved.value = region.value = value
            region.array = array_of(value)
        if sealed:
            saved.sealed, saved.checksum = True, content
        self.clock += 1
        region.saved_at = self.clock
        return saved

    cdef int seal(self, cnp.ndarray array) except -1:
        """Take the checksums of the values in `array`, which NumPy can reach from now on."""
        cdef Region region
        for region in self.index.near(array):
            if region.current is not None and not region.current.sealed:
                region.current.sealed, region.current.checksum = True, checksum(region.array)
        return 0

    cdef bint holds(self, cnp.ndarray array) except -1:
        return bool(needed(self.index.near(array), array, 0))

    cdef int protect(self, object written) except -1:
        """Copy what a write would destroy: the values in its target, or else that target."""
        cdef cnp.ndarray target = array_of(written)
        cdef Region region
        cdef list near = self.index.near(target)
        if not near:
            return 0
        cdef Footprint footprint = footprint_of(target)
        cdef Py_ssize_t size = 0, patched_at = 0
        for region in near:
            if region.patched_at > patched_at and covers(region, &footprint, written):
                patched_at = region.patched_at
        cdef list threatened = needed(near, target, patched_at)
        for region in threatened:
            size += stored_bytes(region.array)
        if size <= cnp.PyArray_NBYTES(target):
            for region in threatened:
                if region.pinned:
                    self.patch(region.value)
                else:
                    detach(region.current)
                    self.cached_bytes += stored_bytes(region.array)
                region.release()
            return 0
        self.patch(written)
        cdef Region patched = self.region(written)
        self.clock += 1
        patched.patched_at = self.clock
        for region in threatened:
            if covers(patched, &region.footprint, region.value):
                region.release()
            else:
                region.current, region.pinned = None, True
        return 0

    cdef int patch(self, object block) except -1:
        cdef Patch patch = Patch.__new__(Patch)
        patch.block = stored(block)
        # The view may be read-only, but its memory is about to be written through another.
        cnp.PyArray_ENABLEFLAGS(array_of(patch.block), cnp.NPY_ARRAY_WRITEABLE)
        patch.other = private_copy(patch.block)
        self.cached_bytes += array_of(patch.block).nbytes
        self.log.append(patch)
        self.patches.append(patch)
        return 0

    cdef int redo(self) except -1:
        """Leave all memory as the program left it."""
        cdef Patch patch
        for patch in self.patches:
            if patch.undone:
                patch.swap()
        return 0


cdef bytes key_of(object value):
    """A view's address and layout; and its level, since each keeps a copy in its own way."""
    cdef cnp.ndarray array = array_of(value)
    cdef void* head[2]
    head[0], head[1] = cnp.PyArray_DATA(array), NULL
    if isinstance(value, Value):
        head[1] = <void*>(<Value>value).level
    cdef bytes key = PyBytes_FromStringAndSize(NULL, sizeof(head) + layout_length(array))
    memcpy(PyBytes_AS_STRING(key), head, sizeof(head))
    write_layout(PyBytes_AS_STRING(key) + sizeof(head), array)
    return key


cdef list needed(list near, cnp.ndarray target, Py_ssize_t since):
    """The regions in which `target` holds a part of a value that was saved after `since`."""
    cdef Region region
    return [
        region for region in near
        if region.array is not None and region.saved_at > since and (
            is_same_start(region.array, target) or overlaps(region.array, target)
        )
    ]


cdef inline bint is_same_start(cnp.ndarray first, cnp.ndarray second) noexcept:
    return cnp.PyArray_DATA(first) == cnp.PyArray_DATA(second)


cdef bint covers(Region region, const Footprint* footprint, object value) except -1:
    """Whether the region surely has every byte of the value, which lies at `footprint`."""
    if region.footprint.low > footprint.low or region.footprint.high < footprint.high:
        return False
    return region.footprint.period == region.footprint.width == 1 or region.key == key_of(value)


cdef Py_ssize_t stored_bytes(cnp.ndarray array) noexcept:
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        if cnp.PyArray_STRIDE(array, axis):
            size *= cnp.PyArray_DIM(array, axis)
    return size


cdef int detach(Saved saved) except -1:
    """Move a value to a copy, which nothing else can reach."""
    copy = private_copy(saved.value)
    saved.changed |= saved.sealed and checksum(array_of(saved.value)) != saved.checksum
    saved.value, saved.sealed = copy, False
    return 0
