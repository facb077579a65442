# Recognise a call that has been planned before.

# A recipe's size grows with its operands, so they are what is counted.
cdef enum:
    MAX_WEIGHT = 65536
    MIN_WEIGHT = 4


@cython.final
cdef class CallCache:
    """A bounded mapping that threads may share. A key that cannot be hashed is never found.

    It forgets at random: dropping the oldest would make a loop over too many calls always miss.
    """

    cdef dict entries
    cdef list weights  # pairs of a key and its weight
    cdef Py_ssize_t weight
    cdef uint64_t state

    def __cinit__(self):
        self.entries, self.weights = {}, []

    def __len__(self):
        return len(self.entries)

    cpdef object get(self, key):
        """The value, or None."""
        try:
            return self.entries.get(key)
        except TypeError:
            return None

    cpdef object put(self, key, value, Py_ssize_t operands):
        """Keep `value`, which serves a call with so many operands, and return it."""
        cdef Py_ssize_t weight = max(operands, <Py_ssize_t>MIN_WEIGHT)
        for old in self.make_room(weight):
            self.entries.pop(old, None)
        try:
            self.entries[key] = value
        except TypeError:
            return value
        with cython.critical_section(self):
            self.weights.append((key, weight))
            self.weight += weight
        return value

    cdef list make_room(self, Py_ssize_t weight):
        """The keys to forget. Hashing them could let other threads in, so that is not done here."""
        cdef list forgotten = []
        cdef Py_ssize_t i
        with cython.critical_section(self):
            while self.weights and self.weight + weight > MAX_WEIGHT:
                self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
                i = (self.state >> 33) % len(self.weights)
                key, freed = self.weights[i]
                self.weights[i] = self.weights[len(self.weights) - 1]
                self.weights.pop()
                self.weight -= freed
                forgotten.append(key)
        return forgotten


@cython.final
cdef class Memo:
    """A function that keeps its results in a `CallCache`. Its arguments are positional."""

    cdef object function
    cdef CallCache cache
    cdef Py_ssize_t weight

    def __cinit__(self, function, Py_ssize_t most=MAX_WEIGHT):
        """It keeps at `most` so many."""
        self.function, self.cache, self.weight = function, CallCache(), MAX_WEIGHT // max(most, 1)

    def __call__(self, *args):
        found = self.cache.get(args)
        if found is None:
            found = self.cache.put(args, (self.function(*args),), self.weight)
        return (<tuple>found)[0]


cdef char* write_layout(char* at, cnp.ndarray array) noexcept:
    """Write the shape, strides and dtype, and return the end."""
    cdef int ndim = cnp.PyArray_NDIM(array)
    cdef size_t length = ndim * sizeof(cnp.npy_intp)
    at[0], at[1], at[2] = ndim, cnp.PyArray_TYPE(array), cnp.PyArray_ISNOTSWAPPED(array)
    if ndim:
        memcpy(at + 3, cnp.PyArray_DIMS(array), length)
        memcpy(at + 3 + length, cnp.PyArray_STRIDES(array), length)
    return at + layout_length(array)


cdef Py_ssize_t layout_length(cnp.ndarray array) noexcept:
    return 3 + 2 * cnp.PyArray_NDIM(array) * sizeof(cnp.npy_intp)


cdef inline cnp.ndarray quick_array_of(object operand):
    return <cnp.ndarray>operand if cnp.PyArray_CheckExact(operand) else array_of(operand)


cpdef bytes layout_key(list operands, out=None, int flags=0):
    """The shapes, strides and dtypes of operands, and which are one-hot; with 7 bits of flags."""
    cdef Py_ssize_t length = 1 if out is None else 1 + layout_length(array_of(out))
    for operand in operands:
        length += 1 + layout_length(quick_array_of(operand))
    cdef bytes key = PyBytes_FromStringAndSize(NULL, length)
    cdef char* at = PyBytes_AS_STRING(key)
    at[0] = 2 * flags + (out is None)
    at += 1
    for operand in operands:
        at[0] = not has_memory(operand)
        at = write_layout(at + 1, quick_array_of(operand))
    if out is not None:
        write_layout(at, array_of(out))
    return key


cpdef object freeze(value):
    """`value` with its lists turned into tuples, so that a path can be part of a key."""
    if type(value) is list:
        return tuple([freeze(item) for item in <list>value])
    if type(value) is str or type(value) is tuple or type(value) is int or type(value) is bool:
        return value
    if hasattr(value, "sliced_inds") and hasattr(value, "get_path"):  # cotengra's trees can change
        return value, value.get_path(), tuple(value.sliced_inds.values())
    return value
