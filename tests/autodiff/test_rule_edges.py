"""Where a rule could go wrong in silence: ties, zeros, ranges, low precision, other types."""

import operator
import warnings

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import check_gradients, scalarize
from numpy.testing import assert_allclose, assert_array_equal
from rule_checks import Case, check_derivatives, check_same_as_plain

import tensorops as to

pytestmark = pytest.mark.filterwarnings("error")


def both_modes(f, x):
    """The gradient, which forward mode must agree with."""
    x = np.asarray(x)
    gradient = to.grad(f)(x.copy())
    slopes = [to.jvp(f, (x.copy(),), (unit,))[1] for unit in np.eye(x.size, dtype=x.dtype)]
    assert_allclose(slopes, gradient.real, rtol=1e-6)
    return gradient


def hessians(f, x):
    x = np.asarray(x, float)
    yield [to.jvp(to.grad(f), (x,), (unit,))[1] for unit in np.eye(x.size)]
    yield [to.grad(lambda x, i=i: to.grad(f)(x)[i])(x) for i in range(x.size)]


def quietly(function):
    """NumPy's warnings about a value are due. Those about its unused gradient are not."""

    def call(x):
        with np.errstate(all="ignore"):
            return function(x)

    return call


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (np.max, [1.0, 3, 3], [0, 0.5, 0.5]),
        (np.min, [1.0, 1, 1, 1, 2], [0.25] * 4 + [0]),
        (lambda x: np.linalg.norm(x, np.inf), [-3.0, 3, 1], [-0.5, 0.5, 0]),
        (lambda x: np.maximum(x[0], x[1]), [2.0, 2], [0.5, 0.5]),
        (lambda x: np.minimum(x, x).sum(), [2.0], [1]),
        (lambda x: x.clip(0, 1).sum(), [-1, 0, 0.5, 2], [0, 0.5, 1, 0]),
        (np.prod, [2.0, 0, 3], [0, 6, 0]),
        (np.prod, [0.0, 0, 3], [0, 0, 0]),
        (lambda x: x[[0, 0, 1]].sum(), [5.0, 7], [2, 1]),
        (lambda b: (np.array([0, 2]) ** b).sum(), [1.0, 1], [0, 2 * np.log(2)]),
        (lambda v: v[0] ** v[1], [0.0, 2], [0, 0]),
        (lambda v: v[0] ** v[1], [0.0, 1], [1, 0]),
        (lambda x: np.tanh(x).sum(), [30.0, -1000], [4 * np.exp(-60), 0]),
        (lambda x: np.expm1(x).sum(), [-50.0], [np.exp(-50)]),
        (lambda v: np.arctan2(v[0], v[1]), [3e200, 4e200], [0.16e-200, -0.12e-200]),
        (lambda z: np.angle(z).sum() + np.sign(z).sum().real, [0j], [0]),
        *[(lambda x, p=p: np.linalg.norm(x, p), [0.0, 0], [0, 0]) for p in (1, 2, 3, 0.5, np.inf)],
    ],
)
def test_ties_zeros_and_tails(f, x, expected):
    assert_allclose(both_modes(f, x), expected, rtol=1e-12)


@pytest.mark.parametrize("function", [np.arcsin, np.arccos])
@pytest.mark.parametrize("z", [complex(re, im) for re in (2, -2) for im in (0.0, -0.0)])
def test_a_derivative_on_a_cut_is_of_the_side_that_the_value_is(function, z):
    slope = to.jvp(function, (np.array(z),), (np.array(1 + 0j),))[1]
    ahead, behind = (function(complex(z.real + step, z.imag)) for step in (1e-6, -1e-6))
    assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-7)


