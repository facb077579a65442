# The one record of a table of products. Its pullback is the same table, with columns exchanged.

cdef enum:
    PRODUCT_BYTES = 8 << 20  # formed at one time, for the gradient of α


cdef int record_blocks(Tape tape, BlockUpdate update) except -1:
    cdef BlockWrite write = BlockWrite(tape, update)
    cdef BlocksRecord record = BlocksRecord.__new__(BlocksRecord)
    record.describe(tape, write)
    if tape.runs:
        tape.note_operation((labels_of(&update.signature), update.table.tobytes()))
    try:
        if True in write.differentiated or (
            False in record.is_first and not is_constant(write.beta, 1)
        ):
            tape.append(record)
        write.observe()
        write.begin()
        write.finish()
    except BaseException:
        tape.is_broken = True
        raise
    return 0


cdef list read_blocks(Tape tape, list operands, list slots, list needed):
    cdef Py_ssize_t i
    return [
        None if operands[i] is None else tape.read(operands[i], slots[i] is not None, needed[i])
        for i in range(len(operands))
    ]


@cython.final
@cython.no_gc
cdef class BlocksRecord(Record):
    cdef BlockUpdate update          # its signature, table, α and β; it has no blocks
    cdef list outputs, a, b          # slots, or None where no gradient is needed
    cdef Slot alpha_slot, beta_slot
    cdef list Cs, As, Bs             # saved, or None where no pullback reads one
    cdef list is_first               # for each output: its buffer had no derivative before
    cdef list is_live                # for each output: the result may depend on it

    cdef int describe(self, Tape tape, BlockWrite write) except -1:
        cdef BlockUpdate update = write.update
        cdef Slot slot
        table = update.table
        self.update = update.on(None, None, None, table, write.alpha, write.beta)
        self.outputs, self.a, self.b = write.outputs, write.a, write.b
        self.alpha_slot = tape.active_slot(update.alpha)
        self.beta_slot = tape.active_slot(update.beta)
        self.is_first = [slot is None or not slot.buffer.active for slot in self.outputs]
        self.is_live = [slot is not None for slot in self.outputs]
        tape.read(update.alpha, write.for_alpha, False)
        tape.read(update.beta, write.for_beta, False)
        reads_a = present(self.b)[table[:, 2]] | write.for_alpha
        reads_b = present(self.a)[table[:, 1]] | write.for_alpha
        self.As = read_blocks(tape, write.As, self.a, marked(table[reads_a, 1], len(self.a)))
        self.Bs = read_blocks(tape, write.Bs, self.b, marked(table[reads_b, 2], len(self.b)))
        self.Cs = [
            tape.read(C, False, True) if write.for_beta and C is not None else None
            for C in update.Cs
        ]
        return 0

    cdef list written(self):
        cdef Slot slot
        return [slot.buffer for slot in self.outputs if slot is not None]

    cdef inline bint replaces_all(self, Py_ssize_t c) except -1:
        """Whether no gradient passes to what the output's buffer held before."""
        return self.is_first[c] or (
            (<Slot>self.outputs[c]).whole and is_constant(self.update.beta, 0)
        )

    cdef bint spread_life(self) except -1:
        cdef const Py_ssize_t* row = rows_of(self.update.table)
        cdef Py_ssize_t c
        cdef Slot slot
        self.is_live = [slot is not None and slot.buffer.live for slot in self.outputs]
        if True not in self.is_live:
            return False
        for c in range(len(self.outputs)):
            if self.is_live[c] and self.replaces_all(c):
                (<Slot>self.outputs[c]).buffer.live = False
        for _ in range(self.update.table.shape[0]):
            if self.is_live[row[0]]:
                enliven(self.a[row[1]])
                enliven(self.b[row[2]])
                enliven(self.alpha_slot)
            row += 3
        enliven(self.beta_slot)
        return True

    cdef int verify(self, Py_ssize_t now) except -1:
        cdef const Py_ssize_t* row = rows_of(self.update.table)
        cdef list needed = only(self.Cs, self.is_live)
        for _ in range(self.update.table.shape[0]):
            if self.is_live[row[0]]:
                needed.append(self.As[row[1]])
                needed.append(self.Bs[row[2]])
            row += 3
        for saved in needed:
            if saved is not None:
                (<Saved>saved).verify(self.update.caller, now)
        return 0

    cdef bint pull(self, Level level) except -1:
        cdef Slot slot
        cdef list dCs = [
            None if slot is None or slot.buffer.blank else slot.derivative()
            for slot in self.outputs
        ]
        if not present(dCs).any():
            return False
        cdef BlocksAdjoint adjoint = BlocksAdjoint(self, level, dCs.copy())
        dbeta = None if self.beta_slot is None else self.beta_cotangents(dCs)
        # What is added to a cotangent that shares a buffer with dC must not be scaled with it.
        cdef set inputs = {slot.buffer for slot in self.a + self.b if slot is not None}
        cdef list early = [None] * len(dCs), late = [None] * len(dCs), spent = []
        cdef Py_ssize_t c
        for c in range(len(dCs)):
            slot = self.outputs[c]
            if dCs[c] is None:
                continue
            if slot.buffer in inputs:
                early[c], adjoint.dCs[c] = dCs[c], private_copy(dCs[c])
            elif self.replaces_all(c):
                spent.append(c)
            else:
                late[c] = dCs[c]
        self.scale(early)
        dalpha = None if self.alpha_slot is None else adjoint.alpha_cotangent()
        adjoint.add_cotangents(IN_A)
        adjoint.add_cotangents(IN_B)
        self.scale(late)
        for c in spent:
            slot = self.outputs[c]
            slot.buffer.blank = True
            if self.is_first[c]:
                slot.buffer.drop_shadow()
        if dalpha is not None:
            target = self.alpha_slot.for_adding(level, NULL, is_per_row(self.update.alpha))
            accumulate(self.update.caller, target, dalpha)
        for term in dbeta or ():
            accumulate(self.update.caller, self.beta_slot.for_adding(level, NULL), term)
        return False

    cdef int scale(self, list dCs) except -1:
        """Turn the cotangents of the new values into those of the old."""
        beta = self.update.beta
        cdef bint clears = is_constant(beta, 0), is_finite = is_finite_factor(beta)
        cdef Py_ssize_t c
        cdef Buffer buffer
        if is_constant(beta, 1):
            return 0
        for c in range(len(dCs)):
            if dCs[c] is not None:
                buffer = (<Slot>self.outputs[c]).buffer
                if buffer.has_gaps and not is_finite and not array_of(dCs[c]).any():
                    dCs[c] = None
                buffer.has_gaps = buffer.has_gaps or clears
        return add_rows(self.update, dCs, [], [], np.empty((0, 3), np.intp), 1, conjugate(beta))

    cdef list beta_cotangents(self, list dCs):
        """A term for each output."""
        cdef Adjoint adjoint
        cdef list terms = []
        for dC, saved, slot in zip(dCs, self.Cs, self.outputs):
            if dC is not None:
                adjoint = single_adjoint(self.update, dC)
                adjoint.C, adjoint.need_dbeta = value_of(saved), True
                if (<Slot>slot).buffer.has_gaps:
                    clear_unused(adjoint, saved, None, None)
                adjoint.run()
                terms.append(adjoint.dbeta)
        return terms


