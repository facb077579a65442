"""What is particular to np.linalg and expm. Ties have a file of their own."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from gradient_checks import check_gradients, draw, relaid, scalarize
from numpy.linalg import cholesky, det, eigh, eigvalsh, inv, qr, slogdet, solve, svd, svdvals
from numpy.testing import assert_allclose

from tensorops import expm, grad, jvp, vjp

# What SciPy uses of an older NumPy is not ours to mend.
pytestmark = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:scipy")

SQUARE, ANY = [(3, 3)], [(3, 3), (4, 2), (2, 4)]
# Each function, and the shapes of matrix that it takes.
FUNCTIONS = {
    "svd": (lambda a: svd(a, full_matrices=False), ANY),
    "svd, square": (svd, SQUARE),
    "svd, values": (lambda a: svd(a, compute_uv=False), ANY),
    "svd, hermitian": (lambda a: svd(a, hermitian=True), SQUARE),
    "svd, hermitian values": (lambda a: svd(a, compute_uv=False, hermitian=True), SQUARE),
    "svdvals": (svdvals, ANY),
    "eigh": (eigh, SQUARE),
    "eigh, upper": (lambda a: eigh(a, UPLO="u"), SQUARE),
    "eigvalsh": (eigvalsh, SQUARE),
    "eigvalsh, upper": (lambda a: eigvalsh(a, "U"), SQUARE),
    "qr": (qr, ANY),
    "qr, r": (lambda a: qr(a, mode="r"), ANY),
    "qr, complete": (lambda a: qr(a, "complete"), [(2, 4)]),
    "cholesky": (lambda a: cholesky(a + 8 * np.eye(a.shape[-1], dtype="f")), SQUARE),
    "cholesky, upper": (
        lambda a: cholesky(a + 8 * np.eye(a.shape[-1], dtype="f"), upper=True),
        SQUARE,
    ),
    "solve": (lambda a: solve(a, a[..., :2] ** 2), SQUARE),
    "inv": (inv, SQUARE),
    "det": (det, SQUARE),
    "slogdet": (slogdet, SQUARE),
    "expm": (expm, SQUARE),
}
CASES = [(name, shape) for name, (_, shapes) in FUNCTIONS.items() for shape in shapes]


def parts(result):
    return list(result) if isinstance(result, tuple) else [result]


def loss_of(function):
    """Not linear, and it depends on the phases of complex vectors."""
    return lambda a: sum(scalarize(x + x * x / 8) for x in parts(function(a)))


def along(function, direction):
    return lambda a: jvp(function, (a,), (direction,))[1]


def difference(function, a, direction, step=1e-6):
    return (function(a + step * direction) - function(a - step * direction)) / (2 * step)


def assert_close(found, expected, tolerance):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=1))


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("name", "shape"), CASES)
def test_three_orders_in_both_modes_on_a_stack(name, shape, dtype):
    a, u, v = draw(np.random.default_rng(0), (3, 2, *shape), dtype)
    loss = loss_of(FUNCTIONS[name][0])
    slope = difference(loss, a, u)
    assert_close([np.vdot(grad(loss)(a), u).real, along(loss, u)(a)], slope, 1e-6)
    twice = grad(lambda a: np.vdot(grad(loss)(a), u).real)
    for second in along(grad(loss), u), grad(along(loss, u)), twice:
        assert_close(second(a), difference(grad(loss), a, u), 1e-6)
    assert_close(along(twice, v)(a), difference(twice, a, v), 1e-6)


@pytest.mark.parametrize("dtype", ["f", "d", "F", "D"])
@pytest.mark.parametrize(("name", "shape"), CASES)
def test_results_have_numpys_types_values_and_layouts(name, shape, dtype):
    rng, function = np.random.default_rng(1), FUNCTIONS[name][0]

    def compare(a):
        ours, theirs = function(a), function(a.value)
        assert type(ours) is type(theirs) or not isinstance(theirs, tuple)
        for x, y in zip(parts(ours), parts(theirs), strict=True):
            assert (x.dtype, x.value.strides, x._is_scalar) == (y.dtype, y.strides, np.isscalar(y))
            assert_close(x.value, y, 20 * np.finfo(dtype).eps)
        return loss_of(function)(a)

    for stack in (), (2,):
        a = relaid(rng, draw(rng, (*stack, *shape), dtype))
        gradient, wide = grad(compare)(a), a.astype(np.promote_types(dtype, float))
        assert gradient.dtype == a.dtype
        assert_close(gradient, grad(loss_of(function))(wide), 1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_empty_matrices_and_stacks(name):
    function, shapes = FUNCTIONS[name]
    for shape in [(0, 0), (2, 0, 0), (0, 3, 3), *([(0, 2), (2, 0)] if shapes is ANY else [])]:
        a, loss = np.zeros(shape), loss_of(function)
        assert grad(loss)(a).shape == along(grad(loss), a)(a).shape == shape
        assert along(loss, a)(a) == 0


@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize(
    ("function", "degrees"),
    [
        (lambda a: svd(a[:2], full_matrices=False), (0, 1, 0)),
        (eigh, (1, 0)),
        (lambda a: qr(a[:, :2]), (0, 1)),
        (cholesky, (0.5,)),
        (inv, (-1,)),
        (lambda a: solve(a, [1, 2, 3]), (-1,)),
        (lambda a: slogdet(a).sign, (0,)),
    ],
)
def test_two_orders_at_extreme_scales(function, degrees, scale):
    a, v = draw(np.random.default_rng(2), (2, 3, 3), complex)
    a += 6 * np.eye(3)

    def loss(a, scale):
        results = zip(parts(function(a * scale)), degrees, strict=True)
        return sum(scalarize((x / scale**degree) ** 2) for x, degree in results)

    for derivative in grad, lambda f: along(f, v), lambda f: along(grad(f), v):
        scaled, unscaled = (derivative(lambda a, x=x: loss(a, x))(a) for x in (scale, 1.0))
        assert_close(scaled, unscaled, 1e-11)


def test_inputs_and_results_may_be_overwritten():
    def program(a):
        results = [x for function, _ in FUNCTIONS.values() for x in parts(function(a[None]))[:1]]
        a *= a.copy()
        for x in results:
            x *= 2
        return sum(map(scalarize, results)) + scalarize(a)

    check_gradients(program, draw(np.random.default_rng(3), (3, 3)))


@pytest.mark.parametrize("columns", [[0], [1, 2], [0, 3], []])
@pytest.mark.parametrize("shape", [(4, 4), (5, 4), (4, 5)])
def test_unused_columns_are_skipped_without_losing_an_order(shape, columns):
    a, v = draw(np.random.default_rng(4), (2, *shape), complex)

    def truncated(a):
        (u, s, vh), (q, r), (w, z) = svd(a, full_matrices=False), qr(a), eigh(a[:4, :4])
        kept = [x[..., columns] for x in (u, s, vh.T, q, r.T, w, z)]
        return np.concatenate([x.ravel() for x in kept])

    check_gradients(lambda a: scalarize(truncated(a)), a)
    target, pullback = vjp(truncated, a)

    def misfit(x):  # at `a`, every cotangent is zero
        error = truncated(x) - target
        return np.vdot(error, error).real

    assert_close(along(grad(misfit), v)(a), 2 * pullback(along(truncated, v)(a))[0], 1e-10)


def test_the_gradient_is_in_the_triangle_that_is_read():
    a, lower = np.array([[2.0, 1], [1, 2]]), np.array([[0.5, 0], [1, 0.5]])
    assert_allclose(grad(lambda a: eigvalsh(a)[-1])(a), lower)
    assert_allclose(grad(lambda a: eigh(a, "U").eigenvalues[-1])(a), lower.T)
    unread = np.array([[0, np.nan], [0, 0]])
    for function in eigvalsh, cholesky:
        assert_allclose(along(function, a + unread)(a + unread), along(function, a)(a))


def test_wide_and_rank_deficient_qr():
    def signed(a):
        r = qr(a).R
        return r[0, 2] * np.sign(r[0, 0])

    wide, deficient = np.array([[3.0, 0, 1], [4, 5, 2]]), np.array([[3.0, 0], [4, 0]])
    assert_allclose(grad(signed)(wide), [[-0.064, 0, 0.6], [0.048, 0, 0.8]], atol=1e-15)
    assert_allclose(grad(lambda a: abs(qr(a).R[0, 0]))(deficient), [[0.6, 0], [0.8, 0]])
    for a in deficient, np.outer([1.0, 2, 3], [0.1, 0.3, 0.7]):
        check_gradients(lambda a: scalarize(qr(a).R[0]) + scalarize(qr(a).Q[:, 0]), a)
    stack = np.array([deficient, wide[:, :2]])
    check_gradients(lambda a: qr(a).R[0, 0].sum() + qr(a).R[1].sum(), stack)


@pytest.mark.parametrize("a", [np.zeros((3, 2)), np.ones((3, 2)), np.eye(3, 2) * [1, 0]])
def test_an_arbitrary_column_of_q_gives_a_warning(a):
    def loss(a):
        q, r = qr(a)
        return scalarize(q @ r)

    for derivative in grad(loss), along(loss, np.ones((3, 2))):
        with pytest.warns(RuntimeWarning, match="depends on those before it"):
            assert np.isfinite(derivative(a)).all()


@pytest.mark.parametrize(
    ("of_a", "of_b"), [((), (3,)), ((2,), (3,)), ((), (2, 3, 1)), ((2, 1), (3, 3, 2))]
)
def test_solve_broadcasts_and_mixes_dtypes(of_a, of_b):
    rng = np.random.default_rng(5)
    for first, second in (float, complex), (complex, float):
        a, b = draw(rng, (*of_a, 3, 3), first) + 3 * np.eye(3), draw(rng, of_b, second)
        check_gradients(lambda a, b: scalarize(solve(a, b)), a, b)
        assert_allclose(jvp(solve, (a, b), (None, b))[1], solve(a, b))
        assert_allclose(jvp(solve, (a, b), (a, None))[1], -solve(a, b))


def leibniz(a):
    """The determinant as a polynomial."""
    rows, total = np.arange(len(a)), 0
    for columns in itertools.permutations(rows):
        term = (-1) ** sum(i > j for i, j in itertools.combinations(columns, 2))
        for i in rows:
            term = term * a[i, columns[i]]
        total = total + term
    return total


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(
    "values", [[0], [1, 0], [2, 1, 3, 0], [2, 1, 0, 0], [2, 0, 0, 0], [0] * 4, [2, 1, 1e-7, 1e-13]]
)
def test_a_singular_determinant_has_every_derivative(values, dtype):
    left, right, u, v = draw(np.random.default_rng(6), (4, len(values), len(values)), dtype)
    ours, exact = grad(lambda a: scalarize(det(a))), grad(lambda a: scalarize(leibniz(a)))
    for a in np.diag(values).astype(dtype), (left * values) @ right:
        assert_close(along(det, u)(a), along(leibniz, u)(a), 1e-12)
        for derive in lambda f: f, lambda f: along(f, u), lambda f: along(along(f, u), v):
            assert_close(derive(ours)(a), derive(exact)(a), 1e-12)


@pytest.mark.parametrize(("dtype", "scale"), [("d", 1e-170), ("d", 1e170), ("f", 1e-25)])
def test_a_determinant_out_of_range_has_a_gradient(dtype, scale):
    stack = np.array([[[1, 2], [3, 4]], [[1, 2], [2, 4]], [[np.nan, 0], [0, 1]]])
    with np.errstate(all="ignore"):
        gradient = grad(lambda a: det(a).sum())((stack * scale).astype(dtype)) / scale
    expected = [[[4, -3], [-2, 1]], [[4, -2], [-2, 1]]]
    assert_allclose(gradient[:2], expected, rtol=1e-12 if dtype == "d" else 1e-6)
    assert np.isnan(gradient[2, 1, 1])


@pytest.mark.parametrize(
    "function",
    [inv, det, expm, lambda a: solve(a, a.mT), lambda a: slogdet(a)[1], lambda a: qr(a)[0]],
)
def test_an_unused_matrix_of_nans_has_a_gradient_of_zero(function):
    a = np.array([[3.0, 1.0], [2.0, 4.0]])
    with np.errstate(invalid="ignore"):
        gradient = grad(lambda x: scalarize(function(x)[0]))(np.array([a, a * np.nan]))
    assert_allclose(gradient, [grad(lambda x: scalarize(function(x)))(a), 0 * a])


def test_a_singular_slogdet_spoils_only_itself():
    stack = np.array([np.diag([2.0, 4]), np.ones((2, 2))])
    expected = [np.diag([0.5, 0.25]), np.zeros((2, 2))]
    assert_allclose(grad(lambda a: slogdet(a).logabsdet[0])(stack), expected)
    with pytest.warns(RuntimeWarning, match="singular"):
        gradient = grad(lambda a: slogdet(a).logabsdet.sum())(stack)
    assert_allclose(gradient, [expected[0], np.full((2, 2), np.nan)])


@pytest.mark.parametrize(
    ("a", "expected"),
    [
        ([[0, 1], [0, 0]], [[1 / 2, 1], [1 / 6, 1 / 2]]),
        ([[-1000, 1000], [1000, -1000]], [[0.25, 0.25025], [0.24975, 0.25]]),
        ([[30, 0], [0, 30 + 1e-14]], [[0, np.exp(30)], [0, 0]]),
    ],
)
@pytest.mark.parametrize("weight", [1, 1e-170, 1e170])
def test_expm_of_defective_stiff_and_nearly_tied_matrices(a, expected, weight):
    gradient = grad(lambda a: weight * expm(a)[0, 1])(np.array(a, float))
    assert_allclose(gradient / weight, expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("given", "dtype"), ["?d", "bd", "ld", "ef", "ff", "dd", "FF", "DD", (">f8", "d")]
)
def test_expm_is_scipys(given, dtype):
    for shape in (1, 1), (2, 3, 3):
        a = np.arange(np.prod(shape)).reshape(shape) % 2
        result = expm(a.astype(given))
        assert result.dtype == dtype and type(result) is np.ndarray
        assert_allclose(result, scipy.linalg.expm(a.astype(float)), rtol=1e-5)
    assert_allclose(expm([[0, 1], [0, 0]]), [[1, 1], [0, 1]])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (svd, TypeError, "full_matrices=False"),
        (lambda a: qr(a, "complete"), TypeError, "mode='reduced'"),
        (lambda a: qr(a, "raw"), TypeError, "mode='reduced'"),
        (lambda a: eigh(a[:2], "X"), ValueError, "UPLO"),
        (lambda a: svd(a[0]), np.linalg.LinAlgError, "two-dimensional"),
        (det, np.linalg.LinAlgError, "square"),
        (lambda a: inv(a[:2]), np.linalg.LinAlgError, "Singular"),
        (lambda a: cholesky(-a[:2]), np.linalg.LinAlgError, "positive definite"),
        (expm, ValueError, r"square matrix.*\(3, 2\)"),
        (lambda a: expm(a[0]), ValueError, "square matrix"),
        (lambda a: expm(np.ones((1, 1), object)), TypeError, "dtype"),
    ],
)
def test_errors_name_their_cause(function, error, message):
    with pytest.raises(error, match=message):
        grad(function)(np.ones((3, 2)))
