"""astropy's and pint's units and masks are never dropped, wherever they are wrapped."""

import astropy.units as u
import dask.array as da
import numpy as np
import pint
import pytest
import xarray as xr
from astropy.nddata import NDDataArray
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked

import tensorops as to

V, W = np.array([1.0, 2.0]), np.array([3.0, 4.0])
Q = pint.UnitRegistry().Quantity
HIDDEN = np.array([False, True])

CARRIERS = {
    "astropy": (V * u.km, "unit km"),
    "astropy percent": (V * u.percent, "unit %"),
    "pint": (Q(V, "km"), "unit kilometer"),
    "pint with an offset": (Q(V, "degC"), "unit degree_Celsius"),
    "Masked": (Masked(V, HIDDEN), "masked"),
    "Column": (Column(V, unit="km"), "unit km"),
    "MaskedColumn": (MaskedColumn(V, mask=HIDDEN), "masked"),
    "NDData": (NDDataArray(V, mask=HIDDEN), "masked"),
    "a mask in pint": (Q(np.ma.array(V, mask=HIDDEN)), "masked"),
    "pint in xarray": (xr.DataArray(Q(V, "km")), "unit kilometer"),
    "pint in Dask": (da.from_array(Q(V, "km")), "unit kilometer"),
    "a mask in Dask": (da.ma.masked_greater(da.from_array(V), 1), "masked"),
}
CALLS = {
    "einsum": lambda x: to.einsum("i,i->", x, W),
    "ncon": lambda x: to.ncon([W, x], [[1], [1]]),
    "tensordot": lambda x: to.tensordot(W, x, 1),
    "transpose": to.transpose,
    "input": lambda x: to.tensoradd_(W.copy(), x, (0,)),
    "target": lambda x: to.tensoradd_(x, W, (0,)),
    "out": lambda x: to.einsum("i,i->i", W, W, out=x),
    "factor": lambda x: to.tensorcopy(W, (0,), alpha=x),
    "cotangent": lambda x: to.einsum_vjp("i,i->i", W, W)[1](x),
    "constant": lambda x: to.grad(lambda w: to.einsum("i,i->", w, x))(W),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(("value", "message"), CARRIERS.values(), ids=CARRIERS)
def test_they_are_refused(value, message, call):
    with pytest.raises(TypeError, match=message):
        call(value)


@pytest.mark.parametrize("factor", [2 * u.km, Q(2, "km"), Masked(2.0, True)])
def test_scalar_factors(factor):
    with pytest.raises(TypeError, match=r"beta (has the unit|is a masked)"):
        to.einsum_(V.copy(), "i->i", W, beta=factor)


@pytest.mark.filterwarnings("ignore::pint.UnitStrippedWarning")
@pytest.mark.parametrize("row", [V * u.km, Q(V, "km")])
def test_lists_of_quantities(row):
    with pytest.raises(TypeError, match="an item of operand 0 has the unit"):
        to.einsum("ij->i", [row, row])


@pytest.mark.filterwarnings("ignore::pint.UnitStrippedWarning")
@pytest.mark.parametrize(
    "value",
    [
        V * u.one,
        Q(V),
        Column(V),
        NDDataArray(V),
        da.from_array(V),
        xr.DataArray(V, {"mask": ("i", HIDDEN)}, "i", attrs={"units": "km"}),
        xr.DataArray(V).to_series(),
    ],
    ids=lambda value: type(value).__name__,
)
def test_pure_numbers_and_labels_are_read(value):
    assert to.einsum("i,i->", value, W) == 11


def test_quantities_as_objects_keep_their_units():
    lengths = np.empty(2, object)
    lengths[:] = Q(1, "km"), Q(2, "m")
    assert to.einsum("i,i->", lengths, [3, 4]) == Q(3008, "m")
