# The slice of a sliced program that is being run.


@cython.final
@cython.no_gc
cdef class Box:
    """A stretch of every label. It starts as the first, and `advance` takes it through them all."""

    cdef Executable code
    cdef list labels  # those that are sliced, the one that changes fastest first
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* widths

    def __cinit__(self, Executable code):
        self.code, self.labels = code, [label for label, _ in reversed(code.form.slices)]
        self.starts = <Py_ssize_t*>PyMem_Calloc(2 * code.label_count, sizeof(Py_ssize_t))
        if self.starts == NULL:
            raise MemoryError
        self.widths = self.starts + code.label_count
        memcpy(self.widths, code.widths, code.label_count * sizeof(Py_ssize_t))

    def __dealloc__(self):
        PyMem_Free(self.starts)

    cdef void move(self, int label, Py_ssize_t start) noexcept:
        self.starts[label] = start
        self.widths[label] = min(self.code.widths[label], self.code.sizes[label] - start)

    cdef bint advance(self) except -1:
        """False after the last."""
        cdef int label
        for label in self.labels:
            if self.starts[label] + self.widths[label] < self.code.sizes[label]:
                self.move(label, self.starts[label] + self.widths[label])
                return True
            self.move(label, 0)
        return False

    cdef bint advance_to_new_shape(self) except -1:
        """Like `advance`, with only the first stretch of each label, and a last that is short."""
        cdef Py_ssize_t rest
        cdef int label
        for label in self.labels:
            rest = self.code.sizes[label] % self.code.widths[label]
            if rest and rest < self.code.sizes[label] and not self.starts[label]:
                self.move(label, self.code.sizes[label] - rest)
                return True
            self.move(label, 0)
        return False

    cdef int go_to_last(self) except -1:
        cdef Py_ssize_t last
        cdef int label
        for label in self.labels:
            last = self.code.sizes[label] - 1
            self.move(label, last - last % self.code.widths[label])
        return 0

    cdef bint is_short(self) except -1:
        cdef int label
        for label in self.labels:
            if self.widths[label] != self.code.widths[label]:
                return True
        return False

    cdef bint is_first(self) except -1:
        return not any([self.starts[<int>label] for label in self.labels])

    cdef bint is_first_for(self, const Storage* storage) except -1:
        """Whether no earlier slice has reached this part of the value."""
        cdef int label
        for label in self.labels:
            if self.starts[label] and not count_label(storage, label):
                return False
        return True

    cdef bint cuts_diagonal(self, const Storage* storage) except -1:
        cdef int label
        for label in self.labels:
            if count_label(storage, label) > 1:
                return True
        return False

    cdef object cut(self, object operand, const Storage* storage):
        """The view of the value that lies in the box."""
        cdef cnp.ndarray array = array_of(operand)
        cdef cnp.npy_intp shape[MAX_DIMS]
        cdef char* start = cnp.PyArray_BYTES(array)
        cdef int axis, label
        if cnp.PyArray_NDIM(array) != storage.ndim:
            raise ValueError(RESHAPED)
        for axis in range(storage.ndim):
            label = storage.labels[axis]
            if cnp.PyArray_DIM(array, axis) != self.code.sizes[label]:
                raise ValueError(RESHAPED)
            shape[axis] = self.widths[label]
            start += self.starts[label] * cnp.PyArray_STRIDE(array, axis)
        view = new_array(
            array.descr, storage.ndim, shape, cnp.PyArray_STRIDES(array), start,
            cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE,
        )
        cnp.set_array_base(view, array)
        return view_of(operand, view)


cdef str RESHAPED = "an array was given another shape while an einsum was using it"


cdef inline int count_label(const Storage* storage, int label) noexcept:
    cdef int axis, count = 0
    for axis in range(storage.ndim):
        count += storage.labels[axis] == label
    return count
