# Add terms into a target, so that each reads the values from before the first write.

cdef object evaluate = calls.evaluate
cdef object entry = calls.Entry(CALLER, in_place=True)
ENTRY = entry


@cython.final
cdef class Einsum:
    """One term. The steps `before` form its groups, and `after` frees them."""

    cdef str subscripts
    cdef tuple operands, conj, before
    cdef Release after
    cdef Py_ssize_t alpha
    cdef tuple reads       # the named arrays among its operands, and inside its groups
    cdef bint is_multiple  # it is α times an array with the target's own indices

    def __init__(self, subscripts, operands, conj, alpha, *, before, after, reads, is_multiple):
        self.subscripts, self.operands, self.conj, self.alpha = subscripts, operands, conj, alpha
        self.before, self.after, self.reads, self.is_multiple = before, after, reads, is_multiple

    cdef int add_to(self, target, beta, list slots, const cnp.npy_intp* extents) except -1:
        cdef Py_ssize_t i
        run_steps(self.before, slots, extents)
        cdef tuple operands = PyTuple_New(len(self.operands))
        for i in range(len(self.operands)):
            operand = slots[<Py_ssize_t>self.operands[i]]
            Py_INCREF(operand)  # the tuple steals it
            PyTuple_SET_ITEM(operands, i, operand)
        PyErr_CheckSignals()  # many short terms can add up to a long call
        evaluate(entry, self.subscripts, operands, target, slots[self.alpha], beta, self.conj)
        return 0 if self.after is None else self.after.run(slots, extents)

    cdef bint reads_any(self, set changing) except -1:
        return not changing.isdisjoint(self.reads)

    cdef bint only_scales(self, target, list slots) except -1:
        return self.is_multiple and is_same(slots[<Py_ssize_t>self.operands[0]], target)


@cython.final
cdef class Sum(Step):
    """target = β·target + the terms. `fit`, unless it is None, makes a sum of α's a valid β."""

    cdef Py_ssize_t target
    cdef object beta, fit
    cdef list terms
    cdef tuple later_reads  # of the terms after the first

    def __init__(self, target, beta, list terms not None, fit):
        self.target, self.beta, self.terms, self.fit = target, beta, terms, fit
        self.later_reads = tuple({slot for term in terms[1:] for slot in (<Einsum>term).reads})

    cdef int run(self, list slots, const cnp.npy_intp* extents) except -1:
        target = slots[self.target]
        # The first term may overlap the target, as the operands of any einsum may.
        for slot in self.later_reads:
            if overlaps(slots[<Py_ssize_t>slot], target):
                return self.run_overlapping(target, slots, extents)
        return add_terms(self.terms, target, self.beta, slots, extents)

    cdef int run_overlapping(self, target, list slots, const cnp.npy_intp* extents) except -1:
        """Multiples of the target join β, and the other terms that read it go first."""
        cdef set changing = {
            slot for slot in (*self.later_reads, *(<Einsum>self.terms[0]).reads)
            if overlaps(slots[<Py_ssize_t>slot], target)
        }
        cdef list multiples = [], readers = [], others = []
        cdef Einsum term
        for term in self.terms:
            if not term.reads_any(changing):
                others.append(term)
            else:
                (multiples if term.only_scales(target, slots) else readers).append(term)
        if not (readers or others):
            readers.append(multiples.pop())  # an update needs a term
        beta = self.beta
        for term in multiples:
            beta = slots[term.alpha] if is_constant(beta, 0) else beta + slots[term.alpha]
        if self.fit is not None:
            beta = self.fit(beta)
        if len(readers) < 2:
            return add_terms(readers + others, target, beta, slots, extents)
        add_readers(readers, changing, target, beta, slots, extents)
        return add_terms(others, target, 1, slots, extents)


cdef int add_terms(list terms, target, beta, list slots, const cnp.npy_intp* extents) except -1:
    for term in terms:
        (<Einsum>term).add_to(target, beta, slots, extents)
        beta = 1
    return 0


cdef int add_readers(
    list terms, set changing, target, beta, list slots, const cnp.npy_intp* extents
) except -1:
    """Copy what the later terms read of the target, or sum them apart if that takes less memory."""
    cdef dict originals = {
        slot: slots[<Py_ssize_t>slot]
        for term in terms[1:] for slot in (<Einsum>term).reads if slot in changing
    }
    cdef dict distinct = {id(x): x for x in originals.values()}
    if sum([nbytes(x) for x in distinct.values()]) > nbytes(target):
        total = new_buffer(level_of((target,)), np.empty_like(array_of(target)))
        add_terms(terms, total, 0, slots, extents)
        calls.update_elements(CALLER, target, total, None, 1, beta)
        return 0
    cdef dict copies = {key: private_copy(x) for key, x in distinct.items()}
    for slot, original in originals.items():
        slots[<Py_ssize_t>slot] = copies[id(original)]
    add_terms(terms, target, beta, slots, extents)
    for slot, original in originals.items():
        slots[<Py_ssize_t>slot] = original
    return 0


cdef inline Py_ssize_t nbytes(object operand) except -1:
    return cnp.PyArray_NBYTES(<cnp.ndarray?>array_of(operand))


cdef bint is_same(object operand, object target) except -1:
    """Whether an operand of the target's shape has the very same elements, and derivatives."""
    if operand is target:
        return True
    if not (cnp.PyArray_CheckExact(operand) and cnp.PyArray_CheckExact(target)):
        return False
    cdef cnp.ndarray one = <cnp.ndarray>operand, other = <cnp.ndarray>target
    return (
        cnp.PyArray_DATA(one) == cnp.PyArray_DATA(other) and one.descr == other.descr
        and not memcmp(one.strides, other.strides, one.ndim * sizeof(cnp.npy_intp))
    )
