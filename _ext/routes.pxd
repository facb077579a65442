cimport numpy as cnp

from tensorops._ext.arguments cimport Factor
from tensorops._ext.problem cimport Problem


cdef int run_problem(
    Problem* problem, cnp.ndarray C, cnp.ndarray A, cnp.ndarray B,
    const Factor* alpha, const Factor* beta,
) except -1
cdef dict describe_route(Problem* problem, const Factor* alpha, const Factor* beta)
