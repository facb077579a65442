"""Recognise the einsums that can go straight to the engine."""

cimport numpy as cnp

from tensorops._ext.arguments cimport read_labels
from tensorops._ext.core cimport (
    IN_A, IN_B, MAX_LABELS, OUT, Labels, clear_signature,
)

cnp.import_array()


cdef class SingleStep:
    """Subscripts that are one engine update at any sizes, so that new shapes need no planning."""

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

    cdef bint fits(self, A, B, C) noexcept:
        """Whether the arrays have BLAS types and match exactly, which leaves nothing to decide."""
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
            return not (self.is_view or is_fortran(A) or is_fortran(B))
        return matches(C, &labels[OUT], sizes) and widens(A, C) and widens(B, C)


cdef inline bint matches(object value, const Labels* labels, cnp.npy_intp* sizes) noexcept:
    cdef int i
    if not cnp.PyArray_CheckExact(value) or cnp.PyArray_NDIM(<cnp.ndarray>value) != labels.count:
        return False
    for i in range(labels.count):
        if sizes[labels.at[i]] < 0:
            sizes[labels.at[i]] = cnp.PyArray_DIM(<cnp.ndarray>value, i)
        elif sizes[labels.at[i]] != cnp.PyArray_DIM(<cnp.ndarray>value, i):
            return False
    return cnp.PyArray_TYPE(<cnp.ndarray>value) in (
        cnp.NPY_DOUBLE, cnp.NPY_CDOUBLE, cnp.NPY_FLOAT, cnp.NPY_CFLOAT
    )


cdef inline bint is_fortran(object array) noexcept:
    return cnp.PyArray_ISFORTRAN(<cnp.ndarray>array)


cdef inline bint widens(object source, object target) noexcept:
    cdef int old = cnp.PyArray_TYPE(<cnp.ndarray>source)
    cdef int new = cnp.PyArray_TYPE(<cnp.ndarray>target)
    return old == new or cnp.PyArray_CanCastSafely(old, new)
