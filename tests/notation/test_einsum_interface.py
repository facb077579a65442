"""What einsum and einsum_ promise beyond agreeing with NumPy."""

import inspect
import sys
from fractions import Fraction

import numpy as np
import opt_einsum
import pytest
from einsum_cases import random_operands
from numpy.testing import assert_allclose, assert_array_equal

from tensorops import Workspace, einsum, einsum_, einsum_expression, ncon, tensordot, transpose

M = np.array([[1.0, 2.0], [3.0, 4.0]])


def test_subscripts_has_no_default():
    assert str(inspect.signature(einsum)).startswith("(subscripts, *operands, out=None, ")


@pytest.mark.parametrize(
    "spec", [" i j , j k -> i k ", "IJ,JK->IK", "αβ,βγ", "行列,列奥->行奥", b"ij,jk"]
)
def test_subscripts_as_people_type_them(spec):
    assert_array_equal(einsum(spec, M, M), M @ M)


@pytest.mark.parametrize(
    ("spec", "shapes", "message"),
    [
        (
            "ij,jk",
            [(2, 3), (4, 5)],
            r"'j' has size 3 in operand 0 \(axis 1\), but size 4 in operand 1",
        ),
        ("j,j,j", [(1,), (2,), (3,)], "'j' has size 2 in operand 1 .* size 3 in operand 2"),
        ("ii", [(1, 3)], r"'i' has size 1 in operand 0 \(axis 0\), but size 3 in operand 0"),
        ("...,...", [(2,), (3,)], r"\.\.\.\[-1\] has size 2 in operand 0"),
        ("ij,k", [(2, 2), (2, 2)], "operand 1 has 2 axes .* 'k' name 1"),
        ("ij,jk", [(2, 2)], "for 2 operands, but 1 were given"),
        ("i->ik", [(2,)], "output label 'k' is in no operand"),
        ("i->ii", [(2,)], "output label 'i' is repeated"),
        ("...i->i", [(2, 2)], "has no '...'"),
        ("i,j2", [(2,), (2, 2)], "'2' at position 3 of 'i,j2' is not a label"),
        ("i..->i", [(2,)], "position 1 .* not part of an ellipsis"),
        ("i->i->i", [(2,)], "second '->'"),
    ],
)
def test_messages_point_at_the_mistake(spec, shapes, message):
    with pytest.raises(ValueError, match=message):
        einsum(spec, *map(np.ones, shapes))


@pytest.mark.parametrize("spec", ["ij,jk->ik", "ij,jk,kl->il"])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"conj": [True]}, ValueError, "conj has 1 flags"),
        ({"conj": True}, TypeError, "one flag for each operand"),
        ({"alpha": 1j}, TypeError, "alpha is complex"),
        ({"beta": 1j}, TypeError, "beta is complex"),
        ({"alpha": "2"}, TypeError, "alpha must be a number"),
        ({"alpha": np.ones(2)}, TypeError, "alpha must be a scalar"),
        ({"optimize": "fastest"}, KeyError, "fastest"),
        ({"optimize": 3}, TypeError, "optimize must be"),
        ({"optimize": [(0, 5)]}, IndexError, "out of range"),
        ({"optimize": [(0, 0)]}, ValueError, "repeats"),
        ({"optimize": [(0,)]}, RuntimeError, "ends with"),
        ({"memory_limit": 0}, ValueError, "memory_limit"),
        ({"memory_limit": [4]}, TypeError, "memory_limit"),
        ({"workspace": {}}, TypeError, "must be a Workspace"),
        ({"backend": "blas"}, TypeError, "backend"),
    ],
)
def test_bad_options_write_nothing(spec, options, error, message):
    operands, C = random_operands(spec), np.ones((3, 3))
    einsum(spec, *operands, out=C.copy())  # so that a cached plan cannot hide the check
    with pytest.raises(error, match=message):
        einsum(spec, *operands, out=C, **options)
    with pytest.raises(error, match=message):
        einsum_(C, spec, *operands, **options)
    assert (C == 1).all()


def test_output_must_fit_exactly():
    for call in (
        lambda C, *x: einsum("ij,jk->ik", *x, out=C),
        lambda C, *x: einsum_(C, "ij,jk", *x),
    ):
        with pytest.raises(ValueError, match="axis 0 has size 3, but its label 'i' has size 1"):
            call(np.zeros((3, 2)), M[:1], M)
        with pytest.raises(ValueError, match="has 3 axes"):
            call(np.zeros((1, 2, 2)), M, M)
        with pytest.raises(ValueError, match="read-only"):
            call(np.broadcast_to(M, (2, 2)), M, M)
        with pytest.raises(TypeError, match="masked"):
            call(np.ma.zeros((2, 2)), M, M)
        with pytest.raises(TypeError, match="operand 1 is a masked"):
            call(np.zeros((2, 2)), M, np.ma.array(M))
    with pytest.raises(TypeError, match="C must be"):
        einsum_(None, "ij", M)


