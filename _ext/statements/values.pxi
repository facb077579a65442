# Read a call's values, and describe them as far as a plan depends on them.

# The most that a text does with a name, if it is more than to read a scalar.
cdef enum:
    IS_INDEXED = 1
    IS_WRITTEN = 2

cdef enum Sort:
    IS_ARRAY
    IS_WEAK      # a tracked Python number
    IS_BUILT_IN  # a float or a complex
    IS_NUMBER    # an int, a Fraction or the like

INDEXED, WRITTEN = IS_INDEXED, IS_WRITTEN
ARRAY, BUILT_IN, NUMBER = IS_ARRAY, IS_BUILT_IN, IS_NUMBER


cdef struct Form:
    int rank
    int dtype  # its character
    int sort
    int depth  # of its transform, from 1; 0 if it is not tracked


cdef class Script:
    """The compiled part of a parsed text."""

    cdef tuple names
    cdef bytes name_uses
    cdef Py_ssize_t weight  # in a cache

    def __init__(self, dict uses not None, Py_ssize_t weight):
        self.names, self.name_uses, self.weight = tuple(uses), bytes(uses.values()), weight

    cdef list in_order(self, dict values):
        if len(values) == len(self.names):
            try:
                return [values[name] for name in self.names]
            except KeyError:
                pass
        values = self.match(values)
        return [values[name] for name in self.names]

    cdef list operands(self, list given):
        cdef const char* uses = self.name_uses
        return [read_value(self.names[i], given[i], uses[i]) for i in range(len(given))]


cdef object read_value(str name, object value, int use):
    if cnp.PyArray_CheckExact(value) and cnp.PyArray_ISNUMBER(<cnp.ndarray>value):
        if use != IS_WRITTEN or cnp.PyArray_ISCARRAY(<cnp.ndarray>value):
            return value
    if use == IS_WRITTEN:
        return calls.as_target(CALLER, name, value)
    if use != IS_INDEXED:
        if type(value) is float or type(value) is int or type(value) is complex:
            return value
        if isinstance(value, NUMPY_FLOATS):
            return np.asarray(value)
        if isinstance(value, numbers.Number) and not isinstance(value, np.generic):
            return value
    operand = calls.as_operand(CALLER, name, value)
    return operand if use == IS_INDEXED or isinstance(operand, Value) else array_of(operand)


cdef object NUMPY_FLOATS = np.inexact


cdef bytes forms_of(list operands):
    cdef bytes forms = PyBytes_FromStringAndSize(NULL, len(operands) * sizeof(Form))
    cdef Form* form = <Form*>PyBytes_AS_STRING(forms)
    for operand in operands:
        describe(operand, form)
        form += 1
    return forms


cdef int describe(object operand, Form* form) except -1:
    data = array_of(operand)
    if not cnp.PyArray_Check(data):
        is_built_in = type(data) is float or type(data) is complex
        form[0] = Form(0, number_dtype(data), IS_BUILT_IN if is_built_in else IS_NUMBER, 0)
        return 0
    form[0] = Form((<cnp.ndarray>data).ndim, (<cnp.ndarray>data).descr.type, IS_ARRAY, 0)
    if data is not operand and isinstance(operand, Value):
        form.depth = 1 + level_of((operand,)).depth
        form.sort = IS_WEAK if (<Value>operand)._is_weak else IS_ARRAY
    return 0


cdef int number_dtype(object number) except -1:
    """The integers 0 and 1 count as boolean, since they suit every dtype."""
    if isinstance(number, float):
        return c"d"
    if isinstance(number, complex):
        return c"D"
    if isinstance(number, int) or isinstance(number, numbers.Integral):
        return c"?" if number == 0 or number == 1 else c"q"
    is_real = isinstance(number, numbers.Real) or not isinstance(number, numbers.Complex)
    return c"d" if is_real else c"D"


cdef bytes extents_of(list operands, bytes forms):
    """The shapes of the arrays, end to end."""
    cdef const Form* form = <const Form*>PyBytes_AS_STRING(forms)
    cdef Py_ssize_t i, axis, count = 0
    for i in range(len(operands)):
        count += form[i].rank
    cdef bytes extents = PyBytes_FromStringAndSize(NULL, count * sizeof(cnp.npy_intp))
    cdef cnp.npy_intp* extent = <cnp.npy_intp*>PyBytes_AS_STRING(extents)
    for i in range(len(operands)):
        data = array_of(operands[i])
        for axis in range(form[i].rank):
            extent[axis] = cnp.PyArray_DIM(<cnp.ndarray>data, axis)
        extent += form[i].rank
    return extents