@pytest.mark.parametrize(
    ("function", "bad"),
    [
        (np.sqrt, 0),
        (np.sqrt, -1),
        (np.log, 0),
        (np.log1p, -1),
        (np.log2, 0),
        (np.reciprocal, 0),
        (np.exp, 1000),
        (np.sinh, 1000),
        (np.arcsin, 1),
        (np.arccos, 2),
        (np.sin, np.inf),
        (np.square, np.nan),
        (abs, np.nan),
        (lambda x: 1 / x, 0),
        (lambda x: x / x**2, 0),
        (lambda x: x / [0, 2], 1),
        (lambda x: x**0.5, 0),
        (lambda x: x**1.5, 0),
        (lambda x: x**x, -0.5),
        (lambda x: np.arctan2(x, 1), np.nan),
        (lambda x: np.linalg.norm(np.stack([x, x]), axis=0), np.inf),
        (lambda x: np.linalg.norm(np.stack([x, x]), 3, axis=0), np.nan),
        (lambda x: np.stack([x, x, x]).prod(0), np.inf),
        (lambda x: np.stack([x, x]).max(0), np.nan),
    ],
)
def test_an_entry_that_nothing_uses_has_no_nan(function, bad):
    def overwritten(x):
        y = quietly(function)(x)
        y[0] = 0
        return y.sum()

    def selected(x):
        return np.where([False, True], quietly(function)(x), 0).sum()

    def indexed(x):
        return quietly(function)(x)[1]

    good = np.array([0.5, 0.5])
    slope, curvature = to.grad(indexed)(good), next(hessians(indexed, good))
    assert slope[0] == 0 != slope[1]
    for f in (indexed, selected, overwritten):
        assert_allclose(to.grad(f)(np.array([bad, 0.5])), slope)
        with np.errstate(all="ignore"):
            assert_allclose(both_modes(f, [bad, 0.5]), slope)
            for hessian in hessians(f, [bad, 0.5]):
                assert_allclose(hessian, curvature, atol=1e-14)


def test_an_unused_entry_in_a_large_array_or_beside_a_maximum():
    x = np.tile([0.0, 4.0], 2**17)
    assert_array_equal(to.grad(lambda x: np.sqrt(x)[1::2].sum())(x), x / 16)
    with np.errstate(divide="ignore"):
        assert_array_equal(both_modes(lambda x: np.sqrt(x).max(), [0.0, 4]), [0, 0.25])
        assert_array_equal(
            both_modes(lambda x: np.maximum(np.log(x), 0).sum(), [0.0, 4]), [0, 0.25]
        )


def test_an_infinite_gradient_that_is_used_stays_and_warns():
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert to.grad(lambda x: np.sqrt(x)[:2].sum())(np.array([0.0, 4, 1]))[0] == np.inf


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: (np.sin(x) ** 2).sum(), [0], [[2]]),
        (lambda x: np.square(np.expm1(np.sqrt(x[1:] + 1) - 1)).sum(), [-1, 0], [[0, 0], [0, 0.5]]),
        (np.prod, [0, 0, 3], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
        (lambda v: v[0] ** v[1], [2, 0], [[0, 0.5], [0.5, np.log(2) ** 2]]),
        (lambda x: (x**2 + x**1 + x**0).sum(), [0], [[2]]),
    ],
)
def test_a_zero_cotangent_keeps_the_next_order(f, x, expected):
    for hessian in hessians(f, x):
        assert_allclose(hessian, expected, atol=1e-14)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("f4", 1e-25), ("f4", 1e20), ("f4", 2.0**-147), ("c8", 1e30j), ("f8", 1e-200), ("f8", 1e200),
     ("f8", 2.0**-1072), ("f2", 1e3), ("f2", 2.0**-20), ("f4", 1e-22)],
)  # fmt: skip
@pytest.mark.parametrize("order", [None, 1, 3, -2, np.inf])
def test_the_gradient_of_a_norm_does_not_depend_on_scale(dtype, scale, order):
    x, rows = np.array([3.0, 4.0]), np.array([[3 * scale, 4 * scale], [3, 4]], dtype)
    expected, phase = to.grad(np.linalg.norm)(x, order), scale / abs(scale)
    whole = to.grad(quietly(lambda x: np.linalg.norm(x, order)))(rows[0])
    by_row = to.grad(quietly(lambda x: np.linalg.norm(x, order, axis=1).sum()))(rows)
    tolerance = 4 * np.finfo(dtype).eps
    assert_allclose([whole, *by_row], [phase * expected] * 2 + [expected], tolerance)


def divide_in_place(x, divisor):
    x /= divisor
    return x


