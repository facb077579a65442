"""Which arrays share memory."""

import numpy as np

cimport numpy as cnp

cnp.import_array()

# Deciding overlap exactly is NP-hard. Views made by slicing need far less work than this.
MAX_WORK = 100_000


cdef struct Span:
    size_t low
    size_t high


cdef inline Span span_of(cnp.ndarray array) noexcept:
    """The addresses [low, high) between which the array lies; empty if the array is."""
    cdef Span span
    cdef Py_ssize_t reach
    cdef int axis
    span.low = <size_t>cnp.PyArray_DATA(array)
    span.high = span.low + cnp.PyArray_ITEMSIZE(array)
    for axis in range(cnp.PyArray_NDIM(array)):
        if cnp.PyArray_DIM(array, axis) == 0:
            return Span(0, 0)
        reach = (cnp.PyArray_DIM(array, axis) - 1) * cnp.PyArray_STRIDE(array, axis)
        if reach < 0:
            span.low += reach
        else:
            span.high += reach
    return span


cpdef bint overlaps(cnp.ndarray first, cnp.ndarray second) except -1:
    """Whether the arrays share a byte. True too when that is too hard to decide."""
    cdef Span one = span_of(first), other = span_of(second)
    if one.high <= other.low or other.high <= one.low:
        return False
    try:
        return first is second or np.shares_memory(first, second, max_work=MAX_WORK)
    except np.exceptions.TooHardError:
        return True


cdef bint has_nested_strides(cnp.ndarray array) noexcept:
    """Whether each axis steps over everything that the axes of smaller stride reach."""
    cdef int axis, inner, ndim = cnp.PyArray_NDIM(array)
    cdef Py_ssize_t reach, step
    for axis in range(ndim):
        if cnp.PyArray_DIM(array, axis) < 2:
            continue
        reach = cnp.PyArray_ITEMSIZE(array)
        for inner in range(ndim):
            step = abs(cnp.PyArray_STRIDE(array, inner))
            if inner != axis and step <= abs(cnp.PyArray_STRIDE(array, axis)):
                reach += (cnp.PyArray_DIM(array, inner) - 1) * step
        if reach > abs(cnp.PyArray_STRIDE(array, axis)):
            return False
    return True


cpdef bint overlaps_itself(cnp.ndarray array) except -1:
    """Whether two elements of the array share a byte."""
    # NumPy counts an empty array as contiguous.
    if cnp.PyArray_ISONESEGMENT(array) or has_nested_strides(array):
        return False
    # Two elements that collide first differ along some axis. Only the difference of their
    # indices matters, so one of them can be taken at index 0 of every axis up to that one.
    rest = array
    for _ in range(cnp.PyArray_NDIM(array)):
        if overlaps(rest[:1], rest[1:]):
            return True
        rest = rest[0, ...]
    return False


cpdef cnp.ndarray private_copy(cnp.ndarray array):
    """A copy in the same axis order, in which broadcast axes stay broadcast."""
    source = <object>array
    if 0 not in source.strides:
        return source.copy(order="K")
    stored = source[tuple([slice(None if stride else 1) for stride in source.strides])]
    return np.broadcast_to(stored.copy(order="K"), source.shape)
