"""The tape: runs operations on tracked values, records them, and pulls them back.

What a tape keeps, and its shadows, are values of the level below it: plain arrays, unless another
transform is running. That one then sees the backward pass as more code to differentiate.
"""

import numpy as np

from tensorops._ext.calls import overlaps_itself

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from tensorops._ext.calls cimport (
    Adjoint, Level, Value, accumulate, array_of, copy_into, innermost_level, is_constant,
    layout_length, level_of, new_array, new_buffer, overlaps, private_copy, scale, snapshot, stored,
    view_of, write_layout,
)
from tensorops._ext.core cimport IN_A, IN_B, MAX_DIMS, Signature

cnp.import_array()

include "tape/geometry.pxi"
include "tape/footprint.pxi"
include "tape/keeper.pxi"
include "tape/shadows.pxi"
include "tape/tracker.pxi"
include "tape/arguments.pxi"
include "tape/records.pxi"
include "tape/reverse.pxi"
