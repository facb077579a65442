# From a call to its plan, and through it.


@cython.final
cdef class Plan:
    """It holds no state of a run, so threads may share it."""

    cdef tuple steps
    cdef list initial  # the slots, with the constants in them
    cdef Py_ssize_t result
    cdef bint is_scalar
    cdef list pairs    # of axes whose extents must be equal
    cdef object mismatch, check_memory
    cdef double safe_extent

    def __init__(
        self, steps, initial, result, *, is_scalar, pairs, mismatch, safe_extent, check_memory
    ):
        self.steps, self.initial = tuple(steps), initial
        self.result, self.is_scalar = result, is_scalar
        self.pairs, self.mismatch = pairs, mismatch
        self.safe_extent, self.check_memory = safe_extent, check_memory

    cdef int check(self, bytes shapes) except -1:
        cdef const cnp.npy_intp* extents = <const cnp.npy_intp*>PyBytes_AS_STRING(shapes)
        cdef Py_ssize_t first, second, i
        for first, second in self.pairs:
            if extents[first] != extents[second]:
                raise self.mismatch((first, second), (extents[first], extents[second]))
        for i in range(len(shapes) // <Py_ssize_t>sizeof(cnp.npy_intp)):
            if extents[i] > self.safe_extent:
                self.check_memory(shapes)
                break
        return 0

    cdef object run(self, list given, list operands, bytes shapes):
        cdef const cnp.npy_intp* extents = <const cnp.npy_intp*>PyBytes_AS_STRING(shapes)
        cdef list slots = self.initial[:]
        cdef Py_ssize_t i
        self.check(shapes)
        for i in range(len(operands)):
            slots[i] = operands[i]
        run_steps(self.steps, slots, extents)
        if self.result < len(given):
            return given[self.result]
        return calls.as_result(slots[self.result]) if self.is_scalar else slots[self.result]


@cython.final
cdef class Runner:
    """Keeps what `parse(text)` and `plan(script, forms)` return, up to a bound."""

    cdef object parse, plan, scripts, plans

    def __init__(self, parse, plan):
        self.parse, self.plan = parse, plan
        self.scripts, self.plans = calls.CallCache(), calls.CallCache()

    def run(self, text, dict values not None):
        if not isinstance(text, str):
            raise TypeError(f"tensor: the statements must be a str, not {type(text).__name__}")
        cdef Script script = self.scripts.get(text)
        if script is None:
            script = self.parse(text)
            self.scripts.put(text, script, script.weight)
        cdef list given = script.in_order(values), operands = script.operands(given)
        cdef bytes forms = forms_of(operands), shapes = extents_of(operands, forms)
        cdef Plan plan = self.plans.get((text, forms))
        if plan is None:
            plan = self.plan(script, struct.iter_unpack("4i", forms))
            self.plans.put((text, forms), plan, script.weight)
        return plan.run(given, operands, shapes)
