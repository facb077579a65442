"""Statements under every transform, and in a profile."""

import numpy as np
import pytest
from random_statements import RandomStatement

from tensorops import Duplicated, autodiff, checkpoint, grad, jvp, profile, tensor, vjp

M = np.array([[1.0, 2.0], [3.0, 4.0]])


class Problem:
    """A random statement as a function of its values, with a point and two directions."""

    def __init__(self, seed, dtype):
        self.case = case = RandomStatement(seed, dtype, aliases=False, smallest=1)
        self.point = {name: np.array(x, dtype) for name, x in case.values.items()}
        self.u, self.v = (
            {name: case.numbers(x.shape) for name, x in self.point.items()} for _ in range(2)
        )
        self.weights = case.numbers(case.target.shape)

    def statement(self, values):
        return tensor(self.case.text, **values)

    def loss(self, values):
        return np.vdot(self.weights, self.statement(values)).real

    def moved(self, s=0.0, t=0.0):
        return {k: np.array(x + s * self.u[k] + t * self.v[k]) for k, x in self.point.items()}

    def reference(self, s, t=0.0):
        return np.vdot(self.weights, self.case.expected(self.moved(s, t))).real

    def slope(self, t=0.0, step=1e-4):
        return (self.reference(step, t) - self.reference(-step, t)) / (2 * step)

    def along_u(self, gradient):
        return sum(np.vdot(self.u[name], gradient[name]).real for name in self.u)


def by_shadows(p):
    shadows = {name: np.zeros_like(x) for name, x in p.point.items()}
    autodiff(p.loss, {name: Duplicated(x, shadows[name]) for name, x in p.moved().items()})
    return p.along_u(shadows)


SLOPES = {
    "grad": lambda p: p.along_u(grad(p.loss)(p.moved())),
    "vjp": lambda p: p.along_u(vjp(p.statement, p.moved())[1](p.weights)[0]),
    "jvp": lambda p: jvp(p.loss, (p.moved(),), (p.u,))[1],
    "checkpoint": lambda p: p.along_u(grad(checkpoint(p.loss))(p.moved())),
    "autodiff": by_shadows,
}
CURVATURES = {
    "jvp of grad": lambda p: p.along_u(jvp(grad(p.loss), (p.moved(),), (p.v,))[1]),
    "grad of grad": lambda p: p.along_u(
        grad(lambda x: sum(np.vdot(p.v[k], g).real for k, g in grad(p.loss)(x).items()))(p.moved())
    ),
    "grad of jvp": lambda p: p.along_u(grad(lambda x: jvp(p.loss, (x,), (p.v,))[1])(p.moved())),
}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("way", SLOPES)
def test_first_derivatives_agree_with_differences(way, dtype):
    for seed in range(25):
        p = Problem([seed, len(way)], dtype)
        assert SLOPES[way](p) == pytest.approx(p.slope(), rel=1e-4, abs=1e-5), p.case.text


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("way", CURVATURES)
def test_second_derivatives_agree_with_differences(way, dtype):
    for seed in range(15):
        p = Problem([seed, len(way)], dtype)
        expected = (p.slope(1e-4) - p.slope(-1e-4)) / 2e-4
        assert CURVATURES[way](p) == pytest.approx(expected, rel=1e-3, abs=1e-4), p.case.text


def test_a_tracked_target_is_read_before_it_is_written():
    def first(x):
        tensor("x[i] = S[i,j]*x[j]*x[i] + 10*x[i]", x=x, S=1 - np.eye(2))
        return x[0]

    x = np.array([1.0, 2.0])
    assert grad(first)(x).tolist() == [12, 1] and x.tolist() == [12, 22]


def test_a_temporary_of_constants_can_gain_tracked_terms():
    text = "T[i,j] := M[i,j]; T[i,j] += x[i]*x[j]; E := T[i,j]*M[i,j]"
    assert grad(lambda x: tensor(text, M=M, x=x))(np.ones(2)).tolist() == [7, 13]


def test_a_plain_target_refuses_tracked_terms_before_any_write():
    first, second = np.zeros(2), np.zeros(2)
    with pytest.raises(TypeError, match="tracked data cannot be written into b"):
        grad(lambda x: tensor("a[i] = M[i,i]; b[i] = x[i]", a=first, b=second, M=M, x=x))(M[0])
    assert not first.any() and not second.any()


def test_each_term_is_a_row_of_the_profile():
    C = np.zeros((2, 2))
    with profile() as found:
        for _ in range(3):
            tensor("C[a,b] += A[a,k]*A[k,b] - 2*A[b,a]", C=C, A=M)
    assert sorted((row.subscripts.count(","), row.calls) for row in found.rows) == [(0, 3), (1, 3)]
