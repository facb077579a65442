# The steps that make scalars, and that make and free arrays.


cdef class Step:
    cdef int run(self, list slots, const cnp.npy_intp* extents) except -1:
        raise NotImplementedError


cdef int run_steps(tuple steps, list slots, const cnp.npy_intp* extents) except -1:
    for step in steps:
        (<Step>step).run(slots, extents)
    return 0


@cython.final
cdef class Compute(Step):
    """A function of one or two scalars."""

    cdef Py_ssize_t result, first, second
    cdef object function

    def __init__(self, result, function, first, second=-1):
        self.result, self.function, self.first, self.second = result, function, first, second

    cdef int run(self, list slots, const cnp.npy_intp* extents) except -1:
        if self.second < 0:
            slots[self.result] = self.function(slots[self.first])
        else:
            slots[self.result] = self.function(slots[self.first], slots[self.second])
        return 0


@cython.final
cdef class Allocate(Step):
    """A C-ordered array, which is tracked as the witness is, or plain if that is negative."""

    cdef Py_ssize_t result, witness
    cdef cnp.dtype dtype
    cdef tuple axes

    def __init__(self, result, cnp.dtype dtype not None, tuple axes not None, witness):
        self.result, self.dtype, self.axes, self.witness = result, dtype, axes, witness

    cdef int run(self, list slots, const cnp.npy_intp* extents) except -1:
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef Py_ssize_t i
        for i in range(len(self.axes)):
            shape[i] = extents[<Py_ssize_t>self.axes[i]]
        data = new_array(self.dtype, len(self.axes), shape, NULL, NULL, 0)
        level = None if self.witness < 0 else level_of((slots[self.witness],))
        slots[self.result] = new_buffer(level, data)
        return 0


@cython.final
cdef class Release(Step):
    cdef tuple freed

    def __init__(self, freed):
        self.freed = tuple(freed)

    cdef int run(self, list slots, const cnp.npy_intp* extents) except -1:
        for slot in self.freed:
            slots[<Py_ssize_t>slot] = None
        return 0
