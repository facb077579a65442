# The fewest multiplications, by trying every split of every subset of the operands.

cdef enum:
    MAX_EXACT = 18  # 3ⁿ/2 splits take about half a second
    SUBSETS_BETWEEN_SIGNALS = 1 << 13

MOST_EXACT = MAX_EXACT

cdef double TIE_BREAK = 1e-9  # the cost of an element: of equal paths, the one that writes less
cdef double CLEARLY_LESS = 1 - 1e-13  # so that rounding breaks no tie


# A set of operands, which is found by its bit mask. A label is within it if no other operand has
# that label. Joining A and B to S then takes touched(S) / (summed(A) · summed(B)) multiplications,
# however many operands share a label.
cdef struct Subset:
    double cost
    double per_summed  # 1 / the product of the labels within it that are not the output's
    double within      # the product of all labels within it
    int second         # the part of its best split that lacks its first operand


cdef Subset* read_subsets(Memory memory, inputs, output, sizes) except NULL:
    cdef int count = len(inputs), labels = len(sizes), i, label, mask
    cdef double* extents = read_sizes(memory, sizes)
    cdef int* holders = <int*>memory.zeros(labels, sizeof(int))
    cdef Subset* subsets = <Subset*>memory.zeros(1 << count, sizeof(Subset))
    cdef int everything = (1 << count) - 1
    for i in range(count):
        for given in inputs[i]:
            holders[checked_label(given, labels)] |= 1 << i
    for given in output:
        holders[checked_label(given, labels)] |= 1 << count
    for mask in range(everything + 1):
        subsets[mask].per_summed = subsets[mask].within = 1
    for label in range(labels):
        mask = holders[label] & everything
        if mask:
            subsets[mask].within *= extents[label]
            if mask == holders[label]:
                subsets[mask].per_summed /= extents[label]
    for i in range(count):
        for mask in range(everything + 1):
            if mask >> i & 1:
                subsets[mask].within *= subsets[mask ^ 1 << i].within
                subsets[mask].per_summed *= subsets[mask ^ 1 << i].per_summed
    return subsets


cdef void split_best(Subset* subsets, int mask, int everything, double limit) noexcept nogil:
    cdef double touched = subsets[everything].within / subsets[everything ^ mask].within
    cdef double elements = 0 if mask == everything else touched * subsets[mask].per_summed
    cdef double cost, best
    cdef int others = mask & (mask - 1), second = others, last = others
    while last & (last - 1):
        last &= last - 1
    # The last operand on its own is tried first, so that ties go from left to right.
    subsets[mask].second = last
    best = split_cost(subsets + (mask ^ last), subsets + last, touched, elements, limit)
    while second:
        cost = split_cost(subsets + (mask ^ second), subsets + second, touched, elements, limit)
        if cost < best * CLEARLY_LESS:
            best, subsets[mask].second = cost, second
        second = (second - 1) & others
    subsets[mask].cost = best


cdef void split_all(
    Subset* subsets, int start, int end, int everything, double limit
) noexcept nogil:
    cdef int mask
    for mask in range(start, end):
        if mask & (mask - 1):
            split_best(subsets, mask, everything, limit)


cdef inline double split_cost(
    const Subset* a, const Subset* b, double touched, double elements, double limit
) noexcept nogil:
    cdef double products = touched * a.per_summed * b.per_summed
    return a.cost + b.cost + step_cost(products, elements, TIE_BREAK, limit * (1 + TIE_BREAK))


cdef int list_splits(const Subset* subsets, int mask, int count, list pairs) except -1:
    """Append the numbered pairs that make this subset, and return its number."""
    cdef int first = 0, second = subsets[mask].second
    if not second:
        while mask >> first != 1:
            first += 1
        return first
    first = list_splits(subsets, mask ^ second, count, pairs)
    pairs.append((first, list_splits(subsets, second, count, pairs)))
    return count + len(pairs) - 1


cpdef tuple exact_path(inputs, output, sizes, double limit=INFINITY):
    """The path with the fewest multiplications, outer products included."""
    cdef int count = len(inputs), mask, batch
    if not 1 <= count <= MAX_EXACT:
        raise ValueError(f"an exact search takes 1 to {MAX_EXACT} operands, not {count}")
    cdef Memory memory = Memory()
    cdef Subset* subsets = read_subsets(memory, inputs, output, sizes)
    cdef int everything = (1 << count) - 1
    cdef list pairs = []
    if everything < SUBSETS_BETWEEN_SIGNALS:
        split_all(subsets, 0, everything + 1, everything, limit)
    else:
        for batch in range((everything + 1) // SUBSETS_BETWEEN_SIGNALS):
            mask = batch * SUBSETS_BETWEEN_SIGNALS
            with nogil:
                split_all(subsets, mask, mask + SUBSETS_BETWEEN_SIGNALS, everything, limit)
            PyErr_CheckSignals()
    list_splits(subsets, everything, count, pairs)
    return positional_pairs(pairs)
