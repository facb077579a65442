"""The engine: describe an update, plan it and run it. core.pxd is its interface.

Only the control files, which set it up, touch a Python object.
"""

from libc.limits cimport INT_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.stdio cimport snprintf
from libc.stdlib cimport calloc, free, labs, malloc
from libc.string cimport memcmp, memcpy, memmove, memset
from posix.stdlib cimport posix_memalign

include "core/externs.pxi"
include "core/plan/weights.pxi"
include "core/machine.pxi"
include "core/faults.pxi"
include "core/problem.pxi"
include "core/overlap.pxi"

include "core/plan/draft.pxi"
include "core/plan/tiling.pxi"
include "core/plan/nest.pxi"
include "core/plan/gemm.pxi"
include "core/plan/stages.pxi"
include "core/plan/symmetry.pxi"
include "core/plan/traffic.pxi"
include "core/plan/cost.pxi"
include "core/plan/choice.pxi"
include "core/plan/tables.pxi"
include "core/plan/schedule.pxi"
include "core/plan/tuning.pxi"
include "core/plan/control.pxi"

include "core/run/blas.pxi"
include "core/run/triangle.pxi"
include "core/run/driver.pxi"
include "core/run/integers.pxi"
include "core/run/scratch.pxi"
include "core/run/sharing.pxi"

include "core/cache.pxi"
include "core/thread.pxi"
include "core/job.pxi"
include "core/blocks/batch.pxi"
include "core/chain.pxi"
include "core/control.pxi"

include "core/api/descriptors.pxi"
include "core/api/functions.pxi"
include "core/api/control.pxi"
