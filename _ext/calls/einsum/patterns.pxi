# Calls that differ only in their sizes share their checks, and for each path their program. So a
# loop over many shapes plans only a few times, however many the cache of recipes can hold.

cdef enum:
    MOST_PATHS = 16  # kept for one pattern


@cython.final
cdef class Pattern:
    cdef tuple terms  # the labels of each operand, and of the output
    cdef Py_ssize_t label_count
    cdef object find_path  # from the sizes of the labels
    cdef CallCache models  # by path

    def __cinit__(self, network, find_path):
        self.terms, self.label_count = (*network.inputs, network.output), len(network.sizes)
        self.find_path, self.models = find_path, CallCache()

    cdef tuple read_sizes(self, list arrays):
        """Of the labels, or None if the arrays disagree on one."""
        cdef list sizes = [0] * self.label_count
        cdef cnp.ndarray array
        cdef Py_ssize_t i, label, known
        cdef int axis
        for i in range(len(arrays)):
            array, axis = quick_array_of(arrays[i]), 0
            for label in <tuple>self.terms[i]:
                known = sizes[label]
                if known and known != cnp.PyArray_DIM(array, axis):
                    return None
                sizes[label] = cnp.PyArray_DIM(array, axis)
                axis += 1
        return tuple(sizes)


@cython.final
cdef class Patterns:
    """Keeps what was planned for a call as a model, which has a method `resized(sizes)`.

    The `arrays` of a call are its operands, and then any `out`. Its `options` are all else that
    its planning depends on.
    """

    cdef CallCache patterns

    def __cinit__(self):
        self.patterns = CallCache()

    cpdef object find(self, options, list arrays):
        """A model, resized for these arrays; or None if the call needs checking and planning."""
        cdef Pattern pattern = self.patterns.get((options, outline_key(arrays)))
        cdef tuple sizes = None if pattern is None else pattern.read_sizes(arrays)
        model = None if sizes is None else pattern.models.get(pattern.find_path(sizes))
        return None if model is None else model.resized(sizes)

    cpdef object keep(self, options, list arrays, variants, model):
        """Returns the model. `variants` is a `_notation.calls.Variants`, or None to skip it."""
        cdef bytes outline = outline_key(arrays)
        if variants is None or outline is None:
            return model
        cdef Pattern pattern = self.patterns.get((options, outline))
        if pattern is None:
            pattern = Pattern(variants.network, variants.find_path)
            self.patterns.put((options, outline), pattern, 4 * len(arrays))
        return pattern.models.put(variants.path, model, MAX_WEIGHT // MOST_PATHS)


cdef bytes outline_key(list operands):
    """All that planning reads of operands but sizes above 1. None if one is empty or one-hot."""
    cdef Py_ssize_t length = 0
    cdef cnp.ndarray array
    for operand in operands:
        if not has_memory(operand) or cnp.PyArray_SIZE(quick_array_of(operand)) == 0:
            return None
        length += 3 + cnp.PyArray_NDIM(quick_array_of(operand))
    cdef bytes key = PyBytes_FromStringAndSize(NULL, length)
    cdef char* at = PyBytes_AS_STRING(key)
    cdef int axis
    for operand in operands:
        array = quick_array_of(operand)
        at[0], at[1] = cnp.PyArray_NDIM(array), cnp.PyArray_TYPE(array)
        at[2] = (
            cnp.PyArray_ISNOTSWAPPED(array) + 2 * cnp.PyArray_IS_C_CONTIGUOUS(array)
            + 4 * cnp.PyArray_IS_F_CONTIGUOUS(array)
        )
        for axis in range(at[0]):
            at[3 + axis] = -1 if cnp.PyArray_DIM(array, axis) == 1 else slower_axes(array, axis)
        at += 3 + at[0]
    return key


cdef inline int slower_axes(cnp.ndarray array, int axis) noexcept:
    """How many axes of more than one element have a larger stride."""
    cdef int other, count = 0
    for other in range(cnp.PyArray_NDIM(array)):
        count += cnp.PyArray_DIM(array, other) > 1 and (
            abs(cnp.PyArray_STRIDE(array, other)) > abs(cnp.PyArray_STRIDE(array, axis))
        )
    return count
