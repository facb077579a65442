# An einsum that is planned once and run many times.

cdef Entry EXPRESSION = Entry("einsum_expression")
# With no `casting` to set, `out` follows the primitives' rule, and may be less precise.
cdef tuple EXPRESSION_OPTIONS = (None, "C", "same_kind")


cdef class PlannedEinsum:
    """The compiled part of `Expression`."""

    cdef readonly object _subscripts
    cdef readonly tuple _shapes
    cdef readonly object _path
    cdef public object _memory_limit
    cdef CallCache cache
    cdef Arenas workspace

    def __cinit__(self, subscripts, tuple shapes not None, path, memory_limit):
        self._subscripts, self._shapes = subscripts, shapes
        self._path, self._memory_limit = path, memory_limit
        self.cache, self.workspace = CallCache(), Arenas()

    def __call__(self, *operands, out=None, alpha=1, beta=0, conj=None, workspace=None):
        """β·out + α·(the Einstein sum of the operands), in `out` or else in a new array."""
        return evaluate(
            EXPRESSION, self._subscripts, self._checked(operands), out, alpha, beta, conj,
            self._path, self._memory_limit, self.workspace if workspace is None else workspace,
            EXPRESSION_OPTIONS, self.cache,
        )

    cpdef tuple _checked(self, tuple given):
        cdef str caller = EXPRESSION.caller
        cdef tuple operands = given if all_arrays(given) else tuple(as_operands(caller, given))
        cdef Py_ssize_t i
        if len(operands) != len(self._shapes):
            raise ValueError(
                f"{caller}: planned for {len(self._shapes)} operands, but {len(given)} were given"
            )
        for i in range(len(operands)):
            if not has_shape(array_of(operands[i]), <tuple>self._shapes[i]):
                raise ValueError(
                    f"{caller}: operand {i} has shape {operands[i].shape}, "
                    f"but the plan is for {self._shapes[i]}"
                )
        return operands


cdef bint has_shape(cnp.ndarray array, tuple shape) except -1:
    cdef int i
    if cnp.PyArray_NDIM(array) != len(shape):
        return False
    for i in range(len(shape)):
        if cnp.PyArray_DIM(array, i) != <Py_ssize_t>shape[i]:
            return False
    return True