@pytest.mark.parametrize("spec", ["ij->ji", "ij,jk", "ij,jk,kl"])
def test_beta_needs_out(spec):
    with pytest.raises(ValueError, match="no out"):
        einsum(spec, *random_operands(spec), beta=1)


@pytest.mark.parametrize("spec", ["ij->ji", "ij,jk", "ij,jk,kl"])
@pytest.mark.parametrize(
    ("dtype", "alpha", "expected"),
    [("f4", np.float64(2), "f4"), ("f4", 1 + 0j, "c8"), ("i1", 0.5, "f8"), ("i1", 2, "i1")],
)
def test_alpha_raises_the_kind_but_not_the_precision(spec, dtype, alpha, expected):
    operands = [M.astype(dtype)] * (spec.count(",") + 1)
    wanted = alpha * np.einsum(spec, *[x.astype(expected) for x in operands])
    assert_array_equal(einsum(spec, *operands, alpha=alpha), wanted.astype(expected), strict=True)


def test_views_scalars_and_subclasses():
    z = M * 1j
    assert np.shares_memory(einsum("ij->ji", z), z)
    assert np.shares_memory(transpose(z), z)
    assert_array_equal(einsum("ii->i", z, conj=[True]), [-1j, -4j])
    assert_array_equal(z, M * 1j)
    assert type(einsum("ij,ij", M, M)) is np.float64
    for zero_d in (tensordot(M, M), ncon([M], [[1, 1]]), einsum_expression("ii", (2, 2))(M)):
        assert type(zero_d) is np.ndarray
        assert zero_d.shape == ()
    matrix = M.view(np.matrix).copy()
    assert type(einsum("ij->i", matrix)) is np.ndarray
    assert einsum("ij,jk", M, M.tolist(), out=matrix) is matrix
    assert einsum_(matrix, "ij,jk", M, M, beta=1) is matrix
    assert_array_equal(matrix, 2 * M @ M)


def test_in_place_output_labels():
    assert_array_equal(einsum_(M.copy(), "i->ii", [10, 20], alpha=2, beta=3), [[23, 6], [9, 52]])
    assert_array_equal(einsum_(np.full((2, 2), np.nan), "i->ii", M[0]), [[1, 0], [0, 2]])
    assert_array_equal(einsum_(M.copy(), "i->ij", M[0], beta=1), [[2, 3], [5, 6]])
    assert_array_equal(einsum_(np.empty((3, 2)), "j->...j", M[0]), [[1, 2]] * 3)
    assert_array_equal(einsum_(np.empty((2, 2)), "->ii", 5), 5 * np.eye(2))
    expected = np.ones((2, 3, 2)) * 2
    expected[[0, 1], :, [0, 1]] += np.diag(M @ M @ M)[:, None]
    for limit in (None, 1):
        C = np.ones((2, 3, 2))
        einsum_(C, "ij,jk,ki->ixi", M, M, M, beta=2, memory_limit=limit)
        assert_array_equal(C, expected)
    with pytest.raises(ValueError, match="C axis 1 has size 3, but its label 'j' has size 2"):
        einsum_(np.zeros((2, 3)), "->jj", 1.0)


def test_in_place_takes_any_hashable_labels():
    for a, b, c in (("A", "B", "C"), (-1, (0, "up"), None)):
        assert_array_equal(einsum_(np.empty((2, 2)), (((a, c), (c, b)), (b, a)), M, M), (M @ M).T)
    with pytest.raises(TypeError, match="hashable"):
        einsum_(np.empty(2), [[[[1]]], [[1]]], M[0])


def test_in_place_follows_the_primitives_on_dtypes():
    assert einsum_(np.empty((), "f4"), "i,i,i", M[0], M[0], M[0]) == 9
    for C, x in ((np.zeros((), "i8"), M[0]), (np.zeros(()), M[0] * 1j)):
        with pytest.raises(TypeError, match="operand 2 has dtype"):
            einsum_(C, "i,i,i", [1, 1], [1, 1], x)


def test_promotion_comes_before_every_step():
    assert_array_equal(einsum("ij,k->k", np.ones((2, 2), bool), [0.5]), [2.0])
    small = np.full((3, 3), 100, "i1")
    assert einsum("ij,jk,k->", small, small, np.ones(3), optimize=[(0, 1), (0, 1)]) == 270000
    large, tiny = np.float16([1024]), np.float16([2**-12])
    assert einsum("i,i,i->", large, large, tiny, optimize=[(0, 1), (0, 1)]) == 256


