"""`einsum_blocks_` on plain arrays."""

import signal
import sys
import threading
import time
from fractions import Fraction

import numpy as np
import pytest
from random_blocks import Call, check, integers, random_call
from random_updates import engine_settings

import tensorops as to
from tensorops._ext import core

PRODUCT = "ik,kj->ij"


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", "fdFD")
def test_random_tables(dtype, variant):
    rng, before = np.random.default_rng(ord(dtype)), core.get_variant()
    core.set_variant(variant)
    try:
        for _ in range(60):
            check(random_call(rng, dtype * 3, (0, 1, 1, 2, 3, 4, 5, 8, 9, 13, 17)))
    finally:
        core.set_variant(before)


@pytest.mark.parametrize(
    "dtypes",
    ["DdD", "DDf", "Ddd", "fdd", "dff", "dlb", "eee", "GgD", "lll", "bbb", "LBB", "???", "OOO",
     [">f8", "d", ">f4"]],
    ids="".join,
)  # fmt: skip
def test_mixed_and_slow_dtypes(dtypes):
    rng = np.random.default_rng(1)
    for _ in range(12):
        check(random_call(rng, dtypes, (1, 2, 3), rows=5))


@pytest.mark.parametrize("settings", [{"threads": 2}, {"threads": 3, "cache": 4096}])
@pytest.mark.parametrize("dtypes", ["ddd", "FFF", "DdD"])
def test_small_and_large_blocks_together(dtypes, settings):
    rng = np.random.default_rng(2)
    with engine_settings(**settings):
        for subscripts in (PRODUCT, "ik,jk->ji", "ij,ij->", "ik,ki->ii", "i,j->ij"):
            check(random_call(rng, dtypes, (3, 40, 70, 190), 6, subscripts))


@pytest.mark.parametrize("side", [31, 32, 45, 50, 51, 71, 72, 340, 511, 1020, 1024, 4100])
def test_shapes_around_the_limits_of_a_small_product(side):
    rng = np.random.default_rng(side)
    shapes = [(side, 1, 2), (1, side, 2), (2, 1, side), (2, side, 5), (2, 2, side)]
    for m, k, n in shapes + [(side, side, side), (2, side, side)] * (side < 100):
        for dtype in "fD":
            A, B = integers(rng, (m, k), dtype), integers(rng, (k, n), dtype)
            Cs = [np.zeros((m, n), dtype, order) for order in "CCFF"]
            table = [(c, c % 2, c % 2) for c in range(4)]
            check(Call(Cs, PRODUCT, [A, A.copy("F")], [B, B.copy("F")], table))


