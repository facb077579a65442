"""Many small products in one call."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorops._ext import calls
from tensorops._notation.network import bind
from tensorops._notation.subscripts import Subscripts, Term, read_subscripts
from tensorops._program import Labels

__all__ = ["einsum_blocks_"]

Targets = TypeVar("Targets", bound=Sequence[NDArray[Any]] | NDArray[Any])

_CALLER = "einsum_blocks_"
_known_labels = calls.CallCache()


def einsum_blocks_(
    Cs: Targets,
    subscripts: str | tuple[Sequence[Iterable[Hashable]], Iterable[Hashable]],
    As: Sequence[ArrayLike] | NDArray[Any],
    Bs: Sequence[ArrayLike] | NDArray[Any],
    table: Iterable[Sequence[int]] | NDArray[np.integer],
    *,
    alpha: ArrayLike = 1,
    beta: ArrayLike = 0,
    conj: Sequence[bool] | None = None,
) -> Targets:
    """Add many products of blocks in place: Cs[c] = β·Cs[c] + Σ α·einsum(subscripts, As[a], Bs[b]).

    The sum is over the rows of `table` that have that `c`, in the table's order.

    Parameters
    ----------
    Cs : sequence of ndarray
        The targets, of any shapes. They may overlap the inputs, which are read as they were
        before the call, but not one another.
    subscripts : str or (input_labels, output_labels)
        For two operands, as in `einsum_`.
    As, Bs : sequence of array_like
    table : sequence of (int, int, int), or an integer array of shape (n, 3)
        One row ``(c, a, b)`` for each product.
    alpha : scalar or array_like, default 1
        One factor for all rows, or one for each.
    beta : scalar, default 0
        It scales every array of `Cs` once, whether or not a row names it. If it is 0, they are
        not read.
    conj : (bool, bool), optional
        Whether to conjugate the blocks of `As`, and those of `Bs`.

    Returns
    -------
    sequence of ndarray
        `Cs` itself.

    Raises
    ------
    ValueError, TypeError
        Before anything is written, with the row or the block at fault.

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> As = [np.ones((1, 2)), np.ones((1, 3)), np.eye(2)]
    >>> Bs = [np.ones((2, 2)), np.ones((3, 2))]
    >>> Cs = [np.empty((1, 2)), np.empty((2, 2))]
    >>> table = [(0, 0, 0), (0, 1, 1), (1, 2, 0)]
    >>> [C.tolist() for C in to.einsum_blocks_(Cs, "ik,kj->ij", As, Bs, table)]
    [[[5.0, 5.0]], [[1.0, 1.0], [1.0, 1.0]]]
    """
    lists = [calls.read_blocks(name, x) for name, x in (("Cs", Cs), ("As", As), ("Bs", Bs))]
    rows = calls.read_table(table, tuple(map(len, lists)))
    read = read_subscripts(_CALLER, subscripts)
    if len(read.inputs) != 2:
        raise ValueError(
            f"{_CALLER}: the subscripts must be for 2 operands, not {len(read.inputs)}"
        )
    width = _even_out_ellipses((read.output, *read.inputs), lists, rows)
    if isinstance(alpha, list | tuple) and calls.level_of(alpha) is not None:
        alpha = np.array(alpha, like=next(x for x in alpha if isinstance(x, calls.Value)))  # type: ignore[call-overload]
    calls.update_blocks(lists[0], _labels(read, width), lists[1], lists[2], rows, alpha, beta, conj)
    return Cs


def _even_out_ellipses(terms: Sequence[Term], lists: Sequence[list[Any]], rows: Any) -> int:
    """Add axes of size 1 until `...` stands for as many in every named block. Returns how many."""
    spans = [
        (blocks, i, term.index(...), blocks[i].ndim - len(term) + 1)
        for column, (term, blocks) in enumerate(zip(terms, lists, strict=True))
        if ... in term
        for i in set(rows[:, column].tolist())
    ]
    width = max([0, *(span for *_, span in spans)])
    for blocks, i, start, span in spans:
        if 0 <= span < width:
            new_axes = tuple(range(start, start + width - span))
            blocks[i] = calls.view_of(
                blocks[i], np.expand_dims(calls.array_of(blocks[i]), new_axes)
            )
    return width


def _labels(subscripts: Subscripts, width: int) -> tuple[Labels, ...]:
    """Those of A, B and C."""
    if known := _known_labels.get((subscripts, width)):
        return known
    *inputs, output = [
        (2,) * (len(term) + (width - 1) * (... in term))
        for term in (*subscripts.inputs, subscripts.output)
    ]
    network = bind(_CALLER, subscripts, inputs, output, in_place=True)
    return _known_labels.put((subscripts, width), (*network.inputs, network.output), 2)
