from tensorops._ext.kernels cimport Update
from tensorops._ext.plan cimport Plan


cdef int run_plan(Plan plan, const char* a, const char* b, char* c, Update update) except -1
