cimport cython

from tensorops._ext.problem cimport Problem
from tensorops._ext.tables cimport Program
from tensorops._ext.runtime cimport Machine


# A loop over tiles.
cdef struct Sweep:
    Py_ssize_t count
    Py_ssize_t step[3]
    int ragged  # the bit that its last tile adds to the shape's number, or 0


cdef struct Sweeps:
    int rank
    Sweep* at
    Py_ssize_t count


# All that the driver needs. It never changes, so any number of threads may follow it.
cdef struct Schedule:
    Program* programs[16]  # by shape; 1 << MAX_RAGGED
    Sweeps kept
    Sweeps summed
    int ragged[3]          # the bits of a shape that concern each array
    Py_ssize_t shift[3]    # from each array's first element to the first tile
    double multiplicity    # the length of the sums over which neither input changes
    bint swap
    int packed
    bint conj_packing[2]
    bint conj_multiplying[2]
    bint uses_blas
    bint sums_outside
    # The kept tiles come in stretches, and each of those is cut into pieces. So is the sum, into
    # parts. A task is one part of one piece.
    Py_ssize_t stretch
    Py_ssize_t pieces
    Py_ssize_t parts
    Py_ssize_t tasks
    Py_ssize_t part_bytes  # of each part's own C; 0 if the sum is whole
    int threads
    Py_ssize_t buffer_start[3]
    Py_ssize_t scratch_bytes  # for each thread
    double time               # estimated nanoseconds


@cython.final
cdef class Plan:
    cdef Schedule schedule
    cdef Plan finish  # adds up the parts, if there are any
    cdef int strategy
    cdef int kind
    cdef bint loops_over_blas
    cdef Py_ssize_t scratch_bytes  # for all threads, the parts and the finish
    cdef Py_ssize_t size           # of the plan itself
    cdef Sweep* sweeps


cdef Plan make_plan(const Machine* machine, const Problem* problem)
