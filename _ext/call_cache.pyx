"""Recognise a call that has been planned before."""

cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy

from tensorops._ext.arguments cimport as_input
from tensorops._ext.hooks cimport is_plain

cnp.import_array()

# A plan's size grows with its operands, so they are what is counted.
cdef Py_ssize_t MAX_WEIGHT = 4096
cdef Py_ssize_t MIN_WEIGHT = 4


cdef class CallCache:
    """A bounded mapping that forgets its oldest entries. Threads may share it."""

    def __cinit__(self):
        self.entries = {}
        self.weights = {}

    def __len__(self):
        return len(self.entries)

    cpdef object get(self, key):
        """The value, or None. Raises TypeError if `key` is not hashable."""
        return self.entries.get(key)

    cpdef object put(self, key, value, Py_ssize_t operands):
        """Keep `value`, the plan of a call with so many operands, and return it."""
        cdef Py_ssize_t weight = max(operands, MIN_WEIGHT), freed
        # Hashing a key can let other threads in, so `self.weight` changes in single statements.
        while self.weights and self.weight + weight > MAX_WEIGHT:
            oldest = next(iter(self.weights))
            freed = self.weights.pop(oldest, 0)
            self.weight -= freed
            self.entries.pop(oldest, None)
        self.entries[key] = value
        if key not in self.weights:
            self.weights[key] = weight
            self.weight += weight
        return value


cdef inline char* write_layout(char* at, cnp.ndarray array) noexcept:
    cdef int ndim = cnp.PyArray_NDIM(array)
    cdef size_t length = ndim * sizeof(cnp.npy_intp)
    at[0], at[1], at[2] = ndim, cnp.PyArray_TYPE(array), cnp.PyArray_ISNOTSWAPPED(array)
    if ndim:
        memcpy(at + 3, cnp.PyArray_DIMS(array), length)
        memcpy(at + 3 + length, cnp.PyArray_STRIDES(array), length)
    return at + layout_length(array)


cdef inline size_t layout_length(cnp.ndarray array) noexcept:
    return 3 + 2 * cnp.PyArray_NDIM(array) * sizeof(cnp.npy_intp)


cpdef bytes layout_key(list arrays, cnp.ndarray out=None, int flags=0):
    """The shapes, strides and dtypes of arrays from `as_inputs`, with seven bits of flags."""
    cdef size_t length = 1 if out is None else 1 + layout_length(out)
    for array in arrays:
        length += layout_length(<cnp.ndarray?>array)
    cdef bytes key = PyBytes_FromStringAndSize(NULL, length)
    cdef char* at = PyBytes_AS_STRING(key)
    at[0] = 2 * flags + (out is None)
    at += 1
    for array in arrays:
        at = write_layout(at, <cnp.ndarray>array)
    if out is not None:
        write_layout(at, out)
    return key


cpdef list as_inputs(str caller, operands):
    """A new list of the operands as arrays."""
    cdef list arrays = list(operands)
    cdef Py_ssize_t i
    for i in range(len(arrays)):
        x = arrays[i]
        if not (cnp.PyArray_CheckExact(x) and cnp.PyArray_ISNUMBER(<cnp.ndarray>x)):
            arrays[i] = as_input(caller, f"operand {i}", x)
    return arrays


cpdef bint all_arrays(tuple values) noexcept:
    for value in values:
        if not cnp.PyArray_CheckExact(value):
            return False
    return True


cpdef bint has_hook(value) except -1:
    """Whether `value` takes part in calls through its hook, rather than as an array."""
    return not is_plain(value) and hasattr(type(value), "__tensorops_function__")


cpdef object freeze(value):
    """`value` with its lists turned into tuples, so that a path can be part of a key."""
    if type(value) is list:
        return tuple([freeze(item) for item in <list>value])
    return value
