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
    """Run C = β·C + α·op(A).transpose(pA) now, and return its pullback for later.

    Parameters
    ----------
    C, A, pA, conjA, alpha, beta
        As in `tensoradd_`.
    active, overwritten : collection of str
        As in `tensorcontract_vjp_`. By default only "A" is active.

    Returns
    -------
    callable
        ``pullback(dC, dA=None)``, which acts and returns like `tensoradd_pullback_`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> C, dA = np.ones(2), np.zeros(2)
    >>> pullback = to.tensoradd_vjp_(C, [1.0, 2], (0,), alpha=3)
    >>> _ = pullback(np.ones(2), dA)
    >>> C, dA
    (array([4., 7.]), array([3., 3.]))
    """
    cdef str caller = "tensoradd_vjp_"
    cdef Pullback pullback = UnaryPullback.__new__(UnaryPullback)
    A = as_untracked(caller, "A", A)
    lower_add(caller, A.ndim, pA, conjA, &pullback.signature)
    return pullback.start(caller, C, {"A": A}, alpha, beta, active, overwritten)


def tensortrace_vjp_(
    C, A, p, q, conjA=False, alpha=1, beta=0, active=frozenset("A"), overwritten=()
):
    """Run C = β·C + α·tr op(A) now, and return its pullback for later.

    Parameters
    ----------
    C, A, p, q, conjA, alpha, beta
        As in `tensortrace_`.
    active, overwritten : collection of str
        As in `tensorcontract_vjp_`. By default only "A" is active.

    Returns
    -------
    callable
        ``pullback(dC, dA=None)``, which acts and returns like `tensortrace_pullback_`.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> C, dA = np.empty(()), np.zeros((2, 2))
    >>> pullback = to.tensortrace_vjp_(C, np.ones((2, 2)), (), ((0,), (1,)))
    >>> _ = pullback(np.ones(()), dA)
    >>> C, dA.tolist()
    (array(2.), [[1.0, 0.0], [0.0, 1.0]])
    """
    cdef str caller = "tensortrace_vjp_"
    cdef Pullback pullback = UnaryPullback.__new__(UnaryPullback)
    A = as_untracked(caller, "A", A)
    lower_trace(caller, A.ndim, p, q, conjA, &pullback.signature)
    return pullback.start(caller, C, {"A": A}, alpha, beta, active, overwritten)


def tensorcontract_vjp_(
    C, A, pA, conjA, B, pB, conjB, pAB, alpha=1, beta=0, active=frozenset("AB"), overwritten=(), *,
    backend=None,
):
    """Run C = β·C + α·Σ op(A)·op(B) now, and return its pullback for later.

    A value is copied only if the pullback reads it and it would be lost.

    Parameters
    ----------
    C, A, pA, conjA, B, pB, conjB, pAB, alpha, beta, backend
        As in `tensorcontract_`.
    active : collection of str, default {"A", "B"}
        What needs a gradient, out of "A", "B", "alpha" and "beta".
    overwritten : collection of str, default ()
        The inputs that will change before the pullback runs.

    Returns
    -------
    callable
        ``pullback(dC, dA=None, dB=None)``, which acts and returns like `tensorcontract_pullback_`,
        with None for what is not active. Its `cached` names the values that were copied, and its
        `cached_bytes` is their size.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> u, v, du = np.array([1.0, 2]), np.array([3.0, 4]), np.zeros(2)
    >>> dot = u, ((), (0,)), False, v, ((0,), ()), False, ()
    >>> pullback = to.tensorcontract_vjp_(np.empty(()), *dot, active={"A"}, overwritten={"B"})
    >>> v[:] = 0
    >>> pullback(np.ones(()), du)[1], pullback.cached
    (array([3., 4.]), frozenset({'B'}))
    """
    cdef str caller = "tensorcontract_vjp_"
    cdef Pullback pullback = BinaryPullback.__new__(BinaryPullback)
    A, B = as_untracked(caller, "A", A), as_untracked(caller, "B", B)
    lower_contract(caller, A.ndim, pA, conjA, B.ndim, pB, conjB, pAB, backend, &pullback.signature)
    return pullback.start(caller, C, {"A": A, "B": B}, alpha, beta, active, overwritten)
