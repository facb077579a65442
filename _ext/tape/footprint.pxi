# The memory under an array: an index that finds its neighbours, and a checksum of its content.


cdef extern from "checksum.h" nogil:
    uint64_t checksum_run(const char* at, Py_ssize_t count, Py_ssize_t stride, int width)

cdef enum:
    RELEASE_GIL_BYTES = 1 << 16


# Where an array lies: within [low, high), and within the first `width` bytes of each `period`.
cdef struct Footprint:
    size_t low
    size_t high
    size_t period
    size_t width


cdef uint64_t sum_runs(const char* at, const Track* runs, int count, int word) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t i
    if count == 1:
        return checksum_run(at, runs[0].extent, runs[0].stride, word)
    for i in range(runs[count - 1].extent):
        total += sum_runs(at + i * runs[count - 1].stride, runs, count - 1, word)
    return total


cpdef uint64_t checksum(cnp.ndarray array) noexcept:
    """Depends on which bits are at which addresses. Those of disjoint views add up, modulo 2⁶⁴."""
    cdef Track runs[MAX_DIMS + 1]
    cdef char* start[2]
    if cnp.PyArray_SIZE(array) == 0:
        return 0
    # A complex array and its real part must be read in the same words.
    cdef int part = cnp.PyArray_ITEMSIZE(array) // (2 if cnp.PyArray_ISCOMPLEX(array) else 1)
    cdef int word = 8 if part % 8 == 0 else 4 if part % 4 == 0 else 1
    cdef int count = list_tracks(array, array, word, runs, start)
    if cnp.PyArray_NBYTES(array) < RELEASE_GIL_BYTES:
        return sum_runs(start[0], runs, count, word)
    with nogil:
        return sum_runs(start[0], runs, count, word)


cdef Footprint footprint_of(cnp.ndarray array) noexcept:
    cdef Track runs[MAX_DIMS + 1]
    cdef char* start[2]
    cdef size_t width = 1
    cdef int i
    if cnp.PyArray_SIZE(array) == 0:
        return Footprint(0, 0, 1, 1)
    cdef int outer = list_tracks(array, array, 1, runs, start) - 1
    for i in range(outer):
        width += (runs[i].extent - 1) * runs[i].stride
    cdef size_t length = width + (runs[outer].extent - 1) * runs[outer].stride
    return Footprint(<size_t>start[0], <size_t>start[0] + length, runs[outer].stride, width)


cdef inline bint may_meet(const Footprint* a, const Footprint* b) noexcept:
    if a.low > b.low:
        a, b = b, a
    if a.high <= b.low or b.high == b.low:
        return False
    # Columns of one matrix interleave, but keep to their own parts of each row.
    cdef size_t shift = (b.low - a.low) % a.period
    return a.period != b.period or shift < a.width or shift + b.width > a.period


@cython.no_gc
cdef class Place:
    """An entry of a `PlaceIndex`, to be subclassed."""

    cdef Footprint footprint
    cdef size_t reach  # the highest end in this subtree
    cdef uint64_t priority
    cdef Place left, right


@cython.final
cdef class PlaceIndex:
    """An interval tree over addresses, kept balanced as a treap."""

    cdef Place root
    cdef uint64_t state

    cdef int add(self, Place place, cnp.ndarray array) except -1:
        place.footprint = footprint_of(array)
        place.reach = place.footprint.high
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
        place.priority = self.state
        self.root = insert(self.root, place)
        return 0

    cdef list near(self, cnp.ndarray array):
        """Every place that shares memory with `array`, and perhaps some that do not."""
        cdef Footprint footprint = footprint_of(array)
        cdef list found = []
        collect(self.root, &footprint, found)
        return found


cdef Place insert(Place top, Place place):
    cdef Place child
    if top is None:
        return place
    top.reach = max(top.reach, place.reach)
    if place.footprint.low < top.footprint.low:
        child = top.left = insert(top.left, place)
        if child.priority <= top.priority:
            return top
        top.left, child.right = child.right, top
    else:
        child = top.right = insert(top.right, place)
        if child.priority <= top.priority:
            return top
        top.right, child.left = child.left, top
    child.reach = top.reach
    top.reach = max(top.footprint.high, reach_of(top.left), reach_of(top.right))
    return child


cdef inline size_t reach_of(Place place) noexcept:
    return 0 if place is None else place.reach


cdef int collect(Place top, const Footprint* footprint, list found) except -1:
    while reach_of(top) > footprint.low:
        collect(top.left, footprint, found)
        if top.footprint.low >= footprint.high:
            break
        if may_meet(&top.footprint, footprint):
            found.append(top)
        top = top.right
    return 0
