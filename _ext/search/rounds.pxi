# The default search: how much work a network deserves, and what that work is spent on.

cdef enum:
    ALWAYS_EXACT = 12

cdef double WORK_PER_SPLIT = 2.5
cdef double WORK_PER_OPERAND = 3000  # little beside planning that operand's step
cdef double MOST_WORK = 3e10
# A network that stays out of reach is given up sooner, so that its refusal comes quickly.
cdef double MOST_WORK_IN_VAIN = 6e8
cdef double REACHABLE_ELEMENTS = 2.0 ** 31


@cython.final
cdef class Search:
    cdef Graph graph
    cdef Elimination elimination
    cdef Annealing annealing
    cdef SliceCounter slices
    cdef Tree best, current, trial

    def __cinit__(self, Graph graph not None):
        self.graph, self.elimination, self.annealing = graph, Elimination(graph), Annealing(graph)
        self.slices = SliceCounter(graph)
        self.best, self.current, self.trial = graph.new_tree(), graph.new_tree(), graph.new_tree()

    cdef int start(self) except -1 nogil:
        self.elimination.build(&self.trial, 1, 0)
        self.graph.keep_better(&self.best, &self.trial)
        return 0

    cdef double deserved_work(self, double effort) noexcept nogil:
        """About the time that a brief contraction would take, and a fraction of a long one's."""
        cdef double cost = min(self.best.cost, COUNTLESS)
        cdef double work = min(0.1 * cost, 3e8 + 0.01 * cost)
        work = min(effort * (work + WORK_PER_OPERAND * self.graph.operands), MOST_WORK)
        return MOST_WORK_IN_VAIN if work > MOST_WORK_IN_VAIN and self.is_in_vain(effort) else work

    cdef bint is_in_vain(self, double effort) noexcept nogil:
        if self.best.cost == INFINITY or min(self.best.largest, self.graph.limit) > (
            effort * REACHABLE_ELEMENTS
        ):
            return True
        return self.best.largest > self.graph.limit and self.slices.are_too_many(&self.best)

    cdef int improve(self, double effort, double most_work) except -1 nogil:
        """Each round doubles the work, so the search ends soon after the path has become cheap."""
        cdef double left
        while True:
            left = min(self.deserved_work(effort), most_work) - self.graph.work
            if not left > 0.05 * self.graph.work:
                return 0
            self.run_round(left if left < 2 * self.graph.work else self.graph.work)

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
    if not graph.read_leaves(&search.trial, inputs):
        return None
    with nogil:
        search.start()
    cdef double exact_work = WORK_PER_SPLIT * pow(3, graph.operands) / 2
    if graph.operands <= MAX_EXACT and exact_work <= search.deserved_work(effort):
        return exact_path(inputs, output, sizes, limit)
    with nogil:
        search.improve(effort, MOST_WORK)
    return graph.path_of(&search.best) if search.best.cost < INFINITY else None
