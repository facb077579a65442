"""Both modes of differentiation: run operations on tracked values, and carry their derivatives.

What a level keeps, and its shadows, are values of the level below it: plain arrays, unless another
transform is running. That one then sees this one's work as more code to differentiate.
"""

import weakref

import numpy as np

from tensorops._ext.calls import as_result, as_target, labelled_update, overlaps_itself
from tensorops._ext.core import suspend_tuning

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_CheckExact
from cpython.long cimport PyLong_CheckExact
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport isfinite
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from tensorops._ext.calls cimport BlockUpdate
from tensorops._ext.calls cimport (
    NEITHER, Adjoint, Level, Reversible, Value, accumulate, add_tangents, announce_write, array_of,
    check_can_hold, copy_into, has_memory, innermost_level, is_constant, layout_length, level_of,
    new_array, new_buffer, overlaps, private_copy, scale, snapshot, stored, swap_level, view_of,
    write_layout,
)
from tensorops._ext.core cimport IN_A, IN_B, MAX_DIMS, OUT, Labels, Signature, share_chores

cnp.import_array()

include "tape/memory/geometry.pxi"
include "tape/memory/places.pxi"
include "tape/memory/checksums.pxi"

include "tape/shadows.pxi"
include "tape/arguments.pxi"
include "tape/tracker.pxi"
include "tape/rules.pxi"
include "tape/forward.pxi"
include "tape/blocks.pxi"

include "tape/reverse/keeper.pxi"
include "tape/reverse/records.pxi"
include "tape/reverse/unused.pxi"
include "tape/reverse/gates.pxi"
include "tape/reverse/blocks.pxi"
include "tape/reverse/backward.pxi"
include "tape/reverse/runs.pxi"
include "tape/reverse/segments.pxi"
include "tape/reverse/tape.pxi"
