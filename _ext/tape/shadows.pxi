# Where derivatives live. Each buffer has one shadow, and a view's derivative is that view of it.
#
# Nothing here holds a temporary's data, which is freed as soon as no pullback needs it.

cdef extern from *:
    """
    #define empty_like(array) PyArray_NewLikeArray(array, NPY_KEEPORDER, NULL, 0)
    """
    object empty_like(cnp.ndarray array)


@cython.no_gc
cdef class Buffer:
    """The memory that a family of tracked views shares."""

    cdef cnp.ndarray outline
    cdef cnp.ndarray layout  # that of its shadow, unless it has the outline's own strides
    cdef object shadow
    cdef bint misfit    # some view of it cannot be taken of an array with that layout
    cdef bint blank     # the derivative is zero, whatever the shadow holds
    cdef bint active    # something in it depends on an argument
    cdef bint live      # the result depends on it
    cdef bint exposed   # NumPy can reach its memory
    cdef bint saved     # the keeper has been given a view of it
    cdef bint borrowed  # an inner transform's argument, which this level takes for a constant
    cdef bint has_gaps  # some of its cotangent may be zero because nothing uses it
    cdef Py_ssize_t birth  # its number, if a checkpointed function made it
    cdef object squares    # of its elements, until it is written; see `note_squares`
    cdef object __weakref__

    cdef int describe(self, cnp.ndarray data) except -1:
        self.outline, self.blank = outline_of(data), True
        if not cnp.PyArray_ISONESEGMENT(data):
            self.layout = outline_of(empty_like(data))
        return 0

    cdef object allocate(self, Level level):
        """An uninitialised shadow, of which every view so far can be taken."""
        if not self.misfit:
            return new_buffer(level, empty_like(self.outline))
        shape, strides = (<object>self.outline).shape, (<object>self.outline).strides
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides)]
        offset = -sum([reach for reach in reaches if reach < 0])
        dtype = self.outline.descr
        count = (2 * offset + sum(reaches)) // dtype.itemsize + 2
        memory = new_buffer(level, np.empty(count, dtype))
        return view_of(memory, np.ndarray(shape, dtype, array_of(memory), offset, strides))

    cdef void drop_shadow(self) noexcept:
        """The backward pass has come to where the buffer first had a derivative."""
        self.blank = True
        if not self.exposed:  # an argument's may be the user's
            self.shadow = None

    cdef void take_over(self, Buffer other) noexcept:
        """Move here the cotangent of another buffer with the same layout."""
        self.shadow, self.blank, self.has_gaps = other.shadow, other.blank, other.has_gaps
        self.live = not other.blank
        other.shadow, other.blank = None, True

    cdef int note_view(self, cnp.ndarray view) except -1:
        if self.layout is not None and not self.misfit:
            self.misfit = same_view(view, self.outline, self.layout) is None
        return 0


@cython.final
@cython.no_gc
cdef class Slot:
    """A view of a buffer."""

    cdef Buffer buffer
    cdef cnp.ndarray outline
    cdef bint whole  # it has every element of the buffer

    cdef object within(self, object twin):
        """This view of another array, which is laid out as the buffer's shadow is."""
        if self.outline is self.buffer.outline:
            return twin
        return view_of(twin, same_view(self.outline, self.buffer.outline, array_of(twin)))

    cdef inline object derivative(self):
        """For a buffer that is not blank."""
        return self.within(self.buffer.shadow)

    cdef object for_adding(self, Level level, bint* blank, bint has_gaps=False):
        """The derivative. If `blank` is given and comes back true, it must be overwritten.

        `has_gaps` says the same of what will be added as it does of a buffer.
        """
        cdef Buffer buffer = self.buffer
        buffer.has_gaps = (has_gaps or not self.whole) and (buffer.blank or buffer.has_gaps)
        if buffer.blank:
            if buffer.shadow is None:
                buffer.shadow = buffer.allocate(level)
            if self.whole and blank != NULL:
                blank[0] = True
            else:
                scale("gradient", buffer.shadow, 0)
            buffer.blank = False
        return self.derivative()


cdef int activate(list slots) except -1:
    cdef Slot slot
    for slot in slots:
        if slot is not None:
            slot.buffer.active = True
    return 0
