"""What each public operation computes, and how its arguments may be spelled."""

import array
import inspect

import numpy as np
import pytest
from engine_calls import ROWS, dot, matmul, matmul_
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, scattered, small_integers

import tensorops as to

M = np.array([[1.0, 2.0], [3.0, 4.0]])
PAIR = "A, pA, conjA, B, pB, conjB"
SIGNATURES = {
    "tensoradd_": "(C, A, pA, conjA=False, alpha=1, beta=1)",
    "tensortrace_": "(C, A, p, q, conjA=False, alpha=1, beta=0)",
    "tensorcontract_": f"(C, {PAIR}, pAB, alpha=1, beta=0, *, backend=None)",
    "tensorproduct_": f"(C, {PAIR}, pAB, alpha=1, beta=0)",
    "tensorcopy_": "(C, A, pA, conjA=False, alpha=1)",
    "tensorcopy": "(A, pA, conjA=False, alpha=1)",
    "tensortrace": "(A, p, q, conjA=False, alpha=1)",
    "tensorcontract": f"({PAIR}, pAB, alpha=1, *, backend=None)",
    "tensorproduct": f"({PAIR}, pAB, alpha=1)",
    "tensoradd": f"({PAIR}, alpha=1, beta=1)",
    "tensorscalar": "(C)",
    "get_num_threads": "()",
    "set_num_threads": "(n)",
    "show_config": "()",
}

seeded = settings(derandomize=True, deadline=None, max_examples=100)
randoms = st.randoms(use_true_random=False)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    function = getattr(to, name)
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    assert str(bare) == SIGNATURES[name]
    assert name in to.__all__ and function.__doc__


def extents(rng):
    return [rng.choice((2, 3, 5, 1, 4, 2, 3, 0)) for _ in range(rng.randint(0, 2))]


def operand(rng, shape):
    """An array, its conjugation flag, the axes that give it `shape`, and its value so arranged."""
    value = small_integers(rng.getrandbits(16), shape, rng.choice(FAST_TYPES))
    axes, conj = rng.sample(range(len(shape)), len(shape)), rng.randrange(2) == 1
    stored = np.asarray(value.conj() if conj else value).transpose(np.argsort(axes))
    return scattered(rng, stored, 0xFF)[0], conj, axes, value


def spelled(rng, axes, rank):
    axes = [axis - rank * rng.randrange(2) for axis in axes]
    return rng.choice((tuple, list, lambda x: np.array(x, np.int8)))(axes)


def as_pair(rng, axes, split, rank):
    return rng.choice((tuple, list))(spelled(rng, x, rank) for x in (axes[:split], axes[split:]))


def flat_or_pair(rng, axes, rank):
    if rng.randrange(2):
        return as_pair(rng, axes, rng.randint(0, len(axes)), rank)
    return spelled(rng, axes, rank)


def check_forms(rng, in_place, allocating, arguments, value):
    """`value` is the result at α = 1 and β = 0."""
    alpha, beta = rng.choice((1, 2, -0.5, 1j, 0)), rng.choice((0, 1, 2, 0.5j))
    expected = np.asarray(alpha * value)
    result = allocating(*arguments, alpha)
    assert type(result) is np.ndarray and result.flags.c_contiguous and result.flags.owndata
    assert_array_equal(result, expected, strict=True)
    old = small_integers(0, value.shape, complex)
    C = scattered(rng, old, 0)[0]
    assert in_place(C, *arguments, alpha, beta) is C
    assert_array_equal(C, beta * old + expected)


@seeded
@given(randoms)
def test_add_and_copy(rng):
    A, conj, axes, value = operand(rng, extents(rng) + extents(rng))
    arguments = A, flat_or_pair(rng, axes, A.ndim), conj
    check_forms(rng, to.tensoradd_, to.tensorcopy, arguments, value)
    C = np.full(value.shape, np.nan, value.dtype)
    assert to.tensorcopy_(C, *arguments, 2) is C
    assert_array_equal(C, 2 * value)
    B, conjB, axesB, other = operand(rng, value.shape)
    total = to.tensoradd(*arguments, B, flat_or_pair(rng, axesB, B.ndim), conjB, 2, -0.5)
    assert total.flags.c_contiguous
    assert_array_equal(total, 2 * value - 0.5 * other, strict=True)


@seeded
@given(randoms)
def test_trace(rng):
    kept, traced = extents(rng), extents(rng)
    A, conj, axes, value = operand(rng, kept + traced + traced)
    p = flat_or_pair(rng, axes[: len(kept)], A.ndim)
    q = as_pair(rng, axes[len(kept) :], len(traced), A.ndim)
    value = np.einsum(value, [..., *range(len(traced)), *range(len(traced))], [...])
    check_forms(rng, to.tensortrace_, to.tensortrace, (A, p, q, conj), value)


