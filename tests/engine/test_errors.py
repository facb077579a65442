"""A bad argument is refused with a message that names it, before anything is written."""

import re

import numpy as np
import pytest
import scipy.sparse
from engine_calls import ROWS, matmul, matmul_
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import tensorops as to

ones = np.ones
GOOD = {
    "tensoradd_": {"A": ones((4, 2)), "pA": (1, 0), "conjA": False, "beta": 0},
    "tensorcopy_": {"A": ones((4, 2)), "pA": (1, 0), "conjA": False},
    "tensortrace_": {"A": ones((2, 3, 4, 3)), "p": (0, 2), "q": ((1,), (3,)), "beta": 0},
    "tensorcontract_": {"A": ones((2, 3)), "pA": ROWS, "B": ones((3, 4)), "pB": ROWS},
    "tensorproduct_": {"A": ones(2), "pA": ((0,), ()), "B": ones(4), "pB": ((), (0,))},
}
for name in ("tensorcontract_", "tensorproduct_"):
    GOOD[name] |= {"conjA": False, "conjB": False, "pAB": (0, 1), "beta": 0}


class CudaArray:
    __cuda_array_interface__ = None


class DeviceArray:
    def __dlpack_device__(self):
        return 2, 0


class Unreadable:
    def __array__(self, dtype=None, copy=None):
        raise TypeError("its layout is unsupported")


def sevens(dtype=float, shape=(2, 4)):
    return np.full(shape, 7, dtype)


def refuse(name, error, message, **changes):
    """A good call, with these changes, raises this and leaves C as it was."""
    arguments = {"C": sevens()} | GOOD[name] | changes
    before = repr(arguments["C"])
    with pytest.raises(error, match=f"^{name}: .*{re.escape(message)}"):
        getattr(to, name)(**arguments)
    assert repr(arguments["C"]) == before


@pytest.mark.parametrize("name", GOOD)
def test_the_unchanged_calls_are_good(name):
    assert np.isin(getattr(to, name)(sevens(), **GOOD[name]), (1, 3)).all()


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize(
    ("error", "message", "changes"),
    [
        (ValueError, "C axis 0 has size 3, but must match A axis", {"C": sevens(shape=(3, 4))}),
        (ValueError, "C axis 1 has size 1, but must match", {"C": sevens(shape=(2, 1))}),
        (ValueError, "C axis 1 has size 0", {"C": sevens(shape=(2, 0))}),
        (ValueError, "C axis 0 has size 3", {"C": sevens(shape=(3, 4)), "alpha": 0}),
        (ValueError, "C has 3 axes, but needs 2", {"C": sevens(shape=(2, 4, 1))}),
        (ValueError, "C is read-only", {"C": np.frombuffer(bytes(64)).reshape(2, 4)}),
        (ValueError, "C overlaps itself", {"C": as_strided(sevens(), (2, 4), (0, 8))}),
        (ValueError, "C overlaps itself", {"C": as_strided(sevens(), (2, 4), (24, 8))}),
        (ValueError, "C overlaps itself", {"C": as_strided(sevens(), (2, 4), (32, 4))}),
        (TypeError, "C must be a writable ndarray, not list", {"C": sevens().tolist()}),
        (TypeError, "C must be a writable ndarray, not NoneType", {"C": None}),
        (TypeError, "C must be a writable ndarray, not float64", {"C": np.float64(7)}),
        (TypeError, "C is a masked array", {"C": np.ma.array(sevens())}),
        (TypeError, "C has dtype <U1", {"C": sevens("U1")}),
        (TypeError, "A (float64) is a float, which cannot be stored in C", {"C": sevens(int)}),
        (TypeError, "stored in C of dtype bool", {"C": sevens(bool)}),
        (TypeError, "alpha is complex, which cannot be stored in C", {"alpha": 1 + 0j}),
        (TypeError, "alpha is complex", {"alpha": np.array(0, "c8")}),
        (TypeError, "alpha must be a number, not str", {"alpha": "2"}),
        (TypeError, "alpha must be a number, not NoneType", {"alpha": None}),
        (TypeError, "alpha must be a scalar, but has shape (1,)", {"alpha": ones(1)}),
        (TypeError, "alpha is a masked array", {"alpha": np.ma.masked}),
        (TypeError, "alpha has dtype timedelta64", {"alpha": np.timedelta64(2)}),
        (ValueError, "alpha is too large for C of dtype float64", {"alpha": -(10**400)}),
        (TypeError, "conjA must be True or False, not (0, 1)", {"conjA": (0, 1)}),
        (TypeError, "conjA must be True or False, not 2", {"conjA": 2}),
    ],
)
def test_outputs_factors_and_flags(name, error, message, changes):
    refuse(name, error, message, **changes)


