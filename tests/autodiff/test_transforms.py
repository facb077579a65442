"""`vjp`, `jvp`, `has_aux`, and transforms inside one another."""

import collections
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from allocations import peak_bytes
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import tensorops as to
from tensorops import grad, jvp, vjp

Pair = collections.namedtuple("Pair", "first second")


def derivative(f):
    return lambda x: jvp(f, (x,), (1.0,))[1]


def pulled(f):
    return lambda x: vjp(f, x)[1](1.0)[0]


SLOPES = [grad, derivative, pulled]


def test_aux_comes_out_plain_in_its_own_form():
    def f(x):
        y = x * x
        return y.sum(), {"y": Pair(y, y[1]), "note": "text"}

    x = np.array([1.0, 2.0])
    (value, aux), gradient = to.value_and_grad(f, has_aux=True)(x)
    assert (value, aux["note"], gradient.tolist()) == (5, "text", [2, 4])
    assert type(aux["y"].first) is np.ndarray and type(aux["y"].second) is np.float64
    assert_equal(grad(f, has_aux=True)(x), (gradient, aux))
    with pytest.raises(TypeError, match="pair"):
        grad(np.sum, has_aux=True)(x)


def test_aux_carries_an_outer_derivative():
    def inner(y):
        return y * y, y**3

    assert grad(lambda x: grad(inner, has_aux=True)(x)[1])(2.0) == 12


def test_a_pullback_serves_many_calls_and_runs_nothing_again():
    calls = []

    def f(x, scale):
        calls.append(1)
        x *= x
        x[0] *= x[1]
        return {"x": x, "rest": [scale * x.sum(), 7, None]}

    x = np.array([1.0, 2.0])
    y, pullback = vjp(f, x, 3.0)
    assert_equal(y, {"x": [4, 4], "rest": [24, 7, None]})
    dy = np.array([1.0, 0.0])
    for _ in range(2):
        assert_equal(pullback({"x": dy, "rest": None}), ([8, 4], 0))
        assert_equal(pullback({"rest": (1.0, None, None), "x": None}), ([24, 24], 8))
    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(pullback, [{"x": dy, "rest": None}] * 40)), [([8, 4], 0)] * 40)
    assert_equal((calls, x, dy), ([1], [4, 4], [1, 0]))


def test_a_pullback_after_a_change_is_right_or_an_error():
    x = np.array([0.0, 1.0])
    y, pullback = vjp(lambda x: np.exp(x) * 1 + np.exp(x), x)
    y[...] = x[...] = 9
    assert_allclose(pullback(np.ones(2))[0], 2 * np.exp([0, 1]))
    y, pullback = vjp(np.exp, x)
    y[...] = 0
    assert_allclose(pullback(np.ones(2))[0], np.exp(9))
    _, pullback = vjp(lambda x: x * x, x)
    x[0] = 1
    with pytest.raises(RuntimeError, match="was changed"):
        pullback(np.ones(2))


def test_a_pullback_recovers_from_an_error():
    _, pullback = vjp(lambda x: np.sqrt(x) + x, np.array([0.0, 4.0]))
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        pullback(np.ones(2))
    assert_array_equal(pullback(np.array([0.0, 1.0]))[0], [0, 1.25])


def test_a_dropped_pullback_frees_its_tape_at_once():
    x = np.ones(2)
    alive, pullback = weakref.ref(x), vjp(to.checkpoint(np.sin), x)[1]
    del x, pullback
    assert alive() is None


def test_a_pullback_can_be_differentiated():
    A = np.array([[1.0, 2.0], [3.0, 4.0]])
    _, pullback = vjp(lambda x: A @ (x * x), np.array([1.0, 2.0]))
    v = np.array([1.0, -1.0])
    assert_array_equal(grad(lambda dy: pullback(dy)[0] @ v)(np.ones(2)), A @ (2 * v * [1, 2]))
    assert_array_equal(jvp(pullback, (np.ones(2),), (v,))[1], pullback(v))


