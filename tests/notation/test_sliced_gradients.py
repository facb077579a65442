"""An einsum that `memory_limit` slices keeps to the limit in its derivatives, and to its value."""

import tracemalloc

import numpy as np
import pytest
from einsum_cases import random_operands
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to

SPEC, PATH = "ai,aj,ak,ijk->a", [(0, 1), (0, 2), (0, 1)]
SLICED = {"optimize": PATH, "memory_limit": 10}


def on_tape(spec, operands, dy, **options):
    return to.vjp(lambda *xs: to.einsum(spec, *xs, **options), *operands)[1](dy)


def by_vjp(spec, operands, dy, **options):
    return to.einsum_vjp(spec, *operands, **options)[1](dy)


def one_by_one(spec, operands, dy, memory_limit, **_):
    count = len(operands)
    return [to.einsum_grad(spec, operands, dy, i, memory_limit=memory_limit) for i in range(count)]


ways = pytest.mark.parametrize("gradients", [on_tape, by_vjp, one_by_one])


@ways
def test_memory(gradients):
    """Whatever the path, the tetrahedron has an intermediate of n³ elements."""
    spec, limit = "ab,ac,ad,bc,bd,cd->", 4 * 80**2
    operands = random_operands(spec, 80)
    expected = to.einsum_vjp(spec, *operands)[1](1.0)
    tracemalloc.start()
    found = gradients(spec, operands, 1.0, memory_limit=limit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(found, expected, atol=1e-8)
    assert peak - sum(x.nbytes for x in found) < 6 * 8 * limit < 0.5 * 8 * 80**3


@ways
@pytest.mark.parametrize("dtypes", ["dddd", "DdDd", "ffDd"])
@pytest.mark.parametrize("spec", [SPEC, "aii,aj,ak,ijk->", "ai,bj,ak,ijk->ba"])
def test_values(gradients, spec, dtypes):
    operands = [random_operands(spec, 5, dtype)[i] for i, dtype in enumerate(dtypes)]
    y, pullback = to.einsum_vjp(spec, *operands)
    found = gradients(spec, operands, y, **SLICED)
    for actual, expected in zip(found, pullback(y), strict=True):
        assert_allclose(actual, expected, 1e-4, strict=True)


def test_vjp_takes_any_cotangent_and_argnums():
    operands = random_operands(SPEC, 5)
    _, whole = to.einsum_vjp(SPEC, *operands, argnums=(3, 0, 3))
    _, sliced = to.einsum_vjp(SPEC, *operands, argnums=(3, 0, 3), **SLICED)
    for dy in (np.broadcast_to(2, 5), to.OneElement(3.0, 1, 5), [1, 2, 3, 4, 5]):
        for actual, expected in zip(sliced(dy), whole(dy), strict=True):
            assert_allclose(actual, expected)
    assert sliced(None) == (None,) * 3


def program(x, y, factor, limit):
    """With a tracked α and β, an `out` that is an operand, and operands overwritten later."""
    z, options = x * y, {"optimize": PATH, "memory_limit": limit}
    cube = np.sin(np.arange(64.0)).reshape(4, 4, 4)
    to.einsum("ai,aj,ak,ijk->ai", x, z, x, cube, out=z, alpha=factor, beta=factor, **options)
    to.einsum_(
        z, "ai,aj,ak,ijk->ii", z, y, x, cube, alpha=0.5j, beta=2, conj=[1, 0, 0, 0], **options
    )
    z *= to.einsum(SPEC, y, z, y, cube, alpha=factor, **options)
    return np.sum(z * z).real


@pytest.mark.parametrize("wrap", [lambda f: f, to.checkpoint])
def test_every_transform_of_an_in_place_program(wrap):
    x, y = random_operands("ab,ab", 4, complex)

    def derivatives(limit):
        def f(x, factor=0.3):
            return wrap(program)(x, y, factor, limit)

        return [
            *to.grad(f, (0, 1))(x, 0.3),
            *to.jvp(f, (x, 0.3), (y, 1.0)),
            to.jvp(to.grad(f), (x,), (y,))[1],
            to.grad(lambda x: np.vdot(y, to.grad(f)(x)).real)(x),
            to.grad(lambda x: to.jvp(f, (x,), (y,))[1])(x),
        ]

    for actual, expected in zip(derivatives(5), derivatives(None), strict=True):
        assert_allclose(actual, expected, 1e-9)


def test_an_unused_infinity_gives_no_nan():
    operands = random_operands(SPEC, 5)
    operands[0][0] = np.inf
    found, expected = (
        to.grad(lambda *xs: to.einsum(SPEC, *xs, **options)[1], range(4))(*operands)  # noqa: B023
        for options in (SLICED, {})
    )
    for actual, wanted in zip(found, expected, strict=True):
        assert_allclose(actual, wanted, equal_nan=False)


def test_half_precision_has_one_value_on_and_off_the_tape():
    def f(a):
        return to.einsum("ij,jk,ki->", a / 8, a / 8, a, memory_limit=1)

    a = np.ones((70, 70), "f2")
    assert f(a) == to.value_and_grad(f)(a)[0] == 5360
    assert to.einsum_vjp("ij,jk,ki->", a / 8, a / 8, a, memory_limit=1)[0] == 5360


@ways
def test_a_half_precision_gradient_does_not_stall(gradients):
    x, w = np.ones((3000, 1), "f2"), np.ones(1, "f2")
    options = {"optimize": [(0, 1), (0, 1)], "memory_limit": 1}
    assert gradients("ai,i,ai->", (x, w, x.copy()), 1, **options)[1] == 3000


@pytest.mark.parametrize("dtype", "fF")
def test_single_precision_does_not_drift_over_many_slices(dtype):
    x, ones, w = np.full(10_000, 0.1, dtype), np.ones(10_000, dtype), np.ones((), dtype)
    spec, options = "a,,a->", {"optimize": [(0, 1), (0, 1)], "memory_limit": 1}
    y, pullback = to.einsum_vjp(spec, x, w, ones, **options)
    found = [
        y,
        pullback(1)[1],
        to.einsum(spec, x, w, ones, **options),
        to.einsum(spec, x, w, ones, out=np.empty_like(w), **options),
        *to.value_and_grad(lambda w: to.einsum(spec, x, w, ones, **options).real)(w),
        *to.jvp(lambda w: to.einsum(spec, x, w, ones, **options), (w,), (w,)),
    ]
    assert_allclose(found, 1000, 1e-6)
    assert {np.finfo(value.dtype).bits for value in found} == {32}


@pytest.mark.parametrize(("alpha", "size"), [(1e45, 1e-16), (1e-50, 1e15)])
def test_a_factor_outside_the_range_of_single_precision(alpha, size):
    x = np.full((3, 3), size, "f")

    def f(a):
        return to.einsum("ij,jk,ki->", a, x, x, alpha=alpha, memory_limit=2)

    assert_allclose(to.grad(f)(x), 3 * alpha * size**2, 1e-5)
    assert_allclose(to.jvp(f, (x,), (x,)), 27 * alpha * size**3, 1e-5)


@pytest.mark.parametrize("options", [{"optimize": PATH}, SLICED])
@pytest.mark.parametrize("dy", [np.ones(5), to.OneElement(1.0, 2, 5)])
def test_vjp_refuses_an_operand_that_has_changed(options, dy):
    operands = random_operands(SPEC, 5)
    _, pullback = to.einsum_vjp(SPEC, *operands, argnums=0, **options)
    expected = pullback(dy)
    operands[0][...] = 7  # its own gradient does not depend on it
    assert_array_equal(pullback(dy), expected)
    operands[2][2, 1] += 1
    with pytest.raises(RuntimeError, match=r"operand 2, which the pullback needs, was changed"):
        pullback(dy)


def test_vjp_checks_unless_told_not_to():
    x, hot = np.array([2.0]), to.OneElement(1.0, 0, 1)
    pullbacks = [
        to.einsum_vjp("i,i->", x, x)[1],
        to.einsum_vjp("i,i,i->", x, x, hot, argnums=0)[1],
    ]
    _, unchecked = to.einsum_vjp("i,i->", x, x, check=False)
    x[...] = 5
    for pullback in pullbacks:
        with pytest.raises(RuntimeError, match="was changed"):
            pullback(1.0)
    assert unchecked(1.0) == (5, 5)


def test_vjp_allows_a_change_to_what_it_has_used_up():
    A, B, x = random_operands("ij,jk,k")
    expected = (A @ B).sum(axis=0)
    _, pullback = to.einsum_vjp("ij,jk,k->i", A, B, x, argnums=2, optimize=[(0, 1), (0, 1)])
    A[...] = 0
    assert_allclose(pullback(np.ones(3))[0], expected)
