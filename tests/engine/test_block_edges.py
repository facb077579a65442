"""Every extent around the blocks of the summing kernels, and each way of calling GEMV."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update

RUNS = [*range(2, 210), 385, 401]  # past the widest block of float32 lanes, and past two
SHORT_TERMS = [(run, 7 + run % 7) for run in range(2, 35)]
SWEEPS = list(itertools.product([2, 7, 8, 9, 511, 513, 1023], [2, 4, 5, 8, 9, 17]))

# For each strategy: its subscripts, and the extents of i and j to try.
KERNELS = {
    "lanes": ("ji,ji->i", [(run, 3) for run in RUNS] + SHORT_TERMS),
    "lanes_sum": ("ji->i", [(run, 3) for run in RUNS] + SHORT_TERMS),
    "dot": ("ij,ij->i", [(3, run) for run in RUNS]),
    "dot_sum": ("ij->i", [(3, run) for run in RUNS]),
    "scalar": ("ij,ji->i", SWEEPS),
    "scalar_sum": ("ji->i", SWEEPS),
}
ALONG_C = {"lanes": "ji,ji->i", "lanes_sum": "ji->i", "matrix": "j,ji->i"}


def operands(spec, extents, dtype, fill):
    terms = spec.split("->")[0].split(",")
    return [fill(seed, tuple(map(extents.get, term)), dtype) for seed, term in enumerate(terms)]


def check(strategy, spec, C, inputs, beta, **conjugations):
    terms, output = spec.split("->")
    arguments = []
    for array, term in zip([C, *inputs], [output, *terms.split(",")], strict=True):
        arguments += [array, tuple(map("ijk".index, term))]
    values = [
        x.conj() if conjugations.get(name) else x
        for x, name in zip(inputs, ("conj_a", "conj_b"), strict=False)
    ]
    expected = 2 * np.einsum(spec, *values) + beta * C
    if not beta:
        C[...] = np.nan
    assert labelled_plan(*arguments, beta=beta, **conjugations)["strategy"] == strategy
    labelled_update("f", *arguments, alpha=2, beta=beta, **conjugations)
    assert_array_equal(C, expected)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize("strategy", KERNELS)
def test_every_remainder(strategy, dtype, variant):
    spec, extents = KERNELS[strategy]
    with engine_settings(strategy, variant, threads=1):
        for number, (i, j) in enumerate(extents):
            inputs = operands(spec, {"i": i, "j": j}, dtype, small_integers)
            check(strategy, spec, small_integers(2, (i,), dtype), inputs, beta=number % 3 - 1)


@pytest.mark.parametrize("variant", core.variants())
def test_a_dots_overlapping_last_vector_adds_no_nan_beside_an_infinity(variant):
    with engine_settings("dot", variant):
        for position in range(11):
            A, B, C = np.ones((2, 11)), np.ones((2, 11)), np.empty(2)
            A[0, position] = B[1, position] = np.inf
            labelled_update("f", C, (0,), A, (0, 1), B, (0, 1))
            assert_array_equal(C, np.inf)


@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("x_step", "c_step"), [(1, 1), (3, 1), (1, 4), (3, 4)])
@pytest.mark.parametrize("beta", [0, -1])
def test_a_matrix_times_a_strided_vector(dtype, order, x_step, c_step, beta):
    matrix = np.asarray(small_integers(0, (13, 9), dtype), order=order)
    x = small_integers(1, (9 * x_step,), dtype)[::x_step]
    # BLAS conjugates an input in place only if it also transposes it.
    for conj_a, conj_b in itertools.product({False, order == "F"}, {False, x_step == 1}):
        whole = small_integers(2, (13, c_step), dtype)
        between = whole[:, 1:].copy()
        conjugations = {"conj_a": conj_a, "conj_b": conj_b}
        with engine_settings("blas+swap"):
            check("blas+swap", "ij,j->i", whole[:, 0], [matrix, x], beta, **conjugations)
        assert_array_equal(whole[:, 1:], between)
    for conj_a, conj_b in itertools.product({False, order == "C"}, {False, True}):
        C = small_integers(2, (13,), dtype)
        with engine_settings("blas"):
            check("blas", "ij,j->i", C, [matrix, x], beta, conj_a=conj_a, conj_b=conj_b)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_every_remainder_of_a_block_of_dots(dtype, variant):
    shapes = itertools.product(range(2, 11), (2, 15, 16, 17, 47), range(2, 9))
    with engine_settings("dot_matrix", variant, threads=1):
        for number, (i, k, j) in enumerate(shapes):
            inputs = [small_integers(0, (i, k), dtype), small_integers(1, (j, k), dtype)]
            C, beta = small_integers(2, (i, j), dtype), number % 3 - 1
            conjugations = {"conj_a": number % 2 == 0, "conj_b": number % 4 < 2}
            check("dot_matrix", "ik,jk->ij", C, inputs, beta, **conjugations)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize(("strategy", "spec"), ALONG_C.items())
def test_lanes_through_an_input_that_outgrows_the_cache(strategy, spec, dtype, variant):
    with engine_settings(strategy, variant, cache=1 << 17, threads=1):
        for number, run in enumerate([49, 97, 203, 255, 256, 257, 511, 513, 1023, 1024, 1025]):
            inputs = operands(spec, {"i": run, "j": 70_000 // run}, dtype, small_integers)
            check(strategy, spec, small_integers(2, (run,), dtype), inputs, beta=number % 3 - 1)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize(("strategy", "spec"), ALONG_C.items())
def test_the_bits_of_lanes_do_not_depend_on_where_c_lies(strategy, spec, dtype, variant):
    def fractions(seed, shape, dtype):
        return small_integers(seed, shape, dtype) / 7

    alpha = 0.3 + 0.1j if np.dtype(dtype).kind == "c" else 0.3
    for terms, factors in itertools.product([1, 3], [(0.3, 0), (alpha, 0), (alpha, alpha)]):
        inputs, results = operands(spec, {"i": 1001, "j": terms}, dtype, fractions), set()
        reals = np.empty(2100, np.finfo(dtype).dtype)
        for start in range(16):
            C = reals[start : start + 2002].view(dtype)[:1001]
            C[...] = fractions(2, C.shape, dtype)
            with engine_settings(strategy, variant, threads=1):
                to.einsum_(C, spec, *inputs, alpha=factors[0], beta=factors[1])
            results.add(C.tobytes())
        assert len(results) == 1


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_every_remainder_of_the_matrix_kernel(dtype, variant):
    """One row or one term, narrow and wide strips, several bands, a small B, and several passes."""
    shapes = [(i, 1, j) for i in (1, 3) for j in range(96, 300, 7)]
    shapes += [(1, 5, j) for j in range(96, 300, 7)]
    shapes += [(i, k, j) for i in range(2, 60, 3) for k, j in ((3, 7), (3, 101), (70, 75))]
    shapes += [(i, 9, j) for i in (66, 73, 133, 140, 263) for j in (7, 40)]
    shapes += [(i, k, j) for i in (3, 9) for k in (128, 129, 192, 193, 390) for j in (5, 24, 97)]
    with engine_settings("matrix", variant, threads=1):
        for number, (i, k, j) in enumerate(shapes):
            inputs = [small_integers(0, (i, k), dtype), small_integers(1, (k, j), dtype)]
            C, conj_a = small_integers(2, (i, j), dtype), number % 2 == 0
            check("matrix", "ik,kj->ij", C, inputs, beta=number % 3 - 1, conj_a=conj_a)
