"""Hypothesis strategies for whole einsum calls, and an oracle for what NumPy cannot do."""

from typing import NamedTuple

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

BLAS_DTYPES = ("f4", "f8", "c8", "c16")
ALL_DTYPES = (*BLAS_DTYPES, "?", "i1", "u1", "i4", "i8", "u8", "f2", "g", "G", "O", ">f8", ">i2")


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


class Case(NamedTuple):
    spec: str
    operands: list


def small_integers(rng, shape, dtype):
    """Values whose sums of products are exact in every dtype, so results compare with ==."""
    dtype = np.dtype(dtype)
    values = rng.integers(0 if dtype.kind in "bu" else -1, 2, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-1, 2, shape)
    return np.array(values).astype(dtype)


def relaid(rng, array):
    """The same values with permuted, reversed or gapped strides."""
    if rng.random() < 0.5:
        return array
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, -1, 2], array.ndim)
    room = np.zeros([array.shape[i] * abs(steps[i]) for i in order], array.dtype)
    view = room.transpose(np.argsort(order))[(*[slice(None, None, s) for s in steps], ...)]
    view[...] = array
    return view


@st.composite
def generators(draw):
    return np.random.default_rng(draw(st.integers(0, 2**32)))


@st.composite
def cases(draw, dtypes=("f8",), max_operands=5):
    """A valid call, with diagonals, lone labels, ellipses, broadcasting and empty axes."""
    rng = draw(generators())
    sizes = {x: int(rng.choice(4, p=[0.02, 0.13, 0.55, 0.3])) for x in "abcAB"}
    batch = rng.integers(1, 3, draw(st.integers(0, 2)))
    pool = draw(st.lists(st.sampled_from(dtypes), min_size=1, max_size=3))
    terms, operands = [], []
    for _ in range(draw(st.integers(1, max_operands))):
        term = draw(st.lists(st.sampled_from("abcAB"), max_size=4))
        own = {x: 1 if rng.random() < 0.1 else size for x, size in sizes.items()}
        shape = [own[x] for x in term]
        if rng.random() < 0.2:
            at = rng.integers(len(term) + 1)
            axes = batch[rng.integers(len(batch) + 1) :]
            shape[at:at] = [1 if rng.random() < 0.2 else int(size) for size in axes]
            term.insert(at, "...")
        terms.append("".join(term))
        operands.append(relaid(rng, small_integers(rng, shape, rng.choice(pool))))
    spec = ",".join(terms)
    if rng.random() < 0.8:
        output = [x for x in sizes if x in spec and rng.random() < 0.5]
        output += ["..."] * ("..." in spec)
        spec += "->" + "".join(rng.permutation(output))
    return Case(spec, operands)


def outcome(function, *args, **kwargs):
    """The result, or the type of the error."""
    try:
        return function(*args, **kwargs)
    except (ValueError, TypeError) as error:
        return ValueError if isinstance(error, ValueError) else TypeError


def assert_same(actual, expected):
    assert type(actual) is type(expected) or not isinstance(expected, np.ndarray | np.generic)
    if isinstance(expected, type) or isinstance(actual, type):
        assert actual is expected
    else:
        np.testing.assert_array_equal(actual, expected, strict=hasattr(expected, "dtype"))


def gradient_by_definition(spec, operands, dy, i):
    """An einsum is linear in each operand, so probe it with one unit element at a time."""
    x = operands[i]
    gradient = np.zeros(x.shape, complex)
    for index in np.ndindex(x.shape):
        unit = np.zeros(x.shape)
        unit[index] = 1
        gradient[index] = np.vdot(np.einsum(spec, *operands[:i], unit, *operands[i + 1 :]), dy)
    return (gradient if x.dtype.kind == "c" else gradient.real).astype(x.dtype)


def random_operands(spec, size=3, dtype=float, **sizes):
    rng = np.random.default_rng(0)
    shapes = [[sizes.get(x, size) for x in term] for term in spec.split("->")[0].split(",")]
    scale = 1 + 2j if np.dtype(dtype).kind == "c" else 1
    return [np.asarray(rng.random(s) * scale - rng.random(s)).astype(dtype) for s in shapes]
