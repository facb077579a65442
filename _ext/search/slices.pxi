# Roughly how many slices a tree needs, to tell whether more search could be of any use.

cdef double MAX_SLICED_STEPS = 1e9  # starting them alone takes many minutes

MOST_SLICED_STEPS = int(MAX_SLICED_STEPS)


@cython.final
cdef class SliceCounter:
    cdef Graph graph
    cdef double* widths
    cdef int* tallies  # for each label, the intermediates over the limit that have it

    def __cinit__(self, Graph graph not None):
        self.graph = graph
        self.widths = <double*>graph.memory.zeros(graph.labels, sizeof(double))
        self.tallies = <int*>graph.memory.zeros(graph.labels, sizeof(int))

    cdef bint are_too_many(self, const Tree* tree) noexcept nogil:
        cdef double steps = self.graph.operands - 1
        cdef int label
        memcpy(self.widths, self.graph.extents, self.graph.labels * sizeof(double))
        while steps <= MAX_SLICED_STEPS:
            label = self.commonest_in_excess(tree)
            if label < 0:
                return False
            self.widths[label] /= 2
            steps *= 2
        return True

    cdef int commonest_in_excess(self, const Tree* tree) noexcept nogil:
        """The label that most intermediates over the limit have, or -1 if there are none."""
        cdef int best = -1, label, i
        cdef double elements
        cdef Node* node
        memset(self.tallies, 0, self.graph.labels * sizeof(int))
        for i in range(self.graph.operands, self.graph.root):
            node, elements = &tree.nodes[i], 1
            for label in node.legs[:node.rank]:
                elements *= self.widths[label]
            for label in node.legs[:node.rank if elements > self.graph.limit else 0]:
                if self.widths[label] > 1:
                    self.tallies[label] += 1
                    if best < 0 or self.tallies[label] > self.tallies[best]:
                        best = label
            self.graph.work += 5 + 2 * node.rank
        return best
