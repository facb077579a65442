from tensorops._ext.blas cimport Gemm
from tensorops._ext.draft cimport Draft, is_packed
from tensorops._ext.nest cimport Nest
from tensorops._ext.problem cimport MAX_DIMS, OUT


# Stages 0 to 2 copy A, B and C to or from their buffers.
cdef enum:
    MAIN = 3


# The kernel calls for one shape of tile.
cdef struct Stages:
    Py_ssize_t extent[MAX_DIMS]
    Py_ssize_t stride[3][MAX_DIMS]  # as the main kernel sees each array
    Py_ssize_t buffer_bytes[3]
    Nest nests[4]
    Gemm gemm


cdef inline int writing_stage(const Draft* draft) noexcept nogil:
    """The stage that writes C itself."""
    return OUT if is_packed(draft, OUT) else MAIN


cdef bint design_stages(
    const Draft* draft, const Py_ssize_t* extents, Stages* stages
) noexcept nogil
