"""What α and β may be, and what 0 means."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from engine_calls import ROWS, matmul, matmul_
from numpy.testing import assert_array_equal
from random_updates import small_integers

import tensorops as to
from tensorops._ext.calls import labelled_update

INEXACT = ["f8", "c8", "f2", ">f8", "G"]
TWOS = [2, 2.0, np.int8(2), np.uint64(2), np.float16(2), np.float64(2), np.longdouble(2)]
TWOS += [Fraction(2), Decimal(2), np.array(2), np.array(2.0, ">f4"), np.array(2, object)]


@pytest.mark.parametrize("two", TWOS, ids=repr)
@pytest.mark.parametrize("dtype", ["f4", "c8", "f2", "g"])
def test_any_scalar_serves_and_never_widens(two, dtype):
    A, C = small_integers(0, (3, 3), dtype), small_integers(1, (3, 3), dtype)
    assert_array_equal(matmul(A, A, two), 2 * (A @ A), strict=True)
    expected = 2 * (C + A @ A)
    assert_array_equal(matmul_(C, A, A, two, two), expected)


@pytest.mark.parametrize(
    ("dtype", "factor", "expected"),
    [
        ("f4", 1 + 0j, "c8"),
        ("f4", np.complex128(2), "c8"),
        ("f8", np.array(2j, "c8"), "c16"),
        ("f2", 1j, "c8"),
        ("i1", np.int64(2), "i1"),
        ("i1", 1.0, "f8"),
        ("i4", Fraction(1, 2), "f8"),
        ("u1", 1j, "c16"),
        ("?", True, "?"),
        ("?", np.True_, "?"),
        ("?", 1, "?"),
        ("?", 2, "i8"),
        ("O", 1j, "O"),
    ],
)
def test_the_type_of_a_factor_decides_the_kind_of_a_new_result(dtype, factor, expected):
    A = np.ones(3, dtype)
    filled = np.full(3, factor).astype(expected)
    assert_array_equal(to.tensorcopy(A, (0,), False, factor), filled, strict=True)
    assert_array_equal(to.tensoradd(A, (0,), False, A, (0,), False, 0, factor), filled, strict=True)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("zero", [0, -0.0, False, np.array(0)], ids=repr)
def test_beta_zero_never_reads_c(n, dtype, zero):
    A = np.eye(n, dtype=dtype)[:, :5]
    for left, alpha in ((A, 1), (A, 0), (A[:, :0], 1)):
        C = np.full((n, n), np.nan, dtype)
        assert_array_equal(matmul_(C, left, left.T, alpha, zero), alpha * (left @ left.T))


@pytest.mark.parametrize("dtype", [*INEXACT, "O"])
@pytest.mark.parametrize("beta", [1, 2])
def test_alpha_zero_never_reads_the_inputs(n, dtype, beta):
    poison = np.full((n, n), None if dtype == "O" else np.nan, dtype)
    old = small_integers(0, (n, n), dtype)
    assert_array_equal(matmul_(old.copy(), poison, poison, 0, beta), beta * old)
    assert_array_equal(to.tensoradd_(old.copy(), poison, (1, 0), False, 0, beta), beta * old)
    assert to.tensortrace_(np.array(3, dtype), poison, (), ROWS, False, 0, beta) == 3 * beta


@pytest.mark.parametrize("dtype", [*INEXACT, "O"])
@pytest.mark.parametrize("alpha", [1, np.inf, np.nan])
def test_an_empty_sum_still_applies_beta(n, dtype, alpha):
    C, empty = np.full((n, n), 3, dtype), np.ones((n, 0), dtype)
    assert np.all(matmul_(C, empty, empty.T, alpha, 2) == 6)
    A = np.ones((n, 0, n, 0), dtype)
    assert np.all(to.tensortrace_(C, A, (0, 2), ((1,), (3,)), False, alpha, 2) == 12)


@pytest.mark.parametrize("dtype", ["f8", "i8", "O"])
def test_factors_that_are_views_of_c_are_read_first(n, dtype):
    C, A = np.full((n, n), 2, dtype), np.ones((n, n), dtype)
    C[0, 1] = 3
    expected = 3 * C + 2
    to.tensoradd_(C, A, (1, 0), False, C[0, 0, ...], C[0, 1, ...])
    assert_array_equal(C, expected)
    expected = C[0, 1] * C + C[0, 0] * np.eye(n, dtype=int)
    labelled_update("f", C, (0, 0), A[0], (0,), alpha=C[0, 0, ...], beta=C[0, 1, ...])
    assert_array_equal(C, expected)


@pytest.mark.parametrize(
    ("dtype", "factor"),
    [("i8", 2**62 + 1), ("u8", 2**64 - 1), ("O", 10**400 + 1), ("O", Fraction(1, 10**400))],
    ids=["int64", "uint64", "huge", "tiny"],
)
def test_factors_that_a_float_cannot_hold(dtype, factor):
    ones = np.ones(2, dtype)
    assert to.tensorcopy(ones, (0,), False, factor).tolist() == [factor] * 2
    assert to.tensoradd_(ones.copy(), 0 * ones, (0,), False, 1, factor).tolist() == [factor] * 2


def test_a_huge_integer_scales_floats():
    assert to.tensorcopy(np.ones(()), (), False, 10**30) == 1e30


LONG = np.finfo(np.longdouble)


@pytest.mark.parametrize("dtype", ["g", "G"])
@pytest.mark.parametrize(
    ("factor", "value"),
    [
        (1 + LONG.eps, 1 + LONG.eps),
        (LONG.tiny, LONG.tiny),
        (LONG.max, LONG.max),
        (Fraction(1, 3), np.longdouble(1) / 3),
        (2**63 + 1, np.longdouble(2**63) + 1),
    ],
    ids=["near 1", "tiny", "huge", "fraction", "integer"],
)
def test_factors_keep_longdouble_precision(dtype, factor, value):
    C = np.ones((2, 2), dtype)
    assert np.all(to.tensorcopy(C, (1, 0), False, factor) == value)
    labelled_update("f", C, (0, 0), np.zeros(2), (0,), beta=factor)
    assert np.all(value == C)
