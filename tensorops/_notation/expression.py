"""Keep an einsum's plan, and the memory for its intermediates, between calls."""

import operator
from typing import Any

from tensorops._ext.calls import Arenas, PlannedEinsum
from tensorops._notation.network import bind
from tensorops._notation.paths import find_path
from tensorops._notation.subscripts import Subscripts, read_call
from tensorops._program import Shape

_CALLER = "einsum_expression"


class Workspace(Arenas):
    """Keeps the intermediates of `einsum` and `einsum_` between calls. Results never live in it.

    It grows to fit the largest call. Calls that overlap in time get separate memory.
    """

    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def __repr__(self) -> str:
        return f"<Workspace of {self.nbytes} bytes>"


class Expression(PlannedEinsum):
    """What `einsum_expression` returns. Many threads may call it at once."""

    __slots__ = ("__weakref__",)

    def __reduce__(self) -> tuple[Any, ...]:
        labels = self._subscripts
        stored = tuple(labels) if isinstance(labels, Subscripts) else labels
        return Expression, (stored, self._shapes, self._path, self._memory_limit)

    def __repr__(self) -> str:
        return f"<einsum_expression {self._subscripts!r} for shapes {list(self._shapes)}>"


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
