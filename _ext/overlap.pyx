"""Which arrays share memory."""

import numpy as np

cimport numpy as cnp

from tensorops._ext.core cimport array_overlaps_itself, arrays_overlap

cnp.import_array()


cpdef bint overlaps(cnp.ndarray first, cnp.ndarray second) except -1:
    """Whether the arrays share a byte. True too when that is too hard to decide."""
    cdef Array one = core_array(first), other = core_array(second)
    return arrays_overlap(&one, &other)


cpdef bint overlaps_itself(cnp.ndarray array) except -1:
    """Whether two elements of the array share a byte."""
    if cnp.PyArray_ISONESEGMENT(array):
        return False
    cdef Array described = core_array(array)
    return array_overlaps_itself(&described)


cpdef cnp.ndarray private_copy(cnp.ndarray array):
    """A copy in the same axis order, in which broadcast axes stay broadcast."""
    source = <object>array
    if 0 not in source.strides:
        return source.copy(order="K")
    stored = source[tuple([slice(None if stride else 1) for stride in source.strides])]
    return np.broadcast_to(stored.copy(order="K"), source.shape)