@pytest.mark.parametrize("divide", [operator.truediv, divide_in_place])
@pytest.mark.parametrize(
    ("dtype", "divisor", "factor"),
    [("f4", 1e-40, 1e-10), ("f8", 1e-320, 1e-20), ("f2", 1e-5, 1e-3), ("f8", 1e308, 1e300)],
)
def test_a_divisor_without_a_reciprocal(divide, dtype, divisor, factor):
    x, rounded = np.full(2, divisor, dtype), np.dtype(dtype).type(divisor)
    for given in (divisor, rounded, np.array(rounded)):
        gradient = to.grad(lambda x, given=given: (divide(x, given) * factor).sum())(x.copy())
        assert_allclose(gradient, factor / float(rounded), rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda b: (np.ones((5000, 2), "f2") / b).sum(), -5000),
        (lambda b: np.maximum(np.zeros((5000, 2), "f2"), b).sum(), 5000),
        (lambda b: np.where(np.ones((5000, 2), bool), b, 0).sum(), 5000),
        (lambda b: np.exp(np.broadcast_to(b - 1, (5000, 2))).sum(), 5000),
        (lambda b: b[[0, 1] * 5000].sum(), 5000),
        (lambda b: np.pad(b, (0, 4999)).cumsum().sum(dtype=float), 5000),
    ],
)
def test_a_long_sum_into_a_float16_gradient_does_not_stall(f, expected):
    assert_array_equal(to.grad(f)(np.ones(2, "f2")), expected)


def test_nor_does_it_stall_across_tiles():
    weights = np.full((2**21, 1), 2.0**-17, "f2")  # each later tile adds less than half a unit
    weights[0] = 4096
    gradient = to.grad(lambda b: (weights / b).sum(dtype=float))(np.ones(1, "f2"))
    assert gradient == -4112


def test_a_float16_mean_is_summed_in_a_wider_dtype():
    value, gradient = to.value_and_grad(np.mean)(np.full(2**13, 100, "f2"))
    assert (value, value.dtype, gradient[0]) == (100, np.float16, 2.0**-13)


@pytest.mark.parametrize(
    "reduce", [lambda x: x.T.sum(axis=1), lambda x: np.linalg.norm(x.T, axis=1),
               lambda x: x.T[..., None, None] @ np.ones((1, 2))],
)  # fmt: skip
def test_a_reshaped_result_is_a_copy_where_it_is_in_numpy(reduce):
    def f(x):
        y = reduce(x)
        z = y.reshape(-1)
        y *= 2
        return z.sum()

    x = np.arange(1.0, 25).reshape(2, 3, 4)
    assert_allclose([f(x), to.value_and_grad(f)(x)[0]], reduce(x).sum())


def test_small_gathers_take_no_memory_beside_the_gradient():
    x = np.ones((2000, 500))

    def f(x):
        return np.sin(x[[3, 3, 7], [1, 1, 2]]).sum() + x.take([5, 5]).sum() + x[:2, [0, 0]].sum()

    dx = to.grad(f)(x)
    assert_allclose(dx[[0, 1, 3, 7], [5, 0, 1, 2]], [2, 2, 2 * np.cos(1), np.cos(1)])
    assert peak_bytes(lambda: to.grad(f)(x)) < 1.1 * dx.nbytes


@pytest.mark.skipif(np.__version__ == "2.0.0", reason="it assigns overlapping values wrongly")
@pytest.mark.parametrize(
    "code",
    [
        "a[[1, 5]] = a[[5, 1]]", "a[[2, 2, -1], 1:, [0, 0, 3]] = a[:3, 1:, 0]",
        "a[..., [[1], [0]]] = 2", "a[None, 3, np.eye(12, 8, 5) > 0] = a[0, 0, 0]",
        "a[np.array(1), True] = a[0] ** 2", "a[:, [[0, 1]], [[2], [3]]] *= a[0, :2, :2]",
        "a[[3, 2]] = a[2:4]",
    ],
)  # fmt: skip
def test_assigning_to_a_few_places_copies_only_them(code):
    case = Case(f"s = np.vdot(a, a); {code}; s", {"a": (12, 12, 8)})
    rng = np.random.default_rng(0)
    (a,) = case.inputs(rng, [float])
    check_same_as_plain(case, lambda: [a.copy()])
    check_derivatives(case, [a], rng)
    copied = to.autodiff(lambda a: case(a)[0], to.Duplicated(a, np.zeros_like(a))).cached_bytes
    assert 0 < copied <= a.nbytes // 4


