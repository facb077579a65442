"""`profile` sees each update of its thread once."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engine_calls import matmul

import tensorops as to

A, B = np.ones((4, 5)), np.ones((5, 6))


def counts(p):
    return {row.subscripts: row.calls for row in p.rows}


def test_rows_merge_calls_however_they_were_spelled():
    with to.profile() as p:
        matmul(A, B)
        to.einsum("ij,jk->ik", A, B)
        to.einsum("zy,yx->zx", A, B)
        to.einsum("ij,jk->ik", B.T, A.T)
    fields = ("subscripts", "shapes", "route", "calls", "seconds", "flops", "copied_bytes")
    assert [row._fields for row in p.rows] == [fields] * 2
    row = max(p.rows, key=lambda row: row.calls)
    assert row[:2] == ("ab,bc->ac", ((4, 5), (5, 6), (4, 6)))
    assert (row.calls, row.flops, row.copied_bytes) == (3, 3 * 2 * 4 * 5 * 6, 0)
    assert row.seconds > 0


@pytest.mark.parametrize("dtype", ["f8", "c8", "i4", "f2", "g", "O"])
@pytest.mark.parametrize("subscripts", ["ij,jk,kl->li", "ij,ij->ij", "ij->j"])
def test_routes_and_flops_are_those_of_explain(dtype, subscripts):
    operands = [np.ones((40, 40), dtype)] * (subscripts.count(",") + 1)
    with to.profile() as p:
        to.einsum(subscripts, *operands)
    report = to.explain(subscripts, *operands)
    assert f"\nflops: {sum(row.flops for row in p.rows)}\n" in report
    assert sum(row.calls for row in p.rows) == max(1, len(operands) - 1)
    assert all(f" {row.route} " in report for row in p.rows)


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_copied_bytes(dtype):
    M = np.ones((3, 3), dtype)
    with to.profile() as p:
        to.einsum_(M, "ij->ji", M)
        to.einsum_(M, "ij,j->ij", M.copy(), M[0])
        to.einsum_(M, "ij->ij", M, alpha=2)
        to.einsum_(M, "ii->ii", M, alpha=0)
    assert {row.subscripts: row.copied_bytes for row in p.rows if row.route != "scale"} == {
        "ab->ba": M.nbytes,
        "ab,b->ab": M[0].nbytes,
        "ab->ab": 0,
    }
    assert [(row.flops, row.copied_bytes) for row in p.rows if row.route == "scale"] == [(0, 0)]


def test_an_integer_gate_copies_no_state():
    with to.profile() as p:
        to.apply_(np.ones((2, 2**18)), [[0, 1], [1, 0]], 0)
    assert [(row.route, row.copied_bytes) for row in p.rows] == [("general", 0)]


def test_pullbacks_are_seen():
    with to.profile() as p:
        to.grad(lambda a, b: to.einsum("ij,jk->ik", a, b).sum(), (0, 1))(A, B)
    products = [row for row in p.rows if row.flops == 2 * 4 * 5 * 6]
    assert sorted(row.shapes[-1] for row in products) == [(4, 5), (4, 6), (5, 6)]


def test_profiles_nest_and_may_end_in_any_order():
    with to.profile() as outer:
        matmul(A, B)
        with to.profile() as inner, pytest.raises(ValueError, match="size"):
            matmul(A, B)
            matmul(A, A)
        late = to.profile().__enter__()
        with pytest.raises(RuntimeError, match="running already"):
            outer.__enter__()
    matmul(A, B)
    late.__exit__(None, None, None)
    matmul(A, B)
    assert [counts(p) for p in (outer, inner, late)] == [{"ab,bc->ac": n} for n in (2, 1, 1)]


def test_each_thread_has_its_own():
    def elsewhere():
        with to.profile() as p:
            to.einsum("ij->", A)
        return p

    with to.profile() as here, ThreadPoolExecutor(1) as pool:
        there = pool.submit(elsewhere).result()
        matmul(A, B)
    assert (counts(here), counts(there)) == ({"ab,bc->ac": 1}, {"ab->": 1})


def test_the_table_has_the_costliest_first():
    with to.profile() as p:
        assert str(p).splitlines()[1:] == ["0 updates in 0.000000 seconds"]
        to.einsum("ij->", A)
        matmul(np.ones((300, 300)), np.ones((300, 300)))
    header, *lines, last = str(p).splitlines()
    assert header.split()[:3] == ["seconds", "share", "calls"] and last.startswith("2 updates")
    assert p.rows[0].seconds >= p.rows[1].seconds
    for line, row in zip(lines, p.rows, strict=True):
        assert re.search(f" {row.route} +{row.subscripts} ", line)
    assert "4×5 -> ()" in str(p)
