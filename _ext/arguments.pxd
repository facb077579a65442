cimport numpy as cnp

from tensorops._ext.core cimport Labels


# What a value can hold. A kind fits into every later one.
cdef enum Kind:
    BOOLEAN
    INTEGER
    REAL
    COMPLEX
    OBJECT


cdef struct Factor:
    double re
    double im
    Kind kind


cpdef cnp.ndarray as_input(str caller, str name, object value)
cpdef cnp.ndarray as_output(str caller, str name, object value)
cdef int as_flag(str caller, str name, object value) except -1
cdef int read_factor(str caller, str name, object value, Factor* factor) except -1
cdef int read_labels(object labels, Labels* out) except -1
cdef Kind kind_of(cnp.ndarray array) noexcept
cpdef cnp.dtype result_dtype(str caller, cnp.ndarray A, cnp.ndarray B, object alpha, object beta)
