"""Aliases, unused entries, errors in the backward pass, forks, and the index of saved views."""

import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to
from tensorops import Duplicated, autodiff, grad


def slope(f):
    return lambda x: to.jvp(f, (x,), (np.ones_like(x),))[1]


@pytest.mark.parametrize("transform", [grad, slope, lambda f: slope(grad(f))])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, s: x * s,
        lambda x, s: x + s[::-1],
        lambda x, s: x / np.broadcast_to(s, (3, 2)),
        lambda x, s: to.einsum("i->i", x, alpha=s[1, ...]),
        lambda x, s: to.einsum("i,i,i", x, x, s),
    ],
)
def test_an_overwritten_argument_read_through_an_alias(transform, use):
    s = np.array([2.0, 2.0])
    with pytest.raises(RuntimeError, match="read through another array"):
        transform(lambda x: use(x.__imul__(3), s).sum())(s)


def test_aliases_that_hide_nothing():
    def f(x):
        before = (x * s).sum()
        x[0] *= 3
        x[1] = 5
        return before + x[0] * s[1:].sum() + (x[:1] * s[1:]).sum() + x @ x.value

    s = np.ones(3)
    assert_array_equal(grad(f)(s), [1 + 18 + 18 + 9, 1, 2])


@pytest.mark.parametrize("transform", [grad, slope])
@pytest.mark.parametrize("size", [8, 100_000])
@pytest.mark.parametrize("write_between", [False, True])
def test_an_argument_changed_for_one_read_and_then_restored(transform, size, write_between):
    X = np.ones(size)

    def f(x):
        X[0] = 5
        y = 2 * x[0]
        if write_between:
            x[3] = 2
        X[0] = 1
        return y

    with pytest.raises(RuntimeError, match="tracked argument"):
        transform(f)(X)


def cleared_first(y):
    y[0] = 0
    return y.sum()


def scaled_and_cleared(x):
    y = x.copy()
    y[:1] *= np.inf
    return cleared_first(y)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x, c: (x * c)[1], [0, 2]),
        (lambda x, c: cleared_first(c * x * x), [0, 4]),
        (lambda x, c: cleared_first(x / np.array([0, 2])), [0, 0.5]),
        (lambda x, c: (np.outer(c, [1, 3]) @ x)[1], [2, 6]),
        (lambda x, c: to.einsum("i,->i", c, x[0], alpha=x[1])[1], [2, 2]),
        (lambda x, c: to.einsum("ii", x * np.array([[1, c[0]], [c[0], 2]])), [1, 2]),
        (lambda x, c: np.where([False, True], x * c, 0).sum(), [0, 2]),
        (lambda x, c: np.tanh(x * c - 2)[1], [0, 2]),
        (lambda x, c: (x * c.astype("f2"))[1], [0, 2]),
        (lambda x, c: (x * (c + 0j)).real[1], [0, 2]),
        (lambda x, c: scaled_and_cleared(x), [0, 1]),
    ],
)
def test_an_entry_that_nothing_uses_passes_on_zero(f, expected, bad):
    with np.errstate(all="ignore"):
        assert_allclose(grad(f)(np.ones(2), np.array([bad, 2])), expected)


def test_an_entry_that_is_used_keeps_its_infinity_and_the_next_order_is_right():
    c = np.array([np.inf, np.inf, 2])
    assert_array_equal(grad(lambda x: (x * c)[1:].sum())(np.ones(3)), [0, np.inf, 2])
    second = grad(lambda x: grad(lambda x: (x * c * x)[2])(x)[2])
    assert_array_equal(second(np.ones(3)), [0, 0, 4])


def test_an_error_in_the_backward_pass_leaves_the_shadow_alone():
    x, dx = np.array([0.0, 1.0, 4.0]), np.zeros(3)
    for error, setting in (
        (FloatingPointError, np.errstate(all="raise")),
        (RuntimeWarning, warnings.catch_warnings(action="error")),
    ):
        with setting, pytest.raises(error):
            autodiff(lambda x: np.sqrt(x).sum() + x.sum(), Duplicated(x, dx))
        assert_array_equal(dx, 0)


def gradient_in_a_new_thread():
    with ThreadPoolExecutor(1) as pool:
        assert type(pool.submit(grad(lambda x: x * x), 3.0).result()) is np.float64


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_is_in_grad():
    entered, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(grad(lambda x: entered.set() or (done.wait(60) and x)), 1.0)
        entered.wait(60)
        child = multiprocessing.get_context("fork").Process(target=gradient_in_a_new_thread)
        child.start()
        child.join(60)
        done.set()
    assert (child.exitcode, future.result()) == (0, 1)


@pytest.mark.parametrize("seed", range(10))
def test_many_overlapping_views_of_one_array(seed):
    """Enough of them that the search for threatened values is cut short."""

    def f(x):
        rng, total = np.random.default_rng(seed), 0

        def view():
            cuts = [slice(rng.integers(n), None, rng.integers(1, 4)) for n in x.shape]
            return x[(*[cut if rng.random() < 0.5 else cut.start for cut in cuts], ...)]

        for _ in range(150):
            part = view()
            total = total + (part * part).sum()
            if rng.random() < 0.5:
                at = tuple(rng.integers(x.shape))
                x[at] = 0.5 * x[at] + 1
            elif rng.random() < 0.3:
                view().__imul__(0.9)
        return total

    x, v = np.random.default_rng(seed).standard_normal((2, 5, 6, 7))
    assert_allclose(np.vdot(grad(f)(x.copy()), v), (f(x + v) - f(x - v)) / 2)
