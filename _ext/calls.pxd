# What the tape builds on.

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF

from tensorops._ext.core cimport Signature


cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )
    PyTypeObject PyArray_Type


cdef class Level
cdef class BlockUpdate


cdef class Value:
    # Not `_data`: numpy.ma takes that from any object, and would drop the gradient unnoticed.
    cdef readonly cnp.ndarray _array
    cdef readonly object _primal  # what it is to the level below; the array, at the first level
    cdef public bint _is_scalar   # a snapshot, which nothing can write to
    cdef public bint _is_weak     # a Python number, which does not widen an array's dtype
    cdef Level level
    cdef object slot              # the level's own notes on it


cdef class Level:
    cdef readonly str caller
    cdef readonly Level below
    cdef int depth
    cdef bint running
    cdef bint is_broken

    cpdef Value adopt(self, cnp.ndarray data)
    cdef Value view(self, Value source, cnp.ndarray data)
    cdef int observe(self, object target) except -1
    cdef int update(
        self, str caller, const Signature* signature, Value C, A, B, alpha, beta, compute
    ) except -1
    cdef int update_blocks(self, BlockUpdate update) except -1
    cdef int pass_down(
        self, str caller, const Signature* signature, C, A, B, alpha, beta, compute
    ) except -1
    cdef int check_intact(self) except -1
    cpdef object run(self, function, tuple args, dict kwargs)


cdef class BlockUpdate:
    cdef str caller
    cdef Signature signature
    cdef list Cs, As, Bs
    cdef cnp.ndarray table  # of intp, in C order
    cdef object alpha, beta

    cdef BlockUpdate on(self, list Cs, list As, list Bs, cnp.ndarray table, alpha, beta)
    cdef void transpose(self, int which) noexcept
    cdef int apply(self) except -1
    cdef int pass_to(self, Level level) except -1
    cdef int check_levels(self) except -1
    cdef int check_level(self, Py_ssize_t c, Level level) except -1


cdef class Reversible:
    cdef object undo


cdef enum:
    NEITHER = -1  # of the inputs


cdef class Adjoint:
    cdef str caller
    cdef const Signature* forward
    cdef object dC, dA, dB, C, A, B, alpha, beta
    cdef bint blank[2]  # dA or dB stands for zero, whatever its memory holds
    cdef bint need_dalpha, need_dbeta
    cdef bint scale_dC  # in place; otherwise dC is only read
    cdef object dalpha, dbeta  # 0-d arrays

    cdef int check(self) except -1
    cdef int run(self) except -1
    cdef int run_in_place(self, int which) except -1
    cdef int add_cotangent(self, int which) except -1
    cdef int reduce_dalpha(self) except -2


cdef inline cnp.ndarray new_array(
    cnp.dtype dtype, int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, void* data,
    int flags,
):
    """Over `data`; or, without it, over new memory, in Fortran order if `flags` is not 0."""
    Py_INCREF(dtype)  # the constructor steals it
    return PyArray_NewFromDescr(<type>&PyArray_Type, dtype, ndim, shape, strides, data, flags, NULL)


cdef inline bint is_constant(object factor, long number) except -1:
    """Whether α or β has this value and no derivative."""
    return not isinstance(factor, Value) and factor == number


cpdef Level innermost_level()
cdef Level swap_level(Level level)
cdef int announce_write(object target, Level last) except -1
cpdef int check_can_hold(str caller, object C, Level level) except -1
cdef bint has_memory(object operand) noexcept
cpdef Level level_of(object values)
cpdef object array_of(object operand)
cpdef object view_of(object source, cnp.ndarray data)
cpdef object new_buffer(Level level, cnp.ndarray data)
cpdef bint overlaps(object first, object second) except -1
cpdef object private_copy(object operand)
cpdef object stored(object operand)
cpdef object snapshot(str caller, str name, object factor)
cpdef int copy_into(str caller, object target, object source) except -1
cpdef int accumulate(str caller, object target, object term) except -1
cdef int scale(str caller, object X, object factor) except -1
cdef int add_tangents(
    str caller, const Signature* signature, dC, dA, dB, C, A, B, alpha, beta, dalpha, dbeta
) except -1
cdef Py_ssize_t layout_length(cnp.ndarray array) noexcept
cdef char* write_layout(char* at, cnp.ndarray array) noexcept
