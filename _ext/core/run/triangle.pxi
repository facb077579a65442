# Complete a tile on the diagonal of a symmetric product from its lower triangle.

cdef enum:
    BAND = 16  # rows that are copied together, so that a column's cache lines are used whole


cdef void fill_square(const Squares* squares, number* square, bint conjugates) noexcept nogil:
    cdef Py_ssize_t down = squares.row_stride // <Py_ssize_t>sizeof(number)
    cdef Py_ssize_t across = squares.column_stride // <Py_ssize_t>sizeof(number)
    cdef Py_ssize_t band, row, column
    cdef number value
    for band in range(ceil_div(squares.side, BAND)):
        for column in range(band * BAND + 1, squares.side):
            for row in range(band * BAND, min((band + 1) * BAND, column)):
                value = square[column * down + row * across]
                if number is complex64 or number is complex128:
                    value = value.conjugate() if conjugates else value
                square[row * down + column * across] = value
    if number is complex64 or number is complex128:
        for row in range(squares.side if conjugates else 0):
            square[row * (down + across)] = square[row * (down + across)].real


cdef void fill_squares(const Squares* squares, char* buffer, bint conjugates) noexcept nogil:
    for _ in range(squares.count):
        if squares.dtype == FLOAT32:
            fill_square(squares, <float*>buffer, conjugates)
        elif squares.dtype == FLOAT64:
            fill_square(squares, <double*>buffer, conjugates)
        elif squares.dtype == COMPLEX64:
            fill_square(squares, <complex64*>buffer, conjugates)
        else:
            fill_square(squares, <complex128*>buffer, conjugates)
        buffer += squares.stride
