from tensorops._ext.draft cimport AxisOrder
from tensorops._ext.problem cimport MAX_DIMS, Axis


# The four loops of a kernel, as indices.
cdef enum:
    OUTER_LOOP = 0
    ROW_LOOP = 1
    COLUMN_LOOP = 2
    SUM_LOOP = 3


# One kernel call: a box of axes, and the loop that each goes to.
cdef struct Nest:
    int kind
    int dtype[3]
    int rank
    Axis axes[MAX_DIMS]  # roughly fastest first; none has extent 1
    unsigned long long placed  # axes, as bits
    AxisOrder loops[4]
    Py_ssize_t steps[4]
    Py_ssize_t run


cdef void start_nest(Nest* nest, int kind) noexcept nogil
cdef void arrange(Nest* nest) noexcept nogil
cdef void arrange_copy(Nest* nest, int vector_bytes, bint stream) noexcept nogil
