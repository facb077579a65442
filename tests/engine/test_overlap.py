"""An output that shares memory with an input acts as if the input had been copied first."""

import itertools

import numpy as np
import pytest
from engine_calls import ROWS, matmul_
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update, overlaps, overlaps_itself

on_both_paths = pytest.mark.parametrize("dtype", ["f8", "c8", "i8"])
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@on_both_paths
@pytest.mark.parametrize("beta", [0, 2])
def test_the_output_is_an_input(n, dtype, beta):
    old, other = small_integers(0, (n, n), dtype), small_integers(1, (n, n), dtype)
    for choice in ((0, 1), (1, 0), (0, 0)):
        M = old.copy()
        A, B = ((M, other)[i] for i in choice)
        expected = beta * old + A.astype(complex) @ B
        assert_array_equal(matmul_(M, A, B, 1, beta), expected)
    M = old.copy()
    assert_array_equal(to.tensoradd_(M, M, (1, 0), False, 1, beta), beta * old + old.T)


@on_both_paths
def test_shifted_and_reversed(n, dtype):
    old = small_integers(0, n * n, dtype)
    for target, source in itertools.permutations((np.s_[1:], np.s_[:-1], np.s_[:0:-1]), 2):
        x, expected = old.copy(), old.copy()
        expected[target] += old[source]
        to.tensoradd_(x[target], x[source], (0,))
        assert_array_equal(x, expected)


@on_both_paths
def test_an_input_that_is_broadcast_from_the_output(n, dtype):
    C = small_integers(0, (n, n), dtype)
    expected = C + C[0]
    assert_array_equal(to.tensoradd_(C, np.broadcast_to(C[0], (n, n)), (0, 1)), expected)


@on_both_paths
def test_a_trace_into_its_own_input(n, dtype):
    A = small_integers(0, (3, n, 3), dtype)
    expected = 2 * A[1, :, 1] + np.einsum("iji->j", A)
    assert_array_equal(to.tensortrace_(A[1, :, 1], A, (1,), ((0,), (2,)), False, 1, 2), expected)


@on_both_paths
@pytest.mark.parametrize("beta", [0, 1, 2])
def test_a_diagonal_updated_from_itself(n, dtype, beta):
    C = small_integers(0, (n, n), dtype)
    expected = beta * C + np.diag(C.diagonal())
    assert_array_equal(labelled_update("f", C, (0, 0), C, (0, 0), beta=beta), expected)


def test_views_of_another_dtype(n):
    z = small_integers(0, (n, n), complex)
    expected = z + z.real.T
    assert_array_equal(to.tensoradd_(z, z.real, (1, 0)), expected)
    expected = z.imag.copy()
    assert_array_equal(to.tensorcopy_(z, z.imag, (0, 1)), expected)
    x = small_integers(0, n * n)
    expected = x.copy()
    assert_array_equal(to.tensorcopy_(x.view(x.dtype.newbyteorder()), x, (0,)), expected)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("strategy", [s for s in core.STRATEGIES if s.startswith("copy")])
def test_each_element_updated_from_itself(variant, strategy):
    """This takes no copy, so no kernel may read an element that it has written."""
    with engine_settings(strategy, variant, cache=1024, threads=2):
        for dtype, width, beta in itertools.product(FAST_TYPES, (1, 3, 21, 150), (0, 2)):
            C = small_integers(0, (7, 2 * width), dtype)[:, :width]
            expected = beta * C + 3 * C.conj()
            assert_array_equal(to.tensoradd_(C, C, (0, 1), True, 3, beta), expected)


@seeded
@given(st.randoms(use_true_random=False), st.sampled_from(["f4", "c16", "i4"]), st.integers(1, 20))
def test_any_three_windows_of_one_array(rng, dtype, side):
    memory = small_integers(0, (2 * side + 2, 2 * side + 2), dtype)
    expected = memory.copy()

    def cut():
        step = rng.choice((1, 2))
        start = rng.randint(0, len(memory) - step * side)
        return slice(start, start + step * side, step)

    def window():
        index, turn = (cut(), cut()), rng.choice((np.asarray, np.transpose, np.flipud))
        return turn(memory[index]), turn(expected[index])

    (C, result), (A, left), (B, right) = window(), window(), window()
    result[...] = 2 * result + left @ right
    with engine_settings(cache=1024, threads=2):
        matmul_(C, A, B, 1, 2)
    assert_array_equal(memory, expected)


@pytest.mark.parametrize(
    "blocks",
    [
        lambda X: (X[:400, :400], X[400:, 400:]),
        lambda X: (X[:400, :400], X[:400, 400:]),
        lambda X: (X[::2, ::2], X[1::2, 1::2]),
        lambda X: (X.view(complex).real[:400], X.view(complex).imag[:400]),
    ],
    ids=["apart", "side by side", "interleaved", "real and imaginary"],
)
def test_disjoint_blocks_are_not_copied(blocks):
    C, A = blocks(small_integers(0, (800, 800)))
    expected = A @ A
    assert copied_bytes(C, (0, 2), A, (0, 1), A, (1, 2)) == 0
    assert_array_equal(matmul_(C, A, A), expected)


def test_only_what_must_be_is_copied():
    C = np.ones((400, 400))
    row = np.broadcast_to(C[0], C.shape)
    assert copied_bytes(C, (0, 1), C, (0, 1)) == 0
    assert copied_bytes(C, (0, 1), row, (0, 1)) == C[0].nbytes
    assert copied_bytes(C, (0, 2), C, (0, 1), C, (1, 2)) == C.nbytes
    to.tensoradd_(C, C, (0, 1))
    to.tensoradd_(C, row, (0, 1))
    assert to.tensortrace(matmul_(C, C, C), (), ROWS) == 400 * 400 * 16


def copied_bytes(*update):
    return labelled_plan(*update, apart=False)["copied_bytes"]


def test_overlap_agrees_with_numpys_exact_answer():
    rng, memory, found = np.random.default_rng(0), np.zeros(4096, np.uint8), set()

    def view():
        rank = rng.integers(4)
        shape, strides = rng.integers(1, 6, rank), rng.integers(-60, 60, rank)
        return np.ndarray(shape, rng.choice(list("bfD")), memory, rng.integers(1900, 2100), strides)

    for _ in range(20_000):
        first, second = view(), view()
        found.add(expected := np.shares_memory(first, second))
        assert overlaps(first, second) == expected
    assert found == {False, True}


@seeded
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-14, 14)), max_size=4))
def test_self_overlap_is_judged_exactly(axes):
    shape, strides = [size for size, _ in axes], [stride for _, stride in axes]
    view = as_strided(np.zeros(400, "i2")[200:], shape, strides)
    offsets = sorted(int(np.dot(index, strides)) for index in np.ndindex(*shape))
    assert overlaps_itself(view) == any(gap < 2 for gap in np.diff(offsets))
