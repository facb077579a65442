# A path as a binary tree, and what the searches that build and improve one share.

cdef enum:
    MAX_LEGS = 86  # more than an array's 64 axes, since a tree may still improve
    WORK_BETWEEN_SIGNALS = 20_000_000

MOST_AXES = MAX_LEGS

cdef double ELEMENT_COST = 12  # writing an element of an intermediate and reading it again
# Each so many elements add that once more, up to a point: memory is scarce, and new pages are slow.
cdef double LARGE_ELEMENTS = 2.0 ** 24
cdef double MOST_SURCHARGE = 8


cdef struct Node:
    double elements
    double cost  # of the step that makes it
    int children[2]
    int rank
    int legs[MAX_LEGS]  # its labels, in no order


# The operands come first among the nodes, and the root is the last.
cdef struct Tree:
    Node* nodes
    double cost  # infinite if there is no tree yet
    double largest


@cython.final
cdef class Graph:
    """A network, with the work that has been spent on it and the search's random numbers."""

    cdef Memory memory
    cdef int operands, labels, root
    cdef double* extents
    cdef int* degrees  # how many operands have each label
    cdef char* is_output
    cdef double limit, element_cost
    cdef double work, next_signals  # one unit takes about a nanosecond
    cdef uint64_t state

    def __cinit__(self, inputs, output, sizes, double limit, double element_cost):
        self.memory, self.limit, self.element_cost = Memory(), limit, element_cost
        self.operands, self.labels, self.root = len(inputs), len(sizes), 2 * len(inputs) - 2
        self.extents = read_sizes(self.memory, sizes)
        self.degrees = <int*>self.memory.zeros(self.labels, sizeof(int))
        self.is_output = <char*>self.memory.zeros(self.labels, 1)
        for term in inputs:
            for label in set(term):
                self.degrees[checked_label(label, self.labels)] += 1
        for label in output:
            self.is_output[checked_label(label, self.labels)] = True

    cdef Tree new_tree(self) except *:
        return Tree(<Node*>self.memory.zeros(self.root + 1, sizeof(Node)), INFINITY, INFINITY)

    cdef int read_leaves(self, Tree* tree, inputs) except -1:
        """Without the labels that no path can sum differently. False if there are too many."""
        cdef Node* leaf
        cdef int i, label
        for i in range(self.operands):
            leaf = &tree.nodes[i]
            leaf.elements = 1
            for label in dict.fromkeys(inputs[i]):
                if self.extents[label] > 1 and self.degrees[label] + self.is_output[label] > 1:
                    if leaf.rank == MAX_LEGS:
                        return False
                    leaf.legs[leaf.rank] = label
                    leaf.rank += 1
                    leaf.elements = min(leaf.elements * self.extents[label], COUNTLESS)
        return True

    cdef inline double cost_of(self, int node, double products, double elements) noexcept nogil:
        elements = 0 if node == self.root else elements
        cdef double factor = 1 + min(elements / LARGE_ELEMENTS, MOST_SURCHARGE)
        return step_cost(products, elements, factor * self.element_cost, self.limit)

    cdef void add_up(self, Tree* tree) noexcept nogil:
        cdef int i
        tree.cost = tree.nodes[self.root].cost
        tree.largest = 0
        for i in range(self.operands, self.root):
            tree.cost += tree.nodes[i].cost
            tree.largest = max(tree.largest, tree.nodes[i].elements)

    cdef void copy(self, Tree* target, const Tree* source) noexcept nogil:
        memcpy(target.nodes, source.nodes, (self.root + 1) * sizeof(Node))
        target.cost, target.largest = source.cost, source.largest
        self.work += 20.0 * self.root

    cdef void keep_better(self, Tree* best, const Tree* tree) noexcept nogil:
        if tree.cost < best.cost:
            self.copy(best, tree)

    cdef inline double uniform(self) noexcept nogil:
        """Strictly between 0 and 1."""
        self.state = self.state * 6364136223846793005ULL + 1442695040888963407ULL
        return (<int>(self.state >> 33) + 0.5) / 2147483648.0

    cdef int check_signals(self) except -1 nogil:
        if self.work > self.next_signals:
            self.next_signals = self.work + WORK_BETWEEN_SIGNALS
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef tuple path_of(self, Tree* tree):
        """Depth first, and of two branches first the one that needs more memory on its way."""
        cdef Memory memory = Memory()
        cdef int* order = <int*>memory.zeros(self.root + 1, sizeof(int))
        cdef int* numbers = <int*>memory.zeros(self.root + 1, sizeof(int))
        cdef double* peaks = <double*>memory.zeros(self.root + 1, sizeof(double))
        cdef int i, a, b
        cdef Node* nodes = tree.nodes
        cdef list pairs = []
        self.list_steps(nodes, order, numbers)
        for i in order[:self.operands - 1]:
            a, b = nodes[i].children[0], nodes[i].children[1]
            if peaks[b] - self.held(nodes, b) > peaks[a] - self.held(nodes, a):
                a, b = b, a
            nodes[i].children[0], nodes[i].children[1] = a, b
            peaks[i] = max(peaks[b], self.held(nodes, b) + nodes[i].elements)
            peaks[i] = max(peaks[a], self.held(nodes, a) + peaks[i])
        self.list_steps(nodes, order, numbers)
        for i in range(self.operands):
            numbers[i] = i
        for i in order[:self.operands - 1]:
            numbers[i] = self.operands + len(pairs)
            pairs.append((numbers[nodes[i].children[0]], numbers[nodes[i].children[1]]))
        return positional_pairs(pairs)

    cdef inline double held(self, const Node* nodes, int node) noexcept:
        return 0 if node < self.operands else nodes[node].elements

    cdef void list_steps(self, const Node* nodes, int* order, int* stack) noexcept:
        """The inner nodes, each after its children."""
        cdef int depth = 1, left = self.operands - 1, node
        stack[0] = self.root
        while depth:
            depth -= 1
            node = stack[depth]
            if node >= self.operands:
                left -= 1
                order[left] = node
                stack[depth], stack[depth + 1] = nodes[node].children[0], nodes[node].children[1]
                depth += 2
