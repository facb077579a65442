# What both modes do alike with a table of products, and forward mode's part.
#
# Derivatives are more such tables. In their lists None stands for zero, and its rows are left out.


cdef inline const Py_ssize_t* rows_of(cnp.ndarray table) noexcept:
    return <Py_ssize_t*>cnp.PyArray_DATA(table)


cdef cnp.ndarray present(list values):
    cdef cnp.ndarray flags = np.empty(len(values), bool)
    cdef Py_ssize_t i
    for i in range(len(values)):
        cnp.PyArray_BYTES(flags)[i] = values[i] is not None
    return flags


cdef list marked(indices, Py_ssize_t count):
    """For each block, whether it is among `indices`."""
    flags = np.zeros(count, bool)
    flags[indices] = True
    return flags.tolist()


cdef list only(list values, list flags):
    cdef Py_ssize_t i
    return [values[i] if flags[i] else None for i in range(len(values))]


cdef inline bint is_per_row(object alpha) except -1:
    return has_memory(alpha) and cnp.PyArray_NDIM(array_of(alpha)) > 0


cdef object alpha_snapshot(str caller, object alpha):
    return private_copy(alpha) if is_per_row(alpha) else snapshot(caller, "alpha", alpha)


cdef int add_rows(BlockUpdate like, list Cs, list As, list Bs, table, alpha, beta) except -1:
    """Apply the rows whose three blocks are all there."""
    wanted = present(Cs)
    if not wanted.any():
        return 0
    kept = wanted[table[:, 0]] & present(As)[table[:, 1]] & present(Bs)[table[:, 2]]
    if not kept.all():
        table, alpha = table[kept], alpha[kept] if is_per_row(alpha) else alpha
    return like.on(Cs, As, Bs, np.ascontiguousarray(table), alpha, beta).apply()


cdef list add_into(
    BlockUpdate like, list slots, Level level, list has_gaps, list As, list Bs, table, alpha, beta
):
    """Add to the derivatives of `slots`, and return those. A blank one is overwritten."""
    cdef list blanks = [None] * len(slots), others = [None] * len(slots)
    cdef bint blank
    cdef Py_ssize_t i
    for i in range(len(slots)):
        if slots[i] is not None:
            blank, gaps = False, has_gaps is not None and has_gaps[i]
            target = (<Slot>slots[i]).for_adding(level, &blank, gaps)
            (blanks if blank else others)[i] = target
    add_rows(like, blanks, As, Bs, table, alpha, 0)
    add_rows(like, others, As, Bs, table, alpha, beta)
    return [others[i] if blanks[i] is None else blanks[i] for i in range(len(slots))]


@cython.final
cdef class BlockWrite:
    """An update as one level sees it. It writes that level's Cs, and is told of the others."""

    cdef Tracker level
    cdef BlockUpdate update
    cdef list outputs         # slots, or None for another level's
    cdef list As, Bs          # None where no row names one
    cdef list a, b            # slots, or None where there is no derivative
    cdef list differentiated  # for each C, whether anything with a derivative goes into it
    cdef bint for_alpha, for_beta
    cdef object alpha, beta   # snapshots, of the level below

    def __cinit__(self, Tracker level, BlockUpdate update):
        table = update.table
        self.level, self.update = level, update
        self.outputs = [level.slot_of(C) for C in update.Cs]
        self.As = only(update.As, marked(table[:, 1], len(update.As)))
        self.Bs = only(update.Bs, marked(table[:, 2], len(update.Bs)))
        self.a = [level.active_slot(A) for A in self.As]
        self.b = [level.active_slot(B) for B in self.Bs]
        self.for_alpha = level.active_slot(update.alpha) is not None
        self.for_beta = level.active_slot(update.beta) is not None
        self.alpha = alpha_snapshot(update.caller, level.unwrap(update.alpha))
        self.beta = snapshot(update.caller, "beta", level.unwrap(update.beta))
        active = present(self.a)[table[:, 1]] | present(self.b)[table[:, 2]] | self.for_alpha
        self.differentiated = marked(
            slice(None) if self.for_beta else table[active, 0], len(update.Cs)
        )

    cdef int observe(self) except -1:
        """After the reads, as a C that this level takes for a constant may be among them."""
        for C, slot, differentiated in zip(self.update.Cs, self.outputs, self.differentiated):
            if slot is not None:
                self.level.check_borrowed(self.update.caller, C, differentiated)
            elif C is not None:
                self.level.observe(C)
        return 0

    cdef int begin(self) except -1:
        cdef bint reads = self.for_beta or not is_constant(self.beta, 0)
        cdef Py_ssize_t c
        for c in range(len(self.outputs)):
            if self.outputs[c] is not None:
                self.level.begin_write(self.update.Cs[c], self.differentiated[c], reads)
        return 0

    cdef list lowered(self, list operands):
        return [self.level.unwrap(operand) for operand in operands]

    cdef int finish(self) except -1:
        cdef BlockUpdate update = self.update
        update.on(
            self.lowered(update.Cs), self.lowered(self.As), self.lowered(self.Bs), update.table,
            self.alpha, self.beta,
        ).pass_to(self.level.below)
        for C, slot in zip(update.Cs, self.outputs):
            if slot is not None:
                self.level.end_write(C)
        return 0


cdef int push_blocks(Forward level, BlockUpdate update) except -1:
    cdef BlockWrite write = BlockWrite(level, update)
    dalpha, dbeta = level.tangent_of(update.alpha), level.tangent_of(update.beta)
    cdef list dAs = [level.tangent_of(A) for A in write.As]
    cdef list dBs = [level.tangent_of(B) for B in write.Bs]
    write.observe()
    cdef Level above = swap_level(level.below)
    try:
        write.begin()
        dalpha = dalpha if dalpha is None else alpha_snapshot(update.caller, dalpha)
        dbeta = dbeta if dbeta is None else snapshot(update.caller, "beta", dbeta)
        add_block_tangents(write, dAs, dBs, dalpha, dbeta)
        write.finish()
    except BaseException:
        level.is_broken = True
        raise
    finally:
        swap_level(above)
    return 0


cdef int add_block_tangents(BlockWrite write, list dAs, list dBs, dalpha, dbeta) except -1:
    """dC = β·dC + dβ·C + Σ α·(dA·B + A·dB) + dα·A·B."""
    cdef BlockUpdate update = write.update
    cdef list As = write.lowered(write.As), Bs = write.lowered(write.Bs)
    cdef Slot slot
    for slot in write.outputs:
        if slot is not None and not slot.buffer.active:
            slot.buffer.blank = True
    # One table for both terms, since dC may be among the tangents that they read.
    table, alpha = update.table, write.alpha
    cdef list dCs = add_into(
        update, [write.level.active_slot(C) for C in update.Cs], write.level.below, None,
        dAs + As, Bs + dBs, np.concatenate([table, table + (0, len(As), len(Bs))]),
        np.concatenate([alpha, alpha]) if is_per_row(alpha) else alpha, write.beta,
    )
    if dalpha is not None:
        add_rows(update, dCs, As, Bs, table, dalpha, 1)
    for dC, C in zip(dCs, write.lowered(update.Cs)) if dbeta is not None else ():
        if dC is not None:
            add_tangents(
                update.caller, &update.signature, dC, None, None, C, None, None, 1, 1, None, dbeta
            )
    return 0
