# A table of products on plain arrays: check it, and hand it to the core or to the general path.


@cython.final
cdef class PlainBlocks:
    """The arrays of a `BlockUpdate`, as the core sees them."""

    cdef str caller
    cdef Signature signature
    cdef Blocks blocks
    cdef Crowd crowd
    cdef list arrays         # Cs, As and Bs end to end, with None for an input that no row names
    cdef Py_ssize_t first[3]  # where each of those begins
    cdef Array* described    # and then copies of their layouts, as other threads may reshape them
    cdef cnp.ndarray table
    cdef cnp.ndarray alphas  # or None, if there is one `alpha`
    cdef object alpha, beta
    cdef Factor a, b
    cdef bint is_fast, are_alike  # of the dtypes
    cdef dict copied         # the bytes of each input that was copied, by its position

    def __cinit__(self, BlockUpdate update):
        self.caller, self.signature, self.table = update.caller, update.signature, update.table
        self.signature.broadcast = False  # the core tries that when it has to
        self.blocks.signature, self.blocks.rows = &self.signature, self.table.shape[0]
        self.blocks.table = <Py_ssize_t*>cnp.PyArray_DATA(self.table)
        self.read_factors(array_of(update.alpha), array_of(update.beta))
        self.gather(update)
        self.describe()

    def __dealloc__(self):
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

    cdef inline Py_ssize_t position(self, Py_ssize_t row, int which) noexcept:
        return self.first[which] + self.blocks.table[3 * row + (0 if which == OUT else 1 + which)]

    cdef inline cnp.ndarray block(self, Py_ssize_t row, int which):
        return <cnp.ndarray>self.arrays[self.position(row, which)]

    cdef int gather(self, BlockUpdate update) except -1:
        cdef Py_ssize_t row, at, outputs = len(update.Cs), lefts = len(update.As)
        self.first[OUT], self.first[IN_A], self.first[IN_B] = 0, outputs, outputs + lefts
        self.blocks.outputs = self.crowd.targets = outputs
        self.arrays = [quick_array_of(C) for C in update.Cs] + [None] * (lefts + len(update.Bs))
        for row in range(self.blocks.rows):
            at = self.position(row, IN_A)
            self.arrays[at] = quick_array_of(update.As[at - outputs])
            at = self.position(row, IN_B)
            self.arrays[at] = quick_array_of(update.Bs[at - outputs - lefts])
        return 0

    cdef int describe(self) except -1:
        cdef Py_ssize_t i, axes = 0, count = len(self.arrays)
        cdef Array* array
        cdef int which
        for block in self.arrays:
            axes += 0 if block is None else cnp.PyArray_NDIM(<cnp.ndarray>block)
        PyMem_Free(self.described)
        self.described = <Array*>PyMem_Malloc(count * (sizeof(Array) + 1) + 2 * axes * sizeof(axes))
        if self.described == NULL:
            raise MemoryError(f"{self.caller}: cannot allocate the descriptions of {count} blocks")
        cdef Py_ssize_t* layouts = <Py_ssize_t*>(self.described + count)
        cdef int dtypes = 0  # as bits
        for i in range(count):
            array = &self.described[i]
            to_core(<cnp.ndarray>self.arrays[i], array)
            if array.dtype != ABSENT:
                layouts = keep_layout(array, layouts)
                dtypes |= 1 << array.dtype
        self.is_fast = not dtypes >> OTHER_TYPE and self.a.kind != OBJECT
        self.are_alike = dtypes & (dtypes - 1) == 0
        for which in range(3):
            self.blocks.arrays[which] = self.described + self.first[which]
        self.crowd.arrays, self.crowd.count = self.described, count
        self.crowd.is_overwritten = <char*>layouts
        return 0

    cdef int check(self) except -1:
        cdef Fault fault
        cdef Status status = core.check_rows(&self.blocks, &fault)
        if status:
            raise_fault(self.caller, status, &fault)
        self.check_dtypes()
        return self.search()

    cdef int check_dtypes(self) except -1:
        cdef bint real_part = self.signature.real_part
        cdef bint is_plain = self.is_fast and isfinite(self.a.re + self.b.re)
        cdef Py_ssize_t i
        cdef cnp.ndarray C
        cdef Kind kind
        if is_plain and self.are_alike and COMPLEX not in (self.a.kind, self.b.kind):
            return 0
        for i in range(self.crowd.targets):
            C = self.arrays[i]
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

    cdef int search(self) except -1:
        """Find the inputs that the Cs overlap, and refuse Cs that overlap one another."""
        cdef Fault fault
        cdef Status status = core.search_crowd(&self.crowd, &fault)
        if status:
            raise_fault(self.caller, status, &fault)
        self.blocks.in_order = self.crowd.has_clash
        if self.crowd.has_clash and not (self.signature.real_part and self.beta == 1):
            raise ValueError(
                f"{self.caller}: Cs[{self.crowd.clash[0]}] and Cs[{self.crowd.clash[1]}] overlap. "
                "To add several products into one block, name it in several rows"
            )
        return 0

    cdef int copy_overwritten(self) except -1:
        cdef dict copies = {}  # by identity, as a block may be among both As and Bs
        cdef list given = None
        cdef Py_ssize_t i
        for i in range(self.crowd.targets, self.crowd.count):
            if self.crowd.is_overwritten[i]:
                if given is None:
                    given, self.copied = self.arrays.copy(), {}
                if id(given[i]) not in copies:
                    copies[id(given[i])] = private_copy(given[i])
                    self.copied[i] = stored(given[i]).nbytes
                self.arrays[i] = copies[id(given[i])]
        return 0 if given is None else self.describe()

    cdef int run(self) except -1:
        if self.is_fast:
            self.check_dtypes()  # the core checks the shapes as it plans
            self.search()
        else:
            self.check()
        self.copy_overwritten()
        if not self.is_fast:
            return self.run_one_by_one()
        return self.run_tallied() if is_tallied() else self.run_in_core()

    cdef int run_in_core(self) except -1:
        cdef core.Interrupted interrupted = NULL
        cdef double alpha[2]
        cdef cnp.ndarray alphas
        cdef Fault fault
        cdef Status status
        alpha[0], alpha[1] = self.a.re, self.a.im
        self.blocks.alpha, self.blocks.alpha_step = alpha, 0
        if self.alphas is not None:
            alphas = self.alphas.astype(complex)
            self.blocks.alpha, self.blocks.alpha_step = <double*>cnp.PyArray_DATA(alphas), 2
        if handles_signals():
            interrupted = handler_raised
        with nogil:
            status = core.run_blocks(&self.blocks, interrupted, &fault)
        return raise_fault(self.caller, status, &fault) if status else PyErr_CheckSignals()

    cdef int run_one_by_one(self) except -1:
        cdef Signature signature
        cdef Py_ssize_t row
        cdef set scaled = set()
        for row in range(self.blocks.rows):
            signature, c, C = self.signature, self.position(row, OUT), self.block(row, OUT)
            signature.broadcast = True
            if signature.real_part:
                relabel_unit_axes(&signature, C)
            update_arrays(
                self.caller, &ABC, C, self.block(row, IN_A), self.block(row, IN_B), &signature,
                self.alpha_of(row), 1 if c in scaled else self.beta, None,
            )
            scaled.add(c)
            PyErr_CheckSignals()
        for c, C in enumerate(self.arrays[:self.crowd.targets]):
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
            C = self.arrays[row - self.blocks.rows]
            align(C.ndim, C.ndim, 0, &signature)
            return tally_update(&signature, C, C, None, route, seconds, 0, 0)
        C, A, B = self.block(row, OUT), self.block(row, IN_A), self.block(row, IN_B)
        signature.broadcast = True
        if signature.real_part:
            relabel_unit_axes(&signature, C)
        describe_arrays(self.caller, &ABC, C, A, B, &signature, &update)
        copies = self.copied or {}
        copied = copies.pop(self.position(row, IN_A), 0) + copies.pop(self.position(row, IN_B), 0)
        flops = 0 if route == "scale" else flops_of(&update.problem, C)
        return tally_update(&self.signature, C, A, B, route, seconds, flops, copied)


cdef inline Py_ssize_t* keep_layout(Array* array, Py_ssize_t* room) noexcept:
    """Move an array's shape and strides to `room`, and return the end of them."""
    cdef int axis
    for axis in range(array.ndim):
        room[axis], room[array.ndim + axis] = array.shape[axis], array.strides[axis]
    array.shape, array.strides = room, room + array.ndim
    return room + 2 * array.ndim
