"""Linear systems and inverses."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tensorops._autodiff.registry import Rule, implements
from tensorops._autodiff.rules.linalg.matrices import MatrixRule, adjoint, track, where_used
from tensorops._ext.calls import Value, accumulate, array_of, as_input


class _Solve(Rule):
    """a·dx = db − da·x. Stacks broadcast, and `accumulate` sums their gradients."""

    name = "solve"

    def __init__(self, is_vector: bool) -> None:
        self.is_vector = is_vector

    def _matrix(self, x: Any) -> Any:
        return x[..., None] if self.is_vector else x

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return (0, 2) if active[0] else (0,)

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (of_a, of_b), (a, _, x) = targets, values
        gx = self._matrix(cotangents[0])
        gb = where_used(np.linalg.solve(adjoint(a), gx), [gx])
        if of_a is not None:
            accumulate(self.name, of_a, where_used(-gb @ adjoint(self._matrix(x)), [gx]))
        if of_b is not None:
            accumulate(self.name, self._matrix(of_b), gb)

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        (da, db), (a, _, x) = tangents, values
        residual = 0 if db is None else self._matrix(db)
        if da is not None:
            residual = residual - da @ self._matrix(x)
        accumulate(self.name, self._matrix(targets[0]), np.linalg.solve(a, residual))


class _Inverse(MatrixRule):
    name, saved = "inv", (1,)

    def pushforward(self, tangent: Any, values: list[Any]) -> Sequence[Any]:
        return [-(values[1] @ tangent @ values[1])]

    def pullback(self, cotangents: list[Any], values: list[Any]) -> Any:
        inverse = adjoint(values[1])
        return -(inverse @ cotangents[0] @ inverse)


_INVERSE = _Inverse()


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a = a if isinstance(a, Value) else as_input("solve", "a", a)
    b = b if isinstance(b, Value) else as_input("solve", "b", b)
    return track(_Solve(b.ndim == 1), [a, b], np.linalg.solve(array_of(a), array_of(b)))[0]


@implements(np.linalg.inv)
def inv(a: Value) -> Any:
    return track(_INVERSE, [a], np.linalg.inv(a._array))[0]