cdef Adjoint single_adjoint(BlockUpdate update, dC):
    cdef Adjoint adjoint = Adjoint.__new__(Adjoint)
    adjoint.caller, adjoint.forward, adjoint.dC = update.caller, &update.signature, dC
    adjoint.alpha = adjoint.beta = 1
    return adjoint


cdef object conjugate(object factor):
    return factor.conjugate() if np.iscomplexobj(array_of(factor)) else factor


@cython.final
cdef class BlocksAdjoint:
    """The rows of a record that have a cotangent, and the values that their pullbacks read."""

    cdef BlocksRecord record
    cdef Level level
    cdef list dCs, As, Bs
    cdef object numbers  # of the rows
    cdef object table    # those rows
    cdef object values   # the same, but with the positions of their values in `As` and `Bs`
    cdef object has_gaps  # for each of them

    def __cinit__(self, BlocksRecord record, Level level, list dCs):
        cdef Slot slot
        self.record, self.level, self.dCs = record, level, dCs
        self.As = [value_of(saved) for saved in record.As]
        self.Bs = [value_of(saved) for saved in record.Bs]
        self.numbers = np.flatnonzero(present(dCs)[record.update.table[:, 0]])
        self.table = self.values = record.update.table[self.numbers]
        self.has_gaps = np.array(
            [slot is not None and slot.buffer.has_gaps for slot in record.outputs], bool
        )[self.table[:, 0]]
        if self.has_gaps.any():
            self.values = self.table.copy()
            self.clear_unused()

    cdef int clear_unused(self) except -1:
        """Give a row its own copy of a value whose infinities may meet only a zero cotangent."""
        cdef BlocksRecord record = self.record
        cdef const Labels* labels = &record.update.signature.labels[0]
        cdef const Py_ssize_t* row
        cdef Py_ssize_t i
        cdef int which
        for i in np.flatnonzero(self.has_gaps).tolist():
            row = rows_of(self.table) + 3 * i
            for which in range(OUT):
                saved = (record.As if which == IN_A else record.Bs)[row[1 + which]]
                if not is_finite_value(saved):
                    values = self.As if which == IN_A else self.Bs
                    self.values[i, 1 + which] = len(values)
                    adjoint = single_adjoint(record.update, self.dCs[row[0]])
                    values.append(where_used(adjoint, value_of(saved), &labels[which]))
        return 0

    cdef object alphas(self):
        """α for these rows. One that is not finite counts as 0 where nothing uses the output."""
        alpha = self.record.update.alpha
        if is_per_row(alpha):
            alpha = alpha[self.numbers]
        if not self.has_gaps.any() or is_finite_factor(alpha):
            return alpha
        used = np.array([dC is not None and array_of(dC).any() for dC in self.dCs])
        return np.where(used[self.table[:, 0]] | ~self.has_gaps, alpha, 0)

    cdef int add_cotangents(self, int which) except -1:
        cdef list slots = self.record.a if which == IN_A else self.record.b
        cdef BlockUpdate like = self.record.update.on(None, None, None, None, 1, 1)
        own, other = self.table[:, 1 + which], self.values[:, 2 - which]
        slots = only(slots, marked(own, len(slots)))
        if not present(slots).any():
            return 0
        gaps = marked(own if has_diagonal(&like.signature) else own[self.has_gaps], len(slots))
        alpha = self.alphas() if like.signature.conj[which] else conjugate(self.alphas())
        like.transpose(which)
        add_into(
            like, slots, self.level, gaps, self.dCs, self.Bs if which == IN_A else self.As,
            np.stack([own, self.table[:, 0], other], axis=1), alpha, 1,
        )
        return 0

    cdef object alpha_cotangent(self):
        """Σ conj(op(A)·op(B))·dC for each row of the record, or None if all are zero."""
        cdef Py_ssize_t start = 0, size = 0
        if not len(self.numbers):
            return None
        arrays = [array_of(x) for x in self.dCs + self.As + self.Bs if x is not None]
        dtype = np.result_type(np.float32, *{array.dtype for array in arrays})
        total = new_buffer(self.level, np.zeros(len(self.record.update.table), dtype))
        cdef list products = []
        for end, c in enumerate(self.table[:, 0].tolist(), 1):
            products.append(new_buffer(self.level, np.empty(self.dCs[c].shape, dtype)))
            size += array_of(products[end - start - 1]).nbytes
            if size > PRODUCT_BYTES or end == len(self.numbers):
                self.reduce_products(total, products, slice(start, end))
                products, start, size = [], end, 0
        return total

    cdef int reduce_products(self, total, list products, slice rows) except -1:
        cdef BlockUpdate like = self.record.update.on(None, None, None, None, 1, 1)
        cdef Labels* labels = &like.signature.labels[0]
        cdef int axis
        each, (c, a, b) = np.arange(len(products)), self.values[rows].T
        # Only these rows' blocks are passed on, so that many batches cost no more than one.
        As, Bs = [self.As[i] for i in a.tolist()], [self.Bs[i] for i in b.tolist()]
        diagonal = np.stack([each] * 3, axis=1)
        add_rows(like, products, As, Bs, diagonal, 1, 0)
        for axis in range(labels[OUT].count):
            labels[IN_A].at[axis] = labels[IN_B].at[axis] = axis
        labels[IN_A].count = labels[IN_B].count = labels[OUT].count
        labels[OUT].count, like.signature.conj[IN_A], like.signature.conj[IN_B] = 0, True, False
        entries = [view_of(total, array_of(total)[i, ...]) for i in self.numbers[rows].tolist()]
        return add_rows(like, entries, products, [self.dCs[i] for i in c.tolist()], diagonal, 1, 1)
