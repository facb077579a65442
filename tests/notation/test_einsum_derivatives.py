"""einsum_vjp, einsum_jvp and einsum_grad."""

import tracemalloc

import numpy as np
import pytest
from einsum_cases import (
    BLAS_DTYPES,
    cases,
    generators,
    gradient_by_definition,
    random_operands,
    relaid,
    seeded,
    small_integers,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tensorops import (
    OneElement,
    einsum,
    einsum_expression,
    einsum_grad,
    einsum_jvp,
    einsum_vjp,
    explain,
    grad,
    ncon,
    tensordot,
)
from tensorops._notation.derivatives.reverse import _CheckedVjp, _plan

M = np.array([[1.0, 2.0], [3.0, 4.0]])


def cotangent(rng, kind, y):
    dy = small_integers(rng, y.shape, y.dtype)
    if kind == "one-hot" and y.size:
        return OneElement(dy.flat[0] + 2, tuple(map(int, rng.integers(y.shape))), y.shape)
    if kind == "broadcast":
        corner = [slice(1 if rng.random() < 0.6 else None) for _ in y.shape]
        return np.broadcast_to(dy[(*corner, ...)], y.shape)
    return relaid(rng, dy)


@seeded(400)
@given(cases(BLAS_DTYPES), st.sampled_from(["dense", "broadcast", "one-hot"]), generators())
def test_gradients_match_the_definition(case, kind, rng):
    spec, operands = case
    given = list(operands)
    if rng.random() < 0.3:
        given[0] = cotangent(rng, "one-hot", operands[0])
        operands = [np.asarray(given[0]), *operands[1:]]
    argnums = None if rng.random() < 0.5 else rng.integers(len(operands), size=rng.integers(3))
    y, pullback = einsum_vjp(spec, *given, argnums=argnums)
    assert type(y) is np.ndarray
    assert_array_equal(y, np.einsum(spec, *operands), strict=True)
    dy = cotangent(rng, kind, y)
    wanted = range(len(operands)) if argnums is None else argnums
    for i, first, again in zip(wanted, pullback(dy), pullback(dy), strict=True):
        expected = gradient_by_definition(spec, operands, np.asarray(dy), i)
        for gradient in (first, again, einsum_grad(spec, given, dy, i)):
            assert type(gradient) is np.ndarray
            assert_array_equal(gradient, expected, strict=True)


@seeded(200)
@given(cases(BLAS_DTYPES), generators())
def test_tangents_follow_the_product_rule(case, rng):
    spec, operands = case
    tangents = [
        None if rng.random() < 0.3 else cotangent(rng, rng.choice(["dense", "one-hot"]), x)
        for x in operands
    ]
    y, dy = einsum_jvp(spec, operands, tangents)
    expected = np.zeros_like(y)
    for i, dx in enumerate(tangents):
        if dx is not None:
            expected += np.einsum(spec, *operands[:i], np.asarray(dx), *operands[i + 1 :])
    assert_array_equal(y, np.einsum(spec, *operands), strict=True)
    assert_array_equal(dy, expected, strict=True)


@pytest.mark.parametrize("spec", ["bdik,acaj,ikab,ajac,ikbd->", "ij,jk->ij", "abc,ad,be,cf->fed"])
def test_pullback_is_the_adjoint_of_the_finite_difference(spec):
    operands = random_operands(spec, 6, complex)
    tangents = [np.cos(7 * x.real) + 1j * np.sin(5 * x.imag) for x in operands]
    y, pullback = einsum_vjp(spec, *operands)
    ahead, behind = (
        np.einsum(
            spec, *[x + h * dx for x, dx in zip(operands, tangents, strict=True)], optimize=True
        )
        for h in (1e-6, -1e-6)
    )
    _, dy = einsum_jvp(spec, operands, tangents)
    assert_allclose(dy, (ahead - behind) / 2e-6, rtol=1e-6)
    u = np.exp(1j * y.real)
    assert_allclose(sum(map(np.vdot, pullback(u), tangents)), np.vdot(u, dy))


def test_known_gradients():
    assert_array_equal(einsum_vjp("ii->", M)[1](1)[0], np.eye(2))
    U = np.array([[1.0], [2.0], [3.0]])
    assert_array_equal(sum(einsum_vjp("ij,ij->", U, U)[1](1.0)), 2 * U)
    assert_array_equal(einsum_vjp(M, [0, 1], M, [1, 2], argnums=-1)[1](M)[0], M.T @ M)
    assert_array_equal(einsum_vjp("i,i", [1, 2], [3, 4])[1](2.0), [[6, 8], [2, 4]])


def test_results_are_independent_of_one_another():
    y, pullback = einsum_vjp("ij,jk,kl", M, M, M, argnums=(0, 0))
    einsum_vjp("ij,jk,kl", -M, M, 3 * M, argnums=(0, 0))[1](M)
    y[...] = np.nan
    first, second = pullback(M)
    first[...] = np.nan
    assert_array_equal(second, M @ (M @ M).T)
    assert_array_equal(pullback(M)[0], second)
    y, pullback = einsum_vjp("ij->ji", M)
    assert not np.shares_memory(y, M)
    assert not np.shares_memory(pullback(M)[0], M)


def test_cotangents_are_converted_and_checked():
    x = M.astype("f4")
    _, pullback = einsum_vjp("ij,jk", x, x)
    assert pullback(None) == (None, None)
    assert einsum_grad("ij,jk", [x, x], None, 0) is None
    for gradient in (pullback(M + 1j)[0], einsum_grad("ij,jk", [x, x], M.tolist(), 0)):
        assert_array_equal(gradient, x @ x.T, strict=True)
    for dy in (1.0, np.ones((1, 2)), OneElement(1.0, (0,), (2,))):
        with pytest.raises(ValueError, match=r"but the result has shape \(2, 2\)"):
            pullback(dy)
        with pytest.raises(ValueError, match=r"but the result has shape \(2, 2\)"):
            einsum_grad("ij,jk", [x, x], dy, 0)


def test_gradients_are_never_truncated():
    counts = np.array([1, 2])
    with pytest.raises(TypeError, match="operand 1 has dtype int64, which cannot hold a gradient"):
        einsum_vjp("i,i", M[0], counts)
    assert_array_equal(einsum_vjp("i,i", M[0], counts, argnums=[0])[1](0.5), [[0.5, 1]])
    with pytest.raises(TypeError, match="convert the operands to floats"):
        einsum_grad("i,i", [counts, counts], 0.5, 0)
    assert einsum_jvp("i,i", [counts, counts], [[0.5, 0], None])[1] == 0.5


def test_bad_positions_and_tangents():
    with pytest.raises(ValueError, match="an argnum is 2, but there are 2 operands"):
        einsum_vjp("ij,jk", M, M, argnums=[2])
    with pytest.raises(TypeError, match="i must be an integer"):
        einsum_grad("ij,jk", [M, M], M, 0.0)
    with pytest.raises(ValueError, match="2 operands, but 1 tangents"):
        einsum_jvp("ij,jk", [M, M], [M])
    with pytest.raises(ValueError, match=r"tangent 1 has shape \(1, 2\)"):
        einsum_jvp("ij,jk", [M, M], [None, M[:1]])


def test_all_gradients_take_two_steps_for_each_forward_one():
    labels = [(i, i + 1) for i in range(40)]
    passes = _plan(_CheckedVjp((labels, (0, 40)), [M] * 40, None, "greedy", None), [M] * 40)
    forward, backward = passes.code.program, passes.dense_backward.program
    assert (len(forward.steps), len(backward.steps)) == (39, 2 * 39)


@pytest.mark.parametrize("kind", ["one-hot", "broadcast"])
def test_sparse_cotangents_are_never_made_dense(kind):
    size = 1000
    a, b, c = operands = random_operands("ik,kl,lj", 2, "f4", i=size, j=size)
    y, pullback = einsum_vjp("ik,kl,lj", *operands)
    dy = OneElement(1.0, (5, 7), y.shape) if kind == "one-hot" else np.broadcast_to(1.0, y.shape)
    tracemalloc.start()
    try:
        gradients = pullback(dy)[1], einsum_grad("ik,kl,lj", operands, dy, 1)
        assert tracemalloc.get_traced_memory()[1] < y.nbytes / 10
    finally:
        tracemalloc.stop()
    for gradient in gradients:
        assert_allclose(gradient, a.T @ np.asarray(dy) @ c.T, rtol=1e-3)
        assert gradient.dtype == b.dtype


def test_sparse_cotangents_cost_one_slice():
    # Made dense, each cotangent would take 80 GB.
    size = 10**5
    x = np.broadcast_to(1.0, (size, size))
    operands, shape = [x, np.ones(size), x], (size, size)
    one_hot = OneElement(2.0, (3, 4), shape)
    assert (einsum_grad("ik,k,kj", operands, one_hot, 1) == 2).all()
    operands = [np.ones((size, 1)), np.ones(1), np.ones((1, size))]
    assert einsum_grad("ik,k,kj", operands, np.broadcast_to(1.0, shape), 1) == size**2
    _, pullback = einsum_vjp("ij,i,j", one_hot, x[0], x[0], argnums=[1])
    assert pullback(1.0)[0][2:5].tolist() == [0, 2, 0]


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("spec", ["ij,jk,ki->", "iij,jk,l->ik"])
def test_hessian_vector_products(spec, dtype):
    a, b, c = random_operands(spec)
    b = b * (1 + 2j if dtype is complex else 1)
    v = np.cos(a * 9)

    def slope(a, c):
        """⟨v, ∂/∂a of |y|²/2⟩."""
        gradient = einsum_grad(spec, (a, b, c), einsum(spec, a, b, c), 0)
        return einsum("i,i", gradient.reshape(-1), v.reshape(-1))

    along_a, along_c = grad(slope, argnums=(0, 1))(a, c)
    assert_allclose(along_a, einsum_grad(spec, (a, b, c), np.einsum(spec, v, b, c), 0))
    # The slope is quadratic in c, so a central difference is exact.
    assert_allclose(
        np.vdot(along_c, np.sin(c)), (slope(a, c + np.sin(c)) - slope(a, c - np.sin(c))) / 2
    )


def test_which_functions_accept_tracked_values():
    def use(x):
        assert explain("ij,jk", x, M) == explain("ij,jk", M, M)
        for call in (
            lambda: einsum_vjp("ij,jk", M, x),
            lambda: einsum_vjp("ij,jk", M, M)[1](x),
            lambda: einsum_jvp("ij,jk", (M, M), (x, None)),
        ):
            with pytest.raises(TypeError, match="use einsum_grad"):
                call()
        return einsum_grad("ij,jk", (x, x), OneElement(1.0, (0, 1), (2, 2)), 0).sum()

    assert_array_equal(grad(use)(M), [[0, 1], [0, 1]])


def test_tracked_and_one_hot_calls_give_new_arrays_as_plain_ones_do():
    def use(x):
        ncon([x], [[-2, -1]])[0] = 0
        einsum_expression("ij->ji", (2, 2))(x)[1] = 0
        total = tensordot(x, M)
        total[...] = 2 * total
        return total

    assert_array_equal(grad(use)(M.copy()), 2 * M)
    assert type(tensordot(OneElement(1.0, (0, 1), (2, 2)), M)) is np.ndarray


def test_the_pullback_has_no_public_attributes():
    _, pullback = einsum_vjp("i->", np.ones(2))
    assert [name for name in dir(pullback) if not name.startswith("_")] == []


def test_jvp_refuses_an_intermediate_that_cannot_fit():
    vectors = [np.broadcast_to(1.0, 10**7)] * 4
    with pytest.raises(MemoryError, match=r"einsum_jvp: .* 727.6 TiB"):
        einsum_jvp("i,j,i,j->", vectors, vectors, optimize=[(0, 1)] * 3)
