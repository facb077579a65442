"""One-hot arrays act as their dense forms do, at the cost of one slice."""

import itertools
import pickle

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import ROWS, draw
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to
from tensorops import OneElement


@pytest.mark.parametrize(
    "operation",
    [
        lambda e: e.reshape(4, 6),
        lambda e: e.reshape((-1, 2, 1), order="F"),
        lambda e: np.reshape(e, (6, 4), order="F"),
        lambda e: e.ravel(),
        lambda e: e.ravel("F"),
        lambda e: e.T,
        lambda e: e.transpose(1, -1, 0),
        lambda e: to.transpose(e, (2, 0, 1)),
        lambda e: e.conj(),
        lambda e: -e,
        lambda e: 2 * e * 1j,
        lambda e: np.float32(2) * e / 4,
        lambda e: pickle.loads(pickle.dumps(e)),
    ],
)
def test_operations_move_the_index(operation):
    for index in np.ndindex(2, 3, 4):
        e = OneElement(np.complex64(1 + 2j), index, (2, 3, 4))
        got, expected = operation(e), operation(np.asarray(e))
        assert isinstance(got, OneElement)
        assert_array_equal(np.asarray(got), expected, strict=True)


def test_reshape_in_both_orders():
    e = OneElement(0.1, (1, 0), (2, 3))
    assert e.reshape(1, 6).index == (0, 3)
    assert e.reshape(1, 6, order="F").index == (0, 1)
    assert OneElement(1, (), ()).reshape(-1, 1).shape == (1, 1)
    assert OneElement(1, (1, 1), (2**40, 2**40)).ravel().index == (2**40 + 1,)


def test_mixing_with_arrays():
    e, Z = OneElement(2.0, (0, -1), (2, 2)), np.ones((3, 2, 2))
    Z += e
    Z[1] -= e
    Z[2][...] = e
    assert_array_equal(Z, [[[1, 3], [1, 1]], [[1, 1], [1, 1]], [[0, 2], [0, 0]]])
    assert_array_equal(Z[0] * e + e, [[0, 8], [0, 0]])


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda e: OneElement(1.0, (0,), (2, 3)), ValueError),
        (lambda e: OneElement(1.0, (0, 3), (2, 3)), ValueError),
        (lambda e: OneElement(1.0, (-3, 0), (2, 3)), IndexError),
        (lambda e: OneElement(1.0, (0,), (0,)), ValueError),
        (lambda e: OneElement(1.0, (0.5,), (2,)), TypeError),
        (lambda e: OneElement([1.0], (0,), (2,)), ValueError),
        (lambda e: e.reshape(4, -1), ValueError),
        (lambda e: e.reshape(-1, -1), ValueError),
        (lambda e: e.reshape(-2, -3), ValueError),
        (lambda e: e.transpose(0), ValueError),
        (lambda e: e.transpose(0, 0), ValueError),
        (lambda e: to.tensoradd_(e, np.ones((2, 3)), (0, 1)), ValueError),
        (lambda e: to.einsum("ij", np.ones((2, 3)), out=e), ValueError),
        (lambda e: np.add(e, 1, out=e), ValueError),
        (lambda e: np.ones((1, 3)).__iadd__(e), ValueError),
    ],
)
def test_refusals(call, error):
    with pytest.raises(error):
        call(OneElement(1.0, (1, 2), (2, 3)))


def dense(value):
    return np.asarray(value) if isinstance(value, OneElement) else value


@pytest.mark.parametrize(
    "call",
    [
        lambda C, A, B: to.tensoradd_(C, A, (1, 0), True, 2, 3),
        lambda C, A, B: to.tensorcopy_(C, A, (1, 0)),
        lambda C, A, B: to.tensortrace_(C[0, 0, ...], A, (), ROWS, False, 2, 3),
        lambda C, A, B: to.tensorcontract_(C, A, ROWS, True, B, ROWS, False, (1, 0), 2, 3),
        lambda C, A, B: to.tensorcontract_(
            C, A, ROWS, True, C, ROWS, False, (1, 0), 2, C[0, 1, ...]
        ),
        lambda C, A, B: to.tensorcontract(A, ROWS, True, B, ROWS, False, (1, 0), 2),
        lambda C, A, B: to.tensoradd(A, (1, 0), False, B, (0, 1), True, 2, 3),
        lambda C, A, B: to.tensordot(A, B, 1),
        lambda C, A, B: to.tensordot(A, B),
        lambda C, A, B: to.ncon([A, B, C], [[-1, 1], [1, 2], [2, -2]]),
        lambda C, A, B: to.einsum("ij,ij", A, B),
        lambda C, A, B: to.einsum("ii,jk,kl->ij", A, B, C, out=C, beta=2, conj=(1, 0, 1)),
        lambda C, A, B: to.einsum("aj,...ij->...ai", A.reshape(4, 1), B, alpha=1j),
        lambda C, A, B: to.einsum_(C, "ij,jk->ii", A, B, beta=2),
        lambda C, A, B: to.einsum_grad("ij,jk->ik", (C, B), A, 0),
        lambda C, A, B: to.einsum_vjp("ij,jk,kl", C, C, B)[1](A),
        lambda C, A, B: to.tensorcontract_vjp_(
            C, A, ROWS, True, B, ROWS, False, (0, 1), overwritten={"A", "B"}
        )(C.copy(), 0 * C, 0 * C)[:3],
        lambda C, A, B: to.tensorcontract_pushforward_(
            C, A, B, A, B, ROWS, True, A, ROWS, False, (0, 1), 2, 3, 4, 5
        ),
    ],
)
def test_as_an_operand(call):
    rng = np.random.default_rng(0)
    C, full = draw(rng, (2, 2, 2), complex)
    hot = [OneElement(2 - 1j, index, (2, 2)) for index in np.ndindex(2, 2)]
    for A, B in itertools.product(hot, [*hot, full]):
        first, second = C.copy(), C.copy()
        got, expected = call(first, A, B), call(second, dense(A), dense(B))
        assert type(got) is type(expected)
        assert_allclose(got, expected, atol=1e-13, strict=True)
        assert_allclose(first, second, atol=1e-13)


