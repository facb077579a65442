"""The matrix exponential."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike, NDArray

from tensorops._autodiff.registry import Rule
from tensorops._autodiff.rules.linalg.matrices import MatrixRule, adjoint, largest, track
from tensorops._ext.calls import Value, accumulate, array_of, as_input

if TYPE_CHECKING:
    from tensorops._autodiff.tracked import Tracked


@overload
def expm(A: "Tracked") -> "Tracked": ...  # type: ignore[overload-overlap]
@overload
def expm(A: ArrayLike) -> NDArray[np.inexact[Any]]: ...
def expm(A: Any) -> Any:
    """The matrix exponential, with derivatives of every order.

    SciPy computes the value. The derivatives need no eigenbasis, so they hold for defective
    matrices and for equal eigenvalues.

    Parameters
    ----------
    A : array_like or Tracked, shape (..., n, n)
        A square matrix, or a stack of them, real or complex.

    Returns
    -------
    ndarray or Tracked, shape (..., n, n)
        A new array, of the dtype of `A`. Integers give float64, and float16 gives float32.

    Raises
    ------
    ValueError
        If `A` is not square.
    TypeError
        If `A` is not of numbers, or has more than double precision.

    Examples
    --------
    >>> import numpy as np
    >>> from tensorops import expm, grad
    >>> A = np.array([[0.0, 1.0], [0.0, 0.0]])
    >>> expm(A)
    array([[1., 1.],
           [0., 1.]])
    >>> grad(lambda A: expm(A)[0, 1])(A).round(4)
    array([[0.5   , 1.    ],
           [0.1667, 0.5   ]])
    """
    A = A if isinstance(A, Value) else as_input("expm", "A", A)
    data = array_of(A)
    if data.ndim < 2 or data.shape[-2] != data.shape[-1]:
        raise ValueError(f"expm: A must be a square matrix or a stack of them, not {data.shape}")
    if not np.can_cast(data.dtype, complex):
        raise TypeError(f"expm: A has dtype {data.dtype}. Use .astype(float) or .astype(complex)")
    dtype = np.promote_types(data.dtype, np.float32) if data.dtype.kind in "fc" else np.dtype(float)
    data = data.astype(dtype, order="C")
    return track(_EXPONENTIAL, [A], scipy.linalg.expm(data) if data.size else data)[0]


class _Exponential(MatrixRule):
    name, saved = "expm", (0,)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        return [_frechet(values[0], tangent)]

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        return _frechet(adjoint(values[0]), cotangents[0])


def _frechet(a: Any, e: Any) -> Any:
    """The derivative of expm at `a` along `e`.

    It is the top right block of expm [[a, e], [0, a]], but is not computed so: SciPy's expm loses
    digits on a triangular matrix with nearly equal neighbours on its diagonal.
    """
    # With `e` of the order of 1, the next derivative's block matrix is scaled as `a` would be.
    unit = np.ldexp(np.finfo(e.dtype).dtype.type(0.5), np.frexp(largest(e))[1])
    e = e / unit
    dtype = np.result_type(a.dtype, e.dtype, float)
    at, along = array_of(a).astype(dtype), array_of(e).astype(dtype)
    result = np.full(at.shape, np.nan, dtype)
    for i in np.ndindex(at.shape[:-2]):
        if not along[i].any():
            result[i] = 0
        elif np.isfinite(at[i]).all():
            result[i] = scipy.linalg.expm_frechet(
                at[i], along[i], compute_expm=False, check_finite=False
            )
    return track(_FRECHET, [a, e], result)[0] * unit


def _doubled(a: Any, e: Any) -> Any:
    return np.block([[a, e], [np.zeros(a.shape, a.dtype), a]])


class _Frechet(Rule):
    """The derivatives of `_frechet` are those of expm at its block matrix."""

    name = "expm"

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return (0, 1) if active[0] else (0,)

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (g,), (of_a, of_e), (a, e, _) = cotangents, targets, values
        if of_a is not None:
            accumulate(self.name, of_a, _second_frechet(adjoint(a), adjoint(e), g))
        if of_e is not None:
            accumulate(self.name, of_e, _frechet(adjoint(a), g))

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (da, de), (a, e, _) = tangents, values
        if da is not None:
            accumulate(self.name, targets[0], _second_frechet(a, e, da))
        if de is not None:
            accumulate(self.name, targets[0], _frechet(a, de))


def _second_frechet(a: Any, e: Any, f: Any) -> Any:
    """The second derivative of expm at `a`, along `e` and `f`."""
    size = a.shape[-1]
    return _frechet(_doubled(a, e), _doubled(f, np.zeros(f.shape, f.dtype)))[..., :size, size:]


_EXPONENTIAL, _FRECHET = _Exponential(), _Frechet()
