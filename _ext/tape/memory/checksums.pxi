# Passes over all the memory under an array: a checksum of its content, and a search for NaN.


cdef extern from "checksum.h" nogil:
    ctypedef uint64_t (*RunSum)(
        const char* at, Py_ssize_t count, Py_ssize_t stride, int width, size_t origin
    ) noexcept nogil
    RunSum checksum_run, count_nonfinite

cdef enum:
    RELEASE_GIL_BYTES = 1 << 16
    PIECE_BYTES = 1 << 16  # the least that is worth giving to another thread
    MOST_PIECES = 64

cdef double SECONDS_PER_BYTE = 4e-11


# A pass over an array, cut along its slowest run.
cdef struct Pieces:
    RunSum each
    const char* start
    const Track* runs
    int rank, word
    size_t origin
    Py_ssize_t count
    uint64_t sums[MOST_PIECES]


cdef uint64_t sum_runs(
    RunSum each, const char* at, const Track* runs, int count, int word, size_t origin
) noexcept nogil:
    cdef uint64_t total = 0
    cdef Py_ssize_t i
    if count == 1:
        return each(at, runs[0].extent, runs[0].stride, word, origin)
    for i in range(runs[count - 1].extent):
        total += sum_runs(each, at + i * runs[count - 1].stride, runs, count - 1, word, origin)
    return total


cdef void sum_piece(void* context, Py_ssize_t index) noexcept nogil:
    cdef Pieces* pieces = <Pieces*>context
    cdef Track runs[MAX_DIMS + 1]
    memcpy(runs, pieces.runs, pieces.rank * sizeof(Track))
    cdef Track* cut = &runs[pieces.rank - 1]
    cdef Py_ssize_t first = cut.extent * index // pieces.count
    cut.extent = cut.extent * (index + 1) // pieces.count - first
    pieces.sums[index] = sum_runs(
        pieces.each, pieces.start + first * cut.stride, runs, pieces.rank, pieces.word,
        pieces.origin,
    )


cdef uint64_t sum_in_pieces(Pieces* pieces) noexcept nogil:
    cdef Py_ssize_t i, size = pieces.word
    cdef uint64_t total = 0
    for i in range(pieces.rank):
        size *= pieces.runs[i].extent
    pieces.count = min(1 + size // PIECE_BYTES, MOST_PIECES, pieces.runs[pieces.rank - 1].extent)
    share_chores(sum_piece, pieces, pieces.count, size * SECONDS_PER_BYTE)
    for i in range(pieces.count):
        total += pieces.sums[i]
    return total


cdef uint64_t sum_words(RunSum each, cnp.ndarray array, bint relative) noexcept:
    cdef Track runs[MAX_DIMS + 1]
    cdef char* start[2]
    if cnp.PyArray_SIZE(array) == 0:
        return 0
    # A complex array and its real part must be read in the same words.
    cdef int part = cnp.PyArray_ITEMSIZE(array) // (2 if cnp.PyArray_ISCOMPLEX(array) else 1)
    cdef int word = 8 if part % 8 == 0 else 4 if part % 4 == 0 else 1
    cdef int count = list_tracks(array, array, word, runs, start)
    cdef size_t origin = <size_t>start[0] if relative else 0
    if cnp.PyArray_NBYTES(array) < RELEASE_GIL_BYTES:
        return sum_runs(each, start[0], runs, count, word, origin)
    cdef Pieces pieces
    pieces.each, pieces.start, pieces.origin = each, start[0], origin
    pieces.runs, pieces.rank, pieces.word = runs, count, word
    with nogil:
        return sum_in_pieces(&pieces)


cpdef uint64_t checksum(cnp.ndarray array, bint relative=False) noexcept:
    """Depends on which bits are at which addresses. Those of disjoint views add up, modulo 2⁶⁴.

    If `relative`, addresses count from the array's first, so a copy in the same layout agrees.
    """
    return sum_words(checksum_run, array, relative)


cdef bint is_all_finite(cnp.ndarray array) except -1:
    cdef int number = cnp.PyArray_TYPE(array)
    if number in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_CFLOAT, cnp.NPY_CDOUBLE):
        if cnp.PyArray_ISNOTSWAPPED(array):
            return sum_words(count_nonfinite, array, False) == 0
    return not is_inexact(array) or np.isfinite(array).all()


cdef inline bint is_inexact(cnp.ndarray array) noexcept:
    return cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISCOMPLEX(array)
