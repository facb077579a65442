"""Apply a matrix to some axes of an array, in place."""

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensorops._ext.calls import (
    Reversible,
    Value,
    array_of,
    as_operand,
    as_target,
    labelled_update,
    overlaps,
    private_copy,
)

Target = TypeVar("Target")

# How far UᴴU may be from the identity, in units of √d.
_ROUNDINGS = 64  # times eps
_LOOSEST = 0.002  # in half precision, that many roundings would be several per cent


def apply_(C: Target, U: Any, axes: int | Sequence[int], *, unitary: bool = False) -> Target:
    """Overwrite `C` with `U` applied to some of its axes, as a gate is to a state.

    Parameters
    ----------
    C : ndarray
    U : array_like
        d × d, where d is the product of the axes' extents and the first axis varies slowest; or
        with those extents twice, outputs first.
    axes : int or sequence of int
    unitary : bool
        Whether a tape should undo the call with Uᴴ instead of keeping a copy of `C`. A `U` that
        is not unitary to rounding is then a `ValueError`.

    Returns
    -------
    C

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> state = np.array([[1.0, 0.0], [0.0, 0.0]])
    >>> to.apply_(state, [[0, 1], [1, 0]], 1, unitary=True)
    array([[0., 1.],
           [0., 0.]])
    """
    target, gate = as_target("apply_", "C", C), as_operand("apply_", "U", U)
    places = _read_axes(axes, target.ndim)
    extents = tuple([target.shape[axis] for axis in places])
    side = math.prod(extents)
    if gate.shape not in ((side, side), extents * 2):
        raise ValueError(
            f"apply_: U has shape {gate.shape}, but axes of extents {extents} need "
            f"{(side, side)} or {extents * 2}"
        )
    reversible = None
    if unitary:
        _check_unitary(array_of(gate if isinstance(gate, Value) else np.asarray(gate)), side)
        gate = private_copy(gate) if overlaps(gate, target) else gate
        reversible = Reversible(functools.partial(_undo, places))
    _apply(target, gate.reshape(extents * 2), places, False, reversible)
    return C


def _read_axes(axes: Any, ndim: int) -> tuple[int, ...]:
    try:
        return normalize_axis_tuple(axes, ndim, "axes")
    except TypeError:
        raise TypeError(f"apply_: axes must be an integer or integers, not {axes!r}") from None
    except ValueError as error:
        raise ValueError(f"apply_: {error}") from None


def _check_unitary(gate: np.ndarray, side: int) -> None:
    eps = np.finfo(gate.dtype if gate.dtype.kind in "fc" else float).eps
    matrix = gate.reshape(side, side).astype(complex)
    with np.errstate(all="ignore"):
        error = np.abs(matrix.conj().T @ matrix - np.eye(side)).max(initial=0)
    if not error <= min(_ROUNDINGS * max(eps, np.finfo(float).eps), _LOOSEST) * math.sqrt(side):
        raise ValueError(
            f"apply_: U is not unitary to rounding: UᴴU is {error:.1e} from the identity. Correct "
            "it, or leave out unitary=True"
        )


def _apply(
    state: Any, gate: Any, places: tuple[int, ...], adjoint: bool, reversible: Reversible | None
) -> None:
    new, summed = list(range(state.ndim)), list(range(state.ndim, state.ndim + len(places)))
    old = new.copy()
    for axis, label in zip(places, summed, strict=True):
        old[axis] = label
    labels = (*summed, *places) if adjoint else (*places, *summed)
    labelled_update(
        "apply_", state, new, gate, labels, state, old, conj_a=adjoint, reversible=reversible
    )


def _undo(places: tuple[int, ...], state: Any, gate: Any) -> None:
    if isinstance(gate, Value):
        # An outer transform also moves U off the unitary matrices, where Uᴴ is not its inverse.
        side = math.isqrt(array_of(gate).size)
        inverse = np.linalg.inv(np.reshape(gate, (side, side)))  # type: ignore[call-overload]
        _apply(state, inverse.reshape(array_of(gate).shape), places, False, None)
    else:
        _apply(state, gate, places, True, None)
