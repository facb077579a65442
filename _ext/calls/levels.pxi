# Tracked values, and the stack of transforms that they belong to. The tape implements both.
#
# A value of one level wraps a value of the level below, and so on down to an array. An update
# goes down the same way: each level takes its notes, unwraps what is its own, and passes it on.

# In place of `compute`: the result is in C already, and only the levels are to be told.
cdef object DONE = object()


@cython.final
cdef class Reversible:
    """In place of `compute`, for C ← A·C: the engine computes it, and `undo(C, A)` reverses it."""

    def __cinit__(self, undo):
        self.undo = undo


cdef class Value:
    """The compiled part of `Tracked`."""

    def __init__(self, *args, **kwargs):
        raise TypeError("tracked values are made by grad and the other transforms")


cdef class Level:
    """One running transform."""

    cpdef Value adopt(self, cnp.ndarray data):
        """Track a new array that nothing else refers to. So far it is a constant."""
        raise NotImplementedError

    cdef Value view(self, Value source, cnp.ndarray data):
        """Track `data`, a view of the source's array."""
        raise NotImplementedError

    cdef int observe(self, object target) except -1:
        """Called before a write to a plain array, or to a value of a lower level."""
        raise NotImplementedError

    cdef int update(
        self, str caller, const Signature* signature, Value C, A, B, alpha, beta, compute
    ) except -1:
        """A checked update of a C of this level. See `apply_update` for `compute`."""
        raise NotImplementedError

    cdef int update_blocks(self, BlockUpdate update) except -1:
        """A checked table of products, whose Cs may be of any level. This one passes it down."""
        raise NotImplementedError

    cdef int pass_down(
        self, str caller, const Signature* signature, C, A, B, alpha, beta, compute
    ) except -1:
        """Go on with an update, in which nothing is of this level any more."""
        if self.below is not None:
            return self.below.update(caller, signature, C, A, B, alpha, beta, compute)
        if compute is None or type(compute) is Reversible:
            return update_arrays(caller, &ABC, C, A, B, signature, alpha, beta, None)
        if compute is not DONE:
            compute()
        return 0

    cdef int check_intact(self) except -1:
        if self.is_broken:
            raise RuntimeError(
                f"{self.caller}: a write to a tracked value failed part way, and the function went "
                "on. Let that exception pass instead of catching it"
            )
        return 0

    cpdef object run(self, function, tuple args, dict kwargs):
        """Call `function` with this as the innermost level."""
        global running_level
        cdef void* outer = running_level
        running_level, self.running = <void*>self, True
        try:
            return function(*args, **kwargs)
        finally:
            running_level, self.running = outer, False


cdef int check_running(Level level) except -1:
    cdef Level present = innermost_level()
    while present is not None and present is not level:
        present = present.below
    if present is not None:
        return level.check_intact()
    if level.running:
        raise RuntimeError(
            "a tracked value was used outside the thread that runs its tape. Call grad or "
            "autodiff in each thread, or pass x.value"
        )
    raise RuntimeError(
        "a tracked value was used after its tape ended. To keep its contents, take "
        "x.value.copy() inside the function"
    )


cdef inline Level higher_level(Level level, object value):
    if cnp.PyArray_CheckExact(value) or not isinstance(value, Value):
        return level
    if (<Value>value).level is level:
        return level
    cdef Level own = (<Value>value).level
    check_running(own)
    return own if level is None or own.depth > level.depth else level


cpdef Level level_of(object values):
    """The innermost level of the tracked ones among `values`, or None if there are none."""
    cdef Level level = None
    for value in values:
        level = higher_level(level, value)
    return level


cdef int announce_write(object target, Level last) except -1:
    """Tell the levels above `last`, innermost first, that `target` is about to change."""
    cdef Level level = innermost_level()
    while level is not last:
        level.observe(target)
        level = level.below
    return 0


cpdef object new_buffer(Level level, cnp.ndarray data):
    """A new array as a value of `level`, or as it is if that is None."""
    return data if level is None else level.adopt(data)


cpdef object view_of(object source, cnp.ndarray data):
    """`data`, a view of the source's array, tracked as the source is."""
    if isinstance(source, Value):
        return (<Value>source).level.view(source, data)
    return data


cpdef object as_result(object value):
    """A new 0-d array as the scalar that NumPy would give. Others pass through."""
    if isinstance(value, Value):
        (<Value>value)._is_scalar = cnp.PyArray_NDIM((<Value>value)._array) == 0
        return value
    return value if cnp.PyArray_NDIM(<cnp.ndarray?>value) else value[()]
