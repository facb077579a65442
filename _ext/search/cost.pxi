# What a search minimises, in multiplications. A label that one operand alone has is summed
# beforehand whatever the path, so it is left out.

cdef double SLICE_COST = 1e5  # of starting one step of one slice
cdef double COUNTLESS = 1e200  # sizes stop here, so that their sums and ratios stay finite


cdef inline double step_cost(
    double products, double elements, double per_element, double limit
) noexcept nogil:
    """Of a step whose result has so many elements. Past the limit, slices will repeat work."""
    cdef double cost = products + per_element * elements
    if elements > limit:
        cost = (cost + SLICE_COST) * 2 * elements / limit
    return min(cost, COUNTLESS)


cdef double* read_sizes(Memory memory, sizes) except NULL:
    """An empty axis counts as 1, so that products of sizes can be divided."""
    cdef double* extents = <double*>memory.zeros(len(sizes), sizeof(double))
    cdef Py_ssize_t label
    for label, size in enumerate(sizes):
        extents[label] = max(<double>size, 1)
    return extents


cdef inline int checked_label(Py_ssize_t label, Py_ssize_t count) except -1:
    if not 0 <= label < count:
        raise IndexError(f"label {label} has no size")
    return <int>label
