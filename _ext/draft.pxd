from tensorops._ext.kernels cimport KERNEL_KINDS
from tensorops._ext.problem cimport IN_A, IN_B, MAX_DIMS, Axis, Problem
from tensorops._ext.runtime cimport Machine


# An axis's group is the set of arrays that have it, as bits 1 << IN_A and so on.
cdef enum:
    INNER = 3    # A and B
    ROWS = 5     # A and C
    COLUMNS = 6  # B and C
    BATCH = 7

# Sets of groups, as bits 1 << group.
cdef enum:
    SUMMED_GROUPS = 0x0E
    KEPT_GROUPS = 0xF0
    ALL_GROUPS = 0xFE

# Methods beyond the kernel kinds.
cdef enum:
    BLAS = KERNEL_KINDS
    COPY = KERNEL_KINDS + 1  # whichever copy kernel suits the tile


cdef struct AxisOrder:
    int count
    unsigned char at[MAX_DIMS]


# A simplified problem, with A and B perhaps exchanged, and what is known of it before any choice.
cdef struct Survey:
    const Machine* machine
    int rank
    Axis axes[MAX_DIMS]
    unsigned char group[MAX_DIMS]
    AxisOrder order[3]  # each array's axes, fastest first
    int dtype[3]
    int product         # the type of A·B, at the working precision
    bint conj[2]
    int factors
    double bytes[3]     # of each array's elements
    double volume[8]    # of each group
    int by_size[3]      # the arrays, largest first
    int smaller         # of the two inputs


cdef struct Strategy:
    int method   # BLAS, COPY or a kernel kind
    bint swap    # B plays the part of A
    int packed   # the arrays that go through a buffer, as bits
    bint stream  # C is written past the cache


# One way to run a problem.
cdef struct Draft:
    const Survey* survey
    Strategy strategy
    int held[3]              # each array's type as the main kernel sees it
    AxisOrder chain[8]       # for some groups: the axes that are to act as one, fastest first
    Py_ssize_t tile[MAX_DIMS]
    AxisOrder sweep          # the kept axes that have several tiles, innermost first
    int stationary_sweeps    # how many of those, from the first, leave the smaller input in place
    bint sums_outside        # those are swept within each tile of the sum, not around it


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int groups_of(int which) noexcept nogil:
    """The groups along which an array moves."""
    return 0xAA if which == IN_A else 0xCC if which == IN_B else KEPT_GROUPS


cdef inline bint has(const Survey* survey, int which, int axis) noexcept nogil:
    return survey.group[axis] >> which & 1


cdef inline bint in_groups(const Survey* survey, int groups, int axis) noexcept nogil:
    return groups >> survey.group[axis] & 1


cdef inline bint is_packed(const Draft* draft, int which) noexcept nogil:
    return draft.strategy.packed >> which & 1


cdef inline void append(AxisOrder* order, int axis) noexcept nogil:
    order.at[order.count] = axis
    order.count += 1


cdef inline Py_ssize_t tile_count(const Draft* draft, int axis) noexcept nogil:
    if draft.tile[axis] == draft.survey.axes[axis].extent:
        return 1
    return ceil_div(draft.survey.axes[axis].extent, draft.tile[axis])


cdef inline bint is_ragged(const Draft* draft, int axis) noexcept nogil:
    return draft.survey.axes[axis].extent % draft.tile[axis] != 0


cdef void list_axes(const Survey* survey, int groups, AxisOrder* axes) noexcept nogil
cdef void list_sweep(const Draft* draft, int groups, AxisOrder* sweep) noexcept nogil
cdef bint is_one_gemm(const Draft* draft) noexcept nogil
cdef void make_survey(
    const Machine* machine, const Problem* problem, bint swap, Survey* survey
) noexcept nogil
cdef int required_packs(const Survey* survey, int method) noexcept nogil
cdef bint start_draft(const Survey* survey, Strategy strategy, Draft* draft) noexcept nogil
cdef Py_ssize_t tiles_in(const Draft* draft, int groups) noexcept nogil
