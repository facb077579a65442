cimport numpy as cnp

from tensorops._ext.arguments cimport Factor
from tensorops._ext.problem cimport Problem


cdef int run_problem(
    const Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Factor* alpha, const Factor* beta,
) except -1
cdef dict describe_route(const Problem* problem)
