"""What statements compute, what they refuse, and the memory that they take."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from tensorops import OneElement, tensor

M, SWAP = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[0.0, 1.0], [1.0, 0.0]])


def peak_bytes(text, **values):
    tensor(text, **values)
    tracemalloc.start()
    try:
        tensor(text, **values)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_what_is_returned():
    C = np.full((2, 2), np.nan).view(np.matrix)
    assert tensor("C[i,j] = M[j,i]", C=C, M=M) is C and C.tolist() == [[1, 3], [2, 4]]
    assert type(tensor("E := M[i,i]", M=M)) is np.float64
    assert type(tensor("E[] := M[i,i]", M=M)) is np.ndarray
    assert tensor("E := M[i,i]; E -= 1; F := E[] / E + E", M=M) == 5
    new = tensor("M[i,j] := M[i,j]", M=M.T)
    assert new.flags.c_contiguous and not np.shares_memory(new, M) and np.array_equal(new, M.T)


def test_a_repeated_index_of_the_target_is_its_diagonal():
    text = "D[i,i] := x[i]; D[i,j] += M[i,j]; D[i,i] -= D[i,j] * x[j] + D[j,i] * x[j]"
    assert tensor(text, x=[1.0, 2.0], M=M).tolist() == [[-12, 2], [3, -23]]


def test_the_scope_of_an_index():
    u, v = np.ones(3), np.array([1.0, 2.0])
    assert tensor("E := u[k]*u[k] + (v[k]*v[k] + u[k]*u[k])", u=u, v=v) == 11
    assert tensor("y[i] := (M[i,k]*v[k]) * v[k]", M=M, v=v).tolist() == [9, 19]
    assert tensor("y[i] := (M[i,k] + M[k,i]) * v[i]", M=M, v=v).tolist() == [7, 26]
    assert tensor("v[i] = v[i] / (v[k]*v[k])", v=v).tolist() == [0.2, 0.4]


def test_parentheses_fix_the_order():
    big, small = np.array([1e200]), np.array([1e-200])
    assert tensor("y[i] := a[i] * (a[i] * b[i])", a=big, b=small) == pytest.approx(1e200)
    assert tensor("y[i] := (a[i] * a[i]) * b[i]", a=big, b=small) == np.inf
    A = np.ones((300, 300))
    assert peak_bytes("y[i] := A[i,j] * A[j,k] * x[k]", A=A, x=A[0]) < A.nbytes / 10
    assert peak_bytes("y[i] := (A[i,j] * A[j,k]) * x[k]", A=A, x=A[0]) >= A.nbytes


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("S[i,j]*S[j,k]*x[k] + 10*x[i]", [11, 22]),
        ("10*x[i] + S[i,j]*x[j] - x[i]", [11, 19]),
        ("S[i,i] + S[i,j]*x[j] + x[j]*S[j,i]*x[i]", [4, 3]),
        ("S[i,i] + (S[i,j] + S[j,i]) * (x[j] + x[j])", [8, 4]),
        ("S[i,j]*S[j,i] + x[i] * (x[j]*x[j])", [6, 11]),
    ],
)
@pytest.mark.parametrize("dtype", [float, int, object])
def test_terms_read_the_old_target(right, expected, dtype):
    x = np.array([1, 2], dtype)
    assert tensor(f"x[i] = {right}", x=x, S=SWAP.astype(int).astype(dtype)).tolist() == expected


def test_a_scalar_in_the_target_is_read_as_each_statement_starts():
    x = np.array([2.0, 3.0])
    tensor("x[i] = λ*u[i] + λ*u[i]; x[i] += λ*u[i]", x=x, λ=x[0, ...], u=np.ones(2))
    assert x.tolist() == [8, 8]


@pytest.mark.parametrize(
    ("right", "arrays"),
    [
        ("A[i,k]*A[k,j] - 2*(conj(A[k,i])*A[k,j]) + A[j,i]/3", 0),
        ("A[i,j] + 2*C[i,j] - same[i,j]", 0),
        ("A[i,j] + C[i,j]*A[j,i] + 3*C[i,j]", 0),
        ("A[i,j] + apart[i,j] + apart[j,i]", 0),
        ("A[i,j]*u[j] + u[i]*A[i,j] + u[i]*u[j]", 0),
        ("C[i,k]*A[k,j] + A[i,k]*C[k,j] + C[j,i]", 1),
        ("up[i,j] + down[i,j] + C[j,i] + up[j,i]", 1),
        ("(A[i,k] + A[k,i])*A[k,j] + (A[i,k] - A[k,i])*A[k,j]", 1),
    ],
)
def test_memory_is_taken_only_when_needed(right, arrays):
    buffer, A = np.zeros((202, 400)), np.zeros((200, 200))
    C = buffer[1:-1, ::2]
    values = {"C": C, "A": A, "same": C[:], "apart": buffer[1:-1, 1::2], "u": C[0]}
    values |= {"up": buffer[2:, ::2], "down": buffer[:-2, ::2]}
    named = {name: x for name, x in values.items() if f"{name}[" in "C[" + right}
    assert round(peak_bytes(f"C[i,j] += {right}", **named) / A.nbytes, 1) <= arrays + 0.1


def test_temporaries_are_freed_after_their_last_use():
    x = np.ones(10**5)
    text = "t0[i] := x[i]\n" + "".join(
        f"t{n + 1}[i] := 2*t{n}[i]; u[i] := x[i]\n" for n in range(9)
    )
    assert peak_bytes(text + "E := t9[i] * x[i]", x=x) < 2.1 * x.nbytes


@pytest.mark.parametrize(
    ("right", "given", "scalar", "expected"),
    [
        ("λ*x[i]", "f4", np.float64(2), "f4"),
        ("λ*x[i]", "f4", 1j, "c8"),
        ("λ*x[i]/3", "f2", Fraction(1, 2), "f2"),
        ("λ*x[i]", "i1", 2, "i1"),
        ("x[i]/λ", "i1", 2, "f8"),
        ("λ[]*x[i]", "f4", 2.0, "f8"),
        ("x[i] + λ*x[i]", "?", 1, "?"),
        ("x[i] - λ*x[i]", "?", 1, "i8"),
        ("λ*x[i]", ">f8", 1, "f8"),
    ],
)
def test_scalars_raise_the_kind_but_not_the_precision(right, given, scalar, expected):
    assert tensor(f"y[i] := {right}", x=np.ones(2, given), λ=scalar).dtype == expected


def test_a_term_of_scalars_keeps_their_precision():
    x = np.ones(2, np.float32)
    assert tensor("E := x[i]*x[i] + 2*e", x=x, e=np.float64(0.1)) == 2.2
    assert tensor("E := x[i]*x[i] + 2*e", x=x, e=0.1).dtype == np.float32


def test_scalars_are_as_exact_as_the_arrays():
    third = tensor("y[i] := x[i]/3", x=np.ones(1, np.longdouble))
    assert third[0] == np.longdouble(1) / 3
    fractions = np.array([Fraction(1, 2), Fraction(1, 3)])
    result = tensor("n := x[i]*x[i]; y[i] := x[i]/3/n + n*λ*x[i]", x=fractions, λ=Fraction(36, 13))
    assert result.tolist() == [Fraction(25, 26), Fraction(25, 39)]
    large = np.array([2**60 + 1])
    assert tensor("y[i] := λ*x[i] - 2*x[i]", x=large, λ=np.int8(5))[0] == 3 * 2**60 + 3
    small = np.array([5, 1], np.uint8)
    assert tensor("y[i] -= 2*x[i] - y[i]", y=small, x=np.full(2, 2, np.uint8)).tolist() == [6, 254]


def test_division_by_zero_is_quiet():
    with np.errstate(all="raise"):
        for dtype in (float, np.longdouble):
            result = tensor("z := x[i]*x[i] - 1; y[i] := x[i]/z", x=np.ones(1, dtype))
            assert result[0] == np.inf


def test_inputs_of_other_types():
    hot = OneElement(2.0, (1,), (2,))
    assert tensor("y[i] := M[i,j]*e[j] + (e[i] + x[i])*e[i]", M=M, e=hot, x=[1, 1]).tolist() == [
        4,
        14,
    ]


@pytest.mark.parametrize(
    ("second", "value", "error", "message"),
    [
        ("y[i] := C[i]*v[i]", np.ones(1), ValueError, r"size 2 in C \(axis 0\), but size 1 in v"),
        ("T[i] := v[i]; C[i] += T[i]", np.ones(3), ValueError, "size 3 in T"),
        ("y[i] := (C[i] + v[i])", np.ones(3), ValueError, "size 3 in v"),
        ("y := v[i,i]", np.ones((2, 3)), ValueError, "size 3 in v"),
        ("v[i] = C[i]", np.broadcast_to(1.0, 2), ValueError, "v is read-only"),
        ("v[i] = C[i]", [1.0, 2.0], TypeError, "v must be a writable ndarray"),
        ("v[i] = C[i]", np.ones(2, int), TypeError, "C has dtype float64"),
        ("v[i] = v[i]/2", np.ones(2, int), TypeError, "makes the term a float"),
        ("v[i] -= v[i]", np.ones(2, bool), TypeError, "makes the term an integer"),
        ("v[i] = 300*v[i]", np.ones(2, np.int8), ValueError, "out of range for int8"),
        ("T[i] := 2j*v[i]; C[i] += T[i]", np.ones(2), TypeError, "T has dtype complex128"),
        ("C[i] = v*C[i]", 1j, TypeError, "v is complex"),
        ("C[i] = v*C[i]", 10**400, ValueError, "v is out of range"),
        ("C[i] = v*C[i]", "2", TypeError, "v has dtype"),
        ("C[i] = v*C[i]", None, TypeError, "v is None"),
        ("C[i] = v[i]", np.ma.ones(2), TypeError, "masked"),
        ("T[i,j] := v[i]*v[j]", np.broadcast_to(1.0, 10**8), MemoryError, "does not fit"),
        ("E := (v[i]*v[j])*v[i]*v[j]", np.broadcast_to(1.0, 10**8), MemoryError, "does not fit"),
        (
            "E := v[a,b,c]*v[a,d,e]*v[b,d,f]*v[c,e,f]",
            np.broadcast_to(1.0, (10**4,) * 3),
            MemoryError,
            "does not fit",
        ),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_later_fault_leaves_earlier_targets_unwritten(second, value, error, message):
    C = np.ones(2)
    with pytest.raises(error, match=message):
        tensor(f"C[i] = 2*C[i]; {second}", C=C, v=value)
    assert C.tolist() == [1, 1]


def test_threads_share_a_plan():
    def run(size):
        x, A = np.ones(size), np.ones((size, size))
        for _ in range(100):
            tensor("t[i] := x[i]; x[i] = A[i,j]*x[j]/n + A[j,i]*x[j]/n - t[i]", x=x, A=A, n=size)
        return x.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, [2, 4, 8, 256])) == [[1] * size for size in (2, 4, 8, 256)]
