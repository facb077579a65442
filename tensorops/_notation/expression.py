"""Keep an einsum's plan, and the memory for its intermediates, between calls."""

import operator
from typing import Any

import numpy as np

from tensorops._ext.calls import Arenas, Entry, PlannedEinsum
from tensorops._notation.calls import Call
from tensorops._notation.explain import describe
from tensorops._notation.network import bind
from tensorops._notation.paths import Limit, MemoryLimit, Optimize, find_path
from tensorops._notation.subscripts import Subscripts, read_call
from tensorops._program import Shape

_CALLER = "einsum_expression"


class Workspace(Arenas):
    """Keeps the intermediates of einsums between calls. Results never live in it.

    Pass it as ``workspace=`` to `einsum`, `einsum_` or an `Expression`. It grows to fit the largest
    call. Threads may share it: calls that overlap in time get separate memory.

    Attributes
    ----------
    nbytes : int
        The bytes kept for later calls. `clear` frees them.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A, workspace = np.eye(8), to.Workspace()
    >>> _ = to.einsum("ij,jk,kl->il", A, A, A, workspace=workspace)
    >>> workspace.nbytes
    512
    """

    __slots__ = ("__weakref__",)

    def __init__(self) -> None:
        pass

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()

    def __repr__(self) -> str:
        return f"<Workspace of {self.nbytes} bytes>"


class Expression(PlannedEinsum):
    """An einsum that is planned for fixed shapes. `einsum_expression` makes one.

    ``expr(*operands, out=None, alpha=1, beta=0, conj=None, workspace=None)`` gives
    β·out + α·(the Einstein sum), in `out` or else in a new C-ordered array. The intermediates stay
    in the expression between calls, or in `workspace`, which many expressions may share.

    Many threads may call it at once. A pickle holds its path, so loading one searches for none.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> expr = to.einsum_expression("ij,j->i", (2, 2), (2,))
    >>> isinstance(expr, to.Expression)
    True
    >>> expr(np.eye(2), np.array([1.0, 2.0]), out=np.ones(2), beta=10)
    array([11., 12.])
    """

    __slots__ = ("__weakref__",)

    def explain(self, *operands: Any, out: Any = None) -> str:
        """Describe how a call would run, as `tensorops.explain` does.

        Parameters
        ----------
        *operands : array_like, optional
            For their strides and dtypes. By default they are C-ordered float64 arrays.
        out : ndarray, optional
            As in a call. It is not written.

        Returns
        -------
        str

        Examples
        --------
        >>> import tensorops as to
        >>> expr = to.einsum_expression("ij,jk,k->i", (10, 20), (20, 30), (30,))
        >>> expr.explain().splitlines()[1]
        'path: [(1, 2), (0, 1)]'
        """
        given = operands or tuple(np.broadcast_to(0.0, shape) for shape in self._shapes)
        plan = self._subscripts, self._path, self._memory_limit
        call = Call(Entry(_CALLER), *plan, order="C", casting="same_kind", may_view=False)
        return describe(call, self._checked(given), out, as_dense=not operands)

    def __reduce__(self) -> tuple[Any, ...]:
        labels, limit = self._subscripts, self._memory_limit
        stored = tuple(labels) if isinstance(labels, Subscripts) else labels
        elements, axes = limit if isinstance(limit, Limit) else (limit, ())
        return Expression, (stored, self._shapes, self._path, elements), axes or None

    def __setstate__(self, axes: tuple[tuple[int, int], ...]) -> None:
        self._memory_limit = Limit(self._memory_limit, axes)

    def __repr__(self) -> str:
        return f"<einsum_expression {self._subscripts!r} for shapes {list(self._shapes)}>"


def einsum_expression(
    subscripts: Any, *shapes: Any, optimize: Optimize = "auto", memory_limit: MemoryLimit = None
) -> Expression:
    """Plan an einsum once, for operands of these shapes.

    Parameters
    ----------
    subscripts : str
        As for `einsum`. In the interleaved form, shapes take the places of the operands.
    *shapes : tuple of int
        One for each operand. Calls must match them exactly; strides and dtypes may vary.
    optimize, memory_limit : optional
        As for `einsum`. The search for a path runs now, and never again.

    Returns
    -------
    Expression

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> A = np.array([[1.0, 1.0], [0.0, 1.0]])
    >>> cube = to.einsum_expression("ij,jk,kl->il", A.shape, A.shape, A.shape)
    >>> cube(A, A, A)
    array([[1., 3.],
           [0., 1.]])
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