@pytest.mark.parametrize(
    ("name", "operand"), [(name, X) for name in GOOD for X in "AB" if X in GOOD[name]]
)
@pytest.mark.parametrize(
    ("error", "message", "spoil"),
    [
        (TypeError, "(complex64) is complex, which cannot be stored", lambda X: X.astype("c8")),
        (TypeError, "(object) is of dtype object", lambda X: X.astype(object)),
        (TypeError, "has dtype <U3, but must hold numbers", lambda X: X.astype("U3")),
        (TypeError, "has dtype StringDType()", lambda X: X.astype("T")),
        (TypeError, "has dtype |S1", lambda X: b"1"),
        (TypeError, "has dtype datetime64[s]", lambda X: np.zeros(X.shape, "M8[s]")),
        (TypeError, "has dtype timedelta64[s]", lambda X: np.zeros(X.shape, "m8[s]")),
        (TypeError, "has dtype [('x', '<f8')]", lambda X: np.zeros(X.shape, [("x", "<f8")])),
        (TypeError, "is a masked array", np.ma.array),
        (TypeError, "is sparse (csr_array)", lambda X: scipy.sparse.csr_array(ones((2, 3)))),
        (TypeError, "is a GPU array", lambda X: CudaArray()),
        (TypeError, "is a GPU array", lambda X: DeviceArray()),
        (TypeError, "is None", lambda X: None),
        (TypeError, "cannot be read as an array: its layout", lambda X: Unreadable()),
        (ValueError, "cannot be read as an array", lambda X: [[1], [2, 3]]),
    ],
)
def test_inputs(name, operand, error, message, spoil):
    refuse(name, error, f"{operand} {message}", **{operand: spoil(GOOD[name][operand])})


@pytest.mark.parametrize(
    ("error", "message", "order"),
    [
        (ValueError, "1 axes are listed in {}, but", (0,)),
        (ValueError, "3 axes are listed in {}, but", (0, 1, 2)),
        (ValueError, "axis 2 in {} is out of range", (0, 2)),
        (ValueError, "axis -3 in {} is out of range", (0, -3)),
        (ValueError, f"axis {2**64} in {{}} is out of range", (1, 2**64)),
        (ValueError, "is repeated in {}", (1, -1)),
        (ValueError, "{} lists more than NumPy's 64 axes", range(65)),
        (ValueError, "{} must be a pair of axis tuples", ((0,), (1,), ())),
        (ValueError, "{} must be a pair of axis tuples", ((0,), 1)),
        (TypeError, "the axes in {} must be integers, not 1.0", (0, 1.0)),
        (TypeError, "the axes in {} must be integers, not True", (0, True)),
        (TypeError, "the axes in {} must be integers, not (1,)", (0, (1,))),
        (TypeError, "the axes in {} must be integers", np.array([1.0, 0.0])),
        (TypeError, "the axes in {} must be integers", (0, np.array(1.0))),
        (TypeError, "{} must be a tuple, list or array of axes, not 'ij'", "ij"),
        (TypeError, "{} must be a tuple, list or array of axes", {0, 1}),
        (TypeError, "{} must be a tuple, list or array of axes, not None", None),
    ],
)
def test_permutations(error, message, order):
    refuse("tensoradd_", error, message.format("pA"), pA=order)
    refuse("tensorcontract_", error, message.format("pAB"), pAB=order)


