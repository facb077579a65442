# The fewest multiplications without outer products, by growing every connected group of operands.
# A group that already costs more than a known path is dropped, so sparse networks stay in reach.

cdef enum:
    MAX_GROUPS = 1 << 18
    MAX_GROUP_WORDS = 1 << 22
    GROUP_SLOTS = 2 * MAX_GROUPS

cdef double MOST_CONNECTED_WORK = 1.2e9

MOST_GROUPS = MAX_GROUPS


cdef extern from *:
    int __builtin_ctzll(uint64_t) noexcept nogil


cdef struct Group:
    double cost
    double elements
    int parts[2]


cdef inline bint meet(const uint64_t* a, const uint64_t* b, int words) noexcept nogil:
    cdef int i
    for i in range(words):
        if a[i] & b[i]:
            return True
    return False


cdef inline void set_bit(uint64_t* bits, int i) noexcept nogil:
    bits[i >> 6] |= 1ULL << (i & 63)


@cython.final
cdef class Groups:
    """The operands are the first groups, and the others follow in order of their size."""

    cdef Graph graph
    cdef Memory memory
    cdef Group* groups
    cdef uint64_t* members  # for each group, a bit for each operand
    cdef uint64_t* legs     # for each group, a bit for each label
    cdef uint64_t* holders  # for each label, a bit for each operand
    cdef uint64_t* summed   # a bit for each label that is not the output's
    cdef int* slots         # a hash table of the groups, by their members; 0 is empty
    cdef int* starts        # for each size, the first group
    cdef int count, capacity, member_words, leg_words
    cdef double bound       # the cost of a known path

    def __cinit__(self, Graph graph not None):
        self.graph, self.memory = graph, Memory()
        self.member_words, self.leg_words = (graph.operands + 63) // 64, (graph.labels + 63) // 64
        self.capacity = MAX_GROUP_WORDS // (self.member_words + self.leg_words)
        self.capacity = min(self.capacity, <int>MAX_GROUPS)

    cdef int start(self, Tree* known) except -1:
        cdef Graph graph = self.graph
        cdef int i, label
        self.bound, self.count = known.cost, graph.operands
        self.groups = <Group*>self.memory.zeros(self.capacity, sizeof(Group))
        self.members = <uint64_t*>self.memory.zeros(self.capacity * self.member_words, 8)
        self.legs = <uint64_t*>self.memory.zeros(self.capacity * self.leg_words, 8)
        self.holders = <uint64_t*>self.memory.zeros(graph.labels * self.member_words, 8)
        self.summed = <uint64_t*>self.memory.zeros(self.leg_words, 8)
        self.slots = <int*>self.memory.zeros(GROUP_SLOTS, sizeof(int))
        self.starts = <int*>self.memory.zeros(graph.operands + 2, sizeof(int))
        for i in range(graph.operands):
            self.groups[i].elements = known.nodes[i].elements
            set_bit(self.members + i * self.member_words, i)
            for label in known.nodes[i].legs[:known.nodes[i].rank]:
                set_bit(self.legs + i * self.leg_words, label)
                set_bit(self.holders + label * self.member_words, i)
                if not graph.is_output[label]:
                    set_bit(self.summed, label)
        return 0

    cdef int grow(self) except -1 nogil:
        """Returns whether it finished within the limits."""
        cdef int size, small, a, b, first, end, words = self.member_words
        self.starts[2] = self.count
        for size in range(2, self.graph.operands + 1):
            for small in range(1, size // 2 + 1):
                first, end = self.starts[size - small], self.starts[size - small + 1]
                for a in range(self.starts[small], self.starts[small + 1] if end > first else 0):
                    if self.graph.work > MOST_CONNECTED_WORK:
                        return False
                    self.graph.work += (end - max(first, a + 1)) * (1.0 + 0.5 * words)
                    for b in range(max(first, a + 1), end):
                        if not meet(self.members + a * words, self.members + b * words, words):
                            if not self.join(a, b, size == self.graph.operands):
                                return False
                    self.graph.check_signals()
            self.starts[size + 1] = self.count
        return True

    cdef inline bint join(self, int a, int b, bint is_root) noexcept nogil:
        """Keep a·b if it shares a summed label and may be of use. False if there is no room."""
        cdef const uint64_t* left = self.legs + a * self.leg_words
        cdef const uint64_t* right = self.legs + b * self.leg_words
        cdef uint64_t shared = 0
        cdef int i
        self.graph.work += 2 + self.leg_words
        if self.groups[a].cost + self.groups[b].cost > self.bound:
            return True
        for i in range(self.leg_words):
            shared |= left[i] & right[i] & self.summed[i]
        if not shared:
            return True
        if self.count == self.capacity:
            return False
        self.draft(a, b, is_root)
        if self.groups[self.count].cost <= self.bound:
            self.keep_draft()
        return True

    cdef void draft(self, int a, int b, bint is_root) noexcept nogil:
        """Write a·b after the last group."""
        cdef int words = self.member_words, i, label
        cdef uint64_t* members = self.members + self.count * words
        cdef uint64_t* legs = self.legs + self.count * self.leg_words
        cdef double products = self.groups[a].elements * self.groups[b].elements, sums = 1
        cdef uint64_t shared
        for i in range(words):
            members[i] = self.members[a * words + i] | self.members[b * words + i]
        for i in range(self.leg_words):
            legs[i] = self.legs[a * self.leg_words + i] | self.legs[b * self.leg_words + i]
            shared = self.legs[a * self.leg_words + i] & self.legs[b * self.leg_words + i]
            while shared:
                label = 64 * i + __builtin_ctzll(shared)
                shared &= shared - 1
                products /= self.graph.extents[label]
                if not self.graph.is_output[label] and self.is_within(label, members):
                    legs[i] ^= 1ULL << (label & 63)
                    sums *= self.graph.extents[label]
                self.graph.work += 8 + words
        cdef Group* made = &self.groups[self.count]
        made.parts[0], made.parts[1], made.elements = a, b, products / sums
        made.cost = self.groups[a].cost + self.groups[b].cost
        made.cost += self.graph.cost_of(self.graph.root if is_root else 0, products, made.elements)
        self.graph.work += 20

    cdef inline bint is_within(self, int label, const uint64_t* members) noexcept nogil:
        cdef int i
        for i in range(self.member_words):
            if self.holders[label * self.member_words + i] & ~members[i]:
                return False
        return True

    cdef void keep_draft(self) noexcept nogil:
        """As a new group, or as a cheaper way to make an old one."""
        cdef int words = self.member_words, i, old
        cdef const uint64_t* members = self.members + self.count * words
        cdef uint64_t slot = 0
        for i in range(words):
            slot = (slot ^ slot >> 32 ^ members[i]) * 0x9E3779B97F4A7C15ULL
        slot = (slot >> 40) % GROUP_SLOTS
        self.graph.work += 20
        while self.slots[slot]:
            old = self.slots[slot]
            if not memcmp(self.members + old * words, members, 8 * words):
                if self.groups[self.count].cost < self.groups[old].cost:
                    self.groups[old] = self.groups[self.count]
                return
            slot = (slot + 1) % GROUP_SLOTS
        self.slots[slot] = self.count
        self.count += 1

    cdef tuple cheaper_path(self):
        """Through the groups that have no label left to sum; None unless it beats the bound."""
        cdef int group
        cdef list closed = sorted([
            (self.groups[group].elements, group) for group in range(self.count)
            if not meet(self.legs + group * self.leg_words, self.summed, self.leg_words)
        ])
        cdef list pairs = []
        cdef int whole = closed[0][1] if closed else 0, number = self.list_pairs(whole, pairs)
        for _, group in closed[1:]:
            if self.count == self.capacity:
                return None
            self.draft(whole, group, group == closed[len(closed) - 1][1])
            whole = self.count
            self.count += 1
            pairs.append((number, self.list_pairs(group, pairs)))
            number = self.graph.operands + len(pairs) - 1
        if len(pairs) < self.graph.operands - 1 or self.groups[whole].cost >= self.bound:
            return None
        return positional_pairs(pairs)

    cdef int list_pairs(self, int group, list pairs) except -1:
        """Append the numbered pairs that make this group, and return its number."""
        if group < self.graph.operands:
            return group
        first = self.list_pairs(self.groups[group].parts[0], pairs)
        pairs.append((first, self.list_pairs(self.groups[group].parts[1], pairs)))
        return self.graph.operands + len(pairs) - 1


def connected_path(inputs, output, sizes, double limit=INFINITY):
    """A path that none without outer products beats, or None at the limit of work."""
    cdef Graph graph = Graph(inputs, output, sizes, limit, TIE_BREAK)
    cdef Groups groups = Groups(graph)
    if max(graph.operands, graph.labels) >= groups.capacity:
        return None
    cdef Search search = Search(graph)
    cdef Budget budget = Budget(graph, 3)
    cdef bint is_done
    if not graph.read_leaves(&search.trial, inputs):
        return None
    with nogil:
        search.start()
        search.improve(budget, 0.1 * MOST_CONNECTED_WORK)
    if search.best.cost == INFINITY:
        return None
    groups.start(&search.best)
    with nogil:
        is_done = groups.grow()
    return groups.cheaper_path() or graph.path_of(&search.best) if is_done else None
