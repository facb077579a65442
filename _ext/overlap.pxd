cimport numpy as cnp

from tensorops._ext.core cimport (
    ABSENT, COMPLEX64, COMPLEX128, FLOAT32, FLOAT64, OTHER_TYPE, Array,
)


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


cdef inline Array core_array(cnp.ndarray array) noexcept:
    if array is None:
        return Array(NULL, NULL, NULL, 0, 0, ABSENT)
    return Array(
        cnp.PyArray_BYTES(array), <Py_ssize_t*>cnp.PyArray_DIMS(array),
        <Py_ssize_t*>cnp.PyArray_STRIDES(array), cnp.PyArray_ITEMSIZE(array),
        cnp.PyArray_NDIM(array), fast_type(array),
    )


cpdef bint overlaps(cnp.ndarray first, cnp.ndarray second) except -1
cpdef bint overlaps_itself(cnp.ndarray array) except -1
cpdef cnp.ndarray private_copy(cnp.ndarray array)
