"""Promotion, precision and special values."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from engine_calls import ROWS, dot, matmul, matmul_
from numpy.testing import assert_allclose, assert_array_equal
from random_updates import FAST_TYPES, OTHER_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_update

SUM_STRATEGIES = [None, "blas", "matrix", "lanes", "dot", "dot_matrix", "scalar"]


def test_a_new_result_has_numpys_promoted_type():
    for first, second in itertools.product(FAST_TYPES + OTHER_TYPES, repeat=2):
        A, B = small_integers(0, (2, 3), first), small_integers(1, (3, 2), second)
        assert_array_equal(matmul(A, B), A @ B, strict=True)
        assert_array_equal(to.tensoradd(A, (0, 1), False, B, (1, 0), False), A + B.T, strict=True)


@pytest.mark.parametrize("backend", ["blas", "native"])
@pytest.mark.parametrize(("single", "double"), [("f4", "f8"), ("c8", "c16"), (">f4", "f8")])
def test_a_wide_output_widens_the_arithmetic(n, single, double, backend):
    A, C = np.full((n, n), 1 + 2**-20, single), np.empty((n, n), double)
    assert np.all(matmul_(C, A, A, backend=backend) == n * (1 + 2**-20) ** 2)


@pytest.mark.parametrize("strategy", SUM_STRATEGIES)
def test_a_narrow_output_is_rounded_once(strategy):
    """The first terms are too large for float32 to keep the small ones, and the last undo them."""
    A, C = np.ones((8, 4000)), np.ones((8, 8), "f4")
    A[:, 0], A[:, -1] = 2.0**40, -(2.0**40)
    for cache, threads in ((0, 1), (1024, 1), (1024, 3)):
        with engine_settings(strategy, cache=cache, threads=threads):
            assert np.all(matmul_(C, A, np.ones((4000, 8), "f4")) == 3998)
            assert np.all(labelled_update("sum", C[0], (0,), A, (0, 1)) == 3998)


def test_inputs_are_promoted_before_they_are_summed(n):
    flags, C = np.ones((n, n), bool), np.empty(1)
    assert labelled_update("f", C, (2,), flags, (0, 1), np.array([0.5]), (2,)) == n * n / 2
    assert to.tensortrace_(np.array(0), flags, (), ROWS) == n
    assert to.tensortrace_(np.array(0), np.full((n, n), 100, "i1"), (), ROWS) == 100 * n


def test_booleans_add_by_or_and_multiply_by_and(n):
    rng = np.random.default_rng(0)
    A, B, C = rng.random((3, n, n)) < n**-0.5
    expected = C | A @ B
    assert_array_equal(matmul_(C, A, B, 1, 1), expected)
    # A count of 256 must not wrap to False.
    assert matmul(np.ones((40, 256), bool), np.ones((256, 40), bool)).all()


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("bits", [3, 22, 24, 27, 64])
def test_integers_are_exact_and_wrap(dtype, bits):
    """On both sides of the size at which float64 could hold the sums."""
    limits, rng = np.iinfo(dtype), np.random.default_rng(bits)
    top = min(limits.max, 2**bits)
    A, B, C = rng.integers(top - top // 8, top, (3, 64, 64), dtype, endpoint=True)
    for left in (A, -A):
        expected = 3 * C + 5 * (left @ B)
        assert_array_equal(matmul_(C, left, B, 5, 3), expected)


def test_unsigned_and_signed_do_not_meet_in_float64():
    C = matmul_(np.zeros((1, 1), "i8"), np.array([[2**62 + 1]], "u8"), np.array([[-1]], "i8"))
    assert C.item() == -(2**62) - 1


@pytest.mark.parametrize("dtype", ["g", "G"])
def test_longdouble_keeps_its_digits(n, dtype):
    above_one = 1 + np.finfo(dtype).eps
    A = np.eye(n, dtype=dtype) * above_one
    assert_array_equal(matmul(A, np.eye(n)), A, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "c8", ">f4"])
def test_long_broadcast_sums_do_not_stall(dtype):
    ones = np.broadcast_to(np.ones((), dtype), (2**25, 2**25))
    assert dot(ones[0], ones[0]) == 2**25
    assert to.tensortrace(ones, (), ROWS) == 2**25


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("strategy", [*SUM_STRATEGIES, "lanes_sum", "dot_sum", "scalar_sum"])
def test_long_float32_sums_keep_their_digits(strategy, threads):
    """Added one by one, these terms come out wrong by several per cent."""
    x = np.full((2**22, 2), 0.1, "f4")
    exact = 2**22 * float(x[0, 0])
    with engine_settings(strategy, threads=threads):
        assert_allclose(matmul(np.broadcast_to(np.float32(1), (1, 2**22)), x), exact, 1e-4)
        assert_allclose(dot(x.ravel(), x.ravel()), 2 * exact * float(x[0, 0]), 1e-4)
        assert_allclose(labelled_update("sum", np.empty(2, "f4"), (1,), x, (0, 1)), exact, 1e-4)
        assert_allclose(labelled_update("sum", np.empty((), "f4"), (), x, (0, 1)), 2 * exact, 1e-4)


def test_float16_is_summed_in_float32():
    x = np.full(200_000, 0.5, "f2")
    assert_array_equal(dot(x, x), np.array(50_000, "f2"), strict=True)
    large = np.diag(np.array([60_000, 60_000, -60_000], "f2"))
    assert to.tensortrace(large, (), ROWS) == 60_000


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_reaches_just_its_own_results(variant, dtype, special):
    A, B = np.ones((19, 11), dtype), np.ones((11, 13), dtype)
    A[5, -1] = B[0, -1] = special
    clean = np.outer(np.arange(19) != 5, np.arange(13) != 12)
    for strategy in core.STRATEGIES:
        with engine_settings(strategy, variant, cache=2048):
            C, sums = matmul(A, B), labelled_update("sum", np.empty(19, dtype), (0,), A, (0, 1))
        assert_array_equal(np.isfinite(C), clean, strategy)
        assert_array_equal(np.isfinite(sums), clean[:, 0], strategy)
        assert np.all(C[clean] == 11)
        if dtype == "f4":
            assert_array_equal(C[~clean], special, strategy)


@pytest.mark.parametrize("dtype", [*FAST_TYPES, ">c16", "G", "f2"])
def test_a_real_factor_keeps_infinities_and_signed_zeros(n, dtype):
    A = np.zeros((n, n), dtype)
    A.real[:, :3] = np.inf, -0.0, np.nan
    scaled_in_place = to.tensoradd_(A.T.copy(), A, (1, 0), False, 0, 2)
    for result in (to.tensorcopy(A, (1, 0)), to.tensorcopy(A, (1, 0), False, 2), scaled_in_place):
        assert_array_equal(result.real, A.real.T)
        assert np.signbit(result.real[1]).all() and not result.imag.any()


@pytest.mark.parametrize("dtype", ["f4", "f2", ">f4"])
def test_overflow_never_stops_an_update_half_way(n, dtype):
    A = np.full((n, n), np.finfo(dtype).max, dtype)
    with np.errstate(all="raise"):
        assert np.isposinf(to.tensoradd_(A.copy(), A, (1, 0))).all()
        assert np.isposinf(to.tensoradd_(A.copy(), A, (1, 0), False, 0, 2)).all()


def test_rounding_errors_are_small(n):
    rng = np.random.default_rng(0)
    for dtype, backend in itertools.product(FAST_TYPES, ("blas", "native")):
        parts = rng.standard_normal((2, n, n, 2)).astype(np.finfo(dtype).dtype)
        A, B = (parts.view(dtype) if "c" in dtype else parts)[..., 0]
        expected = 0.1 * (A.astype(complex) @ B.astype(complex))
        bound = 2 * n * np.finfo(dtype).eps
        assert_allclose(matmul(A, B, 0.1, backend=backend), expected, rtol=0, atol=bound)


def test_objects_are_exact():
    A = np.array([[Fraction(1, 3), 10**30], [Fraction(1, 7), 1]])
    assert_array_equal(matmul(A, A, Fraction(1, 3)), (A @ A) * Fraction(1, 3), strict=True)
    assert to.tensorscalar(to.tensortrace(A, (), ROWS)) == Fraction(4, 3)
    assert to.tensorcopy(np.array([1j, 2], object), (0,), True).tolist() == [-1j, 2]
    assert dot(np.array([math.factorial(30)]), np.array([3], "i1")) == 3 * math.factorial(30)
