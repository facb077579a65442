"""XᵀX and XᴴX are right and exactly symmetric, on every route and at every size."""

import itertools
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_updates import CACHES, FAST_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update

PRODUCTS = [name for name in core.STRATEGIES if "_sum" not in name and "copy" not in name]


def normal(shape, dtype):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def gram_(C, X, conj=(False, False), **options):
    """Over a stack of two axes: C[s, t, i, j] from X[s, t, k, i] and X[s, t, k, j]."""
    labelled_update(
        "f", C, (0, 1, 3, 4), X, (0, 1, 2, 3), X, (0, 1, 2, 4), conj_a=conj[0], conj_b=conj[1],
        **options,
    )  # fmt: skip


@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("k", "n"), [(1, 9), (9, 2), (3, 3), (50, 13), (7, 131), (20_000, 5), (300, 203), (40, 810)]
)
def test_exact_symmetry(k, n, threads, dtype):
    X, C = normal((1, 1, k, n), dtype), np.empty((1, 1, n, n), dtype)
    with engine_settings(threads=threads):
        for backend, conj, order in itertools.product([None, "blas"], [False, True], "CF"):
            C[...] = np.nan
            gram_(C, X.copy(order), (conj, False), alpha=0.3, backend=backend)
            assert_array_equal(C, C.mT.conj() if conj else C.mT)
            expected = 0.3 * (X.conj() if conj else X).mT @ X
            assert_allclose(C, expected, atol=k * 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize("variant", core.variants())
def test_exact_symmetry_of_a_sum_in_many_parts(variant, dtype):
    with engine_settings(None, variant, cache=16384, threads=2):
        for n in range(17, 40):
            X, C = normal((3000, n), dtype), np.empty((n, n), dtype)
            to.einsum_(C, "ki,kj->ij", X, X)
            assert_array_equal(C, C.T)


@pytest.mark.parametrize("strategy", PRODUCTS)
def test_any_layout_factors_and_tiles(strategy):
    rng = random.Random(strategy)
    for seed in range(25):
        s, t, k, n = (
            rng.choice([1, 1, 3]),
            rng.choice([1, 2]),
            rng.randint(1, 70),
            rng.randint(2, 45),
        )
        dtype, order = rng.choice(FAST_TYPES), rng.sample(range(4), 4)
        stored = small_integers(seed, [(s, t, k, n)[axis] for axis in order], dtype)
        X = stored.transpose(np.argsort(order))[..., :: rng.choice([1, 1, -1])]
        C = small_integers(seed + 1, (s, t, n, n), rng.choice([dtype, "c16"]))
        C = C.copy(rng.choice("CF"))[..., :: rng.choice([1, 1, 1, -1]), :]
        conj, beta = (rng.random() < 0.5, rng.random() < 0.5), rng.choice([0, 1, -2])
        alpha = rng.choice([1, 2, 1 + 2j if C.dtype.kind == "c" else -1])
        left, right = (X.conj() if flag else X for flag in conj)
        expected = alpha * (left.mT @ right) + beta * C
        variant, cache = rng.choice(core.variants()), rng.choice(CACHES)
        with engine_settings(strategy, variant, cache, threads=rng.randint(1, 3)):
            gram_(C, X, conj, alpha=alpha, beta=beta)
        assert_array_equal(C, expected)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_blas_does_it_by_syrk_but_not_for_a_copy(dtype):
    X, C = np.empty((900, 700), dtype), np.empty((700, 700), dtype)
    routes = [
        labelled_plan(C, (1, 2), X, (0, 1), Y, (0, 2), conj_a=True, backend="blas")["route"]
        for Y in (X, X.copy())
    ]
    assert routes[0] == "syrk" != routes[1]


def test_other_views_from_one_address_are_not_taken_for_it():
    X = small_integers(0, (40, 40))
    for A, B in [(X, X), (X.T, X[:, :30]), (X.T[::2], X[:, :20]), (X[::2].T, X[:20])]:
        assert_array_equal(to.einsum("ik,kj->ij", A, B), A @ B)


@pytest.mark.parametrize("cache", [0, 1024])
def test_views_from_one_address_that_run_either_way(cache):
    buffer = small_integers(0, (41, 41))
    steps = [1, -1, 2]
    with engine_settings(cache=cache):
        for ak, ai, bk, bj, ci, cj in itertools.product(steps, repeat=6):
            A, B = buffer[20::ak, 20::ai][:7, :9], buffer[20::bk, 20::bj][:7, :9]
            C = np.ones((18, 18))[::ci, ::cj][:9, :9]
            to.einsum_(C, "ki,kj->ij", A, B, beta=2)
            assert_array_equal(C, A.T @ B + 2)


def test_an_accumulated_covariance_stays_symmetric():
    C = np.zeros((150, 150))
    for X in normal((3, 60, 150), "f8"):
        to.einsum_(C, "ki,kj->ij", X, X, alpha=0.1, beta=0.9)
    assert_array_equal(C, C.T)
