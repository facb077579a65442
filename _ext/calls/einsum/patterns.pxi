# Calls that differ only in their sizes share their checks, and for each path their program. So a
# loop over many shapes plans only a few times, however many the cache of recipes can hold.

cdef enum:
    MOST_PATHS = 16  # kept for one pattern


@cython.final
cdef class Pattern:
    cdef tuple terms  # the labels of each operand, and of the output
    cdef Py_ssize_t label_count
    cdef object find_path   # from the sizes of the labels
    cdef CallCache recipes  # by path

    def __cinit__(self, network, find_path):
        self.terms, self.label_count = (*network.inputs, network.output), len(network.sizes)
        self.find_path, self.recipes = find_path, CallCache()

    cdef Recipe recipe_for(self, list arrays):
        """None if the call needs planning, or has sizes that do not match."""
        cdef Py_ssize_t* sizes = <Py_ssize_t*>PyMem_Calloc(self.label_count, sizeof(Py_ssize_t))
        cdef Py_ssize_t i
        cdef Recipe model
        if sizes == NULL:
            raise MemoryError
        try:
            if not self.read_sizes(arrays, sizes):
                return None
            model = self.recipes.get(
                self.find_path(tuple([sizes[i] for i in range(self.label_count)]))
            )
            return None if model is None else model.resized(sizes)
        finally:
            PyMem_Free(sizes)

    cdef bint read_sizes(self, list arrays, Py_ssize_t* sizes) except -1:
        cdef cnp.ndarray array
        cdef Py_ssize_t i, label
        cdef int axis
        for i in range(len(arrays)):
            array, axis = quick_array_of(arrays[i]), 0
            for label in <tuple>self.terms[i]:
                if sizes[label] and sizes[label] != cnp.PyArray_DIM(array, axis):
                    return False
                sizes[label] = cnp.PyArray_DIM(array, axis)
                axis += 1
        return True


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
