"""Plan an einsum from shapes alone."""

import operator
from typing import Any

from tensorops._ext.expression import Expression
from tensorops._notation.network import Shape, bind
from tensorops._notation.paths import find_path
from tensorops._notation.subscripts import read_call

_CALLER = "einsum_expression"


def einsum_expression(
    subscripts: Any, *shapes: Any, optimize: Any = "auto", memory_limit: Any = None
) -> Expression:
    """Plan an einsum once, for operands of these shapes.

    Call the result as `expr(*operands, out=None, alpha=1, beta=0, conj=None)`. It keeps its
    intermediates between calls, and many threads may call it at once.
    """
    labels, given = read_call(_CALLER, subscripts, shapes)
    checked = tuple(_read_shape(i, shape) for i, shape in enumerate(given))
    path, limit = find_path(_CALLER, bind(_CALLER, labels, checked), optimize, memory_limit)
    return Expression(subscripts if isinstance(subscripts, str) else labels, checked, path, limit)


def _read_shape(i: int, shape: Any) -> Shape:
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise TypeError(
            f"{_CALLER}: shape {i} must be a sequence of integers, such as x.shape, not {shape!r}"
        ) from None
    if any(size < 0 for size in sizes):
        raise ValueError(f"{_CALLER}: shape {i} has a negative size: {sizes}")
    return sizes
