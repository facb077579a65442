# The pullback of the labelled update: more labelled updates, with the roles exchanged.
#
# This is the compiled form of `Signature.transposed`, which the tests hold it to. Its updates take
# operands of any kind, so an outer transform can differentiate it again.

cdef Names FOR_DA = Names("dC", "B", "dA"), FOR_DB = Names("dC", "A", "dB")


@cython.final
@cython.freelist(2)
cdef class Adjoint:
    """Fill in the fields, `check` them unless they are known to be right, and `run`."""

    cdef int check(self) except -1:
        """Raise what adding to dA and dB would."""
        cdef Signature signature
        for which, dX, other in ((IN_A, self.dA, self.B), (IN_B, self.dB, self.A)):
            if dX is not None:
                transpose_signature(self.forward, which, array_of(dX), &signature)
                check_update(
                    self.caller, &FOR_DA if which == IN_A else &FOR_DB, dX, self.dC, other,
                    &signature, self.alpha, 1,
                )
        return 0

    cdef int run(self) except -1:
        cdef int done = NEITHER
        incoming = self.dC
        if self.need_dbeta:
            self.dbeta = inner_product(self.caller, self.C, self.dC, self.forward)
        for target in (self.dA, self.dB):
            if target is not None:
                self.dC = apart_from(self.dC, target)
                self.A, self.B = apart_from(self.A, target), apart_from(self.B, target)
        # What is added to a cotangent that shares memory with dC must not be scaled with it.
        cdef bint scales = self.scale_dC and not is_constant(self.beta, 1)
        if scales and incoming is not self.dC:
            self.A, self.B = apart_from(self.A, incoming), apart_from(self.B, incoming)
            scale(self.caller, incoming, conjugate(self.beta))
        if self.need_dalpha:
            done = self.reduce_dalpha()
        if self.dA is not None and done != IN_A:
            self.add_cotangent(IN_A)
        if self.dB is not None and done != IN_B:
            self.add_cotangent(IN_B)
        if scales and incoming is self.dC:
            scale(self.caller, incoming, conjugate(self.beta))
        return 0

    cdef int run_in_place(self, int which) except -1:
        """`run`, where β is 0 and this input was C itself, so that dC is its cotangent too."""
        cdef int other = IN_B if which == IN_A else IN_A
        if self.need_dbeta:
            self.dbeta = inner_product(self.caller, self.C, self.dC, self.forward)
        if (self.dA if other == IN_A else self.dB) is not None:
            self.add_cotangent(other)
        self.blank[which] = True
        return self.add_cotangent(which)

    cdef int add_cotangent(self, int which) except -1:
        cdef Signature signature
        dX = self.dA if which == IN_A else self.dB
        transpose_signature(self.forward, which, array_of(dX), &signature)
        return apply_update(
            self.caller, &ABC, dX, self.dC, self.B if which == IN_A else self.A, &signature,
            self.alpha if self.forward.conj[which] else conjugate(self.alpha),
            0 if self.blank[which] else 1,
        )

    cdef int reduce_dalpha(self) except -2:
        """Set dalpha = Σ conj(op(A)·op(B))·dC. Returns which of dA and dB was done on the way."""
        cdef const Labels* labels = &self.forward.labels[0]
        dA, dB, dC, A, B = if_inexact(self.dA), if_inexact(self.dB), self.dC, self.A, self.B
        self.dalpha = new_total(dC, A, B)
        if isinstance(dC, OneHot) or isinstance(A, OneHot) or isinstance(B, OneHot):
            A, B, dC = narrow((A, B, dC), signature_labels(self.forward))
            dA = dB = None
        if B is None:
            add_inner(
                self.caller, self.dalpha, A, &labels[IN_A], not self.forward.conj[IN_A], dC,
                &labels[OUT], self.forward,
            )
            return NEITHER
        cdef bint left = A.size <= B.size if (dA is None) == (dB is None) else dB is None
        cdef int which = IN_A if left else IN_B
        dX = dA if left else dB
        if dX is not None and self.blank[which]:
            scale(self.caller, dX, 0)
        reduce_in_tiles(
            self.caller, self.forward, which, self.dalpha, dX, dC, A if left else B,
            B if left else A, self.alpha,
        )
        return NEITHER if dX is None else which


