from tensorops._ext.draft cimport Draft, Strategy, Survey
from tensorops._ext.stages cimport Stages


# The memory of one array's tile.
cdef struct Runs:
    int leading  # how many of the array's axes, fastest first, make up one run
    Py_ssize_t bytes
    Py_ssize_t count


cdef Runs runs_of(const Survey* survey, const Py_ssize_t* extents, int which) noexcept nogil
cdef double stage_time(const Draft* draft, const Stages* stages, int stage) noexcept nogil
cdef double total_time(const Draft* draft, const Stages* stages) noexcept nogil
cdef double least_time(const Survey* survey, Strategy strategy) noexcept nogil
cdef bint looks_ahead(const Draft* draft, int which) noexcept nogil
