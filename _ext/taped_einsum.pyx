"""The parts of a tracked einsum that run on every call."""

import numpy as np

from tensorops._ext.tape import Value, data_of

cimport numpy as cnp

from tensorops._ext.adjoint cimport is_one_hot
from tensorops._ext.arguments cimport Factor, as_input, read_factor
from tensorops._ext.call_cache cimport freeze, layout_key
from tensorops._ext.einsum cimport read_conj
from tensorops._ext.workspace cimport Workspace

cnp.import_array()

cdef object empty = np.empty


def read_call(str caller, subscripts, operands, out, dict options):
    """Returns the operands, α, β, the fields of a `Call`, and the key of the arrays' layouts.

    That key is None if an operand is one-hot.
    """
    cdef Factor a, b
    cdef Py_ssize_t i
    cdef list values = list(operands), arrays = []
    for i in range(len(values)):
        if isinstance(values[i], Value):
            arrays.append(data_of(values[i]))
        elif not is_one_hot(values[i]):
            values[i] = as_input(caller, f"operand {i}", values[i])
            arrays.append(values[i])
    alpha, beta = options.get("alpha", 1), options.get("beta", 0)
    read_factor(caller, "alpha", data_of(alpha), &a)
    read_factor(caller, "beta", data_of(beta), &b)
    if out is None and (isinstance(beta, Value) or b.re != 0 or b.im != 0):
        raise ValueError(f"{caller}: beta is {beta}, but there is no out for it to scale")
    conj, dtype, workspace = options.get("conj"), options.get("dtype"), options.get("workspace")
    if workspace is not None and not isinstance(workspace, Workspace):
        raise TypeError(f"{caller}: workspace must be a Workspace, not {type(workspace).__name__}")
    call = (
        caller,
        subscripts,
        freeze(options.get("optimize", "auto")),
        options.get("memory_limit"),
        None if conj is None else read_conj(caller, conj, len(values)),
        None if dtype is None else np.dtype(dtype),
        options.get("order", "C"),
        options.get("casting", "safe"),
        (<int>a.kind, 0 if out is None else <int>b.kind),
        a.re == 1 and a.im == 0 and not isinstance(alpha, Value),
    )
    layout = layout_key(arrays, data_of(out)) if len(arrays) == len(values) else None
    return values, alpha, 0 if out is None else beta, call, layout


def run_steps(tape, str caller, list steps, list values, out, alpha, beta):
    """Each step but the last adds its result to `values`. The last updates `out`."""
    cdef Py_ssize_t at, last = len(steps) - 1
    cdef tuple operands
    for at in range(last + 1):
        operands, labelling, shape, dtype = steps[at]
        A, B = values[operands[0]], values[operands[1]] if len(operands) == 2 else None
        if at == last:
            return tape.update(caller, labelling, out, A, B, alpha, beta)
        values.append(tape.update(caller, labelling, tape.adopt(empty(shape, dtype)), A, B, 1, 0))
        for i in operands:
            values[i] = None  # it now lives only if a pullback reads it