def test_the_bits_depend_on_neither_the_run_nor_the_threads():
    rng = np.random.default_rng(3)
    sides = rng.integers(1, 80, 60)
    As = [rng.standard_normal((side, side)) for side in sides for _ in range(3)]
    table = rng.permutation([(a // 3, a, a - a % 3) for a in range(len(As))])
    found = set()
    for threads in (1, 2, 2, 3, 8):
        with engine_settings(threads=threads):
            Cs = to.einsum_blocks_([np.empty((n, n)) for n in sides], PRODUCT, As, As, table)
        found.add(b"".join(C.tobytes() for C in Cs))
    assert len(found) == 1


def test_terms_are_added_in_the_order_of_the_table():
    terms = [1e16, 1.0, -1e16]
    for order, total in (((0, 1, 2), 0), ((0, 2, 1), 1)):
        (C,) = to.einsum_blocks_([np.empty(())], ",->", terms, [1.0], [(0, a, 0) for a in order])
        assert total == C


def test_small_shapes_take_no_place_among_the_plans():
    before = core.cached_plans()
    check(random_call(np.random.default_rng(4), subscripts=PRODUCT)._replace(alpha=2, beta=0))
    assert core.cached_plans() == before


def test_a_factor_of_zero_leaves_its_inputs_unread():
    Cs, As = [np.ones(2), np.ones(2)], [np.full(2, np.nan), np.ones(2)]
    table = [(0, 0, 1), (0, 1, 1), (1, 0, 0)]
    to.einsum_blocks_(Cs, "i,i->i", As, As, table, alpha=[0, 5, 0], beta=2)
    assert np.array_equal(Cs, [[7, 7], [2, 2]])


def test_factors_beyond_single_precision():
    C, A = np.full((2, 2), 1e-30, "f"), np.full((2, 2), 1e-15, "f")
    to.einsum_blocks_([C], PRODUCT, [A], [A], [(0, 0, 0)], alpha=1e40, beta=1e40)
    np.testing.assert_allclose(C, 3e10, rtol=1e-6)


def test_exact_factors_for_each_row():
    C = np.zeros((), object)
    to.einsum_blocks_([C], ",->", [3], [1], [(0, 0, 0)] * 2, alpha=[Fraction(1, 7), 10**30])
    assert Fraction(3, 7) + 3 * 10**30 == C
    N = np.zeros((), np.int64)
    to.einsum_blocks_([N], ",->", [1], [1], [(0, 0, 0)], alpha=[2**60 + 1])
    assert N == 2**60 + 1


def test_other_forms_of_the_arguments():
    rng = np.random.default_rng(5)
    A, B = integers(rng, (3, 2, 4)), integers(rng, (3, 4, 5))
    table = np.repeat(np.arange(3), 3).reshape(3, 3)
    labels = ((("i", 7), (7, "j")), ("i", "j"))
    for rows in (table, table.astype("u1"), table.T.copy().T, table.tolist(), map(tuple, table)):
        for subscripts in (PRODUCT, "ik,kj", labels)[: 1 if isinstance(rows, map) else 3]:
            C = np.empty((3, 2, 5))
            assert to.einsum_blocks_(C, subscripts, A.tolist(), tuple(B), rows) is C
            assert np.array_equal(C, A @ B)
    assert to.einsum_blocks_([], PRODUCT, [], [], []) == []
    assert np.array_equal(to.einsum_blocks_(C, PRODUCT, [], [], [], alpha=[], beta=2), 2 * A @ B)


def test_an_ellipsis_may_stand_for_different_axes_in_each_row():
    rng = np.random.default_rng(6)
    As = [integers(rng, shape) for shape in [(2, 3), (4, 2, 3), (5, 1, 2, 3)]]
    Bs = [integers(rng, shape) for shape in [(3, 2), (4, 3, 2)]]
    table = [(0, 0, 0), (1, 1, 0), (2, 2, 1)]
    Cs = [np.empty((As[a] @ Bs[b]).shape) for _, a, b in table]
    to.einsum_blocks_(Cs, "...ik,...kj->...ij", As, Bs, table)
    assert all(np.array_equal(Cs[c], As[a] @ Bs[b]) for c, a, b in table)


@pytest.mark.parametrize("dtype", ["d", "l"])
def test_inputs_and_factors_are_read_as_they_were(dtype):
    M = integers(np.random.default_rng(7), (3, 4, 4), dtype)
    table = [(0, 1, 2), (1, 0, 0), (1, 1, 1), (2, 1, 0)]
    call = Call(list(M), PRODUCT, list(M), [X.T for X in M], table, M[0, 0], M[1, 1, 1, ...])
    expected = call.expected()
    call.run()
    assert np.array_equal(M, expected)


def random_view(rng, memory):
    view = memory.view(rng.choice(["f", "d", "D"]))
    index = []
    for extent in view.shape:
        start, step = rng.integers(extent), rng.choice([1, 1, 2, 3, -1])
        index.append(slice(start, None, step))
    return view[tuple(index)][: rng.integers(1, 9), : rng.integers(1, 4)]


def test_overlap_is_found_exactly_among_views_of_one_array():
    rng, refused = np.random.default_rng(8), 0
    for _ in range(150):
        memory = integers(rng, (12, 48))
        views = [random_view(rng, memory) for _ in range(rng.integers(2, 14))]
        Cs, As = views[::2], views[1::2]
        clash = any(np.shares_memory(C, D) for i, C in enumerate(Cs) for D in Cs[:i])
        totals = [np.zeros((), complex) for _ in As]
        table = [(len(Cs) + a, a, 0) for a in range(len(As))]
        call = Call(Cs + totals, "ij,->", As, [1.0], table)
        if clash:
            refused += 1
            with pytest.raises(ValueError, match=r"Cs\[\d+\] and Cs\[\d+\] overlap") as error:
                call.run()
            assert np.shares_memory(*[C for i, C in enumerate(Cs) if f"[{i}]" in str(error.value)])
            continue
        copied = sum(A.nbytes for A in As if any(np.shares_memory(A, C) for C in Cs))
        expected = [A.sum(dtype=complex) for A in As]
        with to.profile() as p:
            call.run()
        np.testing.assert_allclose(totals, expected, atol=1e-9)
        assert sum(row.copied_bytes for row in p.rows) == copied
    assert 20 < refused < 130


def test_many_interleaved_outputs():
    count = 40_000  # far too many to compare in pairs
    M, table = np.zeros((3, count)), np.arange(count)[:, None] * [1, 0, 0]
    to.einsum_blocks_(M.T, "i,->i", [[1.0, 2, 3]], [1.0], table, alpha=np.arange(count))
    assert np.array_equal(M, np.outer([1, 2, 3], np.arange(count)))
    with pytest.raises(ValueError, match=rf"Cs\[123\] and Cs\[{count}\] overlap"):
        to.einsum_blocks_([*M.T, M[2:, 123]], "i,->i", [], [], [])


GOOD = [(0, 0, 0), (1, 0, 0)]
MISTAKES = [
    ({"table": [*GOOD, (0, 1, 0)]}, ValueError, r"row 2: As\[1\] axis 1 has size 4, .* Bs\[0\]"),
    ({"table": [*GOOD, (2, 0, 0)]}, ValueError, r"row 2: Cs\[2\] has 1 axes, but needs 2"),
    ({"table": [*GOOD, (0, 2, 0)]}, ValueError, r"row 2: Cs\[0\] axis 0 has size 2, .* As\[2\]"),
    ({"table": [*GOOD, (0, 0, 1)]}, ValueError, r"row 2 names Bs\[1\], but Bs has length 1"),
    ({"table": np.array([(-1, 0, 0)])}, ValueError, r"row 0 names Cs\[-1\], .* negative"),
    ({"table": [(0, 2**70, 0)]}, ValueError, "row 0 .* out of range"),
    ({"table": [*GOOD, (0, 0)]}, ValueError, "row 2 must be three integers"),
    ({"table": (0, 0, 0)}, ValueError, "row 0 must be three integers"),
    ({"table": np.zeros((1, 3))}, TypeError, "row 0 must be three integers"),
    ({"table": None}, TypeError, "table must be a sequence of rows"),
    ({"table": {(0, 0, 0): -1.0}}, TypeError, "table must be a sequence of rows .* not dict"),
    ({"As": {0: np.ones((2, 3))}}, TypeError, "As must be a sequence of arrays, not dict"),
    ({"As": [np.ones((2, 3), complex)]}, TypeError, r"row 0: As\[0\] \(complex128\) is complex"),
    ({"Bs": [np.ma.ones((3, 2))]}, TypeError, r"Bs\[0\]"),
    ({"Bs": [np.ones((3, 2)), "text"]}, TypeError, r"Bs\[1\] has dtype"),
    ({"subscripts": "ik,kj,j->ij"}, ValueError, "for 2 operands, not 3"),
    ({"subscripts": "ik,kj->i-j"}, ValueError, "einsum_blocks_"),
    ({"alpha": [1, 2, 3]}, ValueError, r"alpha has shape \(3,\), .* each of the 2 rows"),
    ({"alpha": [1, 2j]}, TypeError, r"alpha is complex, .* Cs\[0\]"),
    ({"alpha": "2"}, TypeError, "alpha"),
    ({"alpha": [1, None]}, TypeError, "row 1: alpha must be a number"),
    ({"alpha": 10**400}, ValueError, "alpha is too large"),
    ({"beta": 1j}, TypeError, r"beta is complex, .* Cs\[0\]"),
    ({"beta": np.ones(3)}, TypeError, "beta must be a scalar"),
    ({"conj": True}, TypeError, "conj must be one flag for each operand"),
    ({"extra": [[1.0]]}, TypeError, r"Cs\[3\] must be a writable ndarray"),
    ({"extra": np.broadcast_to(1.0, 2)}, ValueError, r"Cs\[3\] is read-only"),
    ({"extra": np.ones(2, int), "beta": 0.5}, TypeError, r"beta is a float, .* Cs\[3\]"),
]


@pytest.mark.parametrize("dtype", "dg")
@pytest.mark.parametrize(("change", "kind", "message"), MISTAKES)
def test_a_mistake_is_named_and_nothing_is_written(change, kind, message, dtype):
    change = dict(change)
    own = [np.full(shape, 7.0) for shape in [(2, 2), (2, 2), (2,)]]
    Cs = own + ([change.pop("extra")] if "extra" in change else [])
    As = [np.ones(shape, dtype) for shape in [(2, 3), (2, 4), (1, 3)]]
    with pytest.raises(kind, match=message):
        Call(Cs, PRODUCT, As, [np.ones((3, 2))], GOOD)._replace(**change).run()
    assert all((C == 7).all() for C in own)


@pytest.mark.parametrize("dtype", "dg")
def test_a_profile_has_each_shape(dtype):
    A, big = np.ones((2, 2), dtype), np.ones((70, 70), dtype)
    Cs = [A.copy(), big.copy(), np.ones(5)]
    start = time.perf_counter()
    with to.profile() as p:
        to.einsum_blocks_(Cs, PRODUCT, [A, big], [A, big], [(0, 0, 0), (1, 1, 1), (0, 0, 0)])
    assert 0 < sum(row.seconds for row in p.rows) < time.perf_counter() - start
    assert {(row.subscripts, row.shapes[0], row.calls, row.flops) for row in p.rows} == {
        ("ab,bc->ac", (2, 2), 2, 32),
        ("ab,bc->ac", (70, 70), 1, 2 * 70**3),
        ("a->a", (5,), 1, 0),
    }


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("side", "rows"), [(40, 10**6), (300, 10**4), (3000, 20)])
def test_ctrl_c_stops_a_long_table(side, rows):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread handles signals")
    A, Cs = np.ones((side, side)), [np.zeros((side, side)) for _ in range(2)]
    table = np.arange(rows)[:, None] % 2 * [1, 0, 0]
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with engine_settings(threads=2), pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            to.einsum_blocks_(Cs, PRODUCT, [A], [A.copy()], table, beta=1)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert Cs[0][0, 0] + Cs[1][0, 0] < side * rows
    check(random_call(np.random.default_rng(9)))
