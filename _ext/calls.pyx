"""Python's calls into the core: read the arguments, check them, and run the updates.

An operand is a plain array, a tracked `Value` or a `OneHot`. Every call treats all three alike,
down to `apply_update`, which alone tells them apart.
"""

import inspect
import itertools
import math
import numbers
import operator
import os
import threading
import time

import numpy as np

from tensorops._ext.core import STRATEGIES, cache_in_use, get_threads

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.complex cimport PyComplex_Check
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongAndOverflow, PyLong_CheckExact
from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, ceil, isfinite, isinf
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memmove, memset

from tensorops._ext cimport core
from tensorops._ext.core cimport Blocks, Crowd, Note
from tensorops._ext.core cimport (
    ABSENT, IN_A, IN_B, MAX_DIMS, MAX_LABELS, OTHER_TYPE, OUT, Array, Fault, Job, Labels, Names,
    Problem, Signature, Status, Update, clear_signature, has_no_terms, has_repeats, is_complex,
)

cnp.import_array()

include "calls/hooks.pxi"
include "calls/levels.pxi"
include "calls/foreign.pxi"
include "calls/arguments.pxi"
include "calls/factors.pxi"
include "calls/memory.pxi"
include "calls/axes.pxi"

include "calls/update/checks.pxi"
include "calls/update/signals.pxi"
include "calls/update/plain.pxi"
include "calls/update/general.pxi"
include "calls/update/tally.pxi"
include "calls/update/one_hot.pxi"
include "calls/update/apply.pxi"
include "calls/update/elementwise.pxi"

include "calls/primitives.pxi"
include "calls/allocating.pxi"
include "calls/tensordot.pxi"

include "calls/einsum/workspace.pxi"
include "calls/einsum/executable.pxi"
include "calls/einsum/box.pxi"
include "calls/einsum/execution.pxi"
include "calls/einsum/side_by_side.pxi"
include "calls/einsum/recipes.pxi"
include "calls/einsum/cache.pxi"
include "calls/einsum/patterns.pxi"
include "calls/einsum/single_step.pxi"
include "calls/einsum/evaluate.pxi"
include "calls/einsum/einsum.pxi"
include "calls/einsum/expression.pxi"

include "calls/derivatives/adjoint.pxi"
include "calls/derivatives/pullbacks.pxi"
include "calls/derivatives/pushforwards.pxi"
include "calls/derivatives/split.pxi"

include "calls/blocks/plain.pxi"
include "calls/blocks/update.pxi"
include "calls/blocks/reading.pxi"
