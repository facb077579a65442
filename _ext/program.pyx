"""Run a planned sequence of engine updates."""

import math

import numpy as np

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.ref cimport Py_INCREF

from tensorops._ext.arguments cimport Factor, read_factor
from tensorops._ext.engine cimport update
from tensorops._ext.hooks cimport announce_write
from tensorops._ext.arguments cimport read_labels
from tensorops._ext.core cimport (
    IN_A, IN_B, MAX_DIMS, OUT, Labels, Signature, clear_signature,
)
from tensorops._ext.workspace cimport Arena

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype descr, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )

cdef type NDARRAY = np.ndarray
cdef Py_ssize_t MAX_PROGRAMS_PER_ARENA = 256


cdef struct Operation:
    Signature signature
    int operands[2]  # the second is -1 if there is none
    bint last_use[2]
    bint is_result
    Py_ssize_t offset
    cnp.npy_intp* shape


cdef class Runner:
    """What a checked call is planned into."""

    cpdef object run(self, list values, cnp.ndarray out, alpha, beta, Workspace workspace):
        """β·out + α·(the einsum of `values`), in `out` or else in a new array. Uses up `values`."""
        raise NotImplementedError


cdef class View(Runner):
    """A transpose or a diagonal of the one operand, with no copy."""

    cdef Labels source
    cdef Labels target

    def __init__(self, source, target):
        read_labels(source, &self.source)
        read_labels(target, &self.target)

    cpdef object run(self, list values, cnp.ndarray out, alpha, beta, Workspace workspace):
        cdef cnp.ndarray array = values[0]
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef cnp.npy_intp strides[MAX_DIMS]
        cdef int i, j
        for i in range(self.target.count):
            strides[i] = 0
            for j in range(self.source.count):
                if self.source.at[j] == self.target.at[i]:
                    shape[i] = cnp.PyArray_DIM(array, j)
                    strides[i] += cnp.PyArray_STRIDE(array, j)
        view = new_array(
            array.descr, self.target.count, shape, strides, cnp.PyArray_DATA(array),
            cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        )
        cnp.set_array_base(view, array)
        return view


