# A check for None needs the GIL, which the search runs without.
# cython: nonecheck=False
"""Search for the order in which a network's operands are contracted.

A network is given as the labels of each operand, those of the output, and the size of each label.
Nothing here reads a clock or a global seed, so one network always gets one path.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, ceil, log, log2, pow
from libc.stdint cimport uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp, memcpy, memset

include "search/memory.pxi"
include "search/positions.pxi"
include "search/cost.pxi"
include "search/exact.pxi"
include "search/tree.pxi"
include "search/elimination.pxi"
include "search/annealing.pxi"
include "search/budget.pxi"
include "search/slices.pxi"
include "search/rounds.pxi"
include "search/connected.pxi"
