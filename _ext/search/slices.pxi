# Adapt a tree to running in slices: halve one label after another, and anneal in between.

cdef double MOST_HALVINGS = 60
cdef double STEP_COST = 3e4  # of starting a step, in multiplications


cpdef double most_sliced_steps(double products) noexcept nogil:
    """The limit on the steps of all slices, if one has so many multiplications on average.

    The time of tiny steps goes to starting them, so very many can only come of a mistaken limit.
    """
    return 1e7 if products < 1e4 else 1e9


@cython.final
cdef class Slicer:
    """While it works, the graph's extents are the widths of a slice."""

    cdef Graph graph
    cdef Annealing annealing
    cdef Tree current, trial
    cdef double* sizes    # of the whole labels
    cdef double* excess   # for each label, how much of the intermediates' excess a halving removes
    cdef double* divided  # for each label, the cost of the steps that a halving does not repeat
    cdef char* marks
    cdef double end  # of this round's work, which one sweep of a large tree may use up
    cdef double slices
    cdef double slice_cost  # as `divided` counts it, for all steps

    def __cinit__(self, Graph graph not None, Annealing annealing not None):
        self.graph, self.annealing = graph, annealing
        self.current, self.trial = graph.new_tree(), graph.new_tree()
        self.sizes = <double*>graph.memory.zeros(3 * graph.labels, sizeof(double))
        self.excess, self.divided = self.sizes + graph.labels, self.sizes + 2 * graph.labels
        self.marks = <char*>graph.memory.zeros(graph.labels, 1)
        memcpy(self.sizes, graph.extents, graph.labels * sizeof(double))

    cdef int improve(self, Tree* best, Budget budget) except -1:
        """Replace `best` by the tree that costs least in all its slices."""
        cdef double least, total, slices, work
        cdef bint is_in_reach
        cdef int i
        cdef Tree first = self.graph.new_tree()
        with nogil:
            self.graph.copy(&first, best)
            least = self.attempt(best, 0)
            slices, is_in_reach = self.slices, self.is_in_reach()
            while True:
                work = budget.next_round(least, MOST_WORK if is_in_reach else MOST_WORK_IN_VAIN)
                if not work:
                    return 0
                self.end = self.graph.work + 1.5 * work
                for i in range(3):
                    total = self.attempt(best if i else &first, work / 3 / (3 + log2(slices)))
                    if total < least:
                        least, slices, is_in_reach = total, self.slices, self.is_in_reach()
                        self.graph.copy(best, &self.current)

    cdef double attempt(self, const Tree* start, double work) except -1 nogil:
        """Anneal for so much work after each halving. Gives the cost of `current` in all slices."""
        memcpy(self.graph.extents, self.sizes, self.graph.labels * sizeof(double))
        self.graph.copy(&self.current, start)
        self.slices = 1
        self.recount(&self.current)
        self.halve_until_met(work)
        self.anneal(3 * work)
        self.halve_until_met(0)
        return self.slices * (self.current.cost + STEP_COST * self.graph.operands)

    cdef bint is_in_reach(self) noexcept nogil:
        cdef double steps = self.graph.operands - 1
        return self.slices * steps <= most_sliced_steps(self.slice_cost / steps - STEP_COST)

    cdef int halve_until_met(self, double work) except -1 nogil:
        cdef double* width
        while self.current.largest > self.graph.limit and log2(self.slices) < MOST_HALVINGS:
            width = &self.graph.extents[self.best_to_halve(&self.current)]
            self.slices *= width[0] / ceil(width[0] / 2)
            width[0] = ceil(width[0] / 2)
            self.recount(&self.current)
            self.anneal(work)
            self.graph.check_signals()
        return 0

    cdef int anneal(self, double work) except -1 nogil:
        if work and self.graph.work < self.end:
            self.graph.copy(&self.trial, &self.current)
            self.annealing.run(&self.trial, &self.current, work, 3)
            self.recount(&self.current)
        return 0

    cdef void recount(self, Tree* tree) noexcept nogil:
        """The nodes' elements and costs, after the widths have changed; and `divided`."""
        cdef const double* widths = self.graph.extents
        cdef Node* node
        cdef int labels[2 * MAX_LEGS]
        cdef int i, label, count
        cdef double products
        memset(self.divided, 0, self.graph.labels * sizeof(double))
        self.slice_cost = 0
        for i in range(self.graph.root + 1):
            node, products = &tree.nodes[i], 1
            node.elements = 1
            for label in node.legs[:node.rank]:
                node.elements = min(node.elements * widths[label], COUNTLESS)
            if i >= self.graph.operands:
                count = self.touched(tree.nodes, node, labels)
                for label in labels[:count]:
                    products = min(products * widths[label], COUNTLESS)
                for label in labels[:count]:
                    self.divided[label] += products
                self.slice_cost += products + STEP_COST
                node.cost = self.graph.cost_of(i, products, node.elements)
                self.graph.work += 30 + 10 * count
        self.graph.add_up(tree)

    cdef int touched(self, Node* nodes, Node* node, int* labels) noexcept nogil:
        """List the labels of the step that makes this node, and count them."""
        cdef int count = 0, child, label
        for child in node.children:
            for label in nodes[child].legs[:nodes[child].rank]:
                if not self.marks[label]:
                    self.marks[label], labels[count] = True, label
                    count += 1
        for label in labels[:count]:
            self.marks[label] = False
        return count

    cdef int best_to_halve(self, Tree* tree) noexcept nogil:
        """The label that removes the most excess for the work that it repeats."""
        cdef int best = 0, i, label
        cdef double over, merit, most = -1
        memset(self.excess, 0, self.graph.labels * sizeof(double))
        for i in range(self.graph.operands, self.graph.root):
            if tree.nodes[i].elements > self.graph.limit:
                over = min(log2(tree.nodes[i].elements / self.graph.limit), 1) + 1e-9
                for label in tree.nodes[i].legs[:tree.nodes[i].rank]:
                    self.excess[label] += over
        for label in range(self.graph.labels):
            if self.excess[label] and self.graph.extents[label] > 1:
                merit = self.excess[label] / log2(2.001 - self.divided[label] / self.slice_cost)
                if merit > most:
                    best, most = label, merit
        self.graph.work += 5 * self.graph.labels
        return best
