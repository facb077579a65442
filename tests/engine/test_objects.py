"""Arrays of Python objects, whose arithmetic may not commute and may fail."""

import sys

import numpy as np
import pytest
from engine_calls import ROWS, dot, matmul, matmul_
from numpy.testing import assert_array_equal

import tensorops as to
from tensorops._ext.calls import labelled_update
from tensorops._general import tiles as general


class Words(tuple):
    """A sum of words. It multiplies by joining them, and knows no numbers."""

    def __add__(self, other):
        return Words(sorted([*self, *other])) if isinstance(other, Words) else NotImplemented

    def __mul__(self, other):
        if not isinstance(other, Words):
            raise TypeError(f"cannot multiply by {other!r}")
        return Words(sorted(x + y for x in self for y in other))

    __rmul__ = __mul__


def words(letter, shape):
    array = np.empty(shape, object)
    for index in np.ndindex(shape):
        array[index] = Words([f"{letter}{index}"])
    return array


@pytest.fixture(autouse=True, params=[general.TILE_ELEMENTS, 4], ids=["one tile", "many tiles"])
def tile(request, monkeypatch):
    monkeypatch.setattr(general, "TILE_ELEMENTS", request.param)


def test_a_stays_on_the_left_and_no_zero_or_one_is_used():
    A, B, C = words("a", (3, 5)), words("b", (5, 4)), words("c", (3, 4))
    product = np.dot(A, B)
    assert matmul(A, B).tolist() == product.tolist()
    swapped = to.tensorcontract(A, ROWS, False, B, ROWS, False, (1, 0))
    assert swapped.tolist() == product.T.tolist()
    expected = C + product
    assert matmul_(C, A, B, 1, 1).tolist() == expected.tolist()
    assert dot(A[0], B[:, 0])[()] == product[0, 0]
    assert to.tensortrace(B[:4], (), ROWS)[()] == B[0, 0] + B[1, 1] + B[2, 2] + B[3, 3]


def test_elements_that_are_sequences_stay_whole():
    x, y = words("x", ()), words("y", ())
    product = to.tensorproduct(x, ((), ()), False, y, ((), ()), False, ())
    assert product.shape == () and product[()] == x[()] * y[()]
    assert to.tensoradd_(x.copy(), y, ())[()] == x[()] + y[()]


def test_a_copy_does_no_arithmetic_and_counts_its_references():
    item = object()
    A = np.full((3, 5), item)
    count = sys.getrefcount(item)
    C = to.tensorcopy(A, (1, 0))
    assert all(x is item for x in C.flat)
    assert sys.getrefcount(item) == count + 15
    to.tensorcopy_(C, np.zeros((5, 3), object), (0, 1))
    assert sys.getrefcount(item) == count


def test_null_slots_are_a_type_error():
    null = np.ndarray((3, 3), object, buffer=bytes(9 * np.dtype(object).itemsize))
    C = np.ones((3, 3), object)
    for call in (
        lambda: matmul_(C, null, C.copy()),
        lambda: to.tensoradd_(C, null, (1, 0)),
        lambda: to.tensortrace_(C[0, 0, ...], null, (), ROWS),
    ):
        with pytest.raises(TypeError):
            call()
    assert_array_equal(C, 1)


FAILING = {
    "contract": lambda C, A: matmul_(C, A, np.ones((5, 5), int), 2, 3),
    "add": lambda C, A: to.tensoradd_(C, A, (0, 1)),
    "conjugate": lambda C, A: to.tensorcopy_(C, A, (0, 1), True),
    "scale": lambda C, A: to.tensoradd_(A, C, (0, 1), False, 0, 2),
    "diagonal": lambda C, A: labelled_update("f", C, (0, 0), A[-1], (0,), beta=2),
}


@pytest.mark.parametrize("name", FAILING)
def test_nothing_is_written_when_the_last_element_fails(name):
    C, A = np.full((5, 5), 7, object), np.ones((5, 5), object)
    A[-1, -1] = None
    before = C.tolist(), A.tolist()
    with pytest.raises(TypeError):
        FAILING[name](C, A)
    assert (C.tolist(), A.tolist()) == before
