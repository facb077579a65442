"""Unusual strides, ranks and kinds of memory."""

import itertools

import numpy as np
import pytest
from engine_calls import ROWS, matmul, matmul_
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, small_integers

import tensorops as to
from tensorops._ext.calls import labelled_update

on_each_backend = pytest.mark.parametrize("backend", [None, "blas", "native"])


@on_each_backend
@pytest.mark.parametrize("stride", [0, 1, 8, -8, 24, 2**40])
def test_an_axis_of_extent_one_may_have_any_stride(n, stride, backend, capfd):
    def restrided(X):
        strides = [s if size > 1 else stride for size, s in zip(X.shape, X.strides, strict=True)]
        return as_strided(X, X.shape, strides)

    for m, k, p in itertools.product((1, n), repeat=3):
        A, B, C = small_integers(0, (m, k)), small_integers(1, (k, p)), np.full((m, p), np.nan)
        matmul_(*map(restrided, (C, A, B)), backend=backend)
        assert_array_equal(C, A @ B)
    assert capfd.readouterr() == ("", "")  # BLAS prints when it refuses an argument


@on_each_backend
def test_a_strided_output_of_a_wider_type(n, backend):
    A, memory = small_integers(0, (n, n), "f4"), np.zeros((n, 2 * n))
    matmul_(memory[:, ::2], A, np.eye(n, dtype="f4"), backend=backend)
    assert_array_equal(memory[:, ::2], A)
    assert not memory[:, 1::2].any()


@on_each_backend
@pytest.mark.parametrize("dtype", ["c8", "c16"])
@pytest.mark.parametrize("padded", ["elements", "rows"])
def test_strides_that_are_no_multiple_of_the_item_size(n, dtype, padded, backend):
    """A complex array is aligned if its parts are."""
    shape, field = ((n, n), ()) if padded == "elements" else (n, n)
    layout = [("value", dtype, field), ("gap", np.finfo(dtype).dtype)]
    records = [np.zeros(shape, layout) for _ in range(3)]
    A, B, C = (record["value"] for record in records)
    for seed, X in enumerate((A, B, C)):
        X[...] = small_integers(seed, (n, n), dtype)
    expected = A.copy() @ B.copy() + 2 * C + A.T
    matmul_(C, A, B, 1, 2, backend=backend)
    to.tensoradd_(C, A, (1, 0))
    assert C.flags.aligned
    assert_array_equal(C, expected)
    assert not records[2]["gap"].any()


@on_each_backend
def test_inputs_whose_elements_repeat(n, backend):
    x = small_integers(0, 2 * n - 1)
    views = [sliding_window_view(x, n)]
    views += [np.broadcast_to(part, (n, n)) for part in (x[:n], x[:n, None], 2.0)]
    for A, B in itertools.product(views, repeat=2):
        assert_array_equal(matmul(A, B, backend=backend), A.copy() @ B.copy())


def test_a_batch_axis_of_extent_one_broadcasts(n):
    A, B, C = small_integers(0, (n, n)), small_integers(1, (1, n)), np.empty(n)
    labelled_update("f", C, (0,), A, (0, 1), B, (0, 1))
    assert_array_equal(C, A @ B[0])


def test_memory_maps(n, tmp_path):
    values = small_integers(0, (n, n))
    values.tofile(tmp_path / "a")
    A = np.memmap(tmp_path / "a", float, "r", shape=(n, n))
    C = np.memmap(tmp_path / "c", float, "w+", shape=(n, n), order="F")
    assert matmul_(C, A, A.T) is C
    C.flush()
    assert_array_equal(np.fromfile(tmp_path / "c").reshape(n, n).T, values @ values.T)
    with pytest.raises(ValueError, match="C is read-only"):
        matmul_(A, C, C)


@pytest.mark.parametrize("dtype", ["f8", "c8", "i4", "O"])
def test_64_axes(dtype):
    rng = np.random.default_rng(0)
    shape = rng.permutation([2] * 10 + [1] * 54)
    A, order = small_integers(0, shape, dtype), rng.permutation(64)
    moved = A.transpose(order)
    assert to.tensorcopy(A, order).tolist() == moved.tolist()
    square = to.tensorcontract(A, ((), order), False, moved, (range(64), ()), False, ())
    assert square == (A.ravel() ** 2).sum()
    halves = order[:32], order[32:]
    matrix = moved.reshape(np.prod(shape[halves[0]]), -1)
    gram = to.tensorcontract(A, halves, False, A, halves[::-1], False, range(64))
    assert gram.ndim == 64
    assert_array_equal(gram.reshape(len(matrix), -1), matrix @ matrix.T)
    assert to.tensortrace(gram, (), (range(32), range(32, 64))) == square


@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_many_axes_of_extent_two(dtype):
    rng = np.random.default_rng(1)
    state, gate = small_integers(0, (2,) * 17, dtype), small_integers(1, (2,) * 4, dtype)
    for _ in range(3):
        order = rng.permutation(17)
        assert_array_equal(to.tensorcopy(state, order), state.transpose(order))
        pA, pB = (order[2:], order[:2]), ((2, 3), (0, 1))
        result = to.tensorcontract(
            state, pA, False, gate, pB, False, np.argsort(np.roll(order, -2))
        )
        expected = np.tensordot(gate, state, ((2, 3), order[:2]))
        assert_array_equal(result, np.moveaxis(expected, (0, 1), order[:2]))


@pytest.mark.parametrize("dtype", ["f8", "i8", "O"])
def test_empty_outputs(dtype):
    A = np.ones((0, 3), dtype)
    assert matmul(A, np.ones((3, 4), dtype)).shape == (0, 4)
    assert to.tensorcopy(A, (1, 0)).shape == (3, 0)
    assert to.tensortrace(np.ones((0, 0), dtype), (), ROWS) == 0
