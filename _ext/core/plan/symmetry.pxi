# XᵀX and XᴴX. Only the tiles of one triangle are computed, each into C's buffer, and from there it
# is written twice. So the result is exactly symmetric whatever the kernel, and β meets any C.


cdef void find_symmetry(Survey* survey, bint insists_on_blas) noexcept nogil:
    """A and B must be one array, with one free axis on each side."""
    cdef int axis, row = -1, column = -1
    cdef const Axis* axes = survey.axes
    survey.is_symmetric = False
    if not survey.factors & TWINS or survey.dtype[IN_A] != survey.dtype[IN_B]:
        return
    for axis in range(survey.rank):
        if survey.group[axis] == ROWS and row < 0:
            row = axis
        elif survey.group[axis] == COLUMNS and column < 0:
            column = axis
        elif survey.group[axis] in (ROWS, COLUMNS) or (
            axes[axis].stride[IN_A] != axes[axis].stride[IN_B]
        ):
            return
    if row < 0 or column < 0 or axes[row].extent != axes[column].extent:
        return
    survey.row, survey.column = row, column
    # A real outer product is symmetric by itself, unless BLAS scales one of its inputs by α.
    survey.is_symmetric = axes[row].stride[IN_A] == axes[column].stride[IN_B] != 0 and (
        survey.volume[INNER] > 1 or is_complex(survey.product) or insists_on_blas
    )


cdef inline bint is_hermitian(const Survey* survey) noexcept nogil:
    return survey.conj[IN_A] != survey.conj[IN_B]


cdef int mirrored_axis(const Survey* survey, int axis) noexcept nogil:
    return survey.column if axis == survey.row else survey.row if axis == survey.column else axis


cdef void fit_square(Draft* draft) noexcept nogil:
    """Make the tile a stack of squares, of about the area that it had."""
    cdef const Survey* survey = draft.survey
    cdef double side = sqrt(<double>draft.tile[survey.row] * draft.tile[survey.column])
    cdef int axis, stacked = 0
    side = min(side, block_sizes(draft).longest_square)
    draft.tile[survey.row] = even_share(draft, survey.row, side)
    draft.tile[survey.column] = draft.tile[survey.row]
    for axis in range(survey.rank):
        stacked += survey.group[axis] == BATCH
        if survey.group[axis] == BATCH and stacked > 1:
            draft.tile[axis] = 1


cdef void keep_square(Draft* draft) noexcept nogil:
    """After one side was cut, cut the other."""
    cdef int row = draft.survey.row, column = draft.survey.column
    if draft.survey.is_symmetric:
        draft.tile[row] = draft.tile[column] = min(draft.tile[row], draft.tile[column])


cdef double computed_share(const Draft* draft) noexcept nogil:
    """Of the products. Blocks on the diagonal are computed whole."""
    cdef const Survey* survey = draft.survey
    if not survey.is_symmetric:
        return 1
    cdef double block = draft.tile[survey.row]
    if draft.strategy.method == BLAS:
        block = 32
    elif draft.strategy.method == MATRIX:
        block = min(block, 3.0 * survey.machine.processor.vector_bytes / item_bytes(survey.product))
    elif draft.strategy.method == DOT_MATRIX:
        block = DOT_ROWS
    return min(0.5 + 0.5 * block / survey.axes[survey.row].extent, 1.0)


# A tile on the diagonal, in C's buffer. Strides are in bytes.
cdef struct Squares:
    int dtype
    Py_ssize_t side
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    Py_ssize_t count
    Py_ssize_t stride


cdef Squares squares_of(const Draft* draft, const Stages* stages) noexcept nogil:
    cdef const Survey* survey = draft.survey
    cdef const Py_ssize_t* strides = &stages.stride[OUT][0]
    cdef int axis, row = survey.row
    cdef Squares squares = Squares(
        draft.held[OUT], stages.extent[row], strides[row], strides[survey.column], 1, 0
    )
    for axis in range(survey.rank):
        if survey.group[axis] == BATCH and stages.extent[axis] > 1:
            squares.count, squares.stride = stages.extent[axis], strides[axis]
    return squares


# What the driver needs to find a tile's mirror image.
cdef struct Mirror:
    Py_ssize_t input_stride  # of the free axis; 0 if the product is not symmetric
    Py_ssize_t step          # in C, for each step that the column is ahead of the row
    bint conjugates


cdef Mirror mirror_of(const Survey* survey) noexcept nogil:
    if not survey.is_symmetric:
        return Mirror(0, 0, False)
    cdef const Axis* row = &survey.axes[survey.row]
    return Mirror(
        row.stride[IN_A], row.stride[OUT] - survey.axes[survey.column].stride[OUT],
        is_hermitian(survey),
    )
