# Find a view's place in another array of the same shape, from addresses alone.
#
# So any NumPy function that returns a view works on tracked values, and a chain of views costs no
# more than one.


# An axis of an array and of its counterpart, with the indices that a view reaches along it.
cdef struct Track:
    Py_ssize_t extent
    Py_ssize_t stride
    Py_ssize_t other_stride
    Py_ssize_t start
    Py_ssize_t low
    Py_ssize_t high


cdef inline cnp.ndarray outline_of(cnp.ndarray array):
    """The array's address, shape, strides and dtype, with no hold on its memory. Never read it."""
    return new_array(
        array.descr, cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), cnp.PyArray_STRIDES(array),
        cnp.PyArray_DATA(array), 0,
    )


cdef bint has_same_strides(cnp.ndarray first, cnp.ndarray second) noexcept:
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(first)):
        if cnp.PyArray_DIM(first, axis) > 1:
            if cnp.PyArray_STRIDE(first, axis) != cnp.PyArray_STRIDE(second, axis):
                return False
    return True


cdef int list_tracks(
    cnp.ndarray root, cnp.ndarray other, int word, Track* tracks, char** origins
) noexcept:
    """Cover both arrays' distinct words: forwards, fastest first and fused. Returns the count."""
    cdef int axis, i, count = 1, fused = 0
    cdef Track track
    origins[0], origins[1] = cnp.PyArray_BYTES(root), cnp.PyArray_BYTES(other)
    tracks[0] = Track(cnp.PyArray_ITEMSIZE(root) // word, word, word, 0, 0, 0)
    for axis in range(cnp.PyArray_NDIM(root)):
        track = Track(root.shape[axis], root.strides[axis], other.strides[axis], 0, 0, 0)
        if track.extent == 1 or track.stride == 0:
            continue
        if track.stride < 0:
            origins[0] += (track.extent - 1) * track.stride
            origins[1] += (track.extent - 1) * track.other_stride
            track.stride, track.other_stride = -track.stride, -track.other_stride
        i = count
        while i > 1 and tracks[i - 1].stride > track.stride:
            tracks[i] = tracks[i - 1]
            i -= 1
        tracks[i] = track
        count += 1
    for i in range(1, count):
        track = tracks[fused]
        if track.extent == 1:
            tracks[fused] = tracks[i]
        elif tracks[i].stride == track.extent * track.stride and (
            tracks[i].other_stride == track.extent * track.other_stride
        ):
            tracks[fused].extent *= tracks[i].extent
        else:
            fused += 1
            tracks[fused] = tracks[i]
    return fused + 1


cdef Py_ssize_t step_along(
    Track* tracks, int count, Py_ssize_t offset, Py_ssize_t steps
) noexcept:
    """The other array's stride from `start` to the byte at `offset`, taken `steps` times."""
    cdef Py_ssize_t change, stride = 0
    cdef int i
    for i in range(count - 1, -1, -1):
        change = offset // tracks[i].stride - tracks[i].start
        offset %= tracks[i].stride
        stride += change * tracks[i].other_stride
        if change < 0:
            tracks[i].low += steps * change
        else:
            tracks[i].high += steps * change
    return stride


cdef char* translate(cnp.ndarray view, cnp.ndarray root, cnp.ndarray other, cnp.npy_intp* strides):
    """Fill in the view's strides in `other`, and return its start; NULL if it has none."""
    cdef Track tracks[MAX_DIMS + 1]
    cdef char* origins[2]
    cdef int i, axis, count = list_tracks(root, other, 1, tracks, origins)
    cdef Py_ssize_t offset = cnp.PyArray_BYTES(view) - origins[0]
    cdef char* start = origins[1] + step_along(tracks, count, offset, 1)
    for i in range(count):
        tracks[i].low = tracks[i].start = tracks[i].high
    tracks[0].high += cnp.PyArray_ITEMSIZE(view) - 1
    for axis in range(cnp.PyArray_NDIM(view)):
        strides[axis] = 0
        if view.shape[axis] > 1:
            strides[axis] = step_along(
                tracks, count, offset + view.strides[axis], view.shape[axis] - 1
            )
    # A view that runs off the end of one axis and into the next needs those two to be fused.
    for i in range(count):
        if tracks[i].low < 0 or tracks[i].high >= tracks[i].extent:
            return NULL
    return start


cdef cnp.ndarray same_view(cnp.ndarray view, cnp.ndarray root, cnp.ndarray other):
    """The view of `other` that `view` is of `root`, or None if its strides do not allow one."""
    cdef cnp.npy_intp translated[MAX_DIMS]
    cdef cnp.npy_intp* strides = cnp.PyArray_STRIDES(view)
    cdef char* start = cnp.PyArray_BYTES(other)
    if cnp.PyArray_SIZE(view) == 0:
        pass
    elif has_same_strides(root, other):
        start += cnp.PyArray_BYTES(view) - cnp.PyArray_BYTES(root)
    else:
        start, strides = translate(view, root, other, translated), translated
        if start == NULL:
            return None
    result = new_array(
        view.descr, cnp.PyArray_NDIM(view), cnp.PyArray_DIMS(view), strides, start,
        cnp.NPY_ARRAY_WRITEABLE,
    )
    cnp.set_array_base(result, other)
    return result


cdef bint has_every_element(cnp.ndarray view, cnp.ndarray root) noexcept:
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(view)):
        if cnp.PyArray_STRIDE(view, axis) == 0 and cnp.PyArray_DIM(view, axis) > 1:
            return False
    return cnp.PyArray_NBYTES(view) == cnp.PyArray_NBYTES(root)
