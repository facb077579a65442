"""Damaged axis arguments are either still valid, and right, or refused with nothing written."""

import random

import numpy as np
import pytest
from random_updates import small_integers

import tensorops as to

ROUNDS = 3000
SIDE = 2  # of every axis, so that only the axis arguments decide what is valid
ODDITIES = (
    *(None, True, np.True_, 1.0, 1j, "0", b"\0", slice(None), ..., {0}, {0: 1}, object()),
    *(63, 64, 255, 256, -65, 2**31, 2**32, 2**32 + 1, 2**63, -(2**63), 2**64, 10**30),
    *((), ((),), ((), (), ()), (0,) * 65, tuple(range(200)), range(2), np.uint64(2**64 - 1)),
    *(np.array(0), np.array(0.0), np.array([0.0]), np.zeros((2, 1), int), np.zeros((1, 1, 1), int)),
    *(np.zeros(0), np.array([None]), np.array([True])),
)


class Invalid(Exception):
    pass


def damaged(rng, value):
    """Respell some parts of a nested tuple of axes, and spoil a few."""
    if rng.randrange(60) == 0:
        return rng.choice(ODDITIES)
    if not isinstance(value, tuple):
        value += rng.randint(-4, 4) * (rng.randrange(25) == 0)
        return rng.choice((int, int, np.int8, np.int64))(value)
    items = [damaged(rng, item) for item in value]
    if items and rng.randrange(25) == 0:
        index = rng.randrange(len(items))
        items[index : index + 1] = [items[index]] * rng.choice((0, 2))
    plain = all(type(item) is int and abs(item) < 100 for item in items)
    return (
        np.array(items, int)
        if plain and rng.randrange(4) == 0
        else rng.choice((tuple, list))(items)
    )


def is_sequence(value):
    return isinstance(value, (tuple, list, range)) or (isinstance(value, np.ndarray) and value.ndim)


def flat(value):
    if not is_sequence(value):
        raise Invalid
    items = [item[()] if isinstance(item, np.ndarray) else item for item in value]
    if not all(type(item) is int or isinstance(item, np.integer) for item in items):
        raise Invalid
    return [int(item) for item in items]


def pair(value):
    if not is_sequence(value) or len(value) != 2:
        raise Invalid
    return flat(value[0]), flat(value[1])


def flat_or_pair(value):
    nested = is_sequence(value) and len(value) and is_sequence(value[0])
    return [axis for half in pair(value) for axis in half] if nested else flat(value)


def permuted(X, axes):
    if sorted(axis + X.ndim * (axis < 0) for axis in axes) != list(range(X.ndim)):
        raise Invalid
    return X.transpose(axes)


def plain_add(A, pA, _conjA):
    return permuted(A, flat_or_pair(pA))


def plain_trace(A, p, q, _conjA):
    kept, (left, right) = flat_or_pair(p), pair(q)
    if len(left) != len(right):
        raise Invalid
    size = SIDE ** len(left)
    blocks = permuted(A, kept + left + right).reshape(*[SIDE] * len(kept), size, size)
    return np.trace(blocks, axis1=-2, axis2=-1)


def plain_contract(A, pA, _conjA, B, pB, _conjB, pAB):
    (rows, summed), (matched, columns) = pair(pA), pair(pB)
    if len(summed) != len(matched):
        raise Invalid
    product = np.tensordot(permuted(A, rows + summed), permuted(B, matched + columns), len(summed))
    return permuted(product, flat_or_pair(pAB))


def cube(rng, rank):
    return small_integers(rng.getrandbits(32), (SIDE,) * rank)


def split_axes(rng, *counts):
    """A permutation, with some axes counted from the end, in groups of these sizes."""
    rank = sum(counts)
    axes = iter(axis - rank * rng.randrange(2) for axis in rng.sample(range(rank), rank))
    return tuple(tuple(next(axes) for _ in range(count)) for count in counts)


def draw_add(rng, m, n, _k):
    order = rng.choice((split_axes(rng, m, n), *split_axes(rng, m + n)))
    return cube(rng, m + n), damaged(rng, order), False


