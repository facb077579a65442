# Which arrays share memory.
#
# Two arrays meet if Σ stride·index, over the axes of both, can land in a short range. Deciding that
# is NP-hard, but views made by slicing leave only a few indices to try on each axis.

cdef enum:
    MAX_OVERLAP_WORK = 100000


cdef struct Span:
    Py_ssize_t low
    Py_ssize_t high


cdef struct Stride:
    Py_ssize_t size
    Py_ssize_t last     # the highest index
    Py_ssize_t reach    # of this stride and all smaller ones together
    Py_ssize_t divisor  # their greatest common one


# Distinct positive strides, in ascending order.
cdef struct Strides:
    int count
    int work
    Stride at[2 * MAX_DIMS]


cdef inline Span span_of(const Array* array) noexcept nogil:
    """The addresses [low, high) between which the array lies; empty if the array is."""
    cdef Span span = Span(<Py_ssize_t>array.data, <Py_ssize_t>array.data + array.itemsize)
    cdef Py_ssize_t reach
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] == 0:
            return Span(0, 0)
        reach = (array.shape[axis] - 1) * array.strides[axis]
        if reach < 0:
            span.low += reach
        else:
            span.high += reach
    return span


cdef void add_strides(Strides* strides, const Array* array) noexcept nogil:
    cdef Py_ssize_t size
    cdef int axis, i
    for axis in range(array.ndim):
        size, i = labs(array.strides[axis]), 0
        if size == 0 or array.shape[axis] == 1:
            continue
        while i < strides.count and strides.at[i].size < size:
            i += 1
        if i == strides.count or strides.at[i].size != size:
            memmove(&strides.at[i + 1], &strides.at[i], (strides.count - i) * sizeof(Stride))
            strides.at[i] = Stride(size, 0, 0, 0)
            strides.count += 1
        strides.at[i].last += array.shape[axis] - 1


