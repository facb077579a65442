"""A user's program. `test_types.py` checks it with `mypy --strict`, which also reports an
ignored error that does not occur."""

from typing import Any, TypeAlias, assert_type

import numpy as np
from numpy.typing import NDArray

import tensorops as to

Array: TypeAlias = NDArray[Any]
Doubles: TypeAlias = NDArray[np.float64]
Scalar: TypeAlias = np.number[Any]
P = ((0,), (1,))


def in_place(C: Doubles, A: NDArray[np.float32]) -> None:
    assert_type(to.tensoradd_(C, A, (1, 0)), Doubles)
    assert_type(to.tensorcopy_(C, [[1, 2]], range(2), alpha=2j), Doubles)
    assert_type(to.tensortrace_(C, A, (), P), Doubles)
    assert_type(to.tensorcontract_(C, A, P, False, A, P, True, (0, 1), backend="blas"), Doubles)
    assert_type(to.tensorproduct_(C, A, P, False, A, P, True, (0, 1)), Doubles)
    assert_type(to.einsum_(C, "ij->ji", A), Doubles)
    assert_type(to.einsum("ij->ji", A, out=C), Doubles)
    assert_type(to.einsum_expression("ij->ji", (2, 2))(A, out=C), Doubles)
    assert_type(to.ncon([A], [[-2, -1]], out=C), Doubles)
    assert_type(to.apply_(C, A, 0), Doubles)


def allocating(A: Doubles, B: Array) -> None:
    assert_type(to.tensorcopy(A, (1, 0)), Array)
    assert_type(to.tensoradd(A, (0, 1), False, B, (1, 0), False), Array)
    assert_type(to.tensorcontract(A, P, False, B, P, False, (0, 1)), Array)
    assert_type(to.tensorproduct(A, P, False, B, P, False, (0, 1)), Array)
    assert_type(to.tensorscalar(to.tensortrace(A, (), P)), Scalar)
    assert_type(to.tensordot(A, B, 1), Array)
    assert_type(to.transpose(A), Array)
    assert_type(to.einsum("ij,jk", A, B), Array)
    assert_type(to.einsum_expression("ij,jk", (2, 2), (2, 2))(A, B), Array)
    assert_type(to.einsum_vjp("ij,jk", A, B)[0], Array)
    assert_type(to.tensor("T[i,j] := A[j,i]", A=A), Array)


def planning(A: Doubles) -> None:
    expr = to.einsum_expression("ij,jk", (2, 2), (2, 2), optimize=[(0, 1)], memory_limit=1e6)
    assert_type(expr, to.Expression)
    assert_type(expr(A, A, workspace=to.Workspace()), Array)
    assert_type(expr.explain(), str)
    assert_type(to.explain("ij,jk", A, A, optimize=("greedy", 4), memory_limit="max_input"), str)
    assert_type(to.einsum("ij,jk", A, A, optimize=np.einsum_path("ij,jk", A, A)[0]), Array)
    assert_type(to.ncon([A, A], [[-1, 1], [1, -2]], optimize=True), Array)


def derivatives(C: Doubles, A: Doubles) -> None:
    assert_type(to.tensoradd_pushforward_(C, A, C, A, (0, 1), False, 1, 1), Doubles)
    unary = to.tensoradd_pullback_(C, A, C, A, (0, 1), False, 1, 1)
    assert_type(unary, tuple[Array, Array | None, Scalar | None, Scalar | None])
    pullback = to.tensorcontract_vjp_(C, A, P, False, A, P, False, (0, 1))
    assert_type(pullback(C, A, A)[2], Array | None)
    assert_type(pullback.cached, frozenset[str])


def tracked(x: to.Tracked, A: Doubles) -> Array:
    assert_type(to.tensoradd_(x, A, (1, 0), alpha=x[0, 0]), to.Tracked)
    assert_type(to.einsum("ij,jk", A, x, out=x), to.Tracked)
    return to.tensordot(2 * x, to.einsum("ij,jk", x, A))


def mistakes(A: Doubles) -> None:
    to.tensorcopy(A, (1.0, 0.0))  # type: ignore[arg-type]
    to.tensorcontract(A, P, False, A, P, False, (0, 1), backend="gpu")  # type: ignore[arg-type]
    to.einsum("ij->ji", A).no_such_method()  # type: ignore[attr-defined]
    to.einsum("ij->ji", A, optimize=1.5)  # type: ignore[call-overload]
    to.no_such_function()  # type: ignore[attr-defined]
