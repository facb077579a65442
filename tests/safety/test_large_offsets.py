"""Offsets, leading dimensions and extents that do not fit in 32 bits."""

import dataclasses
import mmap
import random

import numpy as np
import pytest
from fresh_process import untouched_zeros
from numpy.lib.stride_tricks import as_strided
from random_updates import engine_settings, random_update, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan

LONG = 2**31 + 11


def spread_out(values, axis, step):
    """A copy whose slices along `axis` are dense, and `step` elements apart."""
    front = np.moveaxis(values, axis, 0).copy()
    memory = untouched_zeros(abs(step) * (len(front) - 1) + front[0].size, values.dtype)
    far = as_strided(memory, front.shape, (abs(step) * values.itemsize, *front.strides[1:]))
    far = far if step > 0 else far[::-1]
    far[...] = front
    return np.moveaxis(far, 0, axis)


def spread_at_random(rng, values):
    if values is None or values.size < 2:
        return values
    axis = rng.choice([axis for axis, size in enumerate(values.shape) if size > 1])
    reach = rng.choice((2**31, 2**32, -(2**32)))
    return spread_out(values, axis, reach // (values.shape[axis] - 1) + rng.randrange(1, 9))


@pytest.mark.parametrize("strategy", core.STRATEGIES)
def test_offsets_on_every_strategy(strategy):
    rng = random.Random(strategy)
    roles = ("ab", "ac", "bc", "abc")
    if strategy.startswith("copy") or "_sum" in strategy:
        roles = ("ac", "ac", "ac") if strategy.startswith("copy") else ("ac", "ac", "a")
    taken = 0
    for _ in range(200):
        near = random_update(rng, 3000, roles=roles)
        arrays = {"A": near.A, "B": near.B, "C": small_integers(1, near.C.shape, near.C.dtype)}
        far = {name: spread_at_random(rng, values) for name, values in arrays.items()}
        update = dataclasses.replace(near, **far)
        with engine_settings(strategy, cache=rng.choice((0, 1024)), threads=2):
            if update.plan().get("strategy") == strategy:
                update.check()
                taken += 1
        if taken == 3:
            break
    assert taken


@pytest.mark.parametrize("dtypes", ["fff", "ddd", "DDD", "dDD"])
@pytest.mark.parametrize("leading", [2**27, 2**29 - 1, 2**30 + 1, 2**31 - 1, 2**31, 2**32 + 64])
def test_leading_dimensions(dtypes, leading):
    for m, k, n in ((2, 2, 2), (3, 40, 1), (3, 40, 50), (40, 3, 50)):
        shapes = (m, k), (k, n), (m, n)
        dense = [small_integers(i, shapes[i], dtypes[i]) for i in range(3)]
        expected = dense[0] @ dense[1] + dense[2]
        for which, axis in np.ndindex(3, 2):
            if shapes[which][axis] in (2, 3):
                arrays = [X.copy() for X in dense]
                arrays[which] = spread_out(dense[which], axis, leading)
                A, B, C = arrays
                pair = (0,), (1,)
                to.tensorcontract_(C, A, pair, False, B, pair, False, (0, 1), 1, 1, backend="blas")
                np.testing.assert_array_equal(C, expected)


@pytest.fixture(scope="module")
def long_vector():
    x = untouched_zeros(LONG, np.float32, mmap.MADV_HUGEPAGE)
    x[[0, 2**31 - 1, 2**31, -1]] = 1, 2, 4, 8
    return x


def test_sum_over_a_long_axis(long_vector):
    assert to.einsum("i->", long_vector) == 15


@pytest.mark.parametrize("backend", ["blas", "native"])
def test_contraction_over_a_long_axis(long_vector, backend):
    x, C = long_vector, np.empty((), np.float32)
    assert labelled_plan(C, (), x, (0,), x, (0,), backend=backend)["tiles"] > 1
    to.tensorcontract_(C, x, ((), (0,)), False, x, ((0,), ()), False, (), backend=backend)
    assert C == 85


def test_long_broadcast_axes():
    ones = np.broadcast_to(1.0, (2**33 + 1, 3))
    assert to.einsum("ij,j->", ones, np.arange(3.0)) == 3 * (2**33 + 1)


def test_general_path_with_far_elements():
    values = small_integers(0, (3, 4), np.int16)
    C = spread_out(np.zeros((3, 3), np.int16), 1, 2**31 + 1)
    to.einsum_(C, "ik,jk->ij", spread_out(values, 0, -(2**31) - 5), values)
    np.testing.assert_array_equal(C, values @ values.T)
