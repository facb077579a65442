# Every operation as one list of axes, each with an extent and a stride in A, B and C.


cdef enum:
    UNSEEN = 255

# Keeps every count of elements, and the number of axes, within a machine word.
cdef double MAX_TERMS = 2.0 ** 62


# What a plan needs to know of α and β, and of its caller, as bits.
cdef enum:
    ACCUMULATES = 1  # β ≠ 0
    IMAGINARY = 2    # one of them has an imaginary part
    ALONE = 4        # it is to run on one thread, beside others
    TWINS = 8        # A and B begin at one address
    REREAD = 1       # C is in the cache anyway, as it is when β ≠ 0


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t item_bytes(int dtype) noexcept nogil:
    return 4 << ((dtype & 1) + ((dtype >> 1) & 1))


cdef inline size_t problem_bytes(const Problem* problem) noexcept nogil:
    """The size of the part that is in use."""
    return <const char*>&problem.axes[problem.rank] - <const char*>problem


cdef inline int factor_bits(const double* alpha, const double* beta) noexcept nogil:
    cdef bint accumulates = beta[0] != 0 or beta[1] != 0
    return ACCUMULATES * accumulates | IMAGINARY * (alpha[1] != 0 or beta[1] != 0)


cdef inline bint is_empty(const Array* array) noexcept nogil:
    cdef int axis
    for axis in range(array.ndim):
        if array.shape[axis] == 0:
            return True
    return False


cdef bint is_same_array(const Array* first, const Array* second) noexcept nogil:
    cdef int axis
    if first.data != second.data or first.dtype != second.dtype or first.ndim != second.ndim:
        return False
    for axis in range(first.ndim):
        if first.shape[axis] != second.shape[axis] or first.strides[axis] != second.strides[axis]:
            return False
    return True


cdef Status describe(Update* update, const Names* names, Fault* fault) noexcept nogil:
    """Check the shapes, and list the axes in `update.problem`."""
    cdef const Signature* signature = update.signature
    cdef Problem* problem = &update.problem
    cdef unsigned char position[MAX_LABELS]
    cdef Place origin[MAX_LABELS]
    cdef const Array* array
    cdef Axis* axis
    cdef Py_ssize_t size
    cdef int which, i, label, at, count = 0
    memset(position, UNSEEN, sizeof(position))
    for which in range(3):
        array = &update.arrays[which]
        problem.dtype[which] = array.dtype
        if array.dtype == ABSENT:
            continue
        if signature.labels[which].count != array.ndim:
            return refuse_rank(names, which, array.ndim, signature.labels[which].count, fault)
        for i in range(array.ndim):
            size, label = array.shape[i], signature.labels[which].at[i]
            at = position[label]
            if at == UNSEEN:
                at = position[label] = count
                count += 1
                memset(&problem.axes[at], 0, sizeof(Axis))
                problem.axes[at].extent = size
                origin[at] = Place(which, i, size)
            axis = &problem.axes[at]
            if size != axis.extent:
                if not signature.broadcast or origin[at].array == which or not (
                    axis.extent == 1 or (size == 1 and which != OUT)
                ):
                    return refuse_sizes(names, origin[at], Place(which, i, size), fault)
                if size != 1:
                    axis.extent = size
                    origin[at] = Place(which, i, size)
            if size > 1:
                axis.stride[which] += array.strides[i]
    problem.backend = signature.backend
    for which in range(OUT):
        problem.conj[which] = signature.conj[which] and problem.dtype[which] not in (
            FLOAT32, FLOAT64, ABSENT
        )
    return drop_unit_axes(problem, count, fault)


cdef inline Status drop_unit_axes(Problem* problem, int count, Fault* fault) noexcept nogil:
    cdef int i, rank = 0
    cdef double terms = 1
    for i in range(count):
        if problem.axes[i].extent != 1:
            terms *= problem.axes[i].extent
            problem.axes[rank] = problem.axes[i]
            rank += 1
    problem.rank = rank
    return refuse_terms(terms, fault) if terms > MAX_TERMS else SUCCESS


cdef void append_axis(
    Problem* problem, Py_ssize_t extent, Py_ssize_t a, Py_ssize_t c
) noexcept nogil:
    cdef Axis* axis = &problem.axes[problem.rank]
    axis.extent, axis.stride[IN_A], axis.stride[IN_B], axis.stride[OUT] = extent, a, 0, c
    problem.rank += extent > 1


cdef void describe_copy(
    const Array* source, const Py_ssize_t* strides, Problem* copy
) noexcept nogil:
    """From `source` to an array like it with `strides`, leaving out the axes that it broadcasts."""
    cdef int axis
    copy.rank = copy.conj[IN_A] = copy.conj[IN_B] = 0
    copy.backend = ANY_BACKEND
    copy.dtype[IN_A], copy.dtype[IN_B], copy.dtype[OUT] = source.dtype, ABSENT, source.dtype
    for axis in range(source.ndim):
        if strides[axis]:
            append_axis(copy, source.shape[axis], source.strides[axis], strides[axis])


cdef double dense_strides(const Array* array, Py_ssize_t* strides) noexcept nogil:
    """Those of a copy in the same axis order, whose broadcast axes stay so. Returns its bytes."""
    cdef double size = array.itemsize
    cdef Py_ssize_t own, step
    cdef int axis, other
    for axis in range(array.ndim):
        own = labs(array.strides[axis])
        strides[axis] = array.itemsize if own else 0
        size *= array.shape[axis] if own else 1
        for other in range(array.ndim):
            step = labs(array.strides[other])
            if step and (step < own or (step == own and other > axis)):
                strides[axis] *= array.shape[other]
    return size


cdef inline Py_ssize_t leading_stride(const Axis* axis) noexcept nogil:
    if axis.stride[OUT]:
        return axis.stride[OUT]
    return axis.stride[IN_A] if axis.stride[IN_A] else axis.stride[IN_B]


cdef inline bint continues(const Axis* inner, const Axis* outer) noexcept nogil:
    cdef int which
    for which in range(3):
        if outer.stride[which] != inner.stride[which] * inner.extent:
            return False
    return True


cdef void simplify(Problem* problem, Py_ssize_t* shift) noexcept nogil:
    """Turn axes to run forwards, sort them and fuse them. `shift` gets each array's new origin."""
    cdef int i, j, which, rank = 0
    cdef Axis axis
    cdef Axis* axes = problem.axes
    shift[IN_A] = shift[IN_B] = shift[OUT] = 0
    for i in range(problem.rank):
        axis = axes[i]
        if leading_stride(&axis) < 0:
            for which in range(3):
                shift[which] += (axis.extent - 1) * axis.stride[which]
                axis.stride[which] = -axis.stride[which]
        j = i
        while j and leading_stride(&axes[j - 1]) > leading_stride(&axis):
            axes[j] = axes[j - 1]
            j -= 1
        axes[j] = axis
    for i in range(problem.rank):
        for j in range(rank):
            if continues(&axes[j], &axes[i]):
                axes[j].extent *= axes[i].extent
                break
        else:
            axes[rank] = axes[i]
            rank += 1
    problem.rank = rank
