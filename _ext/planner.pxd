from tensorops._ext.draft cimport Draft, Survey
from tensorops._ext.problem cimport Problem
from tensorops._ext.runtime cimport Machine
from tensorops._ext.stages cimport Stages


# Too large for the stack of a small thread.
cdef struct Choice:
    Survey surveys[2]
    Draft draft    # points into `surveys`
    int strategy   # an index into STRATEGIES
    double time    # estimated, on one thread
    Stages stages  # room to design a tile in


cdef void choose(const Machine* machine, const Problem* problem, Choice* choice) noexcept nogil
