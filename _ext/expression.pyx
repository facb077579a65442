"""An einsum that is planned once and run many times."""

cimport numpy as cnp

from tensorops._ext.call_cache cimport CallCache, as_inputs
from tensorops._ext.einsum cimport all_plain, evaluate, offer_as_einsum
from tensorops._ext.workspace cimport Workspace

cnp.import_array()

cdef str CALLER = "einsum_expression"
# With no `casting` to set, `out` follows the primitives' rule, and may be less precise.
cdef str CASTING = "same_kind"
cdef tuple NUMPY_OPTIONS = (None, "C", CASTING)


cdef class Expression:
    """What `einsum_expression` returns. Many threads may call it at once."""

    cdef object subscripts
    cdef tuple shapes
    cdef object path
    cdef object memory_limit
    cdef CallCache cache
    cdef Workspace workspace
    cdef object __weakref__

    def __cinit__(self, subscripts, tuple shapes not None, path, memory_limit):
        self.subscripts, self.shapes = subscripts, shapes
        self.path, self.memory_limit = path, memory_limit
        self.cache, self.workspace = CallCache(), Workspace()

    def __call__(self, *operands, out=None, alpha=1, beta=0, conj=None):
        """β·out + α·(the Einstein sum of the operands), in `out` or else in a new array."""
        if not all_plain(operands, out, alpha, beta):
            self.check_shapes(operands)
            options = dict(
                out=out, alpha=alpha, beta=beta, conj=conj, optimize=self.path,
                memory_limit=self.memory_limit, casting=CASTING,
            )
            result = offer_as_einsum(CALLER, self.subscripts, operands, options)
            if result is not NotImplemented:
                return result
        operands = tuple(as_inputs(CALLER, operands))
        self.check_shapes(operands)
        return evaluate(
            CALLER, self.subscripts, operands, out, alpha, beta, conj, self.path,
            self.memory_limit, self.workspace, NUMPY_OPTIONS, self.cache,
        )

    cdef int check_shapes(self, operands) except -1:
        cdef Py_ssize_t i
        if len(operands) != len(self.shapes):
            raise ValueError(
                f"{CALLER}: planned for {len(self.shapes)} operands, but {len(operands)} were given"
            )
        for i in range(len(self.shapes)):
            if not has_shape(operands[i], <tuple>self.shapes[i]):
                raise ValueError(
                    f"{CALLER}: operand {i} has shape {tuple(operands[i].shape)}, "
                    f"but the plan is for {self.shapes[i]}"
                )
        return 0

    def __reduce__(self):
        return Expression, (self.subscripts, self.shapes, self.path, self.memory_limit)

    def __repr__(self):
        return f"<einsum_expression {self.subscripts!r} for shapes {list(self.shapes)}>"


cdef bint has_shape(object value, tuple shape) except -1:
    """Lists and scalars pass, and are checked once they are arrays."""
    cdef int i
    if not cnp.PyArray_Check(value):
        return tuple(getattr(value, "shape", shape)) == shape
    if cnp.PyArray_NDIM(<cnp.ndarray>value) != len(shape):
        return False
    for i in range(len(shape)):
        if cnp.PyArray_DIM(<cnp.ndarray>value, i) != <Py_ssize_t>shape[i]:
            return False
    return True