def test_objects_keep_the_order_of_their_factors():
    class Word(str):
        def __mul__(self, other):
            return Word(f"{self}{other}")

    a, b, c = (np.array([Word(x)] * n, object) for x, n in (("a", 2), ("b", 9), ("c", 2)))
    assert set(einsum("i,j,i->ij", a, b, c).flat) == {"abc"}
    third = np.array([Fraction(1, 3)] * 2)
    assert einsum("i,i,j->", third, third, third) == Fraction(4, 27)


@pytest.mark.parametrize("limit", [None, 1])
def test_nothing_is_read_when_nothing_is_added(limit):
    nan = np.full((2, 2), np.nan)
    C = einsum_(M.copy(), "ij,jk,kl", nan, nan, nan, alpha=0, beta=2, memory_limit=limit)
    assert_array_equal(C, 2 * M)
    C = einsum_(nan.copy(), "ix,xj,jk", np.ones((2, 0)), np.ones((0, 2)), nan, memory_limit=limit)
    assert_array_equal(C, np.zeros((2, 2)))


@pytest.mark.parametrize(("size", "limit"), [(3, None), (3, 1), (300, None), (40, 100)])
def test_output_may_overlap_operands(size, limit):
    a, b = random_operands("ij,jk", size)
    expected = a @ b @ a + 2 * a.T
    einsum("ij,jk,kl", a, b, a, out=a.T, beta=2, memory_limit=limit)
    assert_allclose(a.T, expected, atol=1e-10)


def test_no_cap_on_labels_or_operands():
    step = np.array([[1.0, 1.0], [0.0, 1.0]])
    arguments = [item for i in range(70) for item in (step, [i, i + 1])]
    assert_array_equal(einsum(*arguments), [[1, 70], [0, 1]])
    symbols = [opt_einsum.get_symbol(i) for i in range(1001)]
    spec = ",".join(symbols[i] + symbols[i + 1] for i in range(1000))
    for limit in (None, 4):
        result = einsum(f"{spec}->a{symbols[-1]}", *[step] * 1000, memory_limit=limit)
        assert_array_equal(result, [[1, 1000], [0, 1]])
    wide = np.full((1,) * 64, 2.0)
    terms = [range(0, 64), range(64, 128), range(128, 192), range(192, 256), range(32, 96)]
    assert einsum(*[item for term in terms for item in (wide, term)], []) == 32
    with pytest.raises(ValueError, match="128 axes"):
        einsum(wide, terms[0], wide, terms[1])


def test_tensordot_and_transpose_refuse_bad_axes():
    for axes, error in [
        (3, IndexError),
        (-1, ValueError),
        (([2], [0]), IndexError),
        (([0, -2], [0, 1]), ValueError),
        (([0, 1], [0]), ValueError),
        ((0, 1, 0), ValueError),
        (1.0, TypeError),
        (([0.0], [0]), TypeError),
    ]:
        with pytest.raises(error, match="tensordot"):
            tensordot(M, M, axes)
    with pytest.raises(ValueError, match=r"a axis 1 has size 2, .* b axis 0 of size 1"):
        tensordot(M, M[:1], 1)
    with pytest.raises(ValueError, match="not a permutation"):
        transpose(M, (0, 0))
    assert_array_equal(tensordot(M, M, (0, -1)), M.T @ M.T)
    assert_array_equal(tensordot(2, M, np.int64(0)), 2 * M)


def test_repeated_calls_run_no_python_code():
    C, workspace, called = np.empty((2, 2)), Workspace(), []
    expression = einsum_expression("ij,jk,kl", (2, 2), (2, 2), (2, 2))

    def calls():
        einsum("ij,jk->ik", M, M, out=C)
        einsum("...j,...j", M, M)
        einsum("ij,jk,kl", M, M, M, optimize=[(0, 1), (0, 1)], workspace=workspace)
        einsum_(C, "i->ii", M[0], alpha=2.0, conj=[True])
        einsum(M, [0, 1], M, [1, ...], [..., 0])
        einsum_(C, (((0, 1), (1, "k")), (0, "k")), M, M)
        tensordot(M, M, ([0], [1]))
        expression(M, M, M, out=C)

    calls()
    sys.setprofile(lambda frame, event, _: event == "call" and called.append(frame.f_code.co_name))
    try:
        calls()
    finally:
        sys.setprofile(None)
    assert called == ["calls"]


@pytest.mark.parametrize("factor", ["alpha", "beta"])
def test_a_complex_factor_is_refused_under_the_name_of_the_target(factor):
    out = M.copy()
    with pytest.raises(TypeError, match=f"{factor} is complex.* in out of dtype float64"):
        einsum("ij,jk", M, M, out=out, **{factor: 1j})
    with pytest.raises(TypeError, match=f"{factor} is complex.* in C of dtype float64"):
        einsum_(out, "ij,jk", M, M, **{factor: 1j})
    assert_array_equal(out, M)
