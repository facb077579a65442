"""The pullback of the labelled update: more labelled updates, with the roles exchanged."""

import numpy as np

from tensorops._ext.general import as_scalar
from tensorops._ext.slicing import TILE_ELEMENTS, OneHot, cut, narrow, stand_in, tiles

cimport cython
cimport numpy as cnp
from cpython.complex cimport PyComplex_Check
from libc.string cimport memset

from tensorops._ext.arguments cimport Factor, read_factor
from tensorops._ext.engine cimport check_update, update
from tensorops._ext.labelling cimport label_scaling, label_tuple
from tensorops._ext.overlap cimport overlaps, private_copy
from tensorops._ext.core cimport (
    IN_A, IN_B, MAX_LABELS, NATIVE_BACKEND, OUT, Labels, clear_signature,
)

cnp.import_array()

cdef enum:
    NEITHER = -1

cdef object complexfloating = np.complexfloating


@cython.final
@cython.freelist(2)
cdef class Adjoint:
    """Fill in the fields, `check` them unless they are known to be right, and `run`."""

    cdef int check(self) except -1:
        """Raise what adding to dA and dB would."""
        cdef Signature signature
        for which, dX, other in ((IN_A, self.dA, self.B), (IN_B, self.dB, self.A)):
            if dX is not None:
                transpose_update(self.forward, which, dX, &signature)
                check_update(
                    self.caller, ("dC", "B", "dA") if which == IN_A else ("dC", "A", "dB"), dX,
                    stand_in(self.dC), stand_in(other), &signature, self.alpha, 1,
                )
        return 0

    cdef int run(self) except -1:
        cdef cnp.ndarray incoming = self.dC if self.scale_dC else None
        cdef int done = NEITHER
        if self.need_dbeta:
            total = inner_product(self.caller, self.C, self.dC, self.forward)
            self.dbeta = like_factor(total, self.beta)
        self.separate()
        # What is added to a cotangent that shares memory with dC must not be scaled with it.
        cdef bint scale_first = incoming is not self.dC
        if self.scale_dC and scale_first:
            if self.beta != 1:
                self.A, self.B = apart_from(self.A, incoming), apart_from(self.B, incoming)
            scale(self.caller, incoming, conjugate(self.beta))
        if self.need_dalpha:
            done = self.reduce_dalpha()
            self.dalpha = like_factor(self.dalpha, self.alpha)
        if self.dA is not None and done != IN_A:
            self.add_cotangent(IN_A)
        if self.dB is not None and done != IN_B:
            self.add_cotangent(IN_B)
        if self.scale_dC and not scale_first:
            scale(self.caller, incoming, conjugate(self.beta))
        return 0

    cdef int separate(self) except -1:
        """Copy whatever is read and shares memory with dA or dB."""
        for target in (self.dA, self.dB):
            if target is not None:
                self.dC = apart_from(self.dC, target)
                self.A, self.B = apart_from(self.A, target), apart_from(self.B, target)
        return 0

    cdef int add_cotangent(self, int which) except -1:
        cdef Signature signature
        cdef cnp.ndarray dX = self.dA if which == IN_A else self.dB
        transpose_update(self.forward, which, dX, &signature)
        return accumulate(
            self.caller, dX, self.dC, self.B if which == IN_A else self.A, &signature,
            self.alpha if self.forward.conj[which] else conjugate(self.alpha),
            0 if self.blank[which] else 1,
        )

    cdef int reduce_dalpha(self) except -2:
        """Set dalpha = Σ conj(op(A)·op(B))·dC. Returns which of dA and dB was done on the way."""
        cdef const Labels* labels = &self.forward.labels[0]
        cdef cnp.ndarray dA = self.dA, dB = self.dB
        dC, A, B = self.dC, self.A, self.B
        self.dalpha = np.zeros((), reduction_dtype(dC, A, B))
        if is_one_hot(dC) or is_one_hot(A) or is_one_hot(B):
            A, B, dC = narrow((A, B, dC), [label_tuple(&labels[i]) for i in range(3)])
            dA = dB = None
        if B is None:
            add_inner(
                self.caller, self.dalpha, A, &labels[IN_A], not self.forward.conj[IN_A], dC,
                &labels[OUT], self.forward,
            )
            return NEITHER
        dA, dB = if_inexact(dA), if_inexact(dB)
        cdef bint left = A.size <= B.size if (dA is None) == (dB is None) else dB is None
        cdef int which = IN_A if left else IN_B
        cdef cnp.ndarray dX = dA if left else dB
        if dX is not None and self.blank[which]:
            dX.fill(0)
        reduce_in_tiles(
            self.caller, self.forward, which, self.dalpha, dX, dC, A if left else B,
            B if left else A, self.alpha,
        )
        return NEITHER if dX is None else which


cdef void transpose_update(
    const Signature* forward, int which, cnp.ndarray X, Signature* signature
) noexcept:
    """Label dX += Σ op(dC)·op(Y), where X is the input `which` and Y is the other one."""
    cdef int other = IN_B if which == IN_A else IN_A
    clear_signature(signature)
    signature.labels[OUT] = forward.labels[which]
    signature.labels[IN_A] = forward.labels[OUT]
    signature.labels[IN_B] = forward.labels[other]
    signature.conj[IN_A] = forward.conj[which]
    signature.conj[IN_B] = (not forward.conj[other]) == (not forward.conj[which])
    signature.backend = forward.backend
    signature.broadcast = signature.real_part = True
    if forward.broadcast:
        relabel_unit_axes(signature, X)