cdef void transpose_signature(
    const Signature* forward, int which, cnp.ndarray X, Signature* signature
) noexcept:
    """Label dX += Σ op(dC)·op(Y), where X is the input `which` and Y is the other one."""
    cdef int other = IN_B if which == IN_A else IN_A
    signature.labels[OUT] = forward.labels[which]
    signature.labels[IN_A] = forward.labels[OUT]
    signature.labels[IN_B] = forward.labels[other]
    signature.conj[IN_A] = forward.conj[which]
    signature.conj[IN_B] = (not forward.conj[other]) == (not forward.conj[which])
    signature.backend = forward.backend
    signature.broadcast = signature.real_part = True
    if forward.broadcast:
        relabel_unit_axes(signature, X)


cdef int reduce_in_tiles(
    str caller, const Signature* forward, int which, total, dX, dC, X, Y, alpha
) except -1:
    """Form X's cotangent at α = 1 one tile at a time. Each serves dalpha, and dX if given."""
    cdef Signature form, spread
    cdef Level level = higher_level(None, total)
    transpose_signature(forward, which, array_of(X), &form)
    c, y, x = signature_labels(&form)
    extents = dict(zip(x, X.shape))
    read_labels(extents, &form.labels[OUT])
    read_signature(caller, x, extents, (), False, False, True, None, &spread)
    if not forward.conj[which]:
        alpha = conjugate(alpha)
    for box in [None] if X.size <= TILE_ELEMENTS else tiles(extents):
        shape = extents.values() if box is None else [at.stop - at.start for at in box.values()]
        part = None  # before the next is allocated
        part = new_buffer(level, np.empty(tuple(shape), total.dtype))
        apply_update(caller, &ABC, part, within(dC, c, box), within(Y, y, box), &form, 1, 0)
        # A conjugated X has the conjugate of this product for its term of dalpha.
        if forward.conj[which]:
            add_inner(
                caller, total, part, &form.labels[OUT], True, within(X, x, box),
                &spread.labels[OUT], forward,
            )
        else:
            add_inner(
                caller, total, within(X, x, box), &spread.labels[OUT], True, part,
                &form.labels[OUT], forward,
            )
        if dX is not None:
            apply_update(caller, &ABC, within(dX, x, box), part, None, &spread, alpha, 1)
    return 0


cdef inline object within(object operand, tuple labels, object box):
    return operand if box is None else cut(operand, labels, box)


cdef int add_inner(
    str caller, total, X, const Labels* x, bint conj_x, Y, const Labels* y, const Signature* forward
) except -1:
    """total += Σ op(X)[x]·Y[y]."""
    cdef Signature signature
    clear_signature(&signature)
    signature.labels[IN_A], signature.labels[IN_B] = x[0], y[0]
    signature.conj[IN_A], signature.broadcast = conj_x, True
    if forward.backend == core.NATIVE_BACKEND:
        signature.backend = core.NATIVE_BACKEND
    return apply_update(caller, &ABC, total, X, Y, &signature, 1, 1)


cdef object inner_product(str caller, X, Y, const Signature* forward):
    cdef Signature same
    total = new_total(X, Y, None)
    align(0, Y.ndim, 0, &same)
    add_inner(caller, total, X, &same.labels[IN_A], True, Y, &same.labels[IN_A], forward)
    return total


cdef object new_total(X, Y, Z):
    """A 0-d zero of the promoted dtype, made wide enough to hold a long sum."""
    dtype = np.promote_types(np.promote_types(X.dtype, Y.dtype), np.float32)
    if Z is not None:
        dtype = np.promote_types(dtype, Z.dtype)
    return new_buffer(level_of((X, Y, Z)), np.zeros((), dtype))


cdef inline object if_inexact(object operand):
    return operand if operand is None or kind_of(array_of(operand)) in (REAL, COMPLEX) else None


cdef bint is_complex_scalar(object value) except -1:
    if PyFloat_CheckExact(value) or PyLong_CheckExact(value):
        return False
    if isinstance(value, Value):
        return cnp.PyArray_ISCOMPLEX((<Value>value)._array)
    return PyComplex_Check(value) or isinstance(value, np.complexfloating)


cdef object conjugate(object value):
    return value.conjugate() if is_complex_scalar(value) else value
