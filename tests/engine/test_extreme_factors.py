"""α, β or α times a multiplicity may lie outside the range of a dtype that holds the result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_updates import engine_settings, small_integers

import tensorops as to
from tensorops._ext import core

single = pytest.mark.parametrize("dtype", ["f4", "c8"])
# A scale for the data, and a factor beyond float32 that brings it back. Powers of 2 are exact.
scales = pytest.mark.parametrize(("scale", "factor"), [(2.0**-70, 2.0**140), (2.0**80, 2.0**-160)])


@pytest.mark.parametrize(
    ("x", "alpha", "expected"),
    [(np.float32(1e-30), 1e35, 1e11), (1e-300, 1e305, 1e11), (np.complex64(1e-30), 1e35j, 1e11j)],
)
def test_a_sum_over_a_broadcast_axis(x, alpha, expected):
    total = to.einsum("i->", np.broadcast_to(x, 10**6), alpha=alpha)
    assert total.dtype == np.result_type(x)
    assert_allclose(total, expected, 1e-6)


@single
@scales
@pytest.mark.parametrize("backend", [None, "blas", "native"])
def test_alpha_of_a_product(n, dtype, scale, factor, backend):
    A, B, C = (small_integers(seed, (n, n), dtype) for seed in range(3))
    expected, rows = 2 * C + A @ B, ((0,), (1,))
    to.tensorcontract_(
        C, A * scale, rows, False, B * scale, rows, False, (0, 1), factor, 2, backend=backend
    )
    assert_array_equal(C, expected)


@single
@scales
def test_every_way_to_scale(n, dtype, scale, factor):
    X, after = small_integers(0, (n, n), dtype), scale * factor
    assert_array_equal(to.tensorcopy(X * scale, (1, 0), alpha=factor), X.T * after)
    assert_array_equal(to.tensoradd_(X * scale, X, (0, 1), alpha=0, beta=factor), X * after)
    assert_array_equal(
        to.tensoradd_(X * scale, X, (1, 0), alpha=after, beta=factor), (X + X.T) * after
    )
    assert_array_equal(
        to.einsum_(X * scale, "i->ii", X[0], alpha=after, beta=factor), (X + np.diag(X[0])) * after
    )
    for order in ((0, 1), (1, 0)):
        C = X * scale
        to.tensoradd_(C, C, order, alpha=factor, beta=factor)
        assert_array_equal(C, (X + X.transpose(order)) * after)


def test_with_every_strategy():
    A, B = small_integers(0, (9, 20), "f4"), small_integers(1, (20, 20), "c8")
    for strategy in core.STRATEGIES:
        with engine_settings(strategy, cache=1024, threads=2):
            result = to.einsum("ij,jk->ik", A * 2.0**-70, B * 2.0**-70, alpha=2.0**140 * 1j)
        assert_array_equal(result, 1j * A @ B)


def test_a_result_out_of_range_still_overflows():
    x = np.array([1, -1, 0], "f4")
    assert to.tensorcopy(x, (0,), alpha=1e40).tolist() == [np.inf, -np.inf, 0]
    assert to.tensorcopy(x, (0,), alpha=1e-60).tolist() == [0, 0, 0]
