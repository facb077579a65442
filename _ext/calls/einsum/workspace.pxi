# Memory for intermediates that outlives a call.

cdef enum:
    ALIGNMENT = 64
    MAX_EXECUTABLES_PER_ARENA = 256

# More calls than cores seldom run at once, so a burst of threads does not pin its memory.
cdef Py_ssize_t MAX_IDLE = max(os.cpu_count() or 1, 4)


@cython.final
cdef class Arena:
    """One block of memory, which one call at a time uses."""

    cdef cnp.ndarray memory
    cdef char* start
    cdef Py_ssize_t size
    cdef CallCache views  # for each executable, its intermediates by their numbers

    cdef int reserve(self, Py_ssize_t size) except -1:
        if size > self.size or self.memory is None:
            self.memory, self.size, self.views = None, 0, CallCache()
            self.memory = np.empty(size + ALIGNMENT, np.uint8)
            self.start = cnp.PyArray_BYTES(self.memory)
            self.start += -<size_t>self.start % <size_t>ALIGNMENT
            self.size = size
        return 0


cdef class Arenas:
    """The compiled part of `Workspace`."""

    cdef list idle  # threads share it, so it is only used in a critical section

    def __cinit__(self):
        self.idle = []

    @property
    def nbytes(self):
        """The bytes kept for later calls."""
        with cython.critical_section(self):
            idle = self.idle.copy()
        return sum([(<Arena>arena).size for arena in idle])

    def clear(self):
        """Free the memory. The workspace stays usable."""
        with cython.critical_section(self):
            idle, self.idle = self.idle, []
        idle.clear()

    cdef Arena borrow(self):
        with cython.critical_section(self):
            return self.idle.pop() if self.idle else Arena()

    cdef int give_back(self, Arena arena) except -1:
        with cython.critical_section(self):
            if len(self.idle) < MAX_IDLE:
                self.idle.append(arena)
        return 0


cdef struct Stretch:
    double start  # a double, as a path may ask for more bytes than an integer holds
    double end


# The stretches of an arena that are in use, in ascending order.
cdef struct Occupancy:
    Py_ssize_t count
    Stretch* at


cdef double occupy(Occupancy* used, double size) noexcept:
    """Take the first gap that is large enough, and return its start."""
    cdef double start = 0
    cdef Py_ssize_t i = 0
    size = max(ceil(size / ALIGNMENT), 1) * ALIGNMENT
    while i < used.count and used.at[i].start - start < size:
        start = used.at[i].end
        i += 1
    memmove(&used.at[i + 1], &used.at[i], (used.count - i) * sizeof(Stretch))
    used.at[i] = Stretch(start, start + size)
    used.count += 1
    return start


cdef void vacate(Occupancy* used, double start) noexcept:
    cdef Py_ssize_t i = 0
    while used.at[i].start != start:
        i += 1
    used.count -= 1
    memmove(&used.at[i], &used.at[i + 1], (used.count - i) * sizeof(Stretch))
