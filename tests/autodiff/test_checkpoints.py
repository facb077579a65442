"""Functions that the backward pass runs again."""

import collections
import itertools

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import check_gradients, draw, scalarize
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to
from tensorops import checkpoint, grad


def test_a_segment_that_overwrites_its_input():
    @checkpoint
    def square(x):
        x *= x.copy()

    def f(x):
        square(x)
        square(x)
        return x.sum()

    x = np.array([2.0])
    assert (grad(f)(x).tolist(), x.tolist()) == ([32], [16])


def test_captured_values_and_values_that_escape():
    assert grad(lambda w: checkpoint(lambda x: w * w * x)(2.0))(3.0) == 12

    def f(w):
        found = {}
        checkpoint(lambda: found.update(cube=w**3))()
        return found["cube"]

    assert grad(f)(2.0) == 12


def test_values_that_are_only_compared_or_added_are_kept_too():
    c = np.ones(2)

    def f(x):
        signs = x - 1
        y = checkpoint(lambda: np.where(signs > 0, x + c, 0) ** 2)()
        signs *= -1
        to.tensoradd_(c, c, (0,))
        return y.sum()

    assert_array_equal(grad(f)(np.array([0.0, 2.0])), [0, 6])


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict])
def test_containers_may_be_rearranged(kind):
    @checkpoint
    def step(state, *, extra):
        state["x"] = state["x"] * extra.pop()

    def f(x):
        state = kind(x=x)
        step(state, extra=[x])
        return state["x"]

    assert grad(f)(3.0) == 6


@pytest.mark.parametrize(
    "double", [lambda c: c.__imul__(2), lambda c: to.einsum_(c, "i->i", 2 * c)]
)
def test_a_plain_argument_is_overwritten_once(double):
    step, c = checkpoint(lambda x, c: x * double(c)), np.ones(2)
    assert_array_equal(grad(lambda x: step(step(x, c), c).sum())(np.ones(2)), 8)
    assert_array_equal(c, 4)


def test_a_captured_plain_buffer_that_tensorops_writes():
    c = np.ones(2)

    @checkpoint
    def step(x):
        to.tensoradd_(c, np.ones(2), (0,))
        return x * c

    assert_array_equal(grad(lambda x: step(step(x)).sum())(np.ones(2)), 6)
    assert_array_equal(c, 3)


noisy = to.custom_vjp(lambda x, factors: (x * next(factors), lambda dy: (dy, None)))


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(
    "segment",
    [
        lambda x, draws: x * next(draws),
        lambda x, draws: (x - 1) * next(draws),
        lambda x, draws: (x - 1) * np.array([1e30, next(draws), 1, 1, 1, 1]),
        lambda x, draws: x[next(draws)] * 1,
        lambda x, draws: x[[next(draws)]],
        lambda x, draws: x ** next(draws),
        lambda x, draws: np.sqrt(x) if next(draws) == 3 else x * x,
        lambda x, draws: np.roll(x, next(draws)),
        lambda x, draws: x.__imul__(next(draws)),
        noisy,
        # The same operations and the same value, but put together in another way.
        lambda x, draws: next(draws) * x[0] + (next(draws), next(draws))[0] * x[1],
        lambda x, draws: x[next(draws)] - x[(next(draws), next(draws))[0]],
        lambda x, draws: [x * 2, x * x + 1][next(draws) == 3],
        lambda x, draws: (x - 1) * [np.sin, np.cos][next(draws) == 3](np.zeros_like(x)),
        # Constants that NumPy puts in place.
        lambda x, draws: (x[0] - 1) * np.array([x[1], next(draws)], like=x),
        lambda x, draws: (x[0] - 1) * np.pad(x, 1, constant_values=next(draws)),
        lambda x, draws: (x - 1) * x.max(initial=next(draws)),
    ],
)
def test_a_second_run_that_differs_is_an_error(segment, check):
    x, dx, draws = np.ones(6), np.zeros(6), itertools.cycle([3, 5])
    with pytest.raises(RuntimeError, match="second run differed"):
        to.autodiff(
            lambda x: checkpoint(segment)(x, draws).sum() + x.sum(),
            to.Duplicated(x, dx),
            check=check,
        )
    assert_array_equal(dx, 0)