def test_an_outer_write_before_an_inner_pullback():
    def f(x, shift):
        y = x.copy()
        _, pullback = vjp(lambda y: y * y, y)
        y += shift  # of 0, so only its derivative changes
        return pullback(np.ones(1))[0].sum()

    assert_equal(grad(f, (0, 1))(np.ones(1), 0.0), ([2], 0))


def test_tangents_follow_writes_and_are_not_changed():
    def f(parts, buffer, count):
        buffer[...] = parts["x"] * parts["a"]
        parts["x"] *= buffer
        return [parts["x"], buffer.sum() * count, np.ones(2), count]

    x, v, buffer = np.array([1.0, 2.0]), np.array([1.0, 0.0]), np.empty(2)
    y, dy = jvp(f, ({"x": x, "a": 3.0}, buffer, 2), ({"x": v, "a": 1}, None, None))
    assert_equal(y, [[3, 12], 18, [1, 1], 2])
    assert_equal(dy, [[7, 4], 12, [0, 0], 0])
    assert type(dy[0]) is np.ndarray and type(dy[1]) is np.float64
    assert_equal((x, buffer, v), ([3, 12], [3, 6], [1, 0]))


def test_a_tangent_may_be_its_own_primal_and_complex_directions_are_real_linear():
    x = np.array([1 + 1j])
    assert_equal(jvp(lambda x: x.__imul__(x.conj()), (x,), (x,)), ([2], [4]))
    assert jvp(abs, (3 + 4j,), (1j,)) == (5, 0.8)


def test_forward_mode_keeps_no_tape():
    def f(x):
        for _ in range(100):
            x = np.sqrt(x * x + 1)
        return x

    x = np.ones(20_000)
    assert peak_bytes(lambda: jvp(f, (x,), (x,))) < 16 * x.nbytes


@pytest.mark.parametrize("outer", SLOPES)
@pytest.mark.parametrize("inner", SLOPES)
def test_levels_are_not_confused(outer, inner):
    assert outer(lambda x: x * x * inner(lambda y: x + 3 * y)(1.0))(5.0) == 30
    assert outer(lambda x: x * inner(lambda y: x * y * y)(2.0))(3.0) == 24
    assert outer(lambda x: x * inner(lambda y: x)(x))(3.0) == 0


@pytest.mark.parametrize("outer", SLOPES)
@pytest.mark.parametrize("inner", SLOPES)
def test_a_zero_cotangent_still_has_a_derivative(outer, inner):
    u, v = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    assert outer(inner(lambda x: np.sin(x) ** 2))(0.0) == 2
    assert outer(inner(lambda a: to.einsum("i,i", u, v, alpha=a * a)))(0.0) == 22
    assert outer(inner(lambda a: a * to.einsum("i,i", u, v, alpha=a)))(0.0) == 22


@pytest.mark.parametrize("seed", range(8))
def test_any_order_and_depth(seed):
    def f(x):
        y = x * np.ones(2)
        for _ in range(3):
            y[0] *= y[1]
        y *= x
        return y[0]

    for order, choice in enumerate(np.random.default_rng(seed).integers(3, size=5), 1):
        f = SLOPES[choice](f)
        assert_allclose(f(2.0), math.perm(5, order) * 2.0 ** (5 - order))


def test_an_inner_transform_of_constants_gives_plain_arrays():
    def f(x):
        constant = grad(lambda y: y @ y)(np.ones(2))
        assert type(constant) is np.ndarray
        return x @ constant

    assert_array_equal(grad(f)(np.ones(2)), 2)


def test_outer_data_cannot_go_into_a_plain_inner_argument():
    with pytest.raises(TypeError, match="tracked copy"):
        grad(lambda x: grad(lambda y: y.__imul__(x).sum())(np.ones(2)).sum())(2.0)


