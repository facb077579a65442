"""Every operation as one list of axes, each with an extent and a stride in A, B and C."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memset

cnp.import_array()

cdef enum:
    UNSEEN = 255

# Keeps every count of elements, and the number of axes, within a machine word.
cdef double MAX_TERMS = 2.0 ** 62


# An axis of one of the arrays.
cdef struct Place:
    int array
    int axis


cdef int read_labels(object labels, Labels* out) except -1:
    out.count = 0
    for label in labels:
        if out.count == MAX_DIMS or not 0 <= label < MAX_LABELS:
            raise ValueError(f"need at most {MAX_DIMS} labels below {MAX_LABELS}, not {labels}")
        out.at[out.count] = label
        out.count += 1
    return 0


cdef inline unsigned char fast_type(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if not (cnp.PyArray_ISBEHAVED_RO(array)):  # unaligned or byte-swapped
        return OTHER_TYPE
    if number == cnp.NPY_DOUBLE:
        return FLOAT64
    if number == cnp.NPY_CDOUBLE:
        return COMPLEX128
    if number == cnp.NPY_FLOAT:
        return FLOAT32
    return COMPLEX64 if number == cnp.NPY_CFLOAT else OTHER_TYPE


cdef int refuse_sizes(
    str caller, tuple names, Place first, Py_ssize_t first_size, Place second, Py_ssize_t size
) except -1:
    if second.array == OUT:
        first, first_size, second, size = second, size, first, first_size
        relation = "must match"
    else:
        relation = "is traced with" if first.array == second.array else "is contracted with"
    raise ValueError(
        f"{caller}: {names[first.array]} axis {first.axis} has size {first_size}, "
        f"but {relation} {names[second.array]} axis {second.axis} of size {size}"
    )


cdef int describe(
    str caller, tuple names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, Problem* problem,
) except -1:
    """Check the shapes and fill `problem`. `names` are those of A, B and C; B may be None."""
    cdef unsigned char position[MAX_LABELS]
    cdef Place origin[MAX_LABELS]
    cdef PyObject* arrays[3]
    cdef const Labels* labels
    cdef Axis* axis
    cdef Py_ssize_t size
    cdef int which, i, at, count = 0
    arrays[IN_A], arrays[IN_B], arrays[OUT] = <PyObject*>A, <PyObject*>B, <PyObject*>C
    memset(position, UNSEEN, sizeof(position))
    for which in range(3):
        if arrays[which] == <PyObject*>None:
            problem.dtype[which] = ABSENT
            continue
        problem.dtype[which] = fast_type(<cnp.ndarray>arrays[which])
        labels = &signature.labels[which]
        if labels.count != cnp.PyArray_NDIM(<cnp.ndarray>arrays[which]):
            raise ValueError(
                f"{caller}: {names[which]} has {(<object>arrays[which]).ndim} axes, "
                f"but needs {labels.count}"
            )
        for i in range(labels.count):
            size = cnp.PyArray_DIM(<cnp.ndarray>arrays[which], i)
            at = position[labels.at[i]]
            if at == UNSEEN:
                at = position[labels.at[i]] = count
                count += 1
                memset(&problem.axes[at], 0, sizeof(Axis))
                problem.axes[at].extent = size
                origin[at] = Place(which, i)
            axis = &problem.axes[at]
            if size != axis.extent:
                if not signature.broadcast or origin[at].array == which or not (
                    axis.extent == 1 or (size == 1 and which != OUT)
                ):
                    refuse_sizes(caller, names, origin[at], axis.extent, Place(which, i), size)
                if size != 1:
                    axis.extent = size
                    origin[at] = Place(which, i)
            if size > 1:
                axis.stride[which] += cnp.PyArray_STRIDE(<cnp.ndarray>arrays[which], i)
    problem.backend = signature.backend
    problem.conj[IN_A] = signature.conj[IN_A] and problem.dtype[IN_A] > FLOAT64
    problem.conj[IN_B] = signature.conj[IN_B] and problem.dtype[IN_B] > FLOAT64 and B is not None
    return drop_unit_axes(caller, problem, count)


cdef inline int drop_unit_axes(str caller, Problem* problem, int count) except -1:
    cdef int i, rank = 0
    cdef double terms = 1
    for i in range(count):
        if problem.axes[i].extent != 1:
            terms *= problem.axes[i].extent
            problem.axes[rank] = problem.axes[i]
            rank += 1
    problem.rank = rank
    if terms > MAX_TERMS:
        raise ValueError(f"{caller}: the operation has {terms:.3g} terms, too many to compute")
    return 0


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
