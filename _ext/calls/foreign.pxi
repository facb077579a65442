# Recognise the values that `np.asarray` would misread, without importing their libraries.

# DLPack's devices whose memory the CPU can read: its own, and pinned CUDA and ROCm memory.
HOST_DEVICES = (1, 3, 11)

cdef tuple UNITS = ("unit", "units")
cdef tuple WRAPPED = ("data", "_meta", "magnitude")  # where xarray, Dask and pint show their array


cdef int refuse_foreign(str caller, str name, object value) except -1:
    if value is None:
        raise TypeError(f"{caller}: {name} is None, but must be an array")
    refuse_extras(caller, name, value)
    if cnp.PyArray_Check(value):
        return 0
    # PyTorch's `is_sparse` is true for only one of its sparse layouts.
    if hasattr(value, "todense") or (
        hasattr(value, "is_sparse") and "sparse" in str(getattr(value, "layout", ""))
    ):
        raise TypeError(f"{caller}: {name} is sparse ({type(value).__name__}); make it dense")
    if is_on_gpu(value):
        raise TypeError(f"{caller}: {name} is a GPU array; move it to the CPU")
    return 0


cdef bint is_on_gpu(object value) except -1:
    try:
        return hasattr(value, "__cuda_array_interface__") or (
            hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in HOST_DEVICES
        )
    except BufferError:  # it is spread over several devices, from which `np.asarray` gathers it
        return False


cpdef int refuse_extras(str caller, str name, object value) except -1:
    complaint = extras_of(value)
    if complaint is not None:
        raise TypeError(f"{caller}: {name} {complaint}")
    return 0


cdef int refuse_nested_extras(str caller, str name, object items, int depth) except -1:
    """`refuse_extras` of each item of nested lists, down to `depth` levels."""
    if depth <= 0 or not isinstance(items, (list, tuple)):
        return 0
    for item in items:
        if isinstance(item, (list, tuple)):
            refuse_nested_extras(caller, name, item, depth - 1)
        elif (complaint := extras_of(item)) is not None:
            raise TypeError(f"{caller}: an item of {name} {complaint}")
    return 0


cpdef str extras_of(object value):
    """What a value carries that its bare numbers would lose, and the cure; or None."""
    if cnp.PyArray_CheckExact(value) or isinstance(value, (float, int, complex, list, tuple)):
        return None
    if cnp.PyArray_IsAnyScalar(value):
        return None
    declared, own_ufuncs, own_functions = traits_of(type(value))
    # Plain `getattr` would also find xarray's attributes and pandas's columns, which are labels.
    stored_names = getattr(value, "__dict__", ())
    if "mask" in declared or "mask" in stored_names:
        if isinstance(value.mask, (np.ndarray, np.bool_, bool)):
            return "is a masked array, whose mask would be ignored; use .filled()"
    for attribute in UNITS:
        if attribute in declared or attribute in stored_names:
            unit = getattr(value, attribute)
            if unit is None or (isinstance(unit, str) and not own_ufuncs):
                continue
            if not np.all(unit == 1):
                return (
                    f"has the unit {unit}, which would be lost; pass its numbers "
                    "(.value or .magnitude), and put the unit on the result"
                )
            own_functions = False  # they only look after the unit, and it is a pure number
    if not cnp.PyArray_Check(value):
        return wrapped_extras(value, declared)
    if own_functions:
        return (
            f"is a {type(value).__name__}, whose own version of NumPy's functions would be "
            "ignored; if it is only numbers, pass np.asarray of it"
        )
    return None


cdef str wrapped_extras(object wrapper, frozenset declared):
    for attribute in WRAPPED:
        if attribute in declared:
            inner = getattr(wrapper, attribute, None)
            if type(inner) is not type(wrapper) and hasattr(inner, "__array_function__"):
                return extras_of(inner)
    return None


@Memo
def traits_of(kind):
    """The telling attributes of a class, and whether it takes over ufuncs, and other functions."""
    declared = frozenset([name for name in ("mask", *UNITS, *WRAPPED) if hasattr(kind, name)])
    own_ufuncs, own_functions = [
        getattr(kind, hook, default) is not default
        for hook, default in (
            ("__array_ufunc__", np.ndarray.__array_ufunc__),
            ("__array_function__", np.ndarray.__array_function__),
        )
    ]
    return declared, own_ufuncs, own_functions
