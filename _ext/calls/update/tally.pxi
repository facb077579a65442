# Count and time the updates of a thread, for `profile`.

cdef extern from *:
    """
    static __thread int may_be_tallied;
    """
    bint may_be_tallied  # all that an update looks at while no tally runs

cdef object this_thread = threading.local()


cdef list running_tallies():
    return this_thread.__dict__.setdefault("tallies", [])


cdef inline bint is_tallied() except -1:
    global may_be_tallied
    if may_be_tallied:
        may_be_tallied = len(running_tallies()) > 0
    return may_be_tallied


@cython.final
cdef class Tally:
    """`totals` maps (labels, shapes, route) to [calls, seconds, flops, copied bytes]."""

    cdef readonly dict totals
    cdef list running  # the tallies of the thread that started this one

    def __cinit__(self):
        self.totals = {}

    def start(self) -> None:
        global may_be_tallied
        if self.running is not None:
            raise RuntimeError("profile: this profile is running already; nest a new one instead")
        self.running, may_be_tallied = running_tallies(), True
        self.running.append(self)

    def stop(self) -> None:
        if self.running is not None:
            self.running.remove(self)
            self.running = None


cdef object flops_of(const Problem* problem, cnp.ndarray C):
    """Real operations, as `explain` counts them."""
    cdef Py_ssize_t terms = 1
    cdef bint sums = False
    cdef int i
    for i in range(problem.rank):
        terms *= problem.axes[i].extent
        sums |= problem.axes[i].stride[OUT] == 0
    product, addition = (6, 2) if kind_of(C) == COMPLEX else (1, 1)
    return <object>terms * (product * (problem.dtype[IN_B] != ABSENT) + addition * sums)


cdef int tally_update(
    const Signature* signature, C, A, B, str route, double seconds, flops, copied_bytes
) except -1:
    labels = signature_labels(signature)
    if B is None:
        key = (labels[::2], (A.shape, C.shape), route)
    else:
        key = (labels, (A.shape, B.shape, C.shape), route)
    for tally in running_tallies():
        total = (<Tally>tally).totals.setdefault(key, [0, 0.0, 0, 0])
        for i, amount in enumerate((1, seconds, flops, copied_bytes)):
            total[i] += amount
    return 0


cdef inline bint only_scales(const Update* update) noexcept:
    return has_no_terms(&update.problem) or (update.alpha[0] == 0 and update.alpha[1] == 0)


cdef int run_tallied(
    str caller, Update* update, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B, alpha, beta
) except -1:
    global may_be_tallied
    cdef Outcome outcome = Outcome(b"general", 0, 0)
    cdef bint scales = only_scales(update)
    flops = 0 if scales else flops_of(&update.problem, C)
    start = time.perf_counter()
    if is_fast(&update.problem):
        run_in_core(caller, update, NULL if scales else &outcome)
    else:
        may_be_tallied = False  # its tiles are updates too, which would count the work twice
        try:
            run_general(caller, update, C, A, B, as_scalar(alpha), as_scalar(beta), &outcome)
        finally:
            may_be_tallied = True
        outcome.route = b"general"  # as in `explain`, though the core may have had the rest
    seconds = time.perf_counter() - start
    copies = [stored(X).nbytes for i, X in enumerate((A, B)) if outcome.copied >> i & 1]
    return tally_update(
        update.signature, C, A, B, "scale" if scales else outcome.route.decode(), seconds, flops,
        sum(copies[:outcome.copies]),
    )
