"""Determinants. That of a singular matrix has derivatives of every order too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.linalg.matrices import (
    MatrixRule,
    adjoint,
    as_row,
    diagonal,
    track,
    warn,
)
from tensorops._ext.calls import Value, array_of


def _per_matrix(x: Any) -> Any:
    return x[..., None, None]


def _trace_of_product(a: Any, b: Any) -> Any:
    return (a * b.mT).sum(axis=(-2, -1))


class _Determinant(MatrixRule):
    """d det = tr(adjugate·da)."""

    name, saved = "det", (0,)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        return [_trace_of_product(_adjugate(values[0]), tangent)]

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        return _per_matrix(cotangents[0]) * adjoint(_adjugate(values[0]))


def _adjugate(a: Any) -> Any:
    """det(a)·a⁻¹, and its limit where `a` is singular."""
    if isinstance(a, Value):
        return _adjugate_by_blocks(a)
    a = a.astype(np.promote_types(a.dtype, float), copy=False)
    with np.errstate(all="ignore"):
        sign, logarithm = np.linalg.slogdet(a)
        # The determinant may be out of range where the adjugate is not, but its root is in range.
        root = _per_matrix(np.exp(logarithm / 2))
        adjugate = _inverse_or_identity(a, sign == 0) * root * (root * _per_matrix(sign))
    failed = (sign == 0) | ~np.isfinite(adjugate).all(axis=(-2, -1))
    if failed.any():
        adjugate[failed] = _adjugate_by_blocks(a[failed])
    return adjugate


def _inverse_or_identity(a: Any, is_singular: Any) -> Any:
    if is_singular.any():
        a = np.where(_per_matrix(is_singular), np.eye(a.shape[-1], dtype=a.dtype), a)
    return np.linalg.inv(a)


def _adjugate_by_blocks(a: Any) -> Any:
    """A formula that is stable at any rank, and so are the derivatives that will be taken of it.

    In the basis of its singular vectors, held constant, `a` is split into a head, which is
    inverted, and a tail, in which the result is a polynomial. The tail has the smallest singular
    value, and one more for each derivative. If the head is singular too, they all vanish.
    """
    data, size = array_of(a), a.shape[-1]
    origin = np.where(np.isfinite(data), data, 0)  # a NaN reaches the result through `a`
    u, s, vh = np.linalg.svd(origin)
    uh, v = adjoint(u), adjoint(vh)
    cut = max(size - 1 - _depth(a), 0)
    is_lost = (s == 0) & (np.arange(size) < cut)
    b = uh @ (a - origin) @ v + np.eye(size, dtype=s.dtype) * as_row(s + is_lost)
    factor = np.linalg.det(u @ vh) * ~is_lost.any(axis=-1)
    if not cut:
        return _per_matrix(factor) * (v @ _small_adjugate(b) @ uh)
    head, inverse = b[..., :cut, :cut], np.linalg.inv(b[..., :cut, :cut])
    above, beside = inverse @ b[..., :cut, cut:], b[..., cut:, :cut] @ inverse
    tail = b[..., cut:, cut:] - b[..., cut:, :cut] @ above
    of_tail = _small_adjugate(tail)
    determinant = _per_matrix(_trace_of_product(of_tail, tail)) / (size - cut)
    columns, rows = (
        v[..., cut:] - v[..., :cut] @ above,
        uh[..., cut:, :] - beside @ uh[..., :cut, :],
    )
    rest = v[..., :cut] @ (determinant * inverse) @ uh[..., :cut, :] + columns @ of_tail @ rows
    return _per_matrix(factor * np.linalg.det(head)) * rest


def _small_adjugate(a: Any) -> Any:
    """By the recurrence of Faddeev and LeVerrier, which divides by no element."""
    size = a.shape[-1]
    adjugate = identity = np.eye(size, dtype=a.dtype)
    for k in range(1, size):
        product = a @ adjugate
        adjugate = _per_matrix(diagonal(product).sum(axis=-1)) / k * identity - product
    return adjugate


def _depth(a: Any) -> int:
    """How many times at most a function of `a` will be differentiated."""
    return 1 + _depth(a._primal) if isinstance(a, Value) else 0


class _LogDeterminant(MatrixRule):
    """tr(a⁻¹·da) is the change in log det. Its imaginary part turns the sign of a complex one."""

    name, saved = "slogdet", (0, 1)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        a, sign, _ = values
        is_moved = array_of(tangent).any(axis=(-2, -1))
        change = _trace_of_product(self._inverse(a, sign, is_moved), tangent)
        return sign * change.imag * 1j, change.real

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        (of_sign, of_logarithm), (a, sign, _) = cotangents, values
        weight = 0 if of_logarithm is None else of_logarithm
        if of_sign is not None:
            weight = weight + (sign.conj() * of_sign).imag * 1j
        return _per_matrix(weight) * adjoint(self._inverse(a, sign, array_of(weight) != 0))

    def _inverse(self, a: Any, sign: Any, is_used: Any) -> Any:
        """A singular matrix in a stack spoils only its own derivative, and only if it is used."""
        is_singular = array_of(sign) == 0
        inverse = _inverse_or_identity(a, is_singular)
        if not (is_singular & is_used).any():
            return inverse
        warn(
            self.name, "the logarithm of a singular matrix's determinant has no derivative. Use det"
        )
        return inverse * _per_matrix(np.where(is_singular & is_used, np.nan, 1))


_DETERMINANT, _LOG_DETERMINANT = _Determinant(), _LogDeterminant()


@implements(np.linalg.det)
def det(a: Value) -> Any:
    return track(_DETERMINANT, [a], np.linalg.det(a._array))[0]


@implements(np.linalg.slogdet)
def slogdet(a: Value) -> Any:
    result = np.linalg.slogdet(a._array)
    return type(result)(*track(_LOG_DETERMINANT, [a], *result))
