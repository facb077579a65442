# One row of a table of blocks, as an update.


# A target without its axes of extent 1, for a derivative that sums what they were stretched to.
cdef struct Squeezed:
    Signature signature
    Py_ssize_t shape[MAX_DIMS]
    Py_ssize_t strides[MAX_DIMS]


cdef inline Py_ssize_t block_index(const Blocks* blocks, Py_ssize_t row, int which) noexcept nogil:
    return blocks.table[3 * row + (0 if which == OUT else 1 + which)]


cdef void squeeze_target(Array* target, Squeezed* squeezed) noexcept nogil:
    cdef Labels* labels = &squeezed.signature.labels[OUT]
    cdef int axis, count = 0
    for axis in range(target.ndim):
        if target.shape[axis] != 1:
            squeezed.shape[count] = target.shape[axis]
            squeezed.strides[count] = target.strides[axis]
            labels.at[count] = labels.at[axis]
            count += 1
    target.ndim = labels.count = count
    target.shape, target.strides = squeezed.shape, squeezed.strides


cdef Status refuse_stretched_target(
    const Update* update, const Names* names, Fault* fault
) noexcept nogil:
    """As in an einsum, one input may be stretched to match the other, but not to match C."""
    cdef const Labels* labels = &update.signature.labels[0]
    cdef Place given, wanted
    cdef int axis, which, i
    for axis in range(labels[OUT].count):
        given = wanted = Place(OUT, axis, update.arrays[OUT].shape[axis])
        for which in range(OUT):
            for i in range(labels[which].count):
                if labels[which].at[i] == labels[OUT].at[axis]:
                    if given.array == OUT or given.size == 1:
                        given = Place(which, i, update.arrays[which].shape[i])
        if given.size != wanted.size:
            return refuse_sizes(names, given, wanted, fault)
    return SUCCESS


cdef Status describe_stretched(
    Update* update, Squeezed* squeezed, const Names* names, Fault* fault
) noexcept nogil:
    squeezed.signature = update.signature[0]
    squeezed.signature.broadcast, update.signature = True, &squeezed.signature
    if update.signature.real_part and update.arrays[OUT].ndim == update.signature.labels[OUT].count:
        squeeze_target(&update.arrays[OUT], squeezed)
        return describe(update, names, fault)
    return describe(update, names, fault) or refuse_stretched_target(update, names, fault)


cdef inline Status describe_row(
    const Blocks* blocks, Py_ssize_t row, Update* update, Squeezed* squeezed, const Names* names,
    Fault* fault,
) noexcept nogil:
    """All but α and β. `squeezed` is room that the update may point into."""
    cdef int which
    for which in range(3):
        update.arrays[which] = blocks.arrays[which][block_index(blocks, row, which)]
    update.signature, update.apart = blocks.signature, True
    if describe(update, names, fault) == SUCCESS:
        return SUCCESS
    return describe_stretched(update, squeezed, names, fault)


cdef Status refuse_row(const Blocks* blocks, Py_ssize_t row, Fault* fault) noexcept nogil:
    """Describe a bad row again, this time with the names of its blocks."""
    cdef char text[3][32]
    cdef Names names = Names(&text[IN_A][0], &text[IN_B][0], &text[OUT][0])
    cdef Update update
    cdef Squeezed squeezed
    cdef Fault cause
    cdef int which
    for which in range(3):
        snprintf(text[which], 32, "%cs[%zd]", c"A" + which, block_index(blocks, row, which))
    describe_row(blocks, row, &update, &squeezed, &names, &cause)
    snprintf(fault.message, sizeof(fault.message), "row %zd: %.170s", row, cause.message)
    return BAD_ARGUMENT


cdef Status check_rows(const Blocks* blocks, Fault* fault) noexcept nogil:
    cdef Update update
    cdef Squeezed squeezed
    cdef Py_ssize_t row
    for row in range(blocks.rows):
        if describe_row(blocks, row, &update, &squeezed, &PLAIN_NAMES, fault):
            return refuse_row(blocks, row, fault)
    return SUCCESS
