# Split mode: run a primitive now and pull it back later, copying only what would be lost.


cdef class Pullback:
    """What a `*_vjp_` function returns. It runs the forward call, and keeps what it will read."""

    cdef readonly frozenset cached
    cdef readonly Py_ssize_t cached_bytes
    cdef str caller
    cdef Signature signature
    cdef frozenset active
    cdef dict primals
    cdef object alpha, beta

    cdef Pullback start(self, str caller, C, dict inputs, alpha, beta, active, overwritten):
        C = as_output(caller, "C", C)
        self.caller = caller
        self.active = read_names(caller, "active", active, [*inputs, "alpha", "beta"])
        # C is overwritten anyway, and α and β are read at once.
        changing = read_names(caller, "overwritten", overwritten, [*inputs, "C", "alpha", "beta"])
        check_update(caller, &ABC, C, inputs["A"], inputs.get("B"), &self.signature, alpha, beta)
        self.alpha, self.beta = as_scalar(alpha), as_scalar(beta)

        primals = {"C": C, **inputs}
        doomed = [X for name, X in primals.items() if name == "C" or name in changing]
        read = {name for name in inputs if self.active - {name, "beta"}}
        read |= {"C"} if "beta" in self.active else set()
        self.cached = frozenset([name for name in read if is_lost(primals[name], doomed)])
        self.primals = {name: self.keep(name, X, name in read) for name, X in primals.items()}
        self.cached_bytes = sum([stored(self.primals[name]).nbytes for name in self.cached])

        # Reading the copies spares the engine its own, where an input overlaps C.
        A, B = [self.primals[name] if name in self.cached else inputs.get(name) for name in "AB"]
        apply_update(caller, &ABC, C, A, B, &self.signature, self.alpha, self.beta)
        return self

    cdef object keep(self, str name, primal, bint is_read):
        if name in self.cached:
            return private_copy(primal)
        if not is_read:
            return np.broadcast_to(np.zeros((), primal.dtype), primal.shape)
        return primal.view() if has_memory(primal) else primal

    cdef tuple pull(self, dC, dA, dB):
        return pull_back(
            self.caller, &self.signature, dC, dA if "A" in self.active else None,
            dB if "B" in self.active else None, self.primals["C"], self.primals["A"],
            self.primals.get("B", NO_B), self.alpha, self.beta, "alpha" in self.active,
            "beta" in self.active,
        )


@cython.final
cdef class UnaryPullback(Pullback):
    def __call__(self, dC, dA=None):
        """Returns (dC, dA, dalpha, dbeta), with None for what is not active."""
        return self.pull(dC, dA, None)


@cython.final
cdef class BinaryPullback(Pullback):
    def __call__(self, dC, dA=None, dB=None):
        """Returns (dC, dA, dB, dalpha, dbeta), with None for what is not active."""
        return self.pull(dC, dA, dB)


cdef frozenset read_names(str caller, str argument, given, list allowed):
    if not np.iterable(given):
        raise TypeError(f"{caller}: {argument} must be a collection of names, not {given!r}")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str) or name not in allowed:
            raise ValueError(f"{caller}: {argument} has {name!r}, which is none of {allowed}")
    return frozenset(names)


cdef bint is_lost(primal, list doomed) except -1:
    # A one-hot array cannot change.
    return has_memory(primal) and any([primal is x or overlaps(primal, x) for x in doomed])


def tensoradd_vjp_(C, A, pA, conjA=False, alpha=1, beta=1, active=frozenset("A"), overwritten=()):
    """Run `tensoradd_`, and return `pullback(dC, dA)`. See `tensorcontract_vjp_`."""
    cdef str caller = "tensoradd_vjp_"
    cdef Pullback pullback = UnaryPullback.__new__(UnaryPullback)
    A = as_untracked(caller, "A", A)
    lower_add(caller, A.ndim, pA, conjA, &pullback.signature)
    return pullback.start(caller, C, {"A": A}, alpha, beta, active, overwritten)


def tensortrace_vjp_(
    C, A, p, q, conjA=False, alpha=1, beta=0, active=frozenset("A"), overwritten=()
):
    """Run `tensortrace_`, and return `pullback(dC, dA)`. See `tensorcontract_vjp_`."""
    cdef str caller = "tensortrace_vjp_"
    cdef Pullback pullback = UnaryPullback.__new__(UnaryPullback)
    A = as_untracked(caller, "A", A)
    lower_trace(caller, A.ndim, p, q, conjA, &pullback.signature)
    return pullback.start(caller, C, {"A": A}, alpha, beta, active, overwritten)


def tensorcontract_vjp_(
    C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0, active=frozenset("AB"), overwritten=(), *,
    backend=None,
):
    """Run `tensorcontract_`, and return `pullback(dC, dA, dB)`.

    `active` names what needs a gradient, out of "A", "B", "alpha" and "beta". `overwritten` names
    the inputs that will change before the pullback runs. A value is copied only if the pullback
    reads it and it would be lost: `pullback.cached` names those, and `pullback.cached_bytes` is
    their size.
    """
    cdef str caller = "tensorcontract_vjp_"
    cdef Pullback pullback = BinaryPullback.__new__(BinaryPullback)
    A, B = as_untracked(caller, "A", A), as_untracked(caller, "B", B)
    lower_contract(caller, A.ndim, pA, conjA, B.ndim, pB, conjB, pAB, backend, &pullback.signature)
    return pullback.start(caller, C, {"A": A, "B": B}, alpha, beta, active, overwritten)