@seeded
@given(randoms)
def test_contract_and_product(rng):
    rows, summed, columns = extents(rng), extents(rng), extents(rng)
    A, conjA, axesA, left = operand(rng, rows + summed)
    B, conjB, axesB, right = operand(rng, summed + columns)
    order = rng.sample(range(len(rows + columns)), len(rows + columns))
    pA, pB = as_pair(rng, axesA, len(rows), A.ndim), as_pair(rng, axesB, len(summed), B.ndim)
    arguments = A, pA, conjA, B, pB, conjB, flat_or_pair(rng, order, len(order))
    value = np.tensordot(left, right, len(summed)).transpose(order)
    check_forms(rng, to.tensorcontract_, to.tensorcontract, arguments, value)
    if not summed:
        check_forms(rng, to.tensorproduct_, to.tensorproduct, arguments, value)


def test_only_add_accumulates_by_default():
    assert_array_equal(to.tensoradd_(M.copy(), M, (1, 0)), M + M.T)
    assert_array_equal(matmul_(M.copy(), M, M), M @ M)
    assert to.tensortrace_(np.array(9.0), M, (), ROWS) == 5


def test_axes_as_one_array_or_a_range():
    result = to.tensorcontract(M, np.array([[1], [0]]), np.False_, M, ROWS, 0, range(2))
    assert_array_equal(result, M.T @ M)


def test_beta_follows_the_axis_order_of_c(n):
    C, u, v = small_integers(0, (n, n)), small_integers(1, n), small_integers(2, n)
    expected = C + np.outer(v, u)
    to.tensorproduct_(C, u, ((0,), ()), False, v, ((), (0,)), False, (1, 0), 1, 1)
    assert_array_equal(C, expected)


@pytest.mark.parametrize("dtype", [float, complex, int])
def test_a_result_without_axes(n, dtype):
    x, y = small_integers(0, n * n, dtype), small_integers(1, n * n)
    result = dot(x, y)
    assert type(result) is np.ndarray and result.shape == ()
    value = to.tensorscalar(result)
    assert value == x @ y and type(value) is type(x @ y)


def test_a_result_survives_later_calls(n):
    A = small_integers(0, (n, 2, n))
    arguments = ((2, 1), (0,)), False, A, ((2,), (1, 0)), False, (3, 0, 2, 1)
    first = to.tensorcontract(A, *arguments)
    kept = first.copy()
    assert_array_equal(to.tensorcontract(-A, *arguments), -kept)
    assert_array_equal(first, kept)


def test_an_identity_copy_is_a_new_array():
    assert not np.shares_memory(to.tensorcopy(M, (0, 1)), M)


def exported(*names):
    """An array of another library, which offers just one of NumPy's protocols."""
    # NumPy 2.0 looks for __dlpack__ on the type, and calls it with the instance.
    members = {name: property(lambda _, name=name: getattr(M, name)) for name in names}
    if "__dlpack__" in names:
        members["__dlpack__"] = lambda _, **options: M.__dlpack__(**options)
    return type("Exported", (), members)()


FOREIGN = {
    "list": M.tolist,
    "tuple of arrays": lambda: tuple(M),
    "matrix": lambda: M.view(np.matrix),
    "memoryview": lambda: memoryview(M),
    "array.array": lambda: memoryview(array.array("d", M.flat)).cast("B").cast("d", (2, 2)),
    "__array__": lambda: exported("__array__"),
    "array interface": lambda: exported("__array_interface__"),
    "DLPack": lambda: exported("__dlpack__", "__dlpack_device__"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_inputs_that_are_not_plain_arrays(kind):
    result = matmul(FOREIGN[kind](), FOREIGN[kind]())
    assert type(result) is np.ndarray
    assert_array_equal(result, M @ M, strict=True)


@pytest.mark.parametrize("scalar", [3, 3.0, 3j, np.float32(3), True])
def test_a_scalar_as_an_input(scalar):
    result = to.tensorproduct(scalar, ((), ()), False, M, ((), (0, 1)), False, (0, 1))
    assert_array_equal(result, scalar * M, strict=True)
    assert to.tensorscalar(scalar) == scalar


def test_a_matrix_as_the_output():
    C = np.zeros((2, 2)).view(np.matrix)
    assert matmul_(C, M, M) is C
    assert_array_equal(C, M @ M)
