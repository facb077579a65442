"""Equal and vanishing eigenvalues and singular values: a result is exact, or there is a warning."""

import warnings

import numpy as np
import pytest
from gradient_checks import draw, finite_difference, scalarize
from numpy.testing import assert_allclose

from tensorops import grad, jvp

pytestmark = pytest.mark.filterwarnings("error")

CURE = "span P and form Pᴴ·A·P"
SCALES = [(float, 1), (float, 1e-170), (float, 1e170), ("f", 1), ("f", 1e-25), ("f", 1e25)]


def svd(a):
    return np.linalg.svd(a, full_matrices=False)


def polar(a):
    u, _, vh = svd(a)
    return u @ vh


def best(a, rank=1):
    u, s, vh = svd(a)
    return (u[..., :rank] * s[..., None, :rank]) @ vh[..., :rank, :]


def root(a):
    u, s, vh = svd(a)
    return (u * np.sqrt(s)) @ vh


def projector(columns):
    return columns @ columns.conj().mT


def lowest(a, count=2):
    return np.linalg.eigh((a + a.conj().mT) / 2).eigenvectors[..., :count]


def rebuilt(a):
    w, v = np.linalg.eigh(a)
    return (v * w) @ v.conj().T


def with_spectrum(values, dtype=float, shape=None, seed=0):
    """Hermitian, unless it has a shape. Its ties are split by rounding."""
    rng, count = np.random.default_rng(seed), len(values)
    u, v = (np.linalg.qr(draw(rng, (n, count), dtype)).Q for n in shape or (count, count))
    return (u * np.array(values, dtype)) @ (v if shape else u).conj().T


# The loss, its degree in the matrix, the matrix, and the gradient.
KNOWN = {
    "equal singular values": (lambda a: polar(a)[0, 1], 0, [2, 2], [[0, 1 / 4], [-1 / 4, 0]]),
    "dropped zeros": (lambda a: best(a).sum(), 1, [2, 0, 0], [[1, 1, 1], [1, 0, 0], [1, 0, 0]]),
    "the dropped part counts": (lambda a: best(a)[0, 1], 1, [2, 1], [[0, 4 / 3], [2 / 3, 0]]),
    "the phase term": (lambda a: polar(a)[0, 0].imag, 0, [2 + 0j, 1], [[0.5j, 0], [0, 0]]),
    "equal eigenvalues": (
        lambda a: projector(lowest(a))[0, 2],
        0,
        [1, 1, 3],
        [[0, 0, -1 / 4], [0, 0, 0], [-1 / 4, 0, 0]],
    ),
}


@pytest.mark.parametrize(("dtype", "scale"), SCALES)
@pytest.mark.parametrize("name", KNOWN)
def test_known_gradients_at_any_scale(name, dtype, scale):
    loss, degree, values, expected = KNOWN[name]
    a = np.diag(values) * float(scale)
    a = a.astype(np.result_type(dtype, 1j) if np.iscomplexobj(a) else dtype)
    gradient = grad(loss)(a)
    assert gradient.dtype == a.dtype
    assert_allclose(gradient * scale ** (1 - degree), expected, atol=8 * np.finfo(dtype).eps)


def cured(a):
    span = lowest(a)
    block = span.conj().T @ a @ span
    return span @ block @ block @ span.conj().T


EXACT = {
    "eigenvalues alone": (lambda a: np.exp(np.linalg.eigvalsh(a)).sum(), [1, 1, 1, 3], None),
    "a penalty at its minimum": (
        lambda a: ((np.linalg.svdvals(a) - 1) ** 2).sum(),
        [1, 1, 1],
        (4, 3),
    ),
    "an eigenspace": (lambda a: projector(lowest(a)), [1, 1, 3, 3], None),
    "a null space": (lambda a: projector(lowest(a)), [0, 0, 1, 2], None),
    "the cure": (cured, [1, 1, 2, 3], None),
    "a left span": (lambda a: projector(svd(a).U[:, :2]), [2, 2, 1], (5, 3)),
    "a right span": (lambda a: projector(svd(a).Vh[:2].T), [2, 2, 0], (3, 5)),
    "a right null space": (lambda a: projector(svd(a).Vh[1:].T), [2, 0, 0], (5, 3)),
    "a square polar factor": (polar, [2, 2, 2], (3, 3)),
    "a tall polar factor": (polar, [2, 2, 1], (5, 3)),
    "a wide polar factor": (polar, [3, 1, 1], (3, 4)),
    "dropped zeros, tall": (lambda a: best(a, 2), [2, 1, 0, 0], (5, 4)),
    "dropped zeros, wide": (lambda a: best(a, 2), [2, 1, 0, 0], (4, 5)),
    "a dropped tie": (best, [3, 1, 1], (3, 3)),
}


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", EXACT)
def test_exact_uses_of_a_tie(name, dtype):
    function, values, shape = EXACT[name]
    a = with_spectrum(values, dtype, shape)

    def loss(a):
        return scalarize(function(a))

    expected = finite_difference(loss, [a], 0)
    assert_allclose(grad(loss)(a), expected, atol=1e-7)
    assert_allclose(grad(loss)(a.astype("F" if dtype is complex else "f")), expected, atol=2e-5)


