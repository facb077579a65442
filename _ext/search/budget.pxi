# How much work a search deserves, in the units of `Graph.work`.

cdef double WORK_PER_PRODUCT = 0.1   # the time of a contraction, for each of its multiplications
cdef double WORK_PER_OPERAND = 3000  # little beside planning that operand's step
cdef double SHORT_WORK = 4e6  # worth spending on a cheap network too, which may run many times
cdef double MOST_WORK = 3e10
# A network that stays out of reach is given up sooner, so that its refusal comes quickly.
cdef double MOST_WORK_IN_VAIN = 6e8
cdef double REACHABLE_ELEMENTS = 2.0 ** 31


@cython.final
cdef class Budget:
    cdef Graph graph
    cdef double effort
    cdef double costs[2]  # of the best path, one and two rounds ago

    def __cinit__(self, Graph graph not None, double effort):
        self.graph, self.effort = graph, effort
        self.costs[0] = self.costs[1] = INFINITY

    cdef double deserved(self, double cost) noexcept nogil:
        """About the time that a brief contraction would take, and a tenth of a long one's."""
        cdef double run = WORK_PER_PRODUCT * min(cost, COUNTLESS)
        cdef double planning = WORK_PER_OPERAND * self.graph.operands
        cdef double work = min(run, 3e8 + 0.1 * run) + min(30 * run, 5 * planning, SHORT_WORK)
        return min(self.effort * (work + planning), MOST_WORK)

    cdef double next_round(self, double cost, double most) noexcept nogil:
        """Its work, or 0 to stop. Rounds double, so a search ends soon after its path is cheap.

        A long search also ends when its last two rounds have saved less time than they took.
        """
        cdef double spent = self.graph.work, left = min(self.deserved(cost), most) - spent
        cdef double saved = self.effort * WORK_PER_PRODUCT * (self.costs[1] - cost)
        self.costs[0], self.costs[1] = cost, self.costs[0]
        if left <= 0.05 * spent or spent > self.effort * MOST_WORK_IN_VAIN and saved < 0.75 * spent:
            return 0
        return left if left < 2 * spent else spent