@pytest.mark.parametrize(
    ("name", "message", "changes"),
    [
        ("contract", "A axis 1 has size 3, but is contracted with B axis 0", {"B": ones((5, 4))}),
        ("contract", "with B axis 0 of size 1", {"B": ones((1, 4))}),
        ("contract", "with B axis 0 of size 0", {"B": ones((0, 4))}),
        ("contract", "C axis 0 has size 2, but must match A axis 0 of size 1", {"A": ones((1, 3))}),
        ("contract", "pA contracts 1 axes, but pB contracts 2", {"pB": ((0, 1), ())}),
        ("contract", "pA must be a pair of axis tuples, not (0, 1)", {"pA": (0, 1)}),
        ("contract", "axis 0 of B is repeated in pB", {"pB": ((0,), (0,))}),
        ("contract", "2 axes are listed in pB, but B has 3", {"B": ones((3, 4, 1))}),
        ("contract", "backend must be None, 'blas' or 'native', not 'gpu'", {"backend": "gpu"}),
        ("contract", "backend='blas' cannot compute in", {"backend": "blas", "C": sevens("O")}),
        ("product", "pA[1] and pB[0] must be empty", GOOD["tensorcontract_"]),
        ("trace", "A axis 1 has size 3, but is traced with A axis 3", {"A": ones((2, 3, 4, 1))}),
        ("trace", "q[0] has 2 axes, but q[1] has 0", {"q": ((1, 3), ())}),
        ("trace", "axis 1 of A is repeated in p and q", {"p": (0, 1)}),
        ("trace", "q must be a pair of axis tuples", {"q": (1, 3)}),
    ],
)
def test_axes_that_do_not_fit_together(name, message, changes):
    refuse(f"tensor{name}_", ValueError, message, **changes)


@pytest.mark.parametrize("factor", ["alpha", "beta"])
@pytest.mark.parametrize(
    ("error", "message", "dtype", "value"),
    [
        (TypeError, "is complex", "f4", 0j),
        (TypeError, "is a float, which cannot be stored in C of dtype int64", "i8", 1.0),
        (TypeError, "is an integer, which cannot be stored in C of dtype bool", "?", 2),
        (ValueError, "is 128, which is out of range for int8", "i1", 128),
        (ValueError, "is -1, which is out of range for uint8", "u1", -1),
        (ValueError, "is too large for C of dtype int64", "i8", 10**400),
    ],
    ids=range(6),
)
def test_factors_that_c_cannot_hold(factor, error, message, dtype, value):
    arrays = {"C": sevens(dtype), "A": ones((4, 2), dtype)}
    refuse("tensoradd_", error, f"{factor} {message}", **arrays, **{factor: value})


def test_signed_into_unsigned():
    refuse("tensoradd_", TypeError, "A (int8) is signed", C=sevens("u8"), A=ones((4, 2), "i1"))


@pytest.mark.parametrize("name", GOOD)
def test_an_unknown_keyword(name):
    C = sevens()
    with pytest.raises(TypeError, match="allocator"):
        getattr(to, name)(C, **GOOD[name], allocator=None)
    assert_array_equal(C, 7)


def test_the_whole_message():
    with pytest.raises(ValueError) as error:
        A, B = ones((2, 3, 5)), ones((4, 2))
        to.tensorcontract_(ones((2, 3, 2)), A, ((0, 1), (2,)), False, B, ROWS, False, (0, 1, 2))
    assert str(error.value) == (
        "tensorcontract_: A axis 2 has size 5, but is contracted with B axis 0 of size 4"
    )


def test_an_output_that_is_too_large(n):
    C = sevens(shape=(n + 1, n))
    with pytest.raises(ValueError, match=f"C axis 0 has size {n + 1}, but must match A axis 0"):
        matmul_(C, ones((n, n)), ones((n, n)))
    assert_array_equal(C, 7)


def test_the_allocating_forms_name_themselves():
    A = ones((2, 3))
    with pytest.raises(ValueError, match=r"^tensorcontract: A axis 1 has size 3, .* of size 2"):
        matmul(A, A)
    with pytest.raises(ValueError, match=r"^tensortrace: A axis 0 has size 2, .* of size 3"):
        to.tensortrace(A, (), ROWS)
    with pytest.raises(
        ValueError, match=r"^tensoradd: the permuted A axis 0 .* B axis 1 of size 3"
    ):
        to.tensoradd(A, (0, 1), False, A, (1, 0), False)
    with pytest.raises(ValueError, match=r"^tensoradd: axis 0 of B is repeated in pB"):
        to.tensoradd(A, (0, 1), False, A, (0, 0), False)
    with pytest.raises(ValueError, match=r"^tensorscalar: C must be 0-d, but has shape \(1,\)"):
        to.tensorscalar(ones(1))


def test_more_terms_than_can_be_counted():
    A = np.broadcast_to(1.0, (2**10, 2**45))
    with pytest.raises(ValueError, match="too many to compute"):
        matmul(A, A.T)
