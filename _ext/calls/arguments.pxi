# Turn what users pass into operands and flags, or say why it cannot be.


cpdef cnp.ndarray as_input(str caller, str name, object value):
    """`value` as a base-class array of numbers or objects, without a copy where it has memory."""
    cdef cnp.ndarray array
    if cnp.PyArray_CheckExact(value):
        array = <cnp.ndarray>value
    else:
        refuse_foreign(caller, name, value)
        array = convert(caller, name, value)
    check_numeric(caller, name, array)
    return array


cpdef cnp.ndarray as_output(str caller, str name, object value):
    """`value` as a base-class array, each element of which can be written on its own."""
    if not cnp.PyArray_CheckExact(value):
        if value is not None:
            refuse_foreign(caller, name, value)
        if not cnp.PyArray_Check(value):
            raise TypeError(
                f"{caller}: {name} must be a writable ndarray, not {type(value).__name__}"
            )
        value = np.asarray(value)
    cdef cnp.ndarray array = <cnp.ndarray>value
    check_numeric(caller, name, array)
    if not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError(f"{caller}: {name} is read-only")
    if overlaps_itself(array):
        raise ValueError(
            f"{caller}: {name} overlaps itself (shape {value.shape}, strides {value.strides}), "
            "so its elements cannot be written separately"
        )
    return array


cpdef object as_operand(str caller, str name, object value):
    """`as_input`, where tracked and one-hot values stay as they are."""
    if cnp.PyArray_CheckExact(value) or not isinstance(value, (Value, OneHot)):
        return as_input(caller, name, value)
    return value


cpdef list as_operands(str caller, object values):
    """A new list of `as_operand` of each."""
    cdef list operands = list(values)
    cdef Py_ssize_t i
    for i in range(len(operands)):
        x = operands[i]
        if cnp.PyArray_CheckExact(x) and cnp.PyArray_ISNUMBER(<cnp.ndarray>x):
            continue
        if not isinstance(x, Value):
            operands[i] = as_operand(caller, f"operand {i}", x)
    return operands


cpdef bint all_arrays(object operands) except -1:
    for operand in operands:
        if not cnp.PyArray_CheckExact(operand):
            return False
    return True


cdef object as_untracked(str caller, str name, object value):
    return value if isinstance(value, OneHot) else as_input(caller, name, value)


cpdef object as_target(str caller, str name, object value):
    """`as_output`, where a tracked value stays as it is."""
    if cnp.PyArray_CheckExact(value) or not isinstance(value, (Value, OneHot)):
        return as_output(caller, name, value)
    if isinstance(value, OneHot):
        raise ValueError(f"{caller}: {name} is a OneElement, which is read-only")
    if (<Value>value)._is_scalar:
        raise TypeError(
            f"{caller}: a tracked scalar is a snapshot, and cannot be written to. Use a 0-d array, "
            "such as x[i, j, ...]"
        )
    as_output(caller, name, (<Value>value)._array)
    return value


cpdef object array_of(object operand):
    """A plain array with the operand's shape and dtype, and its values unless it is one-hot.

    None and numbers pass through.
    """
    if cnp.PyArray_CheckExact(operand):
        return operand
    if isinstance(operand, Value):
        return (<Value>operand)._array
    if isinstance(operand, OneHot):
        return np.broadcast_to((<OneHot>operand)._value, (<OneHot>operand)._shape)
    return operand


cdef cnp.ndarray convert(str caller, str name, object value):
    cdef cnp.ndarray array
    try:
        array = np.asarray(value)
        # np.asarray does not speak DLPack: it takes such an array for a single object.
        if cnp.PyArray_ISOBJECT(array) and array.ndim == 0 and not hasattr(value, "__array__"):
            return np.from_dlpack(value) if hasattr(value, "__dlpack__") else array
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{caller}: {name} cannot be read as an array: {error}") from None
    # The elements of an object array keep their own arithmetic.
    refuse_nested_extras(caller, name, value, array.ndim - cnp.PyArray_ISOBJECT(array))
    return array


cdef inline int check_numeric(str caller, str name, cnp.ndarray array) except -1:
    cdef int number = cnp.PyArray_TYPE(array)
    if not (cnp.PyTypeNum_ISNUMBER(number) or number == cnp.NPY_OBJECT):
        raise TypeError(f"{caller}: {name} has dtype {array.dtype}, but must hold numbers")
    return 0


cdef int as_flag(str caller, str name, object value) except -1:
    if value is False or value is True:
        return value is True
    # Mere truth would let an axis tuple in the wrong position conjugate an operand.
    if isinstance(value, (np.bool_, np.integer, int)) and value in (0, 1):
        return 1 if value else 0
    raise TypeError(f"{caller}: {name} must be True or False, not {value!r}")
