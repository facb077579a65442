# The memory under operands: overlap, copies and boxes.

TILE_ELEMENTS = 1 << 17


cdef inline unsigned char fast_type(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if not cnp.PyArray_ISBEHAVED_RO(array):  # unaligned or byte-swapped
        return OTHER_TYPE
    if number == cnp.NPY_DOUBLE:
        return core.FLOAT64
    if number == cnp.NPY_CDOUBLE:
        return core.COMPLEX128
    if number == cnp.NPY_FLOAT:
        return core.FLOAT32
    return core.COMPLEX64 if number == cnp.NPY_CFLOAT else OTHER_TYPE


cdef inline void to_core(cnp.ndarray array, Array* out) noexcept:
    """`array` may be None. The result points into it."""
    if array is None:
        out.dtype = ABSENT
        return
    out.data, out.ndim = cnp.PyArray_BYTES(array), cnp.PyArray_NDIM(array)
    out.shape = <Py_ssize_t*>cnp.PyArray_DIMS(array)
    out.strides = <Py_ssize_t*>cnp.PyArray_STRIDES(array)
    out.itemsize, out.dtype = cnp.PyArray_ITEMSIZE(array), fast_type(array)


cpdef bint overlaps(object first, object second) except -1:
    """Whether two operands share a byte. True too when that is too hard to decide."""
    cdef Array one, other
    if not (has_memory(first) and has_memory(second)):
        return False
    to_core(array_of(first), &one)
    to_core(array_of(second), &other)
    return core.arrays_overlap(&one, &other)


cdef inline bint has_memory(object operand) noexcept:
    return cnp.PyArray_Check(operand) or isinstance(operand, Value)


cpdef bint overlaps_itself(cnp.ndarray array) except -1:
    """Whether two elements of the array share a byte."""
    cdef Array described
    if cnp.PyArray_ISONESEGMENT(array):
        return False
    to_core(array, &described)
    return core.array_overlaps_itself(&described)


cpdef object stored(object operand):
    """The view that has size 1 along the operand's broadcast axes."""
    array = array_of(operand)
    index = [slice(None if stride else 1) for stride in array.strides]
    return view_of(operand, array[(*index, ...)])


cpdef object private_copy(object operand):
    """A copy in the same axis order, in which broadcast axes stay broadcast."""
    array = array_of(operand)
    if array.size and 0 in array.strides:
        operand = stored(operand)
    if isinstance(operand, Value):
        copy = level_of((operand,)).adopt(np.empty_like(array_of(operand)))
        copy_into("copy", copy, operand)
    else:
        copy = operand.copy(order="K")
    if array_of(copy).shape == array.shape:
        return copy
    return view_of(copy, np.broadcast_to(array_of(copy), array.shape))


cdef object apart_from(object source, object target):
    return private_copy(source) if overlaps(source, target) else source


cpdef object cut(object operand, object labels, dict box):
    """The view inside `box`, a slice for some labels. Axes of size 1 broadcast, so stay whole."""
    array, whole = array_of(operand), slice(None)
    index = [
        whole if size == 1 else box.get(label, whole)
        for label, size in zip(labels, array.shape, strict=True)
    ]
    return view_of(operand, array[(*index, ...)])


def boxes(dict extents, dict widths):
    """Cover the extents with boxes of these widths, by label. The first is the largest."""
    cuts = [
        [slice(at, min(at + width, extents[label])) for at in range(0, extents[label], width)]
        for label, width in widths.items()
    ]
    return (dict(zip(widths, box)) for box in itertools.product(*cuts))


def tiles(dict extents):
    """Boxes of at most TILE_ELEMENTS that cover the extents."""
    widths = {label: max(extent, 1) for label, extent in extents.items()}
    while math.prod(widths.values()) > TILE_ELEMENTS:
        longest = max(widths, key=widths.__getitem__)
        widths[longest] = (widths[longest] + 1) // 2
    return boxes(extents, widths)
