"""What the rules for matrices share. Each function takes stacks, plain or tracked."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import Rule
from tensorops._ext.calls import accumulate, array_of, as_result, level_of, new_buffer
from tensorops._ext.tape import apply_rule


class MatrixRule(Rule):
    """A rule whose derivatives are formed whole, and then added to their targets."""

    saved: tuple[int, ...]  # the positions in `values` that `pullback` reads

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        """The gradient of the one input."""
        raise NotImplementedError

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        """The tangent of each output."""
        raise NotImplementedError

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return self.saved

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        if targets[0].size:
            gradient = where_used(self.pullback(cotangents, values), cotangents)
            accumulate(self.name, targets[0], gradient)

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        if tangents[0].size:
            for target, term in zip(targets, self.pushforward(tangents[0], values), strict=True):
                if target is not None:
                    accumulate(self.name, target, term)


def where_used(gradient: Any, cotangents: Sequence[Any]) -> Any:
    """A matrix of a stack that nothing uses gets 0, even if its derivative is infinite or NaN."""
    is_finite = np.isfinite(array_of(gradient))
    if is_finite.all():
        return gradient
    stack = gradient.shape[:-2]
    masks = [array_of(g).reshape(*stack, -1).any(axis=-1) for g in cotangents if g is not None]
    return np.where(np.logical_or.reduce(masks)[..., None, None] | is_finite, gradient, 0)


def track(rule: Rule, inputs: Sequence[Any], *results: Any) -> list[Any]:
    """New arrays or scalars that were computed from `inputs`, as tracked as those are."""
    level = level_of(inputs)
    outputs = [new_buffer(level, np.asarray(result)) for result in results]
    apply_rule(rule, inputs, outputs)
    return [as_result(output) for output in outputs]


def is_final(*operands: Any) -> bool:
    """Whether what is computed from these will not be differentiated again."""
    return level_of(operands) is None


def used_columns(cotangents: Sequence[Any], values: Sequence[Any]) -> slice | np.ndarray:
    """An index that leaves out the columns which are zero in every cotangent, if that is safe.

    A zero may have a derivative, so nothing is left out while another transform is running.
    """
    if not is_final(*cotangents, *values):
        return slice(None)
    masks = [g.any(axis=tuple(range(g.ndim - 1))) for g in cotangents if g is not None]
    used = np.flatnonzero(np.logical_or.reduce(masks))
    if used.size and used[-1] - used[0] < used.size:
        return slice(used[0], used[-1] + 1)
    return used


def adjoint(a: Any) -> Any:
    return a.mT.conj()


def diagonal(a: Any) -> Any:
    return np.diagonal(a, axis1=-2, axis2=-1)


def as_row(x: Any) -> Any:
    """A stack of vectors as one of rows, which scale the columns of matrices."""
    return x[..., None, :]


def lower_half(a: Any) -> Any:
    """The lower triangle, with half of the diagonal."""
    half = np.tril(a)
    np.einsum("...ii->...i", half)[...] *= 0.5
    return half


def half_of(a: Any, upper: bool) -> Any:
    """This plus its adjoint is the Hermitian matrix that LAPACK sees when it reads one triangle."""
    return lower_half(a.mT).mT if upper else lower_half(a)


def onto_triangle(g: Any, upper: bool) -> Any:
    """The cotangent of the triangle that is read, from that of the Hermitian matrix."""
    return half_of(g + adjoint(g), upper)


def solve_triangular(a: Any, b: Any, upper: bool) -> Any:
    """a⁻¹·b. The LU of an upper triangle swaps no rows, so a lower one is turned into that."""
    if upper:
        return np.linalg.solve(a, b)
    return np.linalg.solve(a[..., ::-1, ::-1], b[..., ::-1, :])[..., ::-1, :]


def largest(a: Any, axis: int | tuple[int, ...] = (-2, -1)) -> np.ndarray:
    """The largest magnitude, as a constant with the axes kept. Unlike a norm, it stays in range."""
    return np.abs(array_of(a)).max(axis=axis, keepdims=True, initial=0)


def rounding(dtype: np.dtype) -> float:
    """The relative size of a decomposition's rounding errors: 90 ulps, or 7 in single precision."""
    return float(np.finfo(dtype).eps) ** (7 / 8)


def is_significant(part: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Where `part` is too large to be the rounding error of a long calculation at that scale."""
    return np.abs(part) > np.finfo(part.dtype).eps ** 0.5 * scale


def warn(name: str, message: str) -> None:
    warnings.warn(f"{name}: {message}", RuntimeWarning, stacklevel=2)
