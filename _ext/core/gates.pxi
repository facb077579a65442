# C ← U·C for a tiny matrix U, such as a gate on one or two qubits, with no buffer.
#
# The elements that U mixes with one another are a fibre. The kernel holds those of several fibres
# in registers, so this is one pass over memory, where a slab takes two more through the cache.

cdef enum:
    MAX_GATE_SIDE = 8

cdef double GATE_BYTE_TIME = 0.03  # nanoseconds

cdef extern from * nogil:
    int __builtin_popcount(unsigned int bits)


# Where the elements of a fibre lie in C, and where U's rows or columns for them begin.
cdef struct Fibre:
    int count
    Py_ssize_t in_c[MAX_GATE_SIDE]
    Py_ssize_t in_u[MAX_GATE_SIDE]


cdef struct GateDraft:
    Problem problem  # has only the axes along which one fibre follows another
    Py_ssize_t shift[3]
    Fibre rows, columns
    const char* u
    int u_dtype
    bint u_conj


cdef bint extend_fibre(Fibre* fibre, Py_ssize_t extent, Py_ssize_t c, Py_ssize_t u) noexcept nogil:
    cdef int i, count = fibre.count
    if extent > MAX_GATE_SIDE // count:
        return False
    fibre.count *= extent
    for i in range(count, fibre.count):
        fibre.in_c[i], fibre.in_u[i] = fibre.in_c[i - count] + c, fibre.in_u[i - count] + u
    return True


cdef inline int place_in(const Py_ssize_t* offsets, int count, Py_ssize_t offset) noexcept nogil:
    """`count` if it is not there."""
    cdef int i = 0
    while i < count and offsets[i] != offset:
        i += 1
    return i


cdef bint draft_gate(const Update* update, int state, GateDraft* draft) noexcept nogil:
    """False unless each fibre of C comes from the same elements of the input `state`."""
    cdef Problem* problem = &draft.problem
    cdef Fibre* rows = &draft.rows
    cdef Fibre* columns = &draft.columns
    cdef int i, u = 1 - state, rank = 0
    cdef const Py_ssize_t* stride
    memcpy(problem, &update.problem, problem_bytes(&update.problem))
    simplify(problem, draft.shift)
    draft.u = update.arrays[u].data + draft.shift[u]
    draft.u_dtype, draft.u_conj = problem.dtype[u], problem.conj[u]
    rows.count = columns.count = 1
    rows.in_c[0] = rows.in_u[0] = columns.in_u[0] = 0
    columns.in_c[0] = (update.arrays[state].data - update.arrays[OUT].data) + (
        draft.shift[state] - draft.shift[OUT]
    )
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        if stride[OUT] and stride[state] == stride[OUT] and not stride[u]:
            problem.axes[rank] = problem.axes[i]
            rank += 1
        elif (stride[OUT] and stride[state]) or not extend_fibre(
            rows if stride[OUT] else columns, problem.axes[i].extent, stride[OUT] + stride[state],
            stride[u],
        ):
            return False
    problem.rank = rank
    for i in range(rows.count):
        if place_in(columns.in_c, columns.count, rows.in_c[i]) == columns.count:
            return False
    return rows.count == columns.count > 1


cdef bint fill_vectors(GateDraft* draft, Py_ssize_t within, int width) noexcept nogil:
    """Give each vector several fibres. `within` has the bits of a fibre's offsets inside one."""
    cdef Axis* axis = &draft.problem.axes[0]
    cdef const Axis* end = axis + draft.problem.rank
    cdef Py_ssize_t size = item_bytes(draft.problem.dtype[OUT])
    while size < width:
        if not within & size:
            if axis == end or axis.stride[OUT] != size or axis.extent % 2:
                return False
            axis.extent, axis.stride[OUT] = axis.extent // 2, 2 * size
            axis += axis.extent == 1
        size *= 2
    return True


cdef bint lay_out_gate(GateDraft* draft, int width, Gate* gate) noexcept nogil:
    """False if the fibres do not make up whole vectors of `width` bytes, or too many of them."""
    cdef Py_ssize_t start, within = 0, real_bytes = item_bytes(draft.problem.dtype[OUT] & FLOAT64)
    cdef int i
    gate.vectors = 0
    for i in range(draft.rows.count):
        within |= draft.rows.in_c[i] % width
        start = draft.rows.in_c[i] - draft.rows.in_c[i] % width
        if place_in(gate.at, gate.vectors, start) == gate.vectors:
            if gate.vectors == GATE_VECTORS:
                return False
            gate.at[gate.vectors] = start
            gate.vectors += 1
    gate.distances = within // real_bytes | is_complex(draft.u_dtype)
    return (
        within % item_bytes(draft.problem.dtype[OUT]) == 0
        and gate.vectors << __builtin_popcount(within) == draft.rows.count
        and gate.vectors << __builtin_popcount(gate.distances) <= GATE_TERMS
        and fill_vectors(draft, within, width)
    )


