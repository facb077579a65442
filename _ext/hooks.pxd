cimport numpy as cnp
from cpython.float cimport PyFloat_CheckExact
from cpython.long cimport PyLong_CheckExact


cdef inline bint is_plain(object value) noexcept:
    """A quick test that `value` has no hook. False means only that it might."""
    return (
        cnp.PyArray_CheckExact(value) or PyFloat_CheckExact(value) or PyLong_CheckExact(value)
    )


cpdef object dispatch(object function, object candidates, tuple args, dict kwargs)
cdef int announce_write(cnp.ndarray target) except -1
