# A table of products on plain arrays: check it, and hand it to the core or to the general path.


@cython.final
cdef class PlainBlocks:
    """The arrays of a `BlockUpdate`, as the core sees them."""

    cdef str caller
    cdef Signature signature
    cdef Blocks blocks
    cdef Crowd crowd
    cdef core.Batch* batch
    cdef list lists          # As, Bs and Cs
    cdef Array* described    # the Cs first, then the As and the Bs
    cdef cnp.ndarray table
    cdef cnp.ndarray alphas  # or None, if there is one `alpha`
    cdef cnp.ndarray factors  # α or those, for the core
    cdef object alpha, beta
    cdef Factor a, b
    cdef bint is_fast, are_alike  # of the dtypes
    cdef dict copied         # the bytes of each input that was copied, by (which, index)

    def __cinit__(self, BlockUpdate update):
        self.caller, self.signature, self.table = update.caller, update.signature, update.table
        self.signature.broadcast = False  # the core tries that when it has to
        self.blocks.signature, self.blocks.rows = &self.signature, self.table.shape[0]
        self.blocks.crowd, self.blocks.outputs = &self.crowd, len(update.Cs)
        self.blocks.table = <Py_ssize_t*>cnp.PyArray_DATA(self.table)
        self.read_factors(array_of(update.alpha), array_of(update.beta))
        self.lists, self.copied = [update.As, update.Bs, update.Cs], {}
        self.describe()

    def __dealloc__(self):
        core.end_batch(self.batch)
        PyMem_Free(self.described)

    cdef int read_factors(self, alpha, beta) except -1:
        """They are copied, as they may be views of the Cs."""
        read_factor(self.caller, "beta", beta, &self.b)
        self.beta, self.blocks.beta[0], self.blocks.beta[1] = as_scalar(beta), self.b.re, self.b.im
        if cnp.PyArray_Check(alpha) and alpha.ndim:
            self.alphas, self.a = alpha.copy(), Factor(0, 0, kind_of(alpha))
        else:
            read_factor(self.caller, "alpha", alpha, &self.a)
            self.alpha = as_scalar(alpha)
        return 0

    cdef inline Py_ssize_t index(self, Py_ssize_t row, int which) noexcept:
        return self.blocks.table[3 * row + (0 if which == OUT else 1 + which)]

    cdef inline cnp.ndarray block(self, Py_ssize_t row, int which):
        return quick_array_of((<list>self.lists[which])[self.index(row, which)])

    cdef int describe(self) except -1:
        """An input that no row names is ABSENT."""
        cdef Py_ssize_t i, outputs = self.blocks.outputs, lefts = len(self.lists[IN_A])
        cdef Py_ssize_t count = outputs + lefts + len(self.lists[IN_B])
        PyMem_Free(self.described)
        self.described = <Array*>PyMem_Malloc(count * (sizeof(Array) + 1))
        if self.described == NULL:
            raise MemoryError(f"{self.caller}: cannot allocate the descriptions of {count} blocks")
        self.crowd.arrays, self.crowd.count, self.crowd.targets = self.described, count, outputs
        self.crowd.is_overwritten = <char*>(self.described + count)
        cdef char* is_named = self.crowd.is_overwritten  # until the search needs it
        memset(is_named, True, outputs)
        memset(is_named + outputs, False, count - outputs)
        for i in range(self.blocks.rows):
            is_named[outputs + self.index(i, IN_A)] = True
            is_named[outputs + lefts + self.index(i, IN_B)] = True
        cdef int dtypes = self.describe_list(OUT, 0) | self.describe_list(IN_A, outputs)
        dtypes = (dtypes | self.describe_list(IN_B, outputs + lefts)) & ~(1 << ABSENT)
        self.is_fast = not dtypes >> OTHER_TYPE and self.a.kind != OBJECT
        self.are_alike = dtypes & (dtypes - 1) == 0
        return 0

    cdef int describe_list(self, int which, Py_ssize_t first) except -1:
        """Returns its dtypes, as bits."""
        cdef const char* is_named = self.crowd.is_overwritten
        cdef Py_ssize_t i = first
        cdef int dtypes = 0
        self.blocks.arrays[which] = self.described + first
        for block in <list>self.lists[which]:
            if block is not None and not cnp.PyArray_CheckExact(block):
                higher_level(None, block)  # it may be of a tape that has ended
                block = array_of(block)
            to_core(<cnp.ndarray>block if is_named[i] else None, &self.described[i])
            dtypes |= 1 << self.described[i].dtype
            i += 1
        return dtypes

    cdef int check(self) except -1:
        cdef Fault fault
        cdef Status status = (
            core.check_rows(&self.blocks, &fault) or core.search_crowd(&self.crowd, &fault)
        )
        if status:
            raise_fault(self.caller, status, &fault)
        self.check_dtypes()
        return self.check_clash()

    cdef int check_dtypes(self) except -1:
        cdef bint real_part = self.signature.real_part
        cdef bint is_plain = self.is_fast and isfinite(self.a.re + self.b.re)
        cdef Py_ssize_t i
        cdef cnp.ndarray C
        cdef Kind kind
        if is_plain and self.are_alike and COMPLEX not in (self.a.kind, self.b.kind):
            return 0
        for i in range(self.crowd.targets):
            C = array_of(self.lists[OUT][i])
            if C is not None and not (is_plain and fits(self.b.kind, C, False)):
                check_factor(self.caller, "beta", self.beta, &self.b, f"Cs[{i}]", C, False)
        for i in range(self.blocks.rows):
            kind = max(self.a.kind, kind_of(self.block(i, IN_A)), kind_of(self.block(i, IN_B)))
            if not (is_plain and fits(kind, self.block(i, OUT), real_part)):
                self.check_row_dtypes(i)
        return 0

    cdef int check_row_dtypes(self, Py_ssize_t row) except -1:
        cdef const Py_ssize_t* at = self.blocks.table + 3 * row
        cdef bint real_part = self.signature.real_part
        cdef Factor factor
        caller, target, C = f"{self.caller}: row {row}", f"Cs[{at[0]}]", self.block(row, OUT)
        read_factor(caller, "alpha", self.alpha_of(row), &factor)
        check_factor(caller, "alpha", self.alpha_of(row), &factor, target, C, real_part)
        check_input(caller, f"As[{at[1]}]", self.block(row, IN_A), target, C, real_part)
        return check_input(caller, f"Bs[{at[2]}]", self.block(row, IN_B), target, C, real_part)

    cdef object alpha_of(self, Py_ssize_t row):
        return self.alpha if self.alphas is None else self.alphas.item(row)

    cdef int check_clash(self) except -1:
        if self.crowd.has_clash and not (self.signature.real_part and self.beta == 1):
            raise ValueError(
                f"{self.caller}: Cs[{self.crowd.clash[0]}] and Cs[{self.crowd.clash[1]}] overlap. "
                "To add several products into one block, name it in several rows"
            )
        return 0

    cdef bint copy_overwritten(self) except -1:
        """Returns whether any input was."""
        cdef dict copies = {}  # by identity, as a block may be among both As and Bs
        cdef list given = self.lists.copy()
        cdef const char* flags
        cdef Py_ssize_t i
        cdef int which
        for which in range(OUT):
            flags = self.crowd.is_overwritten + (self.blocks.arrays[which] - self.described)
            for i in range(len(given[which])):
                if flags[i]:
                    block = given[which][i]
                    if self.lists[which] is given[which]:
                        self.lists[which] = given[which].copy()
                    if id(block) not in copies:
                        copies[id(block)] = private_copy(block)
                        self.copied[which, i] = stored(block).nbytes
                    self.lists[which][i] = copies[id(block)]
        return len(copies) > 0

    cdef int plan(self) except -1:
        """This checks the shapes too. It keeps the GIL, so that no thread reshapes an array."""
        cdef Fault fault
        cdef Factor a = self.a
        core.end_batch(self.batch)
        self.batch = NULL
        self.factors = np.array(
            complex(a.re, a.im) if self.alphas is None else self.alphas, complex, order="C"
        )
        self.blocks.alpha = <double*>cnp.PyArray_DATA(self.factors)
        self.blocks.alpha_step = 0 if self.alphas is None else 2
        cdef Status status = core.plan_batch(&self.blocks, &self.batch, &fault)
        return raise_fault(self.caller, status, &fault) if status else self.check_clash()

    cdef int run(self) except -1:
        if not self.is_fast:
            self.check()
            self.copy_overwritten()
            return self.run_one_by_one()
        self.check_dtypes()
        return self.run_tallied() if is_tallied() else self.run_in_core()

    cdef int run_in_core(self) except -1:
        cdef core.Interrupted interrupted = NULL
        cdef Fault fault
        cdef Status status
        self.plan()
        if self.copy_overwritten():
            self.describe()
            self.plan()
        if handles_signals():
            interrupted = handler_raised
        with nogil:
            status = core.run_batch(self.batch, interrupted, &fault)
        return raise_fault(self.caller, status, &fault) if status else PyErr_CheckSignals()

    cdef int run_one_by_one(self) except -1:
        cdef Signature signature
        cdef Py_ssize_t row
        cdef set scaled = set()
        for row in range(self.blocks.rows):
            signature, c, C = self.signature, self.index(row, OUT), self.block(row, OUT)
            signature.broadcast = True
            if signature.real_part:
                relabel_unit_axes(&signature, C)
            update_arrays(
                self.caller, &ABC, C, self.block(row, IN_A), self.block(row, IN_B), &signature,
                self.alpha_of(row), 1 if c in scaled else self.beta, None,
            )
            scaled.add(c)
            PyErr_CheckSignals()
        for c, C in enumerate(self.lists[OUT]):
            if C is not None and c not in scaled and self.beta != 1:
                align(C.ndim, C.ndim, 0, &signature)
                update_arrays(self.caller, &ABC, C, C, None, &signature, 0, self.beta, None)
        return 0

    cdef int run_tallied(self) except -1:
        """The time of the whole is shared out, so that the profile adds up to that of the clock."""
        cdef Py_ssize_t i, count = self.blocks.rows + self.crowd.targets
        cdef cnp.ndarray memory = np.zeros(count * sizeof(Note), np.uint8)
        cdef Note* notes = <Note*>cnp.PyArray_DATA(memory)
        cdef double busy = 0, start = time.perf_counter()
        self.blocks.notes = notes
        self.run_in_core()
        cdef double seconds = time.perf_counter() - start
        for i in range(count):
            busy += notes[i].seconds
        for i in range(count):
            if notes[i].route != NULL:
                self.tally(i, notes[i].route.decode(), seconds * notes[i].seconds / (busy or 1))
        return 0

    cdef int tally(self, Py_ssize_t row, str route, double seconds) except -1:
        cdef Signature signature = self.signature
        cdef Update update
        if row >= self.blocks.rows:
            C = self.lists[OUT][row - self.blocks.rows]
            align(C.ndim, C.ndim, 0, &signature)
            return tally_update(&signature, C, C, None, route, seconds, 0, 0)
        C, A, B = self.block(row, OUT), self.block(row, IN_A), self.block(row, IN_B)
        signature.broadcast = True
        if signature.real_part:
            relabel_unit_axes(&signature, C)
        describe_arrays(self.caller, &ABC, C, A, B, &signature, &update)
        copied = self.copied.pop((IN_A, self.index(row, IN_A)), 0)
        copied += self.copied.pop((IN_B, self.index(row, IN_B)), 0)
        flops = 0 if route == "scale" else flops_of(&update.problem, C)
        return tally_update(&self.signature, C, A, B, route, seconds, flops, copied)
