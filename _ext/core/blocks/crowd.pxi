# Which of many arrays share memory, without trying every pair.
#
# Sorted by address, they fall into clusters whose spans touch. Most hold one array. A large one,
# such as the columns of a matrix, is settled by marking its memory in a bitmap.

cdef enum:
    PAIR_COST = 16  # comparing two arrays takes about as long as marking this many elements
    MAX_DIGIT_BITS = 10


cdef struct Member:
    Span span
    Py_ssize_t index


# One bit for each 2**shift bytes from `low` on.
cdef struct Bitmap:
    uint64_t* words
    Py_ssize_t low
    int shift


cdef Member* sort_members(Member* members, Member* spare, Py_ssize_t count) noexcept nogil:
    """A radix sort by lowest address. Returns whichever of the two holds the result."""
    cdef Py_ssize_t places[1 << MAX_DIGIT_BITS]
    cdef Py_ssize_t i, digit, total, varying = 0
    cdef int shift = 0, bits = MAX_DIGIT_BITS if count >> MAX_DIGIT_BITS else 6
    cdef Py_ssize_t mask = (1 << bits) - 1
    for i in range(count):
        varying |= members[i].span.low ^ members[0].span.low
    while varying:
        while not varying >> shift & 1:
            shift += 1
        varying &= ~(<size_t>mask << shift)
        memset(places, 0, sizeof(Py_ssize_t) << bits)
        for i in range(count):
            places[members[i].span.low >> shift & mask] += 1
        total = 0
        for digit in range(mask + 1):
            places[digit], total = total, total + places[digit]
        for i in range(count):
            digit = members[i].span.low >> shift & mask
            spare[places[digit]] = members[i]
            places[digit] += 1
        members, spare = spare, members
    return members


cdef inline void note_meeting(Crowd* crowd, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
    """At least one of the two is a target."""
    if max(one, other) >= crowd.targets:
        crowd.is_overwritten[max(one, other)] = True
    elif not crowd.has_clash:
        crowd.has_clash, crowd.clash[0], crowd.clash[1] = True, min(one, other), max(one, other)


cdef void compare_with_earlier(Crowd* crowd, const Member* members, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t i, one, other = members[last].index
    for i in range(last):
        one = members[i].index
        if min(one, other) < crowd.targets:
            if arrays_overlap(&crowd.arrays[one], &crowd.arrays[other]):
                note_meeting(crowd, one, other)


cdef inline bint visit_run(
    Bitmap* bitmap, Py_ssize_t at, Py_ssize_t size, bint marks
) noexcept nogil:
    """Whether any of these bytes was marked before."""
    cdef size_t bit = (at - bitmap.low) >> bitmap.shift, end = bit + (size >> bitmap.shift), width
    cdef uint64_t mask, found = 0
    while bit < end:
        width = min(64 - bit % 64, end - bit)
        mask = ~0ULL >> (64 - width) << bit % 64
        found |= bitmap.words[bit // 64] & mask
        if marks:
            bitmap.words[bit // 64] |= mask
        bit += width
    return found != 0


cdef bint visit_axes(
    Bitmap* bitmap, Py_ssize_t at, const Axis* axes, int rank, Py_ssize_t size, bint marks
) noexcept nogil:
    """The axes come fastest first."""
    cdef bint found = False
    if rank == 0:
        return visit_run(bitmap, at, size, marks)
    if axes[0].stride[OUT] == size:
        return visit_axes(bitmap, at, axes + 1, rank - 1, size * axes[0].extent, marks)
    for _ in range(axes[rank - 1].extent):
        found |= visit_axes(bitmap, at, axes, rank - 1, size, marks)
        at += axes[rank - 1].stride[OUT]
    return found


cdef bint visit_array(Bitmap* bitmap, const Array* array, bint marks) noexcept nogil:
    cdef Problem problem
    cdef Py_ssize_t shift[3]
    describe_copy(array, array.strides, &problem)
    simplify(&problem, shift)
    cdef Py_ssize_t at = <Py_ssize_t>array.data + shift[OUT]
    return visit_axes(bitmap, at, problem.axes, problem.rank, array.itemsize, marks)


cdef bint start_bitmap(
    const Crowd* crowd, const Member* members, Py_ssize_t count, Py_ssize_t high, Bitmap* bitmap
) noexcept nogil:
    """False if comparing pairs is quicker, or is all that memory allows."""
    cdef const Array* array
    cdef Py_ssize_t i, steps = 0
    cdef double size, elements = 0
    cdef int axis
    bitmap.low, bitmap.shift = members[0].span.low, 0
    for i in range(count):
        array, size = &crowd.arrays[members[i].index], 1
        steps |= array.itemsize | (members[i].span.low - bitmap.low)
        for axis in range(array.ndim):
            if array.shape[axis] > 1 and array.strides[axis]:
                steps |= array.strides[axis]
                size *= array.shape[axis]
        elements += size
    if 0.5 * count * (count - 1) * PAIR_COST <= elements:
        return False
    while not steps >> bitmap.shift & 1:
        bitmap.shift += 1
    bitmap.words = <uint64_t*>calloc(((high - bitmap.low) >> bitmap.shift) // 64 + 1, 8)
    return bitmap.words != NULL


cdef void search_cluster(
    Crowd* crowd, const Member* members, Py_ssize_t count, Py_ssize_t high
) noexcept nogil:
    cdef Bitmap bitmap
    cdef Py_ssize_t i, index
    if not start_bitmap(crowd, members, count, high, &bitmap):
        for i in range(count):
            compare_with_earlier(crowd, members, i)
        return
    for i in range(count):
        index = members[i].index
        if index < crowd.targets and visit_array(&bitmap, &crowd.arrays[index], True):
            if not crowd.has_clash:
                compare_with_earlier(crowd, members, i)  # to name the other one
    for i in range(count):
        index = members[i].index
        if index >= crowd.targets:
            crowd.is_overwritten[index] = visit_array(&bitmap, &crowd.arrays[index], False)
    free(bitmap.words)


cdef Status search_crowd(Crowd* crowd, Fault* fault) noexcept nogil:
    cdef Block block
    cdef Py_ssize_t i, high, first = 0, count = 0
    cdef bint has_target
    if borrow_block((2 * crowd.count + 1) * sizeof(Member), &block, fault):
        return OUT_OF_MEMORY
    cdef Member* memory = <Member*>block.memory
    crowd.has_clash = False
    for i in range(crowd.count):
        crowd.is_overwritten[i] = False
        if crowd.arrays[i].dtype != ABSENT:
            memory[count] = Member(span_of(&crowd.arrays[i]), i)
            count += memory[count].span.low != memory[count].span.high
    cdef const Member* members = sort_members(memory, memory + count, count)
    while first < count:
        i, high, has_target = first, members[first].span.high, False
        while i < count and members[i].span.low < high:
            high = max(high, members[i].span.high)
            has_target |= members[i].index < crowd.targets
            i += 1
        if has_target and i > first + 1:
            search_cluster(crowd, members + first, i - first, high)
        first = i
    return_unless_large(block)
    return SUCCESS
