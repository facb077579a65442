# Improve a tree by simulated annealing. A move turns (a·b)·c into (a·c)·b, which changes two steps
# and one intermediate. It is judged by the ratio of those two steps' costs, so that cheap and
# costly parts of the tree settle at the same pace. The idea is from Kalachev, Panteleev and Yung.

cdef enum:
    IN_A = 1
    IN_C = 2
    NEEDED = 4  # by b, or above the two steps

cdef double COLDEST = 30


@cython.final
cdef class Annealing:
    cdef Graph graph
    cdef unsigned char* marks  # for each label; zero between moves
    cdef double* factors       # 1 and the size of each label, to multiply without a branch

    def __cinit__(self, Graph graph not None):
        self.graph = graph
        self.marks = <unsigned char*>graph.memory.zeros(graph.labels, 1)
        self.factors = <double*>graph.memory.zeros(2 * graph.labels, sizeof(double))

    cdef int run(self, Tree* tree, Tree* best, double work, double warmest) except -1 nogil:
        """Cool `tree` over so much work, and leave in `best` any better one on the way.

        A move that multiplies the cost by r > 1 is taken with probability 1 / r^coldness.
        """
        cdef double start = self.graph.work, done = 0, coldness
        cdef int node, label
        for label in range(self.graph.labels):
            self.factors[2 * label], self.factors[2 * label + 1] = 1, self.graph.extents[label]
        while done < 1 and tree.cost < INFINITY:
            coldness = warmest * pow(COLDEST / warmest, done) if done < 0.95 else INFINITY
            for node in range(self.graph.root, self.graph.operands - 1, -1):
                self.try_move(tree.nodes, node, coldness)
            self.graph.add_up(tree)
            self.graph.keep_better(best, tree)
            self.graph.check_signals()
            done = (self.graph.work - start) / work
        return 0

    cdef void try_move(self, Node* nodes, int upper, double coldness) noexcept nogil:
        cdef Node* top = &nodes[upper]
        cdef int choice = <int>(4 * self.graph.uniform()), side = choice & 1, stays = choice >> 1
        self.graph.work += 20
        if top.children[side] < self.graph.operands:
            side = 1 - side
        cdef int lower = top.children[side]
        if lower < self.graph.operands:
            return
        cdef Node* old = &nodes[lower]
        cdef int a = old.children[stays], b = old.children[1 - stays], c = top.children[1 - side]
        cdef int legs[2 * MAX_LEGS + 1]
        cdef double products[2]
        cdef double elements
        cdef int rank = self.turn(top, &nodes[a], &nodes[b], &nodes[c], legs, products, &elements)
        cdef double lower_cost = self.graph.cost_of(lower, products[0], elements)
        cdef double upper_cost = self.graph.cost_of(upper, products[1], top.elements)
        cdef double ratio = (lower_cost + upper_cost) / (old.cost + top.cost)
        if rank > MAX_LEGS or ratio > 1 and self.graph.uniform() > pow(ratio, -coldness):
            return
        memcpy(old.legs, legs, rank * sizeof(int))
        old.rank, old.elements, old.cost, top.cost = rank, elements, lower_cost, upper_cost
        old.children[1 - stays], top.children[1 - side] = c, b

    cdef inline int turn(
        self, Node* top, Node* a, Node* b, Node* c,
        int* legs, double* products, double* elements,
    ) noexcept nogil:
        """The labels and elements of a·c, and the multiplications of it and of (a·c)·b."""
        cdef unsigned char* marks = self.marks
        cdef const double* factors = self.factors
        cdef double first = a.elements, kept = 1, only_b = 1
        cdef int rank = 0, label, needed
        for label in top.legs[:top.rank]:
            marks[label] = NEEDED
        for label in b.legs[:b.rank]:
            marks[label] = NEEDED
        for label in a.legs[:a.rank]:
            needed = marks[label] == NEEDED
            legs[rank] = label
            rank += needed
            kept *= factors[2 * label + needed]
            marks[label] |= IN_A
        for label in c.legs[:c.rank]:
            needed = marks[label] == NEEDED
            legs[rank] = label
            rank += needed
            kept *= factors[2 * label + needed]
            first *= factors[2 * label + (not marks[label] & IN_A)]
            marks[label] |= IN_C
        for label in b.legs[:b.rank]:
            only_b *= factors[2 * label + (marks[label] == NEEDED)]
            marks[label] = 0
        # Each label of `top` is one of a, b or c.
        for label in a.legs[:a.rank]:
            marks[label] = 0
        for label in c.legs[:c.rank]:
            marks[label] = 0
        self.graph.work += 80 + 3 * (a.rank + b.rank + c.rank)
        elements[0] = min(kept, COUNTLESS)
        products[0], products[1] = first, kept * only_b
        return rank
