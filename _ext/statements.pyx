"""Run the plans that `tensorops._statements` makes of a text.

A plan is a list of steps on a list of slots, which hold the given values, constants, and what the
steps make. It knows nothing of sizes, strides or addresses, so one plan serves them all.
"""

import numbers
import struct

import numpy as np

from tensorops._ext import calls

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.string cimport memcmp

from tensorops._ext.calls cimport (
    Value, array_of, is_constant, level_of, new_array, new_buffer, overlaps, private_copy,
)
from tensorops._ext.core cimport MAX_DIMS

cnp.import_array()

cdef str CALLER = "tensor"

include "statements/values.pxi"
include "statements/steps.pxi"
include "statements/sums.pxi"
include "statements/plans.pxi"