@pytest.mark.parametrize(
    "code",
    [
        "x * N", "N * x", "x[0] * N", "x[0, 0] * N", "x ** (N > 9)", "np.multiply(x, N)", "x / N",
        "(x + N) * y", "y * (N - x)", "(x @ N) ** 2", "(N @ x)[0]", "(x + N)[:, 1]",
        "(x + N)[0, 1]", "(x + N).sum(0)", "(x + N).sum()", "-(x + N).T * y", "np.exp(x + N) * y",
        "N @ x[0]", "np.dot(x, N) * y", "np.kron(N, x).mean(1)", "np.concatenate([x, N]).ravel()",
        "to.einsum('ij,jk', x + N, N) * y", "x *= N; x * y", "x[...] = N; x * y",
        "z = x + N; z *= y; z", "z = x + N; z += y; z * y", "z = x + N; z **= 2; z",
        "list(x + N)[1]", "z = x + N; z[0] = y[1]; z", "(x + N).real * y",
        "(x + N).copy() * (y + N)",
    ],
)  # fmt: skip
def test_a_matrix_operand_keeps_its_meaning(code):
    case = Case(f"N = np.asmatrix(K); {code}")
    with warnings.catch_warnings(action="ignore", category=PendingDeprecationWarning):
        arrays = case.inputs(np.random.default_rng(0), [float])
        check_same_as_plain(case, lambda: [x.copy() for x in arrays])
        check_gradients(
            lambda *xs: scalarize(to.einsum("...", case(*xs)[0]) + 0 * xs[0].sum()), *arrays
        )


class Reflecting:
    def __radd__(self, other):
        return "mine"

    __rsub__ = __rmul__ = __rtruediv__ = __rmatmul__ = __rpow__ = __rmod__ = __radd__
    __gt__ = __eq__ = __radd__


class OptingOut(Reflecting):
    __array_ufunc__ = None


class Outranking(Reflecting):
    __array_priority__ = 10


class Overriding:
    def __array_ufunc__(self, *args, **options):
        return "mine"

    __array_function__ = __array_ufunc__


@pytest.mark.parametrize("other", [OptingOut(), Outranking(), Overriding()], ids=type)
def test_another_type_can_take_over(other):
    def f(x):
        for name in ("add", "sub", "mul", "truediv", "matmul", "pow", "mod", "lt", "eq"):
            assert getattr(operator, name)(x, other) == "mine", name
        if isinstance(other, Overriding):
            assert np.add(x, other) == np.concatenate([x, other]) == "mine"
        elif isinstance(other, OptingOut):
            with pytest.raises(TypeError, match="does not support ufuncs"):
                x += other
        return x.sum()

    f(np.ones(2))
    to.grad(f)(np.ones(2))


def test_a_missing_attribute_is_missing_to_hasattr_too():
    def f(x):
        assert not hasattr(x, "sort") and not hasattr(x, "todense")
        return x.sum()

    to.grad(f)(np.ones(2))


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    "code",
    [
        "abs(x) ** 2",
        "np.square(np.abs(x.T)[::-1, 1:])",
        "abs(x[0, 0]) ** 2.0",
        "np.linalg.norm(x, axis=1) ** 2, np.linalg.norm(x[0], keepdims=True) ** 2",
        "r = abs(x); r[0] = x[1].real; r ** 2",
        "r = to.checkpoint(abs)(x); to.checkpoint(lambda: r.__ipow__(2))(); r",
    ],
)
def test_the_square_of_a_length_has_its_second_derivative_at_zero(code, dtype):
    rng, case = np.random.default_rng(0), Case(code)
    (x,) = case.inputs(rng, [dtype])
    x[0] = 0
    check_derivatives(case, [x], rng)


@pytest.mark.parametrize(
    ("f", "x", "expected"),
    [
        (lambda x: x**-1 * 1e-30, 1e-25, -1e20),
        (lambda x: x**-1.0 * 1e30, 1e25, -1e-20),
        (lambda x: np.arctan(x) * 1e30, -1e20, 1e-10),
        (np.arctan, np.inf, 0),
    ],
)
def test_a_slope_may_be_out_of_range_where_the_gradient_is_not(f, x, expected):
    assert_allclose(to.grad(f)(np.float32(x)), expected, rtol=1e-6)