def draw_trace(rng, m, n, k):
    p, *q = split_axes(rng, m + n, k, k)
    return cube(rng, m + n + 2 * k), damaged(rng, p), damaged(rng, tuple(q)), False


def draw_contract(rng, m, n, k):
    pA, pB, pAB = (damaged(rng, split_axes(rng, *counts)) for counts in ((m, k), (k, n), (m, n)))
    return cube(rng, m + k), pA, False, cube(rng, k + n), pB, False, pAB


OPERATIONS = {
    "tensoradd": (draw_add, plain_add),
    "tensortrace": (draw_trace, plain_trace),
    "tensorcontract": (draw_contract, plain_contract),
}


def drawn_calls(operation):
    """(the arguments between C and α, C's rank, the result or None)."""
    rng, (draw, plain), valid = random.Random(operation), OPERATIONS[operation], 0
    for _ in range(ROUNDS):
        m, n, k = (rng.randrange(3) for _ in range(3))
        arguments = draw(rng, m, n, k)
        try:
            expected = plain(*arguments)
        except Invalid:
            expected = None
        valid += expected is not None
        yield arguments, m + n if expected is None else expected.ndim, expected
    assert 0.1 * ROUNDS < valid < 0.9 * ROUNDS


def refusal(name):
    return pytest.raises((TypeError, ValueError), match=f"^{name}: ")


@pytest.mark.parametrize("operation", OPERATIONS)
def test_in_place_and_allocating_forms(operation):
    allocating = "tensorcopy" if operation == "tensoradd" else operation
    for arguments, rank, expected in drawn_calls(operation):
        C = np.full((SIDE,) * rank, 7.0)
        if expected is None:
            with refusal(f"{operation}_"):
                getattr(to, f"{operation}_")(C, *arguments, 1, 1)
            with refusal(allocating):
                getattr(to, allocating)(*arguments)
            assert (C == 7).all()
        else:
            assert np.array_equal(getattr(to, f"{operation}_")(C, *arguments, 1, 1), expected + 7)
            assert np.array_equal(getattr(to, allocating)(*arguments), expected)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_pullbacks(operation):
    name = f"{operation}_pullback_"
    for arguments, rank, expected in drawn_calls(operation):
        C, dC = np.zeros((SIDE,) * rank), small_integers(rank, (SIDE,) * rank)
        inputs = arguments[:4:3] if operation == "tensorcontract" else arguments[:1]
        before, shadows = dC.copy(), [np.zeros_like(X) for X in inputs]
        if expected is None:
            with refusal(name):
                getattr(to, name)(dC, *shadows, C, *arguments, 1, 0)
            assert np.array_equal(dC, before) and not any(map(np.any, shadows))
        else:
            getattr(to, name)(dC, *shadows, C, *arguments, 1, 0)
            for X, dX in zip(inputs, shadows, strict=True):
                assert np.vdot(X, dX) == np.vdot(expected, before)


def as_lists(value):
    """Unlike ours, NumPy's tensordot takes neither a 0-d array nor True for an axis."""
    if value is True or value is np.True_:
        return 1
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [as_lists(item) for item in value] if isinstance(value, (tuple, list)) else value


@pytest.mark.parametrize("name", ["tensordot", "transpose"])
def test_what_numpy_counterparts_accept_is_right(name):
    rng, accepted = random.Random(name), 0
    for _ in range(ROUNDS):
        m, n, k = (rng.randrange(3) for _ in range(3))
        if name == "tensordot":
            arrays = cube(rng, m + k), cube(rng, k + n)
            axes = rng.choice((k, (split_axes(rng, k, m)[0], split_axes(rng, k, n)[0])))
        else:
            arrays, (axes,) = [cube(rng, m + n)], split_axes(rng, m + n)
        try:
            result = getattr(to, name)(*arrays, changed := damaged(rng, axes))
        except (TypeError, ValueError, IndexError):
            continue
        assert np.array_equal(result, getattr(np, name)(*arrays, as_lists(changed))), changed
        accepted += 1
    assert accepted > ROUNDS / 2
