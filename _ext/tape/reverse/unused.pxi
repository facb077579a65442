# An entry that nothing uses has a cotangent of zero, and must pass on zero. But 0·inf is NaN. So
# where a cotangent may have such gaps, what meets only its zeros is cleared if it is not finite.


cdef int clear_unused(Adjoint adjoint, Saved C, Saved A, Saved B) except -1:
    cdef const Labels* labels = &adjoint.forward.labels[0]
    if not is_finite_value(A):
        adjoint.A = where_used(adjoint, adjoint.A, &labels[IN_A])
    if not is_finite_value(B):
        adjoint.B = where_used(adjoint, adjoint.B, &labels[IN_B])
    if not is_finite_value(C):
        adjoint.C = np.where(array_of(adjoint.dC) != 0, adjoint.C, 0)
    if not (is_finite_factor(adjoint.alpha) and is_finite_factor(adjoint.beta)):
        if not array_of(adjoint.dC).any():
            adjoint.alpha = adjoint.beta = 0
    return 0


cdef inline bint is_finite_value(Saved saved) except -1:
    if saved is not None and not saved.is_finite:
        saved.is_finite = is_all_finite(saved.array)
    return saved is None or saved.is_finite


cdef inline bint is_finite_factor(object factor) except -1:
    if PyFloat_CheckExact(factor):
        return isfinite(<double>factor)
    return PyLong_CheckExact(factor) or is_all_finite(np.asarray(array_of(factor)))


cdef object where_used(Adjoint adjoint, object operand, const Labels* labels):
    """The operand, with 0 for each infinity or NaN that meets only zeros of the cotangent."""
    cdef const Labels* out = &adjoint.forward.labels[OUT]
    data, nonzero = array_of(operand), array_of(adjoint.dC) != 0
    used = np.zeros(data.shape, bool)
    # An axis that was broadcast meets every index of the cotangent's.
    own = [labels.at[i] for i in range(labels.count) if data.shape[i] != 1]
    labelled_update(
        adjoint.caller, used.squeeze(), own, nonzero, [out.at[i] for i in range(out.count)]
    )
    return np.where(used | np.isfinite(data), operand, 0)


cdef bint has_diagonal(const Signature* signature) noexcept:
    """Whether an input has a label twice, so that most of it is unused."""
    cdef const Labels* labels
    cdef int which, i, j
    for which in range(2):
        labels = &signature.labels[which]
        for i in range(labels.count):
            for j in range(i):
                if labels.at[i] == labels.at[j]:
                    return True
    return False