def test_as_a_factor():
    two, x = OneElement(2.0, (), ()), np.ones(2)
    assert_array_equal(to.tensorcopy(x, (0,), alpha=two), 2)
    assert_array_equal(to.einsum_(x, "i->i", x, alpha=two, beta=two), 4)


def test_in_a_pullback():
    rng = np.random.default_rng(0)
    full = draw(rng, (4, 2, 2), complex)
    for choice in itertools.product([None, (0, 1), (1, 1)], repeat=4):
        given = [
            OneElement(1 + 1j, at, (2, 2)) if at else x for at, x in zip(choice, full, strict=True)
        ]

        def pull(dC, C, A, B):
            dC, (dA, dB) = dC * 1, np.ones((2, 2, 2), complex)
            return to.tensorcontract_pullback_(
                dC, dA, dB, C, A, ROWS, True, B, ROWS, False, (1, 0), 2j, 3j
            )

        got = pull(*given)
        assert type(got[0]) is type(given[0])
        for value, expected in zip(got, pull(*map(dense, given)), strict=True):
            assert_allclose(dense(value), expected, atol=1e-13)


def test_a_refused_call_writes_nothing():
    C, e = np.ones((2, 2)), OneElement(1.0, (0, 0), (2, 2))
    for call, error in [
        (
            lambda: to.tensorcontract_(C, e, ROWS, False, np.ones((3, 2)), ROWS, False, (0, 1)),
            ValueError,
        ),
        (lambda: to.tensorcopy_(C, 1j * e, (0, 1)), TypeError),
        (lambda: to.einsum_(C, "ij,jk->ik", e, np.ones((2, 3))), ValueError),
        (lambda: to.einsum_(C, "ij,jk->ik", e, C, alpha=1j), TypeError),
    ]:
        with pytest.raises(error):
            call()
        assert_array_equal(C, 1)


def test_only_one_slice_is_read_and_nothing_is_made_dense():
    n = 3000
    e, A, B = OneElement(2.0, (5, 7), (n, n)), np.full((n, 2), np.nan), np.full((2, n), np.nan)
    A[5], B[:, 7] = 1, 3
    dA, dB, Z, results = np.zeros_like(A), np.zeros_like(B), np.zeros((n, n)), []

    def work():
        results.append(to.einsum("ij,ik,kj", e, A, B))
        results.append(
            to.tensorcontract_pullback_(e, dA, dB, e, A, ROWS, False, B, ROWS, False, (0, 1), 1, 2)
        )
        Z.__iadd__(e)

    assert peak_bytes(work) < 1 << 20
    assert (results[0], *results[1][3:], dA.sum(), dB.sum(), Z[5, 7]) == (12, 12, 4, 12, 4, 2)


@pytest.mark.parametrize(
    "product",
    [
        lambda x, e: x * e,
        lambda x, e: e * x[:, :1],
        lambda x, e: e.reshape(-1, 1, 1) * x,
        lambda x, e: e * x[0, 0] * e,
        lambda x, e: x @ e.T,
        lambda x, e: e @ x[0],
        lambda x, e: e.ravel() @ x.reshape(-1),
    ],
)
def test_products_by_operator_match_the_dense_form(product):
    x, e = draw(np.random.default_rng(0), (2, 3), np.float32), OneElement(2j, (1, 2), (2, 3))
    result, expected = product(x, e), product(x, np.asarray(e))
    assert result.dtype == expected.dtype
    assert_allclose(result, expected)
    gradient = to.grad(lambda x, e: abs(product(x, e)).sum())
    assert_allclose(gradient(x, e), gradient(x, np.asarray(e)), rtol=1e-6)


def test_products_by_operator_make_nothing_dense():
    x, e = np.ones((300, 300)), OneElement(2.0, (1, 2), (300, 300))
    assert peak_bytes(lambda: e @ x[0]) < x.nbytes / 10
    assert peak_bytes(lambda: x * e) < 1.1 * x.nbytes
    # The product with its cotangent, or that cotangent with the gradient.
    assert peak_bytes(lambda: to.grad(lambda x: (x * e).sum())(x)) < 2.1 * x.nbytes


def test_truth_value_is_that_of_an_array():
    assert OneElement(1.0, 0, 1) and not OneElement(0.0, 0, 1)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(OneElement(1.0, 0, 2))
