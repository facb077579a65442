"""Operations with a pullback of the user's."""

import numpy as np
import pytest
from gradient_checks import check_gradients, draw, scalarize
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to


@to.custom_vjp
def solve(A, b):
    x = np.linalg.solve(A, b)

    def pullback(dx):
        db = np.linalg.solve(A.conj().T, dx)
        return -np.outer(db, x.conj()), db

    return x, pullback


@pytest.mark.parametrize("dtypes", [(float, float), (float, complex), (complex, float)])
def test_later_writes_change_neither_inputs_nor_outputs(dtypes):
    def f(A, b):
        x = solve(A, b)
        A[0] = 0
        x *= b
        b[...] = 1
        return scalarize(x)

    rng = np.random.default_rng(0)
    check_gradients(f, draw(rng, (3, 3), dtypes[0]), draw(rng, 3, dtypes[1]))


def test_a_constant_input_may_be_changed_afterwards():
    A = 2 * np.eye(2)

    def f(b):
        x = solve(A, b)
        A[...] = np.nan
        return x.sum()

    assert_array_equal(to.grad(f)(np.ones(2)), 0.5)


def test_several_outputs_options_and_missing_gradients():
    seen = []

    @to.custom_vjp
    def spread(x, unused, *, power):
        def pullback(dsame, dtotal, dcount):
            seen.append((dsame.tolist(), dcount))
            return dsame + dtotal * power * x ** (power - 1), None

        return (x, (x**power).sum(), len(x)), pullback

    def f(x, y):
        same, total, count = spread(x, y, power=3)
        same += 100
        return total / count

    x = np.array([1.0, 2.0])
    assert_array_equal(to.grad(f, (0, 1))(x, x + 1), [[1.5, 6], [0, 0]])
    assert_array_equal(x, [1, 2])
    assert seen == [([0, 0], 0)]


def test_a_one_hot_gradient_and_a_tape_inside_a_pullback():
    @to.custom_vjp
    def largest(x):
        return x.max(), lambda dy: (to.OneElement(dy, x.argmax(), x.shape),)

    @to.custom_vjp
    def checkpointed(x):
        return np.exp(x).sum(), lambda dy: (dy * to.grad(lambda t: np.exp(t).sum())(x),)

    x = np.array([1.0, 3.0, 2.0])
    assert_allclose(to.grad(lambda x: largest(x) + checkpointed(x))(x), np.exp(x) + (x == 3))


def test_a_rule_may_take_its_pullback_from_vjp():
    sine, x = to.custom_vjp(lambda x: to.vjp(np.sin, x)), np.array([0.5, 1.0])
    for f in sine, to.checkpoint(sine):
        assert_allclose(to.grad(lambda x, f=f: f(x).sum())(x), np.cos(x))
    assert_allclose(to.grad(lambda w: w * to.grad(sine)(0.5))(2.0), np.cos(0.5))


def test_a_pullback_that_changes_a_needed_value_is_caught():
    c = np.ones(2)
    spoil = to.custom_vjp(lambda x: (x, lambda dy: (c.fill(5) or dy,)))
    with pytest.raises(RuntimeError, match="was changed"):
        to.grad(lambda x: spoil(x * c).sum())(np.ones(2))


@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (lambda x: x, TypeError, r"\(outputs, pullback\)"),
        (lambda x: (x, lambda dy: dy), TypeError, "must return a tuple"),
        (lambda x: (x, lambda dy: (dy, dy)), ValueError, "2 gradients for 1 inputs"),
        (lambda x: (x, lambda dy: (dy[:1],)), ValueError, r"shape \(1,\)"),
        (lambda x: (x, lambda dy: 1 / 0), ZeroDivisionError, "zero"),
    ],
)
def test_a_bad_rule_leaves_shadows_alone_and_arrays_as_written(rule, error, message):
    def f(x, y):
        z = to.custom_vjp(rule)(x).sum() + (y * y).sum()
        y[0] = 5
        return z

    x, y, dx, dy = np.ones((4, 4))
    with pytest.raises(error, match=message):
        to.autodiff(f, to.Duplicated(x, dx), to.Duplicated(y, dy))
    assert_array_equal([dx, dy], 1)
    assert y[0] == (1 if "outputs" in message else 5)


def test_tracked_values_must_be_positional_arguments():
    identity = to.custom_vjp(lambda x, **_: (x, lambda dy: (dy,)))
    for f in (
        lambda x: identity([x]),
        lambda x: identity(x, other=x),
        lambda x: to.custom_vjp(lambda y: (x * y, print))(x),
    ):
        with pytest.raises(TypeError, match="tracked value"):
            to.grad(f)(np.ones(2))


def test_an_output_never_aliases_an_input_on_or_off_a_tape():
    identity = to.custom_vjp(lambda x: (x, lambda dy: (dy,)))

    def f(x):
        y = identity(x)
        y *= 2
        return (x + y).sum()

    assert f(np.ones(2)) == to.value_and_grad(f)(np.ones(2))[0] == 6


@to.custom_vjp
def spoil(x, y):
    y *= 2
    return x.sum(), lambda dz: (dz * np.ones_like(x), None)


def test_a_rule_that_overwrites_an_argument_does_so_on_a_tape_too():
    def f(x, y):
        return spoil(x, y) * 0 + y.sum()

    assert to.value_and_grad(f)(np.ones(3), np.ones(3))[0] == f(np.ones(3), np.ones(3)) == 6
    with pytest.raises(TypeError, match="overwrote an argument"):
        to.grad(f, (0, 1))(np.ones(3), np.ones(3))
    assert_array_equal(to.grad(spoil, (0, 1))(np.ones(2), np.ones(2)), [[1, 1], [0, 0]])
    other_half = to.grad(lambda x: spoil(x[:1], x[1:]) + x[0])
    assert_array_equal(other_half(np.ones(2)), [2, 0])


@to.custom_vjp
def exp(x):
    y = np.exp(x)
    return y, lambda dy: (dy * y,)


@pytest.mark.parametrize("f", [exp, lambda x: x * exp(x)])
def test_there_is_one_reverse_derivative(f):
    for more in (
        lambda: to.grad(to.grad(f))(1.0),
        lambda: to.jvp(to.grad(f), (1.0,), (1.0,)),
        lambda: to.jvp(f, (1.0,), (1.0,)),
        lambda: to.grad(lambda dy: to.vjp(f, 1.0)[1](dy)[0])(1.0),
    ):
        with pytest.raises(TypeError, match="one reverse derivative"):
            more()


def test_nesting_is_allowed_where_no_more_is_needed():
    assert to.grad(lambda x: to.value_and_grad(exp)(x)[0])(0.0) == 1
    assert to.grad(lambda x: x * to.grad(exp)(0.0))(5.0) == 1
    assert to.jvp(lambda x: x * exp(0.0), (2.0,), (1.0,)) == (2, 1)