cdef class Program(Runner):
    """Steps that each append one value to the list of operands. It holds no state of a run."""

    cdef str caller
    cdef Operation* operations
    cdef Py_ssize_t count
    cdef list dtypes
    cdef Py_ssize_t workspace_bytes
    cdef bint fortran

    def __cinit__(self, str caller, instructions, workspace_bytes, bint fortran, bint real_part):
        self.caller, self.workspace_bytes, self.fortran = caller, workspace_bytes, fortran
        self.count = len(instructions)
        self.dtypes = [instruction.dtype for instruction in instructions]
        cdef size_t axes = sum([len(instruction.shape) for instruction in instructions])
        # The shapes follow the operations in one block.
        self.operations = <Operation*>PyMem_Calloc(
            1, self.count * sizeof(Operation) + axes * sizeof(cnp.npy_intp)
        )
        if self.operations == NULL:
            raise MemoryError
        cdef cnp.npy_intp* shapes = <cnp.npy_intp*>(self.operations + self.count)
        cdef Py_ssize_t i
        for i in range(self.count):
            self.operations[i].shape = shapes
            read_instruction(instructions[i], &self.operations[i])
            self.operations[i].signature.real_part = real_part
            shapes += len(instructions[i].shape)

    def __dealloc__(self):
        PyMem_Free(self.operations)

    cpdef object run(self, list values, cnp.ndarray out, alpha, beta, Workspace workspace):
        cdef Arena arena = None
        cdef list buffers = None
        cdef Py_ssize_t i, last = self.count - 1
        cdef bint skip = last > 0 and is_zero(self.caller, alpha)
        try:
            if workspace is not None and self.workspace_bytes:
                arena = workspace.borrow()
                buffers = self.buffers_in(arena)
            for i in range(last):
                # At α = 0 nothing is read, so the intermediates need only exist.
                self.step(i, values, self.target(i, buffers), 0 if skip else 1, 0, True)
            if out is not None:
                return self.step(last, values, out, alpha, beta, False)
            return self.step(last, values, self.target(last, None), alpha, beta, True)
        finally:
            if arena is not None:
                workspace.give_back(arena)

    def extend(self, list values not None):
        """Append the result of every step to `values`, or None for those freed on the way."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.step(i, values, self.target(i, None), 1, 0, True)

    cdef cnp.ndarray step(
        self, Py_ssize_t i, list values, cnp.ndarray target, alpha, beta, bint private
    ):
        cdef Operation* operation = &self.operations[i]
        cdef Signature signature = operation.signature
        cdef int a = operation.operands[IN_A], b = operation.operands[IN_B]
        signature.private = private
        PyErr_CheckSignals()  # many short steps can add up to a long call
        update(
            self.caller, target, values[a], None if b < 0 else values[b], &signature, alpha, beta
        )
        if operation.last_use[IN_A]:
            values[a] = None
        if operation.last_use[IN_B]:
            values[b] = None
        values.append(target)
        return target

    cdef cnp.ndarray target(self, Py_ssize_t i, list buffers):
        cdef Operation* operation = &self.operations[i]
        if buffers is not None and operation.offset >= 0:
            return buffers[i]
        try:
            return new_array(
                self.dtypes[i], operation.signature.labels[OUT].count, operation.shape, NULL, NULL,
                self.fortran and operation.is_result,
            )
        except MemoryError:
            if operation.is_result:
                raise
        refuse_intermediate(self.caller, self.shape(i), self.dtypes[i])

    cdef list buffers_in(self, Arena arena):
        cdef list buffers = arena.views.get(self)
        if buffers is not None:
            return buffers
        try:
            arena.reserve(self.workspace_bytes)
        except MemoryError:
            raise MemoryError(
                f"{self.caller}: the path's intermediates need {spell_bytes(self.workspace_bytes)}"
                ", which do not fit in memory; set memory_limit or choose another path"
            ) from None
        if len(arena.views) >= MAX_PROGRAMS_PER_ARENA:
            arena.views.clear()
        buffers = arena.views[self] = [self.view_in(arena, i) for i in range(self.count)]
        return buffers

    cdef object view_in(self, Arena arena, Py_ssize_t i):
        cdef Operation* operation = &self.operations[i]
        if operation.offset < 0:
            return None
        view = new_array(
            self.dtypes[i], operation.signature.labels[OUT].count, operation.shape, NULL,
            arena.start + operation.offset, cnp.NPY_ARRAY_WRITEABLE,
        )
        cnp.set_array_base(view, arena.memory)
        return view

    cdef tuple shape(self, Py_ssize_t i):
        cdef Operation* operation = &self.operations[i]
        return tuple([operation.shape[j] for j in range(operation.signature.labels[OUT].count)])


cdef int read_instruction(object instruction, Operation* operation) except -1:
    cdef int i
    clear_signature(&operation.signature)
    operation.operands[IN_B] = -1
    for i in range(len(instruction.operands)):
        operation.operands[i] = instruction.operands[i]
        operation.last_use[i] = instruction.last_use[i]
        operation.signature.conj[i] = instruction.conj[i]
        read_labels(instruction.labels[i], &operation.signature.labels[i])
    read_labels(instruction.labels[len(instruction.operands)], &operation.signature.labels[OUT])
    for i in range(len(instruction.shape)):
        operation.shape[i] = instruction.shape[i]
    operation.is_result = instruction.is_result
    operation.offset = instruction.offset
    return 0


cdef inline cnp.ndarray new_array(
    cnp.dtype dtype, int ndim, cnp.npy_intp* shape, cnp.npy_intp* strides, void* data, int flags
):
    """Over `data`; or, without it, over new memory, in Fortran order if `flags` is not 0."""
    Py_INCREF(dtype)  # the constructor steals it
    return PyArray_NewFromDescr(NDARRAY, dtype, ndim, shape, strides, data, flags, NULL)


cdef bint is_zero(str caller, object alpha) except -1:
    cdef Factor factor
    read_factor(caller, "alpha", alpha, &factor)
    # A longdouble or a Fraction may be too small for a double, yet not zero.
    return factor.re == 0 and factor.im == 0 and alpha == 0


def spell_bytes(count):
    """A number of bytes, in the largest unit that it fills."""
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = max(count.bit_length() - 1, 0) // 10
    if power >= len(units):
        return f"2^{math.log2(count):.1f} bytes"
    return f"{count / (1 << 10 * power):.4g} {units[power]}"


def refuse_intermediate(caller, shape, dtype):
    elements = math.prod(shape)
    raise MemoryError(
        f"{caller}: the path has an intermediate of {spell_bytes(elements * dtype.itemsize)} "
        f"({elements} elements of {dtype}, shape {shape}), which does not fit in memory; "
        "set memory_limit or choose another path"
    ) from None


def copy_unsafely(cnp.ndarray target not None, cnp.ndarray source not None):
    """Convert as `casting="unsafe"` does, which the engine refuses to."""
    converted = source.astype(target.dtype)  # it can fail, and `target` must then be as it was
    announce_write(target)
    np.copyto(target, converted)
