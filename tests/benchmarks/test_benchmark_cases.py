import pickle

import numpy as np
import pytest

from benchmarks.harness import checking, limit, ours, peers
from benchmarks.harness.arrays import PERIOD, random_array, reused_array
from benchmarks.harness.case import Case
from benchmarks.harness.suites import DTYPES, SUITES, drawn_cases, large_cases, scaled, stored_cases


def shrunk(case):
    """Small enough for NumPy's plain loop, with unequal extents."""
    extents = [3, 2, 4, 2, 3, 2, 2, 2, *[1] * len(case.sizes)]
    return case.resized(dict(zip(case.sizes, extents, strict=False)))


@pytest.mark.parametrize("suite", SUITES)
def test_every_way_computes_its_case(suite):
    for case in map(shrunk, stored_cases(suite) + drawn_cases(suite, seed=0, count=8)):
        operands, start = case.operands(), case.initial_output()
        expected = [np.einsum(case.spec, *operands) + case.beta * start]
        makers = [ours.ways, peers.numpy_ways, peers.opt_einsum_ways]
        if case.interface == "gradient":
            expected, makers = expected + checking.right_answer(case)[1:], [ours.ways]
        np.testing.assert_allclose(checking.right_answer(case)[0], expected[0], atol=1e-4)
        C = start.copy()
        for make in makers:
            for way, call in make(case, operands, C).items():
                C[...] = start
                found = call() if case.interface == "gradient" else [call()]
                for array, right in zip(found, expected, strict=True):
                    np.testing.assert_allclose(array, right, atol=1e-4, err_msg=f"{way} {case}")


def test_operands_have_the_recorded_layout():
    case = Case("", "abc,cd->abd", {"a": 2, "b": 3, "c": 4, "d": 5}, orders=("cab", "cd"))
    A, B = case.operands()
    assert (A.shape, A.strides, B.strides) == ((2, 3, 4), (24, 8, 48), (40, 8))


def test_reused_arrays_hold_the_same_values_as_new_ones():
    for shape, dtype in [((3, PERIOD), "complex64"), ((PERIOD, 2), "float32"), ((), "float64")]:
        array = reused_array(shape, dtype, 5)
        np.testing.assert_array_equal(array, random_array(shape, dtype, 5), strict=True)
        array[...] = 0


def test_a_seed_fixes_the_drawn_cases():
    cases = drawn_cases("contract", 1, 40)
    assert cases == drawn_cases("contract", 1, 40)
    assert [case.spec for case in cases] != [case.spec for case in drawn_cases("contract", 2, 40)]
    assert {case.dtype for case in cases} == set(DTYPES)
    assert {case.beta for case in cases} == {0, 1, -0.5}
    assert all(extent % 2 for case in cases for extent in case.sizes.values())


def test_plain_products_have_sides_of_every_size():
    cases = drawn_cases("products", 1, 300)
    sides = {extent for case in cases for extent in case.sizes.values()}
    assert sides >= {2**power for power in range(15)}
    assert 17_000 < max(sides) <= 20_000
    assert all("matmul" in peers.numpy_ways(c, c.operands(), None) for c in map(shrunk, cases))


def test_random_contractions_have_every_rank_batch_labels_and_0d_operands():
    cases = drawn_cases("random", 1, 300)
    assert {len(case.sizes) for case in cases} == set(range(1, 21))
    assert any("" in case.inputs for case in cases)
    assert any(set(case.output).intersection(*case.inputs) for case in cases)


def test_twins_stay_one_array_when_they_are_scaled():
    for case in stored_cases("symmetric"):
        small = scaled(case, 0.01)
        A, B = small.operands()
        assert A is B
        assert small.shapes == [A.shape] * 2


def test_no_drawn_permutation_is_a_plain_copy():
    assert all(case.inputs != [case.output] for case in drawn_cases("permute", 0, 200))


@pytest.mark.parametrize("suite", ["contract", "applications", "permute", "trace", "batched"])
def test_scale_multiplies_the_elements(suite):
    for case in stored_cases(suite):
        assert 10 <= scaled(case, 10).elements / case.elements < 15


def test_large_cases_have_the_size_asked_for():
    for case in large_cases(500):
        assert 500 <= 8 * case.volume(case.inputs[0]) / 2**20 < 525


def test_workers_get_the_path_with_the_case():
    case = stored_cases("networks")[0]
    steps = case.steps
    assert vars(pickle.loads(pickle.dumps(case)))["steps"] == steps


def test_the_limit_is_a_gemm_of_the_same_extents():
    case = Case("", "bqhd,bkhd->bhqk", {"b": 2, "h": 3, "q": 5, "k": 7, "d": 11})
    assert limit.gemm_extents(case) == (6, 5, 7, 11)


def test_tiny_thin_and_traced_cases_have_no_limit():
    assert all(limit.libraries(case) == ["numpy", "torch"] for case in stored_cases("contract"))
    assert all(limit.libraries(case) == ["numpy"] for case in stored_cases("permute"))
    thin = Case("", "ik,kj->ij", {"i": 10**6, "k": 4, "j": 4})
    assert not any(map(limit.libraries, [thin, *stored_cases("small"), *stored_cases("trace")]))


def test_plain_einsum_is_tried_only_where_it_can_win():
    assert not any(map(peers.plain_loops_may_win, stored_cases("contract")[15:]))
    assert all(map(peers.plain_loops_may_win, stored_cases("small") + stored_cases("trace")))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("position", [0, 123_456, -1])
@pytest.mark.parametrize("error", [0.1, np.nan])
def test_digests_tell_one_wrong_element_from_rounding(dtype, position, error):
    right = random_array((500, 500), dtype, 1)
    expected = checking.digest([right.astype(np.promote_types(dtype, "float64"))])
    found = right * (1 + 4 * np.finfo(dtype).eps)
    assert checking.agrees(checking.digest([found]), expected, dtype)
    assert not checking.agrees(checking.digest([found.reshape(250, 1000)]), expected, dtype)
    found.flat[position] += error
    assert not checking.agrees(checking.digest([found]), expected, dtype)
