from tensorops._ext.draft cimport Draft, Survey
from tensorops._ext.problem cimport Problem
from tensorops._ext.runtime cimport Machine


cdef struct Choice:
    Survey surveys[2]
    Draft draft    # points into `surveys`
    int strategy   # an index into STRATEGIES
    double time    # estimated, on one thread


cdef void choose(const Machine* machine, const Problem* problem, Choice* choice) noexcept nogil
