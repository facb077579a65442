"""The functions of tensorops.h through ctypes, as the module outside/from_c has them."""

import contextlib
import ctypes
from ctypes import POINTER, byref, c_double, c_int, c_ssize_t, c_void_p

BAD_ARGUMENT, OUT_OF_MEMORY = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("ndim", c_int),
        ("shape", POINTER(c_ssize_t)),
        ("strides", POINTER(c_ssize_t)),
        ("labels", POINTER(c_int)),
        ("conj", c_int),
    )


def words(*values):
    return (c_ssize_t * len(values))(*values)


def tensor(array, names, conj=False, **changes):
    """A descriptor, or None for no array. Labels are integers or letters."""
    if array is None:
        return None
    labels = [ord(name) if isinstance(name, str) else name for name in names]
    fields = {
        "data": array.ctypes.data,
        "dtype": "fdFD".index(array.dtype.char),
        "ndim": array.ndim,
        "shape": words(*array.shape),
        "strides": None if array.flags.c_contiguous else words(*array.strides),
        "labels": (c_int * len(labels))(*labels),
        "conj": conj,
    }
    return Tensor(**fields | changes)


def factor(value):
    return None if value is None else (c_double * 2)(value.real, value.imag)


def pointers(*structures):
    return [None if structure is None else byref(structure) for structure in structures]


class Api:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.library.last_error.restype = ctypes.c_char_p

    def error(self):
        return self.library.last_error().decode()

    def update(self, C, A, B=None, alpha=1, beta=0):
        return self.library.update(*pointers(C, A, B), factor(alpha), factor(beta))

    def execute(self, plan, C, A, B=None, alpha=1, beta=0):
        """Only the descriptors' addresses are used."""
        addresses = [c_void_p(X and X.data) for X in (C, A, B)]
        return self.library.plan_execute(plan, *addresses, factor(alpha), factor(beta))

    @contextlib.contextmanager
    def plan(self, C, A, B=None):
        """The code and the plan, from descriptors that have no data and are spoilt afterwards."""
        copies = [X and Tensor.from_buffer_copy(X) for X in (C, A, B)]
        for copy in filter(None, copies):
            copy.data = None
        plan = c_void_p(1)
        code = self.library.plan_create(*pointers(plan, *copies))
        assert bool(code) != bool(plan)
        for copy in filter(None, copies):
            ctypes.memset(byref(copy), 0xFF, ctypes.sizeof(copy))
        try:
            yield code, plan
        finally:
            self.library.plan_destroy(plan)

    def planned_update(self, C, A, B=None, alpha=1, beta=0):
        with self.plan(C, A, B) as (code, plan):
            return code or self.execute(plan, C, A, B, alpha, beta)
