from tensorops._ext.blas cimport Gemm
from tensorops._ext.draft cimport Draft
from tensorops._ext.kernels cimport Kernel, Loops, Region
from tensorops._ext.stages cimport Stages


cdef struct Call:
    Kernel kernel  # NULL for BLAS
    Loops loops
    double share   # of the next tile's cache lines, for this call to fetch


# All that is needed to compute one shape of tile. Its tables follow it in one allocation.
cdef struct Program:
    Call calls[4]        # indexed by stage
    Gemm gemm
    Region regions[3]    # each array's memory, from the tile's origin; empty if it is not fetched
    Py_ssize_t lines[3]  # the fetches that each region takes
    Py_ssize_t size      # of the allocation


cdef Program* build_program(const Draft* draft, const Stages* stages) except NULL
