# An update that is not all of the fast types. Small inputs are converted whole, integers run as
# plain loops, and the rest goes to the general path as NumPy views.

cdef extern from "numpy/arrayobject.h":
    cnp.dtype PyArray_PromoteTypes(cnp.dtype, cnp.dtype)
    unsigned long long PyLong_AsUnsignedLongLongMask(object) except? 0

cdef enum:
    SMALL_INPUT = 1 << 17  # elements
    # With more terms than both of these, an integer product is quicker by way of float64.
    FEW_TERMS = 200000
    TERMS_FOR_EACH_ELEMENT = 16
    BRIEF_TERMS = 10000  # not worth releasing the GIL for


cdef inline bint converts_whole(cnp.ndarray X) noexcept:
    if X is None or fast_type(X) != OTHER_TYPE:
        return True
    return cnp.PyArray_SIZE(X) <= SMALL_INPUT and kind_of(X) != OBJECT and (
        cnp.PyArray_TYPE(X) not in (cnp.NPY_LONGDOUBLE, cnp.NPY_CLONGDOUBLE)
    )


cdef cnp.ndarray as_fast(cnp.ndarray X, cnp.ndarray C):
    """The least fast type that holds X and is as precise as C. The core widens it further."""
    if X is None or fast_type(X) != OTHER_TYPE:
        return X
    cdef int least = cnp.NPY_DOUBLE if fast_type(C) & core.FLOAT64 else cnp.NPY_FLOAT
    cdef cnp.dtype dtype = PyArray_PromoteTypes(X.descr, cnp.PyArray_DescrFromType(least))
    cdef int flags = cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST
    return cnp.PyArray_FROM_OTF(X, dtype.type_num, flags)


cdef inline bint is_plain_integer(cnp.ndarray X) noexcept:
    return X is None or (kind_of(X) <= INTEGER and cnp.PyArray_ISBEHAVED_RO(X))


cdef inline int integer_source(cnp.ndarray X) noexcept:
    if X is None or kind_of(X) == BOOLEAN:
        return 0
    return -cnp.PyArray_ITEMSIZE(X) if cnp.PyArray_ISSIGNED(X) else cnp.PyArray_ITEMSIZE(X)


cdef double steps_in(const Problem* problem, int which) noexcept:
    """The elements of an array, or for ABSENT the terms of the update."""
    cdef double steps = 1
    cdef int i
    for i in range(problem.rank):
        if which == ABSENT or problem.axes[i].stride[which]:
            steps *= problem.axes[i].extent
    return steps


cdef bint suits_integer_loops(
    const Update* update, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B
) noexcept:
    cdef const Problem* problem = &update.problem
    if kind_of(C) != INTEGER or has_repeats(&update.signature.labels[OUT]):
        return False
    if not (is_plain_integer(C) and is_plain_integer(A) and is_plain_integer(B)):
        return False
    cdef double elements = 0
    for which in range(3):
        elements += steps_in(problem, which)
    return steps_in(problem, ABSENT) <= FEW_TERMS + TERMS_FOR_EACH_ELEMENT * elements


cdef int run_integer_loops(Update* update, cnp.ndarray A, cnp.ndarray B, alpha, beta) except -1:
    cdef unsigned long long a = PyLong_AsUnsignedLongLongMask(int(alpha))
    cdef unsigned long long b = PyLong_AsUnsignedLongLongMask(int(beta))
    cdef int sources[2]
    sources[IN_A], sources[IN_B] = integer_source(A), integer_source(B)
    if steps_in(&update.problem, ABSENT) < BRIEF_TERMS:
        core.run_integers(update, sources, a, b)
        return 0
    with nogil:
        core.run_integers(update, sources, a, b)
    return PyErr_CheckSignals()


cdef cnp.ndarray safe_to_read(const Update* update, int which, cnp.ndarray X, cnp.ndarray C):
    """The core takes all slow dtypes for one, so it cannot tell a conversion from a scaling."""
    if X is not None and (core.needs_copy(update, which) or (
        not cnp.PyArray_EquivTypes(X.descr, C.descr) and overlaps(X, C)
    )):
        return private_copy(X)
    return X


cdef object view_over_axes(const Problem* problem, cnp.ndarray array, int which):
    """`array` with one axis for each of the problem's, of extent 1 where it has no stride."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef cnp.npy_intp strides[MAX_DIMS]
    cdef int i
    if array is None:
        return None
    for i in range(problem.rank):
        strides[i] = problem.axes[i].stride[which]
        shape[i] = problem.axes[i].extent if strides[i] else 1
    view = new_array(
        array.descr, problem.rank, shape, strides, cnp.PyArray_DATA(array),
        cnp.NPY_ARRAY_WRITEABLE if which == OUT else 0,
    )
    cnp.set_array_base(view, array)
    return view


cdef int run_general(
    str caller, Update* update, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, alpha, beta,
    Outcome* outcome,
) except -1:
    """`outcome` is as for `run_in_core`."""
    cdef const Problem* problem = &update.problem
    if cnp.PyArray_SIZE(C) == 0:
        return 0
    if alpha == 0 or has_no_terms(problem):
        above.general.scale(C, beta)
        return 0
    if problem.dtype[OUT] != OTHER_TYPE and converts_whole(A) and converts_whole(B):
        A, B = (as_fast(A, C),) * 2 if A is B else (as_fast(A, C), as_fast(B, C))
        describe_arrays(caller, &ABC, C, A, B, update.signature, update)
        return run_in_core(caller, update, outcome)
    left, right = safe_to_read(update, IN_A, A, C), safe_to_read(update, IN_B, B, C)
    if outcome != NULL:
        outcome.copied, outcome.copies = (left is not A) | (right is not B) << IN_B, 2
    A, B = left, right
    describe_arrays(caller, &ABC, C, A, B, update.signature, update)
    if suits_integer_loops(update, C, A, B):
        return run_integer_loops(update, A, B, alpha, beta)
    above.general.update(
        [problem.axes[i].extent for i in range(problem.rank)],
        view_over_axes(problem, C, OUT),
        view_over_axes(problem, A, IN_A),
        view_over_axes(problem, B, IN_B),
        (problem.conj[IN_A], problem.conj[IN_B]),
        alpha,
        beta,
        (None, "blas", "native")[problem.backend],
        C if has_repeats(&update.signature.labels[OUT]) else None,
    )
    return 0
