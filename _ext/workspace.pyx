"""Memory for intermediates that outlives a call."""

import os

import numpy as np

cimport numpy as cnp

cnp.import_array()

cdef Py_ssize_t ALIGNMENT = 64
# More calls than cores seldom run at once, so a burst of threads does not pin its memory.
cdef Py_ssize_t MAX_IDLE = max(os.cpu_count() or 1, 4)


cdef class Arena:
    """One block of memory, which one call at a time uses."""

    def __cinit__(self):
        self.views = {}

    cdef int reserve(self, Py_ssize_t size) except -1:
        if size > self.size:
            self.views.clear()
            self.memory, self.size = None, 0
            self.memory = np.empty(size + ALIGNMENT, np.uint8)
            self.start = cnp.PyArray_BYTES(self.memory)
            self.start += -<size_t>self.start % <size_t>ALIGNMENT
            self.size = size
        return 0


cdef class Workspace:
    """Keeps the intermediates of `einsum` and `einsum_` between calls. Results never live in it.

    It grows to fit the largest call. Calls that overlap in time get separate memory.
    """

    def __cinit__(self):
        self.idle = []

    def __init__(self):
        pass

    @property
    def nbytes(self):
        """The bytes kept for later calls."""
        return sum([(<Arena>arena).size for arena in self.idle])

    def clear(self):
        """Free the memory. The workspace stays usable."""
        self.idle.clear()

    def __reduce__(self):
        return type(self), ()

    def __repr__(self):
        return f"<Workspace of {self.nbytes} bytes>"

    cdef Arena borrow(self):
        return self.idle.pop() if self.idle else Arena()

    cdef int give_back(self, Arena arena) except -1:
        if len(self.idle) < MAX_IDLE:
            self.idle.append(arena)
        return 0
