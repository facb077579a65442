# Hand an update that the kernels cannot read to the general path, as NumPy views.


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
    str caller, Update* update, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, alpha, beta
) except -1:
    cdef const Problem* problem = &update.problem
    if cnp.PyArray_SIZE(C) == 0:
        return 0
    if alpha == 0 or has_no_terms(problem):
        above.general.scale(C, beta)
        return 0
    # The core takes all of these dtypes for one, so it cannot tell a conversion from a scaling.
    if core.needs_copy(update, IN_A) or (A.descr != C.descr and overlaps(A, C)):
        A = private_copy(A)
    if core.needs_copy(update, IN_B):
        B = private_copy(B)
    describe_arrays(caller, &ABC, C, A, B, update.signature, update)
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
