"""Scratch memory is bounded, operands are not copied, and the plan cache does not grow."""

import itertools
import math
import random

import numpy as np
import pytest
from engine_calls import matmul, matmul_, traced_bytes
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan
from tensorops._general import tiles as general

MIB = 2**20


def imagined(rng, shape):
    """A huge array without the memory. It can be planned for, but must never be read."""
    dtype, order = np.dtype(rng.choice(FAST_TYPES)), rng.sample(range(len(shape)), len(shape))
    strides, step = [0] * len(shape), dtype.itemsize * rng.choice((1, 1, 2))
    for axis in order:
        strides[axis], step = step, step * shape[axis]
    return as_strided(np.zeros(1, dtype), shape, strides)


def huge_plan(rng):
    pool = rng.choice((("ac", "ac", "a"), ("ac",), *[("ac", "ab", "bc", "abc")] * 3))
    roles = rng.choices(pool, k=rng.choice((1, 2, 3, 4, 6, 8, 24)))
    weights = [rng.random() ** 2 for _ in roles]
    terms = 2 ** rng.uniform(24, 44)
    extents = [math.ceil(terms ** (weight / sum(weights))) for weight in weights]
    arguments = []
    for name in "cab" if "ab" in pool else "ca":
        labels = [label for label, role in enumerate(roles) if name in role]
        arguments += [imagined(rng, [extents[label] for label in labels]), labels]
    return labelled_plan(*arguments, beta=rng.randrange(2), conj_a=rng.random() < 0.5)


@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("cache", [0, 2 * MIB], ids=["this cache", "the largest cache"])
def test_scratch_is_at_most_32_mib_a_thread(threads, cache):
    rng, buffered = random.Random(threads), 0
    for strategy in [None] * 20 + list(core.STRATEGIES):
        with engine_settings(strategy, cache=cache, threads=threads):
            for _ in range(15):
                plan = huge_plan(rng)
                assert plan["threads"] <= threads
                assert plan["scratch_bytes"] <= 32 * MIB * plan["threads"], plan
                buffered += plan["scratch_bytes"] > 0
    assert buffered > 100


@pytest.mark.parametrize(
    "dtypes", ["ddd", "dDD", "DdD", "fdf", "ldd", "lll", "eee", (">f8", ">f8", ">f8")], ids=str
)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda X: X[::-1, :, ::-1]])
def test_no_operand_is_copied_or_widened_whole(dtypes, layout, monkeypatch):
    monkeypatch.setattr(general, "TILE_ELEMENTS", 1 << 13)
    A = layout(np.ones((512, 4, 512), dtypes[0]))
    B, C = np.ones((4, 4), dtypes[1]), layout(np.zeros(A.shape, dtypes[2]))

    def work():
        to.tensorcontract_(C, A, ((0, 2), (1,)), True, B, ((0,), (1,)), False, (1, 2, 0))
        to.tensoradd_(C, C, (0, 1, 2), False, 0, 2)

    assert traced_bytes(work)[1] < A.nbytes / 4
    assert np.all(C == 8)


def test_a_huge_real_operand_is_not_widened_in_scratch():
    A = as_strided(np.zeros(1), (2**15, 2**15), (2**18, 8))
    B, C = np.zeros((2, 2**15, 8), complex)
    scratch = labelled_plan(C, (0, 2), A, (0, 1), B, (1, 2))["scratch_bytes"]
    assert scratch <= 32 * MIB * to.get_num_threads()


def test_the_general_path_stays_within_the_scratch_that_it_states():
    A, C = np.ones((700, 700), "G"), np.ones((700, 700), "G")
    stated = labelled_plan(C, (0, 1), A, (1, 0))["scratch_bytes"]
    peak = traced_bytes(lambda: to.tensoradd_(C, A, (1, 0), True, 2j, 2))[1]
    assert peak <= stated <= 32 * MIB


def test_the_plan_cache_is_bounded():
    x = np.ones(200)
    A = small_integers(0, (20, 20))
    assert_array_equal(matmul(A, A), A @ A)

    def plan_shapes(rows):
        for m, n in itertools.product(rows, range(2, 100)):
            labelled_plan(as_strided(x, (m, n), (8 * n, 8)), (0, 1), x[:m], (0,), x[:n], (1,))

    with engine_settings():  # a change of settings empties the cache
        plan_shapes(range(2, 12))
        assert core.cached_plans()[0] == 980
        plan_shapes(range(2, 200))
        count, size = core.cached_plans()
        assert 5000 < count <= 16384 and size <= 32 * MIB
        assert_array_equal(matmul_(np.empty_like(A), A, A), A @ A)