@pytest.mark.parametrize("first", [0.0, -1.0, 0j])
def test_a_result_that_is_not_finite_and_the_error_state_that_allowed_it(first):
    def f(x):
        with np.errstate(all="ignore"):
            return checkpoint(np.log)(x)[1].real

    with np.errstate(all="raise"):
        assert_array_equal(grad(f)(np.array([first, 2])), [0, 0.5])


def test_an_inner_tape_makes_its_copies_in_the_same_order_on_both_runs():
    def overwrite(y):
        total = sum(np.sin(y[i:j]).sum() for i in range(3) for j in range(i + 1, 9, 2))
        y[1:3] *= y[3:5]
        y *= total
        return y.sum()

    x = draw(np.random.default_rng(0), 8)
    check_gradients(checkpoint(lambda x: scalarize(grad(overwrite)(x * 0.1))), x)


def test_an_input_changed_through_numpy_is_an_error():
    c = np.ones(2)

    def f(x):
        y = checkpoint(lambda x: x @ c)(x)
        c[0] = 5
        return y

    with pytest.raises(RuntimeError, match="was changed"):
        grad(f)(np.ones(2))


def test_a_segment_runs_again_only_if_it_is_needed():
    calls = []
    step = checkpoint(lambda x, name: calls.append(name) or x * x)
    assert grad(lambda x: (step(x, "unused"), step(x, "used"))[1])(3.0) == 6
    assert calls == ["unused", "used", "used"]
    assert step(2, "off the tape") == 4 and to.jvp(step, (2.0, "text"), (1.0, None)) == (4, 4)


def test_a_caught_exception_leaves_the_tape_usable():
    def f(x):
        with pytest.raises(ZeroDivisionError):
            checkpoint(lambda x: (x.__imul__(x), 1 / 0))(x)
        return x * x

    assert grad(f)(np.array(3.0)) == 108


def test_a_write_that_fails_in_a_second_run_does_not_spoil_the_pullback():
    states = iter(["ignore", "raise", "ignore"])

    @checkpoint
    def step(x):
        with np.errstate(all=next(states)):
            x *= 1e300

    x = np.array([1.0, 1e300])
    _, pullback = to.vjp(lambda x: step(x) or x[0], x)
    with pytest.raises(FloatingPointError):
        pullback(1.0)
    assert (pullback(1.0)[0].tolist(), x.tolist()) == ([1e300, 0], [1e300, np.inf])


def test_constants_that_come_from_values_and_a_transform_inside():
    @checkpoint
    def step(x):
        y = grad(lambda t: np.exp(t * x).sum())(x.copy())
        return y / (np.abs(y.value if isinstance(y, to.Tracked) else y).max() > 0)

    check_gradients(lambda x: scalarize(step(step(x))), 0.3 * draw(np.random.default_rng(0), 3))


def test_memory_is_that_of_the_inputs_and_one_segment():
    def ten_steps(x):
        for _ in range(10):
            x = np.sqrt(x * x + np.ones(x.shape))
        return x

    def gradient(step, segments):
        def f(x):
            for _ in range(segments):
                x = step(x)
            return x.sum()

        return lambda: grad(f)(x)

    x = np.ones(20_000)
    assert_allclose(gradient(checkpoint(ten_steps), 2)(), gradient(ten_steps, 2)())
    few, many = (peak_bytes(gradient(checkpoint(ten_steps), n)) for n in (2, 22))
    assert many - few < 22 * x.nbytes and 4 * many < peak_bytes(gradient(ten_steps, 22))


def test_scratch_that_is_overwritten_whole_is_not_copied():
    @checkpoint
    def step(x, scratch):
        scratch[...] = x * x
        return scratch.T.sum() * x

    def f(x):
        scratch = np.zeros_like(x, shape=(100, 100))
        return step(step(x, scratch) / 1e4, scratch)

    result = to.autodiff(f, to.Active(1.0))
    assert (result.grads, result.cached_bytes) == ((9e4,), 0)


def test_autotuning_never_makes_the_runs_differ():
    A = draw(np.random.default_rng(0), (23, 67, 41))
    step = checkpoint(lambda x: x * to.einsum("ijk,ljk->li", A, A[::-1]))
    to.set_autotune(True)
    try:
        assert_allclose(grad(lambda x: step(x).sum())(1.0), (A.sum(0) ** 2).sum())
    finally:
        to.set_autotune(False)
