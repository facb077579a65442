# The checks of an update: its shapes, and which inputs and factors C's dtype can hold.

cdef Names ABC = Names("A", "B", "C")
cdef tuple KIND_NAMES = ("boolean", "an integer", "a float", "complex", "of dtype object")


cdef inline bint fits(Kind kind, cnp.ndarray C, bint real_part) noexcept:
    return kind <= kind_of(C) or (real_part and kind == COMPLEX and kind_of(C) == REAL)


cdef int refuse(str caller, str name, str what, str target, cnp.ndarray C) except -1:
    raise TypeError(
        f"{caller}: {name} is {what}, which cannot be stored in {target} of dtype {C.dtype}"
    )


cdef int check_factor(
    str caller, str name, object value, const Factor* factor, str target, cnp.ndarray C,
    bint real_part,
) except -1:
    """`factor` is `value` as `read_factor` read it, and `target` is C's name."""
    if not fits(factor.kind, C, real_part):
        refuse(caller, name, KIND_NAMES[<int>factor.kind], target, C)
    if isinf(factor.re) and isinstance(as_scalar(value), numbers.Rational):
        if C.dtype.char not in "gGO":
            raise ValueError(f"{caller}: {name} is too large for {target} of dtype {C.dtype}")
    if factor.kind == INTEGER and kind_of(C) == INTEGER and not 0 <= factor.re <= 127:
        limits = np.iinfo(C.dtype)
        if not limits.min <= int(value) <= limits.max:
            raise ValueError(f"{caller}: {name} is {value}, which is out of range for {C.dtype}")
    return 0


cdef inline bint can_hold(cnp.ndarray C, cnp.ndarray X, bint real_part) noexcept:
    return fits(kind_of(X), C, real_part) and not (
        cnp.PyArray_ISUNSIGNED(C) and cnp.PyArray_ISSIGNED(X)
    )


cdef inline int check_input(
    str caller, str name, cnp.ndarray X, str target, cnp.ndarray C, bint real_part
) except -1:
    if can_hold(C, X, real_part):
        return 0
    what = "signed" if fits(kind_of(X), C, real_part) else KIND_NAMES[<int>kind_of(X)]
    return refuse(caller, f"{name} ({X.dtype})", what, target, C)


cdef int check_inputs(
    str caller, const Names* names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature,
) except -1:
    if not can_hold(C, A, signature.real_part):
        check_input(caller, names.a.decode(), A, names.c.decode(), C, signature.real_part)
    if B is not None and not can_hold(C, B, signature.real_part):
        check_input(caller, names.b.decode(), B, names.c.decode(), C, signature.real_part)
    if signature.backend == core.BLAS_BACKEND:
        working = above.general.working_type([X.dtype for X in (A, B, C) if X is not None])
        if working.char not in "fdFD":
            raise ValueError(f"{caller}: backend='blas' cannot compute in dtype {working}")
    return 0


cdef inline int describe_arrays(
    str caller, const Names* names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, Update* update,
) except -1:
    cdef Fault fault
    to_core(A, &update.arrays[IN_A])
    to_core(B, &update.arrays[IN_B])
    to_core(C, &update.arrays[OUT])
    update.signature, update.apart = signature, False
    cdef Status status = core.describe(update, names, &fault)
    return raise_fault(caller, status, &fault) if status else 0


cdef inline bint is_plainly_typed(const Problem* problem, Factor alpha, Factor beta) noexcept:
    """A quick test that C can hold the update: all is of one fast type, and α and β are finite."""
    cdef const unsigned char* dtype = &problem.dtype[0]
    if dtype[OUT] == OTHER_TYPE or dtype[IN_A] != dtype[OUT]:
        return False
    if dtype[IN_B] != dtype[OUT] and dtype[IN_B] != ABSENT:
        return False
    if COMPLEX in (alpha.kind, beta.kind) and not is_complex(dtype[OUT]):
        return False
    return isfinite(alpha.re + beta.re)


cdef inline int prepare(
    str caller, const Names* names, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Signature* signature, object alpha, object beta, Update* update,
) except -1:
    """Check an update and describe it. α and β are read once, as they may be 0-d views of C."""
    cdef Factor a, b
    read_factor(caller, "alpha", alpha, &a)
    read_factor(caller, "beta", beta, &b)
    update.alpha[0], update.alpha[1], update.beta[0], update.beta[1] = a.re, a.im, b.re, b.im
    describe_arrays(caller, names, C, A, B, signature, update)
    if not is_plainly_typed(&update.problem, a, b):
        target = names.c.decode()
        check_factor(caller, "alpha", array_of(alpha), &a, target, C, signature.real_part)
        check_factor(caller, "beta", array_of(beta), &b, target, C, False)
        check_inputs(caller, names, C, A, B, signature)
    return 0


cdef int check_update(
    str caller, const Names* names, C, A, B, const Signature* signature, alpha, beta
) except -1:
    """Raise what `apply_update` would of shapes and dtypes, but write nothing."""
    cdef Update update
    return prepare(
        caller, names, array_of(C), array_of(A), array_of(B), signature, alpha, beta, &update
    )
