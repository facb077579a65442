# Tell whether two runs of a checkpointed function were the same.
#
# What goes in must agree exactly, and in order: the operations, the views and the constants. What
# comes out need only agree roughly, since BLAS's last bits may depend on where its arrays lie.

cdef object PROBE = np.cos(np.arange(1021.0) ** 2)


@cython.final
cdef class Run:
    cdef Py_ssize_t start  # the tape's count of births when it began
    cdef list born         # weak references to the buffers that it has made
    cdef Py_hash_t digest  # of all that it has noted
    cdef list samples      # (value, tolerance)
    cdef bint is_rough     # constants may come from results, through `value`

    def __cinit__(self, Py_ssize_t start):
        self.start, self.born, self.samples = start, [], []

    cdef int note(self, object fact) except -1:
        self.digest = hash((self.digest, fact))
        return 0

    cdef int note_view(self, Slot slot) except -1:
        """An older buffer is known by its address, and one of this run by its order of birth."""
        cdef Py_ssize_t order = max(slot.buffer.birth - self.start, 0)
        at = <size_t>cnp.PyArray_DATA(slot.outline)
        if order:
            at -= <size_t>cnp.PyArray_DATA(slot.buffer.outline)
        return self.note((order, at, layout_of(slot.outline)))

    cdef int note_constant(self, object constant) except -1:
        if not isinstance(constant, (np.ndarray, np.generic, int, float, complex)):
            return 0
        cdef cnp.ndarray data = np.asarray(constant)
        # A long double has bytes that hold nothing.
        if is_inexact(data) and (self.is_rough or data.dtype.char in "gG"):
            return self.note_roughly(data)
        if not cnp.PyArray_ISOBJECT(data):
            self.note((checksum(data, True), layout_of(data)))
        return 0

    cdef int note_roughly(self, cnp.ndarray data) except -1:
        """Project the array on one direction, which is in no regular relation to any data."""
        flat, whole = data.ravel("K"), data.size - data.size % len(PROBE)
        if not is_all_finite(flat):  # one such entry would hide all the others
            flat = np.where(np.isfinite(flat), flat, 0)
        with np.errstate(all="ignore"):
            rows = flat[:whole].reshape(-1, len(PROBE)) @ PROBE
            value = rows @ np.resize(PROBE, len(rows)) + flat[whole:] @ PROBE[:data.size - whole]
            tolerance = np.sqrt(np.finfo(data.dtype).eps) * np.linalg.norm(flat)
        self.samples += [(float(part), float(tolerance)) for part in (value.real, value.imag)]
        return self.note(layout_of(data))

    cdef bint agrees(self, Run other) except -1:
        return self.digest == other.digest and not any([
            abs(first - second) > max(tolerance, SMALLEST_TOLERANCE)
            for (first, tolerance), (second, _) in zip(self.samples, other.samples)
        ])


cdef double SMALLEST_TOLERANCE = 1e-160  # below this a norm underflows


cdef inline tuple layout_of(object array):
    return array.shape, array.strides, array.dtype.num


cdef tuple labels_of(const Signature* signature):
    cdef int which
    return tuple([
        PyBytes_FromStringAndSize(<char*>signature.labels[which].at, signature.labels[which].count)
        for which in range(3)
    ] + [signature.conj[IN_A], signature.conj[IN_B]])