cdef double gate_weight(
    const GateDraft* draft, Py_ssize_t row, Py_ssize_t column, bint crossed
) noexcept nogil:
    """The real part of the entry for these offsets in C, or if `crossed` its imaginary part."""
    cdef const char* entry = (
        draft.u + draft.rows.in_u[place_in(draft.rows.in_c, draft.rows.count, row)]
        + draft.columns.in_u[place_in(draft.columns.in_c, draft.columns.count, column)]
    )
    cdef bint is_double = draft.u_dtype & FLOAT64
    cdef double part = (<double*>entry)[crossed] if is_double else (<float*>entry)[crossed]
    return -part if crossed and draft.u_conj else part


cdef void write_weights(const GateDraft* draft, int width, Gate* gate) noexcept nogil:
    cdef int real_bytes = item_bytes(draft.problem.dtype[OUT] & FLOAT64)
    cdef int lanes = width // real_bytes
    cdef int crosses = is_complex(draft.u_dtype), within = gate.distances & ~crosses
    cdef int i, j, distance, lane, at = 0
    cdef double weight
    for i in range(gate.vectors):
        for distance in range(lanes):
            for j in range(0 if distance & ~gate.distances else gate.vectors):
                for lane in range(lanes):
                    weight = gate_weight(
                        draft, gate.at[i] + (lane & within) * real_bytes,
                        gate.at[j] + ((lane ^ distance) & within) * real_bytes, distance & crosses,
                    )
                    if distance & crosses & ~lane:  # the real part of i·Im(u)·x
                        weight = -weight
                    if real_bytes == 8:
                        (<double*>gate.weights)[at] = weight
                    else:
                        (<float*>gate.weights)[at] = weight
                    at += 1


cdef void list_fibres(const Problem* problem, Py_ssize_t most, Slabs* slabs) noexcept nogil:
    """A slab has the fastest axes whole, and a stretch of the next: at most `most` fibres."""
    cdef Py_ssize_t* fibres = slabs.gate.fibres
    cdef Py_ssize_t j, extent, stride, width, count = 1, lacking = 0
    cdef Sweep* sweep
    cdef int i
    slabs.sweeps, fibres[0] = Sweeps(0, &slabs.at[0], 1), 0
    for i in range(problem.rank):
        extent, stride = problem.axes[i].extent, problem.axes[i].stride[OUT]
        width = 1 if slabs.sweeps.rank else min(extent, most // count)
        for j in range(count * (width - 1)):
            fibres[count + j] = fibres[j] + stride
        if width < extent:
            sweep = &slabs.at[slabs.sweeps.rank]
            sweep.count, sweep.step[OUT] = ceil_div(extent, width), width * stride
            sweep.ragged = extent % width != 0
            lacking += count * (sweep.count * width - extent)
            slabs.sweeps.rank += 1
            slabs.sweeps.count *= sweep.count
        count *= width
    slabs.fibres[0], slabs.fibres[1] = count, count - lacking


cdef inline bint may_be_gate(const Update* update, int state) noexcept nogil:
    cdef const Problem* problem = &update.problem
    return (
        problem.dtype[state] == problem.dtype[OUT] and not problem.conj[state]
        and problem.dtype[1 - state] & ~problem.dtype[OUT] == 0  # U is there, and no wider than C
        and equals(update.alpha, 1) and equals(update.beta, 0) and problem.backend != BLAS_BACKEND
        and not has_repeats(&update.signature.labels[OUT])
    )


cdef Slabs* plan_gate(const Update* update, int state, bint alone) noexcept nogil:
    """NULL if it is not such an update, or for lack of memory. U is read here, and only here."""
    cdef GateDraft draft
    if not (may_be_gate(update, state) and draft_gate(update, state, &draft)):
        return NULL
    cdef Machine machine = current_machine()
    cdef int width = machine.variant.vector_bytes
    cdef Slabs* slabs = <Slabs*>malloc(sizeof(Slabs) + sizeof(Gate))
    cdef Gate* gate = <Gate*>(slabs + 1)
    if slabs == NULL or machine.strategy >= 0 or not lay_out_gate(&draft, width, gate):
        free(slabs)
        return NULL
    memset(slabs, 0, sizeof(Slabs))
    slabs.gate, slabs.shift[OUT] = gate, draft.shift[OUT]
    slabs.kernels = machine.variant.sets[draft.problem.dtype[OUT] & FLOAT64]
    write_weights(&draft, width, slabs.gate)
    list_fibres(&draft.problem, 6 if machine.eager else GATE_FIBRES, slabs)
    slabs.time = EAGER_TIME if machine.eager else (
        GATE_BYTE_TIME * width * slabs.gate.vectors * slabs.fibres[0] * slabs.sweeps.count
    )
    cdef Py_ssize_t most = 1 if alone else min(machine.threads, slabs.sweeps.count)
    slabs.threads = <int>max(1.0, min(slabs.time / TIME_PER_THREAD, most))
    return slabs
