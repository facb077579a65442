# Recognise the einsums that can go straight to the engine.


@cython.final
cdef class SingleStep:
    """Subscripts that are one engine update at any sizes, so that new shapes need no planning."""

    cdef Signature signature
    cdef Py_ssize_t operands  # 0 if the subscripts are not of this kind
    cdef bint is_view

    def __init__(self, terms):
        clear_signature(&self.signature)
        if terms is not None:
            *inputs, output = terms
            for i, term in enumerate(inputs):
                read_labels(term, &self.signature.labels[<int>i])
            read_labels(output, &self.signature.labels[OUT])
            self.operands = len(inputs)
            self.is_view = len(inputs) == 1 and set(inputs[0]) == set(output)

    cdef bint has_ranks(self, cnp.ndarray A, cnp.ndarray B) noexcept:
        return cnp.PyArray_NDIM(A) == self.signature.labels[IN_A].count and (
            self.operands < 2 or cnp.PyArray_NDIM(B) == self.signature.labels[IN_B].count
        )

    cdef bint fits(self, cnp.ndarray A, cnp.ndarray B, cnp.ndarray C) noexcept:
        """Whether the arrays are BLAS types or integers and match, so nothing is left open."""
        cdef cnp.npy_intp sizes[MAX_LABELS]
        cdef const Labels* labels = self.signature.labels
        cdef int i
        for i in range(labels[IN_A].count + labels[IN_B].count):
            sizes[i] = -1
        if not matches(A, &labels[IN_A], sizes):
            return False
        if self.operands == 2 and not matches(B, &labels[IN_B], sizes):
            return False
        if C is None:
            return not (self.is_view or cnp.PyArray_ISFORTRAN(A) or cnp.PyArray_ISFORTRAN(B))
        return matches(C, &labels[OUT], sizes) and widens(A, C) and widens(B, C)


cdef inline bint matches(cnp.ndarray value, const Labels* labels, cnp.npy_intp* sizes) noexcept:
    cdef int i
    if cnp.PyArray_NDIM(value) != labels.count:
        return False
    for i in range(labels.count):
        if sizes[labels.at[i]] < 0:
            sizes[labels.at[i]] = cnp.PyArray_DIM(value, i)
        elif sizes[labels.at[i]] != cnp.PyArray_DIM(value, i):
            return False
    return cnp.PyArray_ISINTEGER(value) or cnp.PyArray_TYPE(value) in (
        cnp.NPY_DOUBLE, cnp.NPY_CDOUBLE, cnp.NPY_FLOAT, cnp.NPY_CFLOAT
    )


cdef inline bint widens(cnp.ndarray source, cnp.ndarray target) noexcept:
    cdef int old = cnp.PyArray_TYPE(source)
    cdef int new = cnp.PyArray_TYPE(target)
    return old == new or cnp.PyArray_CanCastSafely(old, new)
