from tensorops._ext.draft cimport Draft


# Each axis that its tile does not divide doubles the number of tile shapes.
cdef enum:
    MAX_RAGGED = 4


cdef bint has_long_sides(const Draft* draft) noexcept nogil
cdef void fit_tile(Draft* draft) noexcept nogil
cdef void split_tile(Draft* draft, int groups, Py_ssize_t pieces) noexcept nogil
cdef void limit_ragged_axes(Draft* draft) noexcept nogil
cdef void order_sweep(Draft* draft) noexcept nogil
cdef double footprint(const Draft* draft, int which) noexcept nogil