cdef void relabel_unit_axes(Signature* signature, cnp.ndarray X) noexcept:
    """Give X's size-1 axes a label of their own, so that what they were broadcast to is summed."""
    cdef bint used[MAX_LABELS]
    cdef int which, i, spare = 0
    cdef Labels* own = &signature.labels[OUT]
    memset(used, 0, sizeof(used))
    for which in range(3):
        for i in range(signature.labels[which].count):
            if which != OUT or cnp.PyArray_DIM(X, i) != 1:
                used[signature.labels[which].at[i]] = True
    while used[spare]:
        spare += 1
    for i in range(own.count):
        if cnp.PyArray_DIM(X, i) == 1:
            own.at[i] = spare


cdef int reduce_in_tiles(
    str caller, const Signature* forward, int which, cnp.ndarray total, cnp.ndarray dX,
    cnp.ndarray dC, cnp.ndarray X, cnp.ndarray Y, object alpha,
) except -1:
    """Form X's cotangent at α = 1 one tile at a time. Each serves dalpha, and dX if given."""
    cdef Signature form, spread
    cdef cnp.ndarray part
    cdef int i
    transpose_update(forward, which, X, &form)
    clear_signature(&spread)
    spread.real_part = True
    spread.labels[OUT] = form.labels[OUT]
    x, c, y = [label_tuple(&form.labels[i]) for i in (OUT, IN_A, IN_B)]
    extents = dict(zip(x, (<object>X).shape))
    form.private = True
    form.labels[OUT].count = len(extents)
    for i, label in enumerate(extents):
        form.labels[OUT].at[i] = label
    spread.labels[IN_A] = form.labels[OUT]
    if not forward.conj[which]:
        alpha = conjugate(alpha)
    scratch = np.empty(min(cnp.PyArray_SIZE(X), TILE_ELEMENTS), total.dtype)
    cdef bint whole = cnp.PyArray_SIZE(X) <= TILE_ELEMENTS
    for box in [None] if whole else tiles(extents):
        shape = list(extents.values()) if whole else [at.stop - at.start for at in box.values()]
        part = leading(scratch, shape)
        update(caller, part, within(dC, c, box), within(Y, y, box), &form, 1, 0)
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
            update(caller, within(dX, x, box), part, None, &spread, alpha, 1)
    return 0


cdef inline cnp.ndarray within(cnp.ndarray array, tuple labels, object box):
    return array if box is None else cut(array, labels, box)


cdef cnp.ndarray leading(object scratch, list shape):
    cdef Py_ssize_t size = 1
    for extent in shape:
        size *= extent
    return scratch[:size].reshape(shape)


cdef int add_inner(
    str caller, cnp.ndarray total, object X, const Labels* x, bint conj_x, object Y,
    const Labels* y, const Signature* forward,
) except -1:
    """total += Σ op(X)[x]·Y[y]."""
    cdef Signature signature
    clear_signature(&signature)
    signature.labels[IN_A], signature.labels[IN_B] = x[0], y[0]
    signature.conj[IN_A] = conj_x
    signature.broadcast = signature.private = True
    if forward.backend == NATIVE_BACKEND:
        signature.backend = NATIVE_BACKEND
    return accumulate(caller, total, X, Y, &signature, 1, 1)


cdef cnp.ndarray inner_product(str caller, object X, object Y, const Signature* forward):
    cdef Signature same
    total = np.zeros((), reduction_dtype(X, Y, None))
    label_scaling(Y.ndim, &same)
    add_inner(caller, total, X, &same.labels[OUT], True, Y, &same.labels[OUT], forward)
    return total


cdef object reduction_dtype(object X, object Y, object Z):
    """The promoted dtype, made wide enough to hold a long sum."""
    dtype = np.promote_types(np.promote_types(X.dtype, Y.dtype), np.float32)
    return dtype if Z is None else np.promote_types(dtype, Z.dtype)


cdef object like_factor(object total, object factor):
    """A 0-d cotangent as a scalar: the real part, for a real factor."""
    value = total[()]
    return value if is_complex_scalar(factor) else value.real


cdef inline cnp.ndarray if_inexact(cnp.ndarray array):
    if array is not None and (cnp.PyArray_ISFLOAT(array) or cnp.PyArray_ISCOMPLEX(array)):
        return array
    return None


cdef object apart_from(object source, cnp.ndarray target):
    if cnp.PyArray_Check(source) and overlaps(source, target):
        return private_copy(source)
    return source


cdef object read_scalar(str caller, str name, object value):
    """α or β as a number, which later writes cannot change."""
    cdef Factor factor
    if type(value) is float or type(value) is int:
        return value
    read_factor(caller, name, value, &factor)
    return as_scalar(value)


cdef bint is_complex_scalar(object value) except -1:
    if type(value) is float or type(value) is int:
        return False
    return PyComplex_Check(value) or isinstance(value, complexfloating)


cdef object conjugate(object value):
    return value.conjugate() if is_complex_scalar(value) else value


cdef bint is_one_hot(object operand) except -1:
    return operand is not None and not cnp.PyArray_Check(operand) and isinstance(operand, OneHot)


cdef int scale(str caller, cnp.ndarray X, object factor) except -1:
    """X = factor·X, where a factor of 0 clears NaN too."""
    cdef Signature signature
    if factor == 1:
        return 0
    label_scaling(X.ndim, &signature)
    return update(caller, X, X, None, &signature, 0, factor)


cdef int accumulate(
    str caller, cnp.ndarray C, object A, object B, const Signature* signature, object alpha,
    object beta,
) except -1:
    """`update`, where an input may be one-hot. No input overlaps C."""
    if not (is_one_hot(A) or is_one_hot(B)):
        return update(caller, C, A, B, signature, alpha, beta)
    slices = narrow((A, B, C), [label_tuple(&signature.labels[i]) for i in range(3)])
    scale(caller, C, beta)
    return update(caller, slices[2], slices[0], slices[1], signature, alpha, 1)
