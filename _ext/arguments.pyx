"""Turn what users pass into arrays, flags and factors, or say why it cannot be."""

import numbers
import sys

import numpy as np

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongAndOverflow, PyLong_CheckExact
from libc.math cimport INFINITY

from tensorops._ext.core cimport MAX_DIMS, MAX_LABELS
from tensorops._ext.overlap cimport overlaps_itself

cnp.import_array()

# DLPack's devices whose memory the CPU can read: its own, and pinned CUDA and ROCm memory.
HOST_DEVICES = (1, 3, 11)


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
    return array


cdef int refuse_foreign(str caller, str name, object value) except -1:
    """Refuse what `np.asarray` would misread: it drops masks and wraps sparse matrices."""
    masked = sys.modules.get("numpy.ma")
    if value is None:
        raise TypeError(f"{caller}: {name} is None, but must be an array")
    if masked is not None and isinstance(value, masked.MaskedArray):
        raise TypeError(
            f"{caller}: {name} is a masked array, whose mask would be ignored; use .filled()"
        )
    if cnp.PyArray_Check(value):
        return 0
    # PyTorch's `is_sparse` is true for only one of its sparse layouts.
    if hasattr(value, "todense") or (
        hasattr(value, "is_sparse") and "sparse" in str(getattr(value, "layout", ""))
    ):
        raise TypeError(f"{caller}: {name} is sparse ({type(value).__name__}); make it dense")
    if hasattr(value, "__cuda_array_interface__") or (
        hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] not in HOST_DEVICES
    ):
        raise TypeError(f"{caller}: {name} is a GPU array; move it to the CPU")
    return 0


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


cpdef cnp.dtype result_dtype(str caller, cnp.ndarray A, cnp.ndarray B, object alpha, object beta):
    """The dtype of a new result. B may be None. α and β raise its kind, never its precision."""
    cdef Factor first, second
    read_factor(caller, "alpha", alpha, &first)
    read_factor(caller, "beta", beta, &second)
    cdef Kind kind = first.kind if first.kind > second.kind else second.kind
    if B is None:
        B = A
    if kind <= kind_of(A) and cnp.PyArray_TYPE(A) == cnp.PyArray_TYPE(B):
        return cnp.PyArray_DescrFromType(cnp.PyArray_TYPE(A))
    # Python's own scalars are "weak" in NumPy's promotion.
    return np.result_type(np.result_type(A.dtype, B.dtype), (False, 0, 0.0, 0j)[<int>kind])


cdef int read_labels(object labels, Labels* out) except -1:
    out.count = 0
    for label in labels:
        if out.count == MAX_DIMS or not 0 <= label < MAX_LABELS:
            raise ValueError(f"need at most {MAX_DIMS} labels below {MAX_LABELS}, not {labels}")
        out.at[out.count] = label
        out.count += 1
    return 0
