"""The integer loops wrap as NumPy's do, for every pair of sizes and every kind of run."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_updates import engine_settings

import tensorops as to
from tensorops._ext import core

SPECS = [
    "ij->",
    "ij->i",
    "ij->j",
    "ij->ji",
    "ij,ij->",
    "ij,ij->ij",
    "ij,j->i",
    "i,ij->j",
    "i,j->ij",
]
SHAPES = [(1, 1), (3, 5), (2, 67), (131, 3), (9, 1100)]


def any_values(seed, shape, dtype):
    bits = np.random.default_rng(seed).integers(0, 2**64, shape, np.uint64)
    return (bits & 1 if dtype == "?" else bits).astype(dtype)


@pytest.mark.parametrize("variant", core.variants()[:2])
@pytest.mark.parametrize(
    ("left", "right", "result"),
    [(t, t, t) for t in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
    + [
        ("i1", "u2", "i8"),
        ("?", "i4", "i8"),
        ("i8", "i2", "i4"),
        ("u1", "?", "u2"),
        ("u4", "u8", "i1"),
    ],
)
def test_values_wrap(left, right, result, variant):
    factors = itertools.cycle([(1, 0), (3, 1), (1, 1), (np.iinfo(result).max, 5)])
    with engine_settings(variant=variant):
        for spec, (i, j), step in itertools.product(SPECS, SHAPES, [1, -2]):
            *terms, output = spec.replace("->", ",").split(",")
            shapes = [[{"i": i, "j": j}[x] * abs(step) for x in t] for t in (*terms, output)]
            C, *inputs = (
                np.asarray(any_values(seed, shape, dtype))[
                    (..., *[slice(None, None, step)] * len(shape))
                ]
                for seed, (shape, dtype) in enumerate(
                    zip([shapes[-1], *shapes[:-1]], (result, left, right), strict=False)
                )
            )
            alpha, beta = next(factors) if step == 1 or i > 2 else (1, 0)
            total = np.einsum(spec, *[X.astype(result) for X in inputs])
            expected = np.add(np.multiply(total, alpha), np.multiply(C, beta))
            to.einsum_(C, spec, *inputs, alpha=alpha, beta=beta)
            assert_array_equal(C, expected)


def test_an_input_in_the_place_of_c_is_read_first():
    C = np.arange(1200).reshape(30, 40)
    expected = 3 * C + C * C[::-1]
    to.einsum_(C, "ij,ij->ij", C, C[::-1], beta=3)
    assert_array_equal(C, expected)


@pytest.mark.parametrize(
    ("integer", "result"), [("i1", "f4"), ("i4", "f4"), ("?", "c8"), ("i8", "f8")]
)
def test_a_small_integer_input_is_converted_without_loss(integer, result):
    """2²⁴ + 1 is no float32, so it cancels only if the product is formed in float64."""
    big = min(2**24 + 1, 1 if integer == "?" else np.iinfo(integer).max)
    C = np.empty((), result)
    to.einsum_(C, "i,i->", np.array([big, big - 1], integer), np.array([1, -1], result))
    assert C == 1
