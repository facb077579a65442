# Forward mode. A buffer's shadow is its tangent, and each write goes to both.
#
# Tangents are values of the level below, and are computed with that level as the innermost.


@cython.final
cdef class Forward(Tracker):
    """Declare the arguments, `run` the function, and ask for each result's `tangent`."""

    def argument(self, name, primal, tangent, /):
        """Track an argument. Its tangent is copied, and None is zero."""
        cdef Argument argument = Argument.__new__(Argument)
        cdef Value value = self.declare(name, primal, argument)
        argument.active = tangent is not None
        if argument.active:
            argument.shadow, argument.blank = argument.allocate(self.below), False
            copy_into(self.caller, argument.shadow, tangent)
        return value

    cdef Value view(self, Value source, cnp.ndarray data):
        cdef Buffer buffer = (<Slot>source.slot).buffer
        cdef bint fitted = not buffer.misfit
        cdef Value value = Tracker.view(self, source, data)
        if fitted and buffer.misfit and buffer.shadow is not None:
            old, buffer.shadow = buffer.shadow, buffer.allocate(self.below)
            above = swap_level(self.below)
            try:
                copy_into(self.caller, buffer.shadow, old)
            finally:
                swap_level(above)
        return value

    cdef object tangent_of(self, object operand):
        """Note that an operand is read. None stands for a tangent of zero."""
        cdef Slot slot = self.active_slot(operand)
        self.note_read(operand, slot is not None)
        return None if slot is None else slot.derivative()

    def tangent(self, result):
        """That of a result, as a value of the level below, or None if it is zero."""
        cdef Slot slot = self.active_slot(result)
        return None if slot is None else slot.derivative()

    cdef int update(
        self, str caller, const Signature* signature, Value C, A, B, alpha, beta, compute
    ) except -1:
        cdef Slot out = <Slot>C.slot
        dalpha, dbeta = self.tangent_of(alpha), self.tangent_of(beta)
        alpha = snapshot(caller, "alpha", self.unwrap(alpha))
        beta = snapshot(caller, "beta", self.unwrap(beta))
        dA, dB = self.tangent_of(A), self.tangent_of(B)
        if is_constant(alpha, 0):
            dA = dB = None
        A, B = self.unwrap(A), self.unwrap(B)
        cdef bint differentiated = not (
            dA is None and dB is None and dalpha is None and dbeta is None
        )
        cdef bint blank = False
        self.check_borrowed(caller, C, differentiated)
        cdef Level above = swap_level(self.below)
        try:
            self.begin_write(C, differentiated, dbeta is not None or not is_constant(beta, 0))
            if out.buffer.active:
                dalpha = dalpha if dalpha is None else snapshot(caller, "alpha", dalpha)
                dbeta = dbeta if dbeta is None else snapshot(caller, "beta", dbeta)
                dC = out.for_adding(self.below, &blank)
                add_tangents(
                    caller, signature, dC, dA, dB, C._primal, A, B, alpha, 0 if blank else beta,
                    dalpha, dbeta,
                )
            else:
                out.buffer.blank = True
            self.pass_down(caller, signature, C._primal, A, B, alpha, beta, compute)
            self.end_write(C)
        except BaseException:
            self.is_broken = True
            raise
        finally:
            swap_level(above)
        return 0

    cdef int update_blocks(self, BlockUpdate update) except -1:
        return push_blocks(self, update)

    cdef int note_rule(self, rule, list inputs, list outputs, bint in_place) except -1:
        cdef list tangents = [self.tangent_of(x) for x in inputs]
        cdef bint differentiated = any([tangent is not None for tangent in tangents])
        cdef list slots = [self.slot_of(x) for x in outputs]
        cdef Slot slot
        if in_place:
            self.check_borrowed(rule.name, outputs[0], differentiated)
            self.begin_write(outputs[0], differentiated, True)
        if not (differentiated or (in_place and (<Slot>slots[0]).buffer.active)):
            return 0
        cdef Level above = swap_level(self.below)
        try:
            rule.push(
                tangents,
                [None if slot is None else slot.for_adding(self.below, NULL) for slot in slots],
                [self.unwrap(x) for x in inputs + outputs],
            )
        finally:
            swap_level(above)
        activate(slots)
        return 0