@pytest.mark.parametrize("gap", [1e-15, 1e-14, 1e-13, 1e-11, 1e-9])
def test_a_span_is_accurate_however_small_the_gap_within_it(gap):
    for loss, values, shape in (
        (lambda a: scalarize(projector(lowest(a))), [1, 1, 2, 3], None),
        (lambda a: scalarize(polar(a)), [1, 1, 2, 3], (4, 4)),
    ):
        tied, parted = (with_spectrum(np.add(values, [0, x, 0, 0]), float, shape) for x in (0, gap))
        assert_allclose(grad(loss)(parted), grad(loss)(tied), atol=1e-13 + 10 * gap)


@pytest.mark.parametrize("dtype", ["d", "f"])
def test_a_large_group_is_seen_as_tied(dtype):
    a = with_spectrum([1] * 60 + [2] * 60, dtype)
    span, weights = projector(lowest(a.astype(float), 60)), draw(np.random.default_rng(1), a.shape)
    across = -span @ (weights + weights.T) @ (np.eye(120) - span) / 2
    gradient = grad(lambda a: (projector(lowest(a, 60)) * weights).sum())(a)
    assert_allclose(gradient, across + across.T, atol=500 * np.finfo(dtype).eps)


def test_a_small_gap_is_not_smoothed_over():
    gap = 2.0**-40
    gradient = grad(lambda a: projector(lowest(a, 1))[0, 1])(np.diag([1, 1 + gap]))
    assert_allclose(gradient, [[0, -0.5 / gap], [-0.5 / gap, 0]])


OUT_OF_REACH = {
    "values and vectors": (lambda a: root(a)[0, 1], 2 * np.eye(2)),
    "values with a zero cotangent": (lambda a: rebuilt(a)[1, 0], np.eye(2)),
    "a cut": (lambda a: best(a)[0, 1], np.eye(2)),
    "a cut through vectors": (lambda a: projector(lowest(a, 1))[0, 1], np.eye(2)),
    "a cut through values": (lambda a: np.linalg.eigvalsh(a)[0], np.eye(2)),
    "kept zeros": (lambda a: best(a, 3).sum(), np.diag([2.0, 0, 0])),
    "kept rounding": (lambda a: best(a, 3).sum(), with_spectrum([2, 1, 0], float, (4, 3))),
    "a zero matrix": (lambda a: best(a, 2).sum(), np.zeros((2, 2))),
    "a singular polar factor": (lambda a: scalarize(polar(a)), np.eye(3, 2) * [1, 0]),
}


@pytest.mark.parametrize(("dtype", "scale"), SCALES)
@pytest.mark.parametrize("name", OUT_OF_REACH)
def test_an_inexact_gradient_is_finite_and_comes_with_one_warning(name, dtype, scale):
    loss, a = OUT_OF_REACH[name]
    with pytest.warns(RuntimeWarning, match=CURE) as caught:
        gradient = grad(loss)((a * scale).astype(dtype))
    assert np.isfinite(gradient).all() and len(caught) == 1


def test_each_matrix_of_a_stack_has_its_own_scale_and_ties():
    stack = np.array([np.diag([2.0, 1, 0]) * 1e-100, np.diag([2.0, 0, 0]) * 1e100])
    gradient = grad(lambda a: best(a).sum())(stack)
    assert_allclose(gradient, [grad(lambda a: best(a).sum())(a) for a in stack])
    assert_allclose(gradient[0, 0], [1, 2, 1])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", EXACT)
def test_other_modes_are_finite_and_are_exact_or_warn(name, dtype):
    function, values, shape = EXACT[name]
    a = with_spectrum(values, dtype, shape)
    v = draw(np.random.default_rng(2), a.shape, dtype)

    def loss(a):
        return scalarize(function(a))

    def slope(a):
        return jvp(loss, (a,), (v,))[1]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        product = (grad(loss)(a + 1e-5 * v) - grad(loss)(a - 1e-5 * v)) / 2e-5
    for derivative, expected in (
        (slope, np.vdot(grad(loss)(a), v).real),
        (grad(slope), product),
        (lambda a: jvp(grad(loss), (a,), (v,))[1], product),
        (grad(lambda a: np.vdot(grad(loss)(a), v).real), product),
    ):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = derivative(a)
        assert np.isfinite(result).all() and all(CURE in str(x.message) for x in caught)
        assert caught or np.allclose(result, expected, atol=1e-5)


def test_a_tangent_that_keeps_the_ties_gives_no_warning():
    block, direction = draw(np.random.default_rng(3), (2, 3, 3))

    def doubled(x):
        return rebuilt(np.kron(np.eye(2), x + x.T))

    expected = np.kron(np.eye(2), direction + direction.T)
    assert_allclose(jvp(doubled, (block,), (direction,))[1], expected, atol=1e-12)


@pytest.mark.parametrize("vectors", [lambda a: lowest(a, 4), lambda a: svd(a).U])
def test_a_tangent_keeps_nearly_tied_vectors_orthogonal(vectors):
    """Otherwise an iteration such as CTMRG magnifies the error at each step."""
    a, turn = with_spectrum([1, 1 + 1e-12, 2, 3]), draw(np.random.default_rng(4), (4, 4))
    v, dv = jvp(vectors, (a,), ((turn - turn.T) @ a - a @ (turn - turn.T),))
    assert_allclose(v.T @ dv, -dv.T @ v, rtol=0, atol=1e-13)


def test_a_phase_that_lapack_does_not_fix_gives_a_warning():
    a = np.diag([1 + 0j, 2])
    with pytest.warns(RuntimeWarning, match="phase of a complex vector"):
        grad(lambda a: np.linalg.eigh(a).eigenvectors[1, 1].imag)(a)
