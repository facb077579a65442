# A table of products on any mix of plain and tracked blocks.


@cython.final
cdef class BlockUpdate:
    """Cs[c] = β·Cs[c] + Σ α·op(As[a])·op(Bs[b]), over the rows (c, a, b) of `table`.

    A block that no row names may be None. `alpha` is a scalar, or has an entry for each row.
    A signature with `real_part` is a pullback's. Its Cs may overlap if β is 1, and their axes of
    size 1 sum what they were stretched to.
    """

    cdef BlockUpdate on(self, list Cs, list As, list Bs, cnp.ndarray table, alpha, beta):
        """Another with this signature."""
        cdef BlockUpdate other = BlockUpdate.__new__(BlockUpdate)
        other.caller, other.signature, other.table = self.caller, self.signature, table
        other.Cs, other.As, other.Bs, other.alpha, other.beta = Cs, As, Bs, alpha, beta
        return other

    cdef void transpose(self, int which) noexcept:
        """Take the signature that adds to an input's cotangent, from C's and the other input."""
        cdef Signature forward = self.signature
        forward.broadcast = False
        transpose_signature(&forward, which, None, &self.signature)

    cdef int apply(self) except -1:
        cdef Level level = innermost_level()
        if level_of((self.alpha, self.beta)) is not None or level is not None:
            self.check_levels()
            PlainBlocks(self).check()  # before any level takes notes
        return self.pass_to(level)

    cdef int pass_to(self, Level level) except -1:
        return PlainBlocks(self).run() if level is None else level.update_blocks(self)

    cdef int check_levels(self) except -1:
        """Each C must be able to carry the derivatives of all that is written into it."""
        cdef const Py_ssize_t* row = <Py_ssize_t*>cnp.PyArray_DATA(self.table)
        cdef Level of_alpha = higher_level(None, self.alpha)
        cdef Level of_beta = higher_level(None, self.beta)
        cdef Py_ssize_t c
        for c in range(len(self.Cs)):
            if self.Cs[c] is not None:
                self.check_level(c, of_beta)
        for _ in range(self.table.shape[0]):
            self.check_level(
                row[0], higher_level(higher_level(of_alpha, self.As[row[1]]), self.Bs[row[2]])
            )
            row += 3
        return 0

    cdef int check_level(self, Py_ssize_t c, Level level) except -1:
        C = self.Cs[c]
        if level is None or (isinstance(C, Value) and (<Value>C).level is level):
            return 0
        return check_can_hold(f"{self.caller}: Cs[{c}]", C, higher_level(level, C))