def test_ordered_and_default_dicts_keep_their_types():
    gradient = grad(lambda d: d.popitem(last=False)[1] * 2)(collections.OrderedDict(a=1.0, b=1.0))
    assert type(gradient) is collections.OrderedDict and gradient == {"a": 2, "b": 0}
    assert grad(lambda d: d["a"] * d["new"])(collections.defaultdict(lambda: 3, a=1.0)) == {"a": 3}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_argument_keeps_its_product():
    def f(x):
        return (x * x).sum()

    x, dx, expected = np.matrix([[1.0, 2.0], [3.0, 4.0]]), np.zeros((2, 2)), [[7, 11], [9, 13]]
    assert_equal(to.value_and_grad(f)(x), (54, expected))
    assert to.autodiff(f, to.Duplicated(x, dx)).value == 54 and dx.tolist() == expected
    assert_equal(jvp(grad(f), (x,), (np.eye(2),))[1], np.full((2, 2), 2))


def test_arguments_with_no_tangent_may_overlap_each_other_only():
    x, c = np.ones(2), np.array([2.0, 3.0])
    assert jvp(lambda x, a, b: x @ (a * b), (x, c, c[::-1]), (x, None, None)) == (12, 12)
    with pytest.raises(RuntimeError, match="another array"):
        jvp(lambda x, a, b: a.__imul__(x) @ b, (x, c, c), (x, None, None))
    for tangents in (None, x), (x, None):
        with pytest.raises(ValueError, match="overlaps"):
            jvp(np.vdot, (c, c), tangents)


def test_the_tangent_of_a_broadcast_result_can_be_written():
    _, dy = jvp(lambda t: np.broadcast_to(t, 2), (1.0,), (3.0,))
    dy[0] = 0
    assert dy.tolist() == [0, 3]


def test_an_inner_value_cannot_escape():
    def f(x):
        kept = []
        grad(lambda y: kept.append(y * x) or y)(1.0)
        return kept[0] * x

    with pytest.raises(RuntimeError, match="after its tape ended"):
        grad(f)(1.0)


def test_autodiff_nests_with_scalars_only():
    assert grad(lambda x: to.autodiff(lambda a: a**3, to.Active(x)).grads[0])(2.0) == 12
    with pytest.raises(RuntimeError, match="grad or vjp"):
        grad(lambda x: to.autodiff(np.sum, to.Duplicated(x, np.zeros(2))).value)(np.ones(2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: jvp(np.sum, x, x), TypeError, "args must be a tuple"),
        (lambda x: jvp(np.sum, (x,), (x, x)), ValueError, "tangents must be a sequence of 1"),
        (lambda x: jvp(np.sum, (x,), (x[:1],)), ValueError, r"tangents\[0\] has shape \(1,\)"),
        (lambda x: jvp(np.sum, (x,), (1j * x,)), TypeError, "complex"),
        (lambda x: jvp(np.sum, (x.astype(int),), (x,)), TypeError, "astype"),
        (lambda x: jvp(np.sum, ({"a": x},), ({"b": x},)), ValueError, "keys"),
        (lambda x: jvp(lambda x: iter(x), (x,), (x,)), TypeError, "may hide"),
        (lambda x: vjp(lambda x: {1, 2}, x), TypeError, "may hide"),
        (lambda x: vjp(np.exp, x)[1](1.0), ValueError, r"dy has shape \(\)"),
        (lambda x: vjp(np.sum, x)[1]("one"), TypeError, "numbers"),
        (lambda x: vjp(lambda x: (x, x), x)[1](x), ValueError, "sequence of 2"),
        (lambda x: vjp(np.vdot, x, x), ValueError, "overlaps"),
        (lambda x: grad(x), TypeError, "grad: f must be a function"),
        (lambda x: grad(len)({"a": x, "name": "b"}), TypeError, "close over it"),
        (lambda x: grad(lambda x: x.__iadd__(1j))(x), TypeError, "Take its .real"),
        (lambda x: grad(lambda x: x.fill(1j))(x), TypeError, "Take its .real"),
        (lambda x: grad(lambda x: setattr(x, "shape", (1, 2)))(x), TypeError, "reshape"),
        (lambda x: grad(lambda x: np.matmul(x[None], x, out=x))(x), ValueError, "cannot store"),
    ],
)
def test_bad_arguments(call, error, message):
    x = np.ones(2)
    with pytest.raises(error, match=message):
        call(x)
    assert_array_equal(x, 1)
