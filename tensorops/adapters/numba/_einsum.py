"""`einsum_` for numba: subscripts and types are checked as it compiles, and shapes as it runs."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

import tensorops
from tensorops._notation.subscripts import read_subscripts
from tensorops.adapters.numba import _bridge
from tensorops.adapters.numba._bridge import OUT_OF_MEMORY, last_error, report_if_in_worker

Target = TypeVar("Target", bound=np.ndarray)


def einsum_(
    C: Target,
    subscripts: str,
    A: np.ndarray,
    B: np.ndarray | None = None,
    alpha: complex = 1,
    beta: complex = 0,
) -> Target:
    """C = β·C + α·(the Einstein sum of A and B), inside ``numba.njit`` and ``prange``.

    Parameters
    ----------
    C : ndarray
        The target. Every array is float32, float64, complex64 or complex128, with any strides.
    subscripts : str
        A literal with ``->`` and no ellipsis, which means what it does to `tensorops.einsum_`.
    A, B : ndarray
        The operands, which may overlap `C`. `B` may be left out.
    alpha, beta : scalar
        With β = 0, `C` is not read.

    Returns
    -------
    ndarray
        `C`.

    Raises
    ------
    ValueError
        If the shapes do not fit. numba does not carry exceptions out of a ``prange``: there it
        becomes a ``SystemError``, or is only printed.

    Examples
    --------
    >>> import numba
    >>> import numpy as np
    >>> from tensorops.adapters.numba import einsum_
    >>> @numba.njit
    ... def add_square(C, A):
    ...     return einsum_(C, "ik,kj->ij", A, A, beta=1)
    >>> add_square(np.eye(2), np.ones((2, 2)))
    array([[3., 2.],
           [2., 3.]])
    """
    operands = (A,) if B is None else (A, B)
    read_terms(subscripts, len(operands))
    tensorops.einsum_(C, subscripts, *operands, alpha=alpha, beta=beta)
    return C


def read_terms(subscripts: str, operands: int) -> list[list[int]]:
    """The labels of C and then of each operand, as numbers."""
    inputs, output = read_subscripts("einsum_", subscripts)
    if "->" not in subscripts or "..." in subscripts:
        raise ValueError(f"einsum_: for numba, {subscripts!r} must have '->' and no ellipsis")
    if len(inputs) != operands:
        raise ValueError(f"einsum_: {subscripts!r} is for {len(inputs)} operands, not {operands}")
    return [[ord(str(label)) for label in term] for term in (output, *inputs)]


def check_types(arrays: dict[str, Any], subscripts: Any, factors: dict[str, Any]) -> None:
    for name, array in arrays.items():
        if not isinstance(array, types.Array) or array.dtype not in _bridge.DTYPES:
            raise TypingError(
                f"einsum_: {name} must be an array of float32, float64, complex64 or complex128, "
                f"not {array}"
            )
    if not arrays["C"].mutable:
        raise TypingError("einsum_: C is read-only")
    if not isinstance(subscripts, types.StringLiteral):
        raise TypingError("einsum_: the subscripts must be a literal string")
    for name, factor in factors.items():
        if not isinstance(factor, int | types.Omitted | types.Number | types.Boolean):
            raise TypingError(f"einsum_: {name} must be a number, not {factor}")


@overload(einsum_, prefer_literal=True)
def compile_einsum(
    C: Any, subscripts: Any, A: Any, B: Any = None, alpha: Any = 1, beta: Any = 0
) -> Callable[..., Any]:
    """The arguments are numba's types, or the defaults of those that were left out."""
    arrays = {"C": C, "A": A}
    if not (B is None or isinstance(B, types.Omitted | types.NoneType)):
        arrays["B"] = B
    check_types(arrays, subscripts, {"alpha": alpha, "beta": beta})
    try:
        terms = read_terms(subscripts.literal_value, len(arrays) - 1)
    except ValueError as error:
        raise TypingError(str(error)) from None
    update, bad_rank = _bridge.updater(terms), rank_complaint(arrays, terms)
    has_bad_rank = bool(bad_rank)

    def run(C: Any, subscripts: Any, A: Any, B: Any = None, alpha: Any = 1, beta: Any = 0) -> Any:
        code = -1 if has_bad_rank else update(C, A, B, complex(alpha), complex(beta))
        if code:
            message = bad_rank if has_bad_rank else last_error()
            report_if_in_worker(message)
            if code == OUT_OF_MEMORY:
                raise MemoryError(message)
            raise ValueError(message)
        return C

    return run


def rank_complaint(arrays: dict[str, Any], terms: list[list[int]]) -> str:
    """A wrong rank is a bad shape, and so is raised with the others, when the call runs."""
    for (name, array), term in zip(arrays.items(), terms, strict=True):
        if array.ndim != len(term):
            return f"{name} has {array.ndim} axes, but needs {len(term)}"
    return ""
