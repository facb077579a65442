# The one way up. This module imports nothing of the package above it.

cdef extern from *:
    """
    static __thread void *running_level;
    """
    void* running_level  # borrowed from `Level.run`


@cython.final
cdef class Hooks:
    """What the calls need from the layers above. calls.pyi gives the type of each.

    `notation` reads subscripts and plans a new einsum, and `general` computes in the dtypes that
    the core lacks; the package sets both at import. `level` is this thread's innermost running
    transform, which gets the updates of tracked values and hears of all other writes.
    """

    cdef public object notation
    cdef public object general

    @property
    def level(self):
        return innermost_level()


cdef Hooks above = Hooks()
hooks = above


cpdef Level innermost_level():
    return None if running_level == NULL else <Level>running_level


cdef Level swap_level(Level level):
    """Make `level` the innermost for a while, and return the one that was."""
    global running_level
    cdef Level previous = innermost_level()
    running_level = NULL if level is None else <void*>level
    return previous
