# Build a tree by summing one label after another, the most promising first. Where each label joins
# two tensors this is the greedy search, and on a graphical model it is variable elimination.

cdef enum:
    MAX_SCORED = 64  # a label on more tensors waits, as scoring it at each step would be quadratic

cdef double WAITS = 1e6  # more than any score


cdef struct Label:
    int degree   # how many unused nodes have it
    int* nodes   # those, or nodes under them
    int listed
    int tally    # zero between uses
    double score


cdef struct Factor:
    double elements
    int node


cdef int smaller_first(const void* left, const void* right) noexcept nogil:
    cdef const Factor* a = <const Factor*>left
    cdef const Factor* b = <const Factor*>right
    return a.node - b.node if a.elements == b.elements else 1 if a.elements > b.elements else -1


@cython.final
cdef class Elimination:
    cdef Graph graph
    cdef Label* labels
    cdef int* lists    # the memory of each label's nodes
    cdef int* winners  # a tournament among the labels, whose lowest score ends at index 1
    cdef int* above    # for each node, one that contains it; itself while it is unused
    cdef char* seen
    cdef Factor* factors
    cdef Node* nodes
    cdef int made
    cdef double credit, noise

    def __cinit__(self, Graph graph not None):
        cdef Memory memory = graph.memory
        cdef size_t ends = 0
        for label in range(graph.labels):
            ends += graph.degrees[label]
        self.graph = graph
        self.labels = <Label*>memory.zeros(graph.labels, sizeof(Label))
        self.lists = <int*>memory.zeros(ends, sizeof(int))
        self.winners = <int*>memory.zeros(2 * graph.labels + 1, sizeof(int))
        self.above = <int*>memory.zeros(graph.root + 1, sizeof(int))
        self.seen = <char*>memory.zeros(graph.root + 1, 1)
        self.factors = <Factor*>memory.zeros(graph.operands, sizeof(Factor))

    cdef int build(self, Tree* tree, double credit, double noise) except -1 nogil:
        """Make the inner nodes anew. If one has too many labels, the cost is infinite.

        A label's score is the logarithm of what summing it makes, less `credit` times that of what
        it uses up, plus a random number up to `noise`.
        """
        cdef int label, node, count = 0
        self.nodes, self.credit, self.noise = tree.nodes, credit, noise
        tree.cost = tree.largest = INFINITY
        self.start()
        while self.labels[self.winners[1]].score < INFINITY:
            if not self.join_all(self.gather(self.winners[1])):
                return 0
            for label in self.nodes[self.made - 1].legs[:self.nodes[self.made - 1].rank]:
                self.set_score(label, self.score(label))
            self.graph.check_signals()
        for node in range(self.made):
            if self.above[node] == node:
                self.factors[count] = Factor(self.nodes[node].elements, node)
                count += 1
        if self.join_all(count):
            self.graph.add_up(tree)
        return 0

    cdef void build_in_order(self, Tree* tree) noexcept nogil:
        """From left to right, which is a good sweep of many a long circuit or lattice."""
        cdef int node
        self.nodes = tree.nodes
        tree.cost = tree.largest = INFINITY
        self.start()
        for node in range(1, self.graph.operands):
            if not self.join(0 if node == 1 else self.made - 1, node):
                return
        self.graph.add_up(tree)

    cdef void start(self) noexcept nogil:
        cdef int count = self.graph.labels, label, node
        cdef int* free = self.lists
        for label in range(count):
            self.labels[label] = Label(0, free, 0, 0, INFINITY)
            self.winners[count + label] = label
            free += self.graph.degrees[label]
        self.labels[count].score = INFINITY  # the winner if there are no labels
        for node in range(count - 1, 0, -1):
            self.winners[node] = self.winners[2 * node]
        self.made = self.graph.operands
        for node in range(self.made):
            self.above[node] = node
            for label in self.nodes[node].legs[:self.nodes[node].rank]:
                self.labels[label].nodes[self.labels[label].listed] = node
                self.labels[label].listed += 1
                self.labels[label].degree += 1
        for label in range(count):
            self.set_score(label, self.score(label))

    cdef void set_score(self, int label, double score) noexcept nogil:
        cdef int at = (self.graph.labels + label) // 2, a, b
        self.labels[label].score = score
        while at:
            a, b = self.winners[2 * at], self.winners[2 * at + 1]
            self.winners[at] = b if self.labels[b].score < self.labels[a].score else a
            at //= 2
            self.graph.work += 5

    cdef int gather(self, int label) noexcept nogil:
        """Put the unused nodes that have this label in `factors`, and count them."""
        cdef Label* own = &self.labels[label]
        cdef int count = 0, node, i
        for node in own.nodes[:own.listed]:
            while self.above[node] != node:
                self.above[node] = self.above[self.above[node]]
                node = self.above[node]
            if not self.seen[node]:
                self.seen[node] = True
                self.factors[count] = Factor(self.nodes[node].elements, node)
                count += 1
        for i in range(count):
            own.nodes[i] = self.factors[i].node
            self.seen[own.nodes[i]] = False
        own.listed = count
        return count

    cdef double score(self, int label) noexcept nogil:
        if self.graph.is_output[label] or self.labels[label].degree < 2:
            return INFINITY
        if self.labels[label].degree > MAX_SCORED:
            return WAITS + self.labels[label].degree
        cdef int count = self.gather(label), i, leg
        cdef double made = 1, used = 0
        cdef Node* node
        for i in range(count):
            node = &self.nodes[self.factors[i].node]
            used += node.elements
            self.graph.work += 20 + 5 * node.rank
            for leg in node.legs[:node.rank]:
                self.labels[leg].tally += 1
        for i in range(count):
            node = &self.nodes[self.factors[i].node]
            for leg in node.legs[:node.rank]:
                if self.labels[leg].tally and self.stays(leg):
                    made *= self.graph.extents[leg]
                self.labels[leg].tally = 0
        made = min(made, COUNTLESS)
        return log(made) - self.credit * log(used) + self.noise * self.graph.uniform()

    cdef inline bint stays(self, int label) noexcept nogil:
        """Whether anything needs the label, apart from the nodes that are tallied."""
        return self.graph.is_output[label] or self.labels[label].tally < self.labels[label].degree

    cdef bint join_all(self, int count) noexcept nogil:
        """Multiply the first so many `factors`, from the smallest up."""
        qsort(self.factors, count, sizeof(Factor), smaller_first)
        cdef int product = self.factors[0].node, i
        for i in range(1, count):
            if not self.join(product, self.factors[i].node):
                return False
            product = self.made - 1
        return True

    cdef bint join(self, int left, int right) noexcept nogil:
        cdef Node* made = &self.nodes[self.made]
        cdef int both[2 * MAX_LEGS]
        cdef int count = 0, child, label
        cdef double products = 1
        made.children[0], made.children[1], made.rank, made.elements = left, right, 0, 1
        self.above[left] = self.above[right] = self.above[self.made] = self.made
        for child in made.children:
            for label in self.nodes[child].legs[:self.nodes[child].rank]:
                if not self.labels[label].tally:
                    both[count] = label
                    count += 1
                self.labels[label].tally += 1
        self.graph.work += 100 + 10 * count
        for label in both[:count]:
            products *= self.graph.extents[label]
            if not self.stays(label):
                self.set_score(label, INFINITY)
            elif made.rank == MAX_LEGS:
                return False
            else:
                made.legs[made.rank] = label
                made.rank += 1
                made.elements = min(made.elements * self.graph.extents[label], COUNTLESS)
            self.labels[label].degree -= self.labels[label].tally - 1
            self.labels[label].tally = 0
        made.cost = self.graph.cost_of(self.made, products, made.elements)
        self.made += 1
        return True