cdef inline Py_ssize_t common_divisor(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef void sum_up_strides(Strides* strides) noexcept nogil:
    """Fill in `reach` and `divisor`, and merge a stride into a smaller one that leaves no gaps."""
    cdef Stride stride
    cdef Stride* inner = NULL
    cdef int i, count = strides.count
    strides.count = strides.work = 0
    for i in range(count):
        stride = strides.at[i]
        stride.reach, stride.divisor = stride.size * stride.last, stride.size
        if inner != NULL:
            if stride.size % inner.size == 0 and stride.size // inner.size <= inner.last + 1:
                inner.last += stride.size // inner.size * stride.last
                inner.reach += stride.reach
                continue
            stride.reach += inner.reach
            stride.divisor = common_divisor(stride.size, inner.divisor)
        inner = &strides.at[strides.count]
        inner[0] = stride
        strides.count += 1


cdef bint can_land(Strides* strides, int count, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    """Whether the `count` smallest strides can add up to something in [low, high]; high ≥ 0."""
    if low <= 0 or count == 0:
        return low <= 0
    cdef const Stride* stride = &strides.at[count - 1]
    cdef Py_ssize_t index, step, rest = stride.reach - stride.size * stride.last
    cdef Py_ssize_t first = ceil_div(max(low - rest, 0), stride.size)
    if high - high % stride.divisor < low:
        return False
    for index in range(first, min(stride.last, high // stride.size) + 1):
        step = index * stride.size
        strides.work += 1
        if strides.work > MAX_OVERLAP_WORK or can_land(strides, count - 1, low - step, high - step):
            return True
    return False


cdef bint arrays_overlap(const Array* first, const Array* second) noexcept nogil:
    """Whether the arrays share a byte. True too when that is too hard to decide."""
    cdef Span one = span_of(first), other = span_of(second)
    cdef Strides strides
    if one.high <= other.low or other.high <= one.low:
        return False
    if first.data == second.data:
        return True
    strides.count = 0
    add_strides(&strides, first)
    add_strides(&strides, second)
    sum_up_strides(&strides)
    # Count up from the lowest byte of one array, and down from the highest of the other.
    cdef Py_ssize_t gap = other.high - 1 - one.low
    return can_land(&strides, strides.count, gap - (first.itemsize + second.itemsize - 2), gap)


cdef bint has_nested_strides(const Array* array) noexcept nogil:
    """Whether each axis steps over everything that the axes of smaller stride reach."""
    cdef int axis, inner
    cdef Py_ssize_t reach, step
    for axis in range(array.ndim):
        if array.shape[axis] < 2:
            continue
        reach = array.itemsize
        for inner in range(array.ndim):
            step = labs(array.strides[inner])
            if inner != axis and step <= labs(array.strides[axis]):
                reach += (array.shape[inner] - 1) * step
        if reach > labs(array.strides[axis]):
            return False
    return True


cdef bint array_overlaps_itself(const Array* array) noexcept nogil:
    """Whether two elements of the array share a byte."""
    cdef Py_ssize_t shape[MAX_DIMS]
    cdef Array head = array[0], tail
    if is_empty(array) or has_nested_strides(array):
        return False
    memcpy(shape, array.shape, array.ndim * sizeof(Py_ssize_t))
    head.shape = shape
    # Two elements that collide first differ along some axis. Only the difference of their
    # indices matters, so one of them can be taken at index 0 of every axis up to that one.
    while head.ndim:
        tail = head
        tail.data += head.strides[0]
        shape[array.ndim - head.ndim] -= 1
        head.ndim, head.shape, head.strides = head.ndim - 1, head.shape + 1, head.strides + 1
        if arrays_overlap(&head, &tail):
            return True
    return False


cdef bint mixes_along(
    const Problem* problem, const char** origin, int which, int axis
) noexcept nogil:
    """Whether an input, at some index of an axis of C, may share a byte with C at another."""
    cdef Py_ssize_t shapes[2][MAX_DIMS]
    cdef Py_ssize_t strides[2][MAX_DIMS]
    cdef Array sides[2]
    cdef Array later
    cdef Py_ssize_t step = problem.axes[axis].stride[OUT]
    cdef int i, side, array
    if problem.axes[axis].stride[which] != step:
        return True
    for side in range(2):
        array = OUT if side else which
        sides[side] = Array(
            <char*>origin[array], &shapes[side][0], &strides[side][0],
            item_bytes(problem.dtype[array]), problem.rank, problem.dtype[array],
        )
        for i in range(problem.rank):
            shapes[side][i] = problem.axes[i].extent
            strides[side][i] = problem.axes[i].stride[array]
    # Only the difference of the two indices matters, so the lower one can be taken as 0.
    for side in range(2):
        shapes[side][axis], shapes[1 - side][axis] = problem.axes[axis].extent - 1, 1
        later = sides[side]
        later.data += step
        if arrays_overlap(&later, &sides[1 - side]):
            return True
    return False


cdef bint is_elementwise(const Update* update, int which) noexcept nogil:
    """Whether an input is C itself, and each element of C is one term that has that element."""
    cdef const Problem* problem = &update.problem
    cdef const Py_ssize_t* stride
    cdef int i
    if update.arrays[which].data != update.arrays[OUT].data:
        return False
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        if stride[which] != stride[OUT] or (stride[1 - which] and not stride[OUT]):
            return False
    return problem.dtype[which] == problem.dtype[OUT] and not has_repeats(
        &update.signature.labels[OUT]
    )


cdef inline bint overlaps_target(const Update* update, int which) noexcept nogil:
    return (
        not update.apart and update.arrays[which].dtype != ABSENT
        and arrays_overlap(&update.arrays[OUT], &update.arrays[which])
    )


cdef bint needs_copy(const Update* update, int which) noexcept nogil:
    """Whether writing C could change an input before it is read, however a product is formed."""
    return overlaps_target(update, which) and not (
        update.problem.dtype[IN_B] == ABSENT and is_elementwise(update, which)
    )
