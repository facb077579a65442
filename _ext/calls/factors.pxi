# α and β: their kinds and values, and the dtype of a new result.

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


cdef Kind kind_of(cnp.ndarray array) noexcept:
    cdef int number = cnp.PyArray_TYPE(array)
    if cnp.PyTypeNum_ISFLOAT(number):
        return REAL
    if cnp.PyTypeNum_ISCOMPLEX(number):
        return COMPLEX
    if cnp.PyTypeNum_ISINTEGER(number):
        return INTEGER
    return BOOLEAN if number == cnp.NPY_BOOL else OBJECT


cdef int read_factor(str caller, str name, object value, Factor* factor) except -1:
    """Read α or β. The integers 0 and 1 count as boolean, so that the defaults suit any dtype."""
    cdef int overflow = 0
    factor.im = 0
    if PyFloat_CheckExact(value):
        factor.re = PyFloat_AS_DOUBLE(value)
        factor.kind = REAL
        return 0
    if PyLong_CheckExact(value):
        factor.re = PyLong_AsLongAndOverflow(value, &overflow)
        factor.kind = INTEGER
    if overflow or not PyLong_CheckExact(value):
        read_any_factor(caller, name, value, factor)
    if factor.kind == INTEGER and (factor.re == 0 or factor.re == 1):
        factor.kind = BOOLEAN
    return 0


cdef int read_any_factor(str caller, str name, object value, Factor* factor) except -1:
    value = array_of(value)
    # NumPy registers a duration as an integer.
    if not isinstance(value, (numbers.Number, np.bool_)) or isinstance(value, np.timedelta64):
        if not hasattr(value, "__array__"):
            raise TypeError(f"{caller}: {name} must be a number, not {type(value).__name__}")
        array = <object>as_input(caller, name, value)
        if array.ndim:
            raise TypeError(f"{caller}: {name} must be a scalar, but has shape {array.shape}")
        return read_factor(caller, name, array[()], factor)
    if isinstance(value, (numbers.Integral, np.bool_)):
        factor.kind = INTEGER
    elif isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real):
        factor.kind = COMPLEX
    else:
        factor.kind = REAL
    try:
        number = complex(value)
    except OverflowError:
        number = complex(INFINITY)  # the engine refuses it, unless C's dtype can hold it
    factor.re = number.real
    factor.im = number.imag
    return 0


cpdef object as_scalar(object factor):
    """A plain α or β as a number, which later writes cannot change."""
    if PyFloat_CheckExact(factor) or PyLong_CheckExact(factor):
        return factor  # asking an abstract class takes longer than a small product
    return factor if isinstance(factor, numbers.Number) else np.asarray(factor)[()]


cpdef object snapshot(str caller, str name, object factor):
    """α or β, checked, in a form that later writes cannot change."""
    cdef Factor checked
    if PyFloat_CheckExact(factor) or PyLong_CheckExact(factor):
        return factor
    read_factor(caller, name, factor, &checked)
    if not isinstance(factor, Value):
        return as_scalar(factor)
    return factor if (<Value>factor)._is_scalar else as_result(private_copy(factor))


cpdef cnp.dtype result_dtype(str caller, object left, object right, object alpha, object beta):
    """The dtype of a new result. `right` may be None. α and β raise its kind, not its precision."""
    cdef cnp.ndarray A = array_of(left), B = array_of(left if right is None else right)
    cdef Factor first, second
    read_factor(caller, "alpha", alpha, &first)
    read_factor(caller, "beta", beta, &second)
    cdef Kind kind = first.kind if first.kind > second.kind else second.kind
    if kind <= kind_of(A) and cnp.PyArray_TYPE(A) == cnp.PyArray_TYPE(B):
        return cnp.PyArray_DescrFromType(cnp.PyArray_TYPE(A))
    # Python's own scalars are "weak" in NumPy's promotion.
    return np.result_type(np.result_type(A.dtype, B.dtype), (False, 0, 0.0, 0j)[<int>kind])
