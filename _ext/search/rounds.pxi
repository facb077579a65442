# The default search, and what its work is spent on.

cdef enum:
    ALWAYS_EXACT = 12

cdef double WORK_PER_SPLIT = 2.5


@cython.final
cdef class Search:
    cdef Graph graph
    cdef Elimination elimination
    cdef Annealing annealing
    cdef Tree best, current, trial

    def __cinit__(self, Graph graph not None):
        self.graph, self.elimination, self.annealing = graph, Elimination(graph), Annealing(graph)
        self.best, self.current, self.trial = graph.new_tree(), graph.new_tree(), graph.new_tree()

    cdef int start(self) except -1 nogil:
        self.elimination.build(&self.trial, 1, 0)
        self.graph.keep_better(&self.best, &self.trial)
        self.elimination.build_in_order(&self.trial)
        self.graph.keep_better(&self.best, &self.trial)
        return 0

    cdef int improve(self, Budget budget, double most) except -1 nogil:
        cdef double work
        while True:
            work = budget.next_round(self.best.cost, min(most, self.most_work(budget.effort)))
            if not work:
                return 0
            self.run_round(work)

    cdef double most_work(self, double effort) noexcept nogil:
        if self.best.largest > self.graph.limit:
            return 0.3 * MOST_WORK_IN_VAIN  # the rest goes to the search with slices
        return MOST_WORK if self.best.largest <= effort * REACHABLE_ELEMENTS else MOST_WORK_IN_VAIN

    cdef int run_round(self, double work) except -1 nogil:
        """Anneal the best of some new trees, and then the best of all, more gently."""
        cdef double end = self.graph.work + 0.2 * work, credit
        self.current.cost = INFINITY
        while self.graph.work < end:
            credit = 1.2 * self.graph.uniform()
            self.elimination.build(&self.trial, credit, 2 * pow(self.graph.uniform(), 3))
            self.graph.keep_better(&self.current, &self.trial)
        self.graph.keep_better(&self.best, &self.current)
        self.annealing.run(&self.current, &self.best, 0.5 * work, 2)
        self.graph.copy(&self.current, &self.best)
        self.annealing.run(&self.current, &self.best, 0.3 * work, 5)
        return 0


def best_path(inputs, output, sizes, double limit=INFINITY, double effort=1):
    """A cheap path, or None if all that were tried have more than MOST_AXES in an intermediate.

    Intermediates of more than `limit` elements are avoided where that costs less than slices would.
    """
    if len(inputs) <= ALWAYS_EXACT:
        return exact_path(inputs, output, sizes, limit)
    cdef Graph graph = Graph(inputs, output, sizes, limit, ELEMENT_COST)
    cdef Search search = Search(graph)
    cdef Budget budget = Budget(graph, effort)
    if not graph.read_leaves(&search.trial, inputs):
        return None
    with nogil:
        search.start()
    cdef double exact_work = WORK_PER_SPLIT * pow(3, graph.operands) / 2
    if graph.operands <= MAX_EXACT and exact_work <= budget.deserved(search.best.cost):
        return exact_path(inputs, output, sizes, limit)
    with nogil:
        search.improve(budget, MOST_WORK)
    if search.best.cost == INFINITY:
        return None
    if search.best.largest > limit:
        Slicer(graph, search.annealing).improve(&search.best, Budget(graph, effort))
    return graph.path_of(&search.best)
