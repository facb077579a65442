"""Rules tell the tape of all that they read: what has no derivative, and their settings too."""

import itertools

import numpy as np
import pytest
from gradient_checks import scalarize
from numpy.testing import assert_allclose

from tensorops import checkpoint, grad


@pytest.mark.parametrize(
    "use",
    [
        lambda x, s: x - s,
        lambda x, s: np.concatenate([x, s]),
        lambda x, s: np.stack([s, x]),
        lambda x, s: np.block([x, s]),
        lambda x, s: np.array([x, s], like=x),
        lambda x, s: np.array(s, like=x),
        lambda x, s: np.full_like(x, s),
        lambda x, s: np.where([True, False], x, s),
    ],
)
def test_a_constant_that_is_an_alias_of_an_overwritten_argument(use):
    s = np.array([2.0, 2.0])
    with pytest.raises(RuntimeError, match="read through another array"):
        grad(lambda x: use(x.__imul__(3), s).sum())(s)


@pytest.mark.parametrize(
    "query",
    [
        lambda c: c > 0,
        lambda c: np.isclose(2, b=c),
        lambda c: c.argmax(),
        lambda c: bool(c[0, ...]),
        lambda c: 2 in c,
        lambda c: float(f"{c[0, ...]:.1f}"),
        lambda c: c.astype(bool),
        lambda c: np.where(c, 2.0, 3.0),
        lambda c: np.linalg.norm(c, 0),
        np.sign,
    ],
)
def test_a_checkpoint_keeps_a_value_that_it_only_asks_about(query):
    def f(x):
        c = x - 1
        y = checkpoint(lambda: x * query(c))()
        c[...] = 7
        return y.sum()

    x = np.array([1.0, 3.0])
    assert_allclose(grad(f)(x), query(x - 1))


def assigned(x, index):
    y = x.copy()
    y[index] = 0
    return y


@pytest.mark.parametrize(
    "segment",
    [
        lambda x, i: np.roll(x, i),
        lambda x, i: np.roll(x, 1, i),
        lambda x, i: x.cumsum(i),
        lambda x, i: x.max(i),
        lambda x, i: x.prod(i),
        lambda x, i: np.linalg.norm(x, axis=i),
        lambda x, i: np.linalg.norm(x, 1, axis=i),
        lambda x, i: np.linalg.norm(x, (i + 1.5) * np.inf, axis=0),
        lambda x, i: x[[0, 1], i],
        lambda x, i: x.take([0, 1], i),
        lambda x, i: assigned(x - 1, ([0], i)),
        lambda x, i: np.linalg.cholesky(x + np.eye(2), upper=i == -1).diagonal().copy(),
        lambda x, i: np.linalg.eigvalsh(x, "UL"[i]),
        lambda x, i: (x + (i + 0.5)) ** 2,
    ],
)
def test_two_runs_that_differ_only_in_a_setting(segment):
    """The results are equal on a matrix of ones, and the gradients are not."""
    draws = itertools.cycle([-1, -2])
    run = checkpoint(lambda x: segment(x, next(draws)))
    with pytest.raises(RuntimeError, match="second run differed"):
        grad(lambda x: scalarize(run(x)))(np.ones((2, 2)))
