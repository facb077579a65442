"""Products, which run on the engine."""

from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._ext.calls import as_operand, as_result, labelled_update, level_of, new_buffer
from tensorops._notation.products import matmul

implements(np.matmul)(matmul)


@implements(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    a, b = as_operand("vdot", "a", a), as_operand("vdot", "b", b)
    if a.size != b.size:
        raise ValueError(f"vdot: the operands have {a.size} and {b.size} elements")
    if a.shape != b.shape:
        a, b = a.reshape(-1), b.reshape(-1)
    result = new_buffer(level_of((a, b)), np.empty((), np.result_type(a.dtype, b.dtype)))
    axes = range(a.ndim)
    return as_result(labelled_update("vdot", result, (), a, axes, b, axes, conj_a=True))
