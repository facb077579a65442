"""Values that carry more than their numbers. tests/adapters has the real libraries."""

import numpy as np
import pytest

import tensorops as to

V = np.array([1.0, 2.0])


class Plain(np.ndarray):
    pass


class OwnUfuncs(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return getattr(ufunc, method)(*map(np.asarray, inputs), **kwargs)


class OwnFunctions(np.ndarray):
    def __array_function__(self, function, types, args, kwargs):
        return NotImplemented


class Holder:
    def __array__(self, dtype=None, copy=None):
        return V


def tagged(value, **tags):
    value = V.copy().view(value) if isinstance(value, type) else value
    vars(value).update(tags)
    return value


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (tagged(OwnUfuncs, unit="km"), "has the unit km"),
        (tagged(Plain, units=1000), "has the unit 1000"),
        (tagged(Holder(), unit=1000), "has the unit 1000"),
        (tagged(Holder(), mask=V > 1), "is a masked array"),
        (tagged(OwnFunctions), "is a OwnFunctions, whose own version"),
        ([1.0, np.ma.array(2.0)], "is a masked array"),
    ],
)
def test_what_would_be_lost_is_refused(value, message):
    C = np.ones(2)
    with pytest.raises(TypeError, match=f"A {message}"):
        to.tensoradd_(C, value, (0,))
    with pytest.raises(TypeError, match=f"an item of operand 0 {message}"):
        to.einsum("abi,i->i", [(value,)], V, out=C)
    assert C.tolist() == [1, 1]
    if isinstance(value, np.ndarray):
        with pytest.raises(TypeError, match=f"C {message}"):
            to.tensoradd_(value, V, (0,))
        assert np.asarray(value).tolist() == [1, 2]


@pytest.mark.parametrize(
    "value",
    [
        tagged(Plain, unit="a label"),
        tagged(OwnUfuncs),
        tagged(OwnFunctions, unit=1),
        tagged(Holder(), unit=None, mask=None),
        [np.float32(1), np.array(2.0).view(Plain)],
    ],
)
def test_what_is_only_numbers_is_read(value):
    assert to.einsum("i,i->", value, [3, 4]) == 11
