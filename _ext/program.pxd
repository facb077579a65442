cimport numpy as cnp

from tensorops._ext.workspace cimport Workspace


cdef class Runner:
    cpdef object run(self, list values, cnp.ndarray out, alpha, beta, Workspace workspace)
