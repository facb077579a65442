"""Where cotangents live. Each buffer has one shadow, and a view's cotangent is that view of it.

Nothing here holds a temporary's data, which is freed as soon as no pullback needs it.
"""

import numpy as np

cimport cython
cimport numpy as cnp

from tensorops._ext.footprint cimport Place, checksum
from tensorops._ext.overlap cimport overlaps

cnp.import_array()

cdef object empty = np.empty

cdef str ALIAS_MESSAGE = (
    "a differentiated argument of shape {} was changed through a plain array that shares its "
    "memory, so the tape cannot tell what it depends on. Write to the tracked argument instead"
)


@cython.no_gc
cdef class Buffer:
    """The memory that a family of tracked views shares."""

    cdef int describe(self, cnp.ndarray data) except -1:
        self.dtype, self.shape, self.nbytes = data.dtype, (<object>data).shape, data.nbytes
        if not cnp.PyArray_IS_C_CONTIGUOUS(data):
            self.strides = (<object>data).strides
        self.blank = True
        return 0

    cdef cnp.ndarray allocate(self):
        """With the data's own strides, so that every view of the data can be taken of it."""
        if self.strides is None:
            return empty(self.shape, self.dtype)
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides)]
        offset = -sum([reach for reach in reaches if reach < 0])
        memory = empty(2 * offset + sum(reaches) + self.dtype.itemsize, np.uint8)
        return np.ndarray(self.shape, self.dtype, memory, offset, self.strides)


@cython.final
@cython.trashcan(True)
cdef class Slot:
    """How a view was reached: `operation(parent, argument)`."""

    cdef cnp.ndarray follow(self, cnp.ndarray shadow, bint remember):
        """The same view of `shadow`."""
        cdef Slot slot = self
        cdef list pending = []
        while slot.parent is not None and slot.view is None:
            pending.append(slot)
            slot = slot.parent
        if slot.parent is not None:
            shadow = slot.view
        for slot in reversed(pending):
            shadow = slot.operation(shadow, slot.argument)
            if remember:
                slot.view = shadow
        return shadow

    cdef cnp.ndarray cotangent(self):
        """For a buffer that is not blank."""
        if self.parent is None:
            return self.buffer.shadow
        return self.follow(self.buffer.shadow, True)

    cdef cnp.ndarray for_adding(self, bint* blank):
        """The cotangent. If `blank` is given and comes back true, it must be overwritten."""
        cdef Buffer buffer = self.buffer
        if buffer.blank:
            if buffer.shadow is None:
                buffer.shadow = buffer.allocate()
            if self.whole and blank != NULL:
                blank[0] = True
            else:
                buffer.shadow.fill(0)
            buffer.blank = False
        return self.cotangent()


@cython.final
@cython.no_gc
cdef class Argument(Buffer):
    """A buffer that the user owns, and may also reach through plain arrays.

    Even a linear use of it gives a wrong gradient if it has changed unseen, so its checksum is
    carried through each tracked write.
    """

    cdef cnp.ndarray allocate(self):
        if self.reshaped and not cnp.PyArray_ISONESEGMENT(self.primal):
            return Buffer.allocate(self)
        return np.empty_like(self.primal)

    cdef int verify(self) except -1:
        cdef uint64_t content = checksum(self.primal)
        if content != self.expected and not self.stale:
            raise RuntimeError(ALIAS_MESSAGE.format(self.shape))
        self.expected, self.stale, self.unverified = content, False, False
        return 0

    cdef int note_read(self, cnp.ndarray view, bint at_once) except -1:
        """Verify now if `at_once`, or else before the end."""
        for block in self.untracked:
            if overlaps(block, view):
                raise RuntimeError(ALIAS_MESSAGE.format(self.shape))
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

    cdef int note_reshape(self, Slot reshaped) except -1:
        self.reshaped = True
        if self.given is not None and not self.misfit:
            self.misfit = not overlaps(reshaped.follow(self.given, False), self.given)
        return 0

    cdef int open(self, bint seeded, bint postpone) except -1:
        """Start the backward pass, in the user's shadow where that is safe.

        If `seeded`, it holds the cotangent of the final value; if not, a sum to add to.
        """
        if self.given is None:
            return 0
        # Pulling back a write scales the shadow, and with it whatever was there.
        if not (postpone or self.misfit or (self.written and not seeded and self.given.any())):
            self.shadow, self.blank = self.given, self.written and not seeded
        elif seeded:
            self.shadow, self.blank = self.allocate(), False
            cnp.PyArray_CopyInto(self.shadow, self.given)
        return 0

    cdef cnp.ndarray close(self, bint seeded):
        """End the backward pass. Returns the gradient."""
        if self.given is None:
            if self.blank:
                return np.zeros_like(self.primal)
            return self.shadow if self.shadow.flags.owndata else self.shadow.copy(order="K")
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
