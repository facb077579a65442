from tensorops._ext.draft cimport Draft, Survey


# The memory of one array's tile.
cdef struct Runs:
    int leading  # how many of the array's axes, fastest first, make up one run
    Py_ssize_t bytes
    Py_ssize_t count


cdef Runs runs_of(const Survey* survey, const Py_ssize_t* extents, int which) noexcept nogil
cdef double bytes_in_cache(Runs runs) noexcept nogil
cdef double visits(const Draft* draft, int which) noexcept nogil
cdef double share_of_full(const Draft* draft, int stage) noexcept nogil
cdef double crowding(const Draft* draft, int which) noexcept nogil
cdef double touched_bytes(const Survey* survey) noexcept nogil
cdef bint looks_ahead(const Draft* draft, int which, Runs runs) noexcept nogil
