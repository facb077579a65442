"""When C is its own input, the update goes slab by slab or element by element, with no copy."""

import itertools
import random

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from random_updates import FAST_TYPES, engine_settings, small_integers

import tensorops as to
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan, labelled_update

MIB = 2**20
PRODUCTS = [s for s in core.STRATEGIES if s.split("+")[0] in ("matrix", "lanes", "scalar", "blas")]


def plan_of(C, subscripts, *operands, **options):
    *inputs, output = [[*map(ord, term)] for term in subscripts.replace("->", ",").split(",")]
    terms = [[label - ord("a") for label in term] for term in (output, *inputs)]
    arguments = itertools.chain(*zip((C, *operands), terms, strict=True))
    return labelled_plan(*arguments, apart=False, **options)


def check_without_copy(C, subscripts, *operands, alpha=1, beta=0):
    expected = beta * C + alpha * np.einsum(subscripts, *operands)
    assert plan_of(C, subscripts, *operands, beta=beta)["copied_bytes"] == 0
    assert_array_equal(to.einsum_(C, subscripts, *operands, alpha=alpha, beta=beta), expected)


@pytest.mark.parametrize("variant", core.variants())
def test_no_product_reads_an_element_that_it_has_written(variant):
    cases = itertools.cycle(itertools.product(FAST_TYPES, (0, 2, 0)))
    for strategy, width in itertools.product(PRODUCTS, (1, 3, 21, 150)):
        with engine_settings(strategy, variant, cache=4096, threads=2):
            for other in ("ij", "i", "j", "", "ji"):
                dtype, beta = next(cases)
                T = small_integers(0, (11, 2 * width), dtype)[:, :width]
                shape = [{"i": 11, "j": width}[label] for label in other]
                D = small_integers(1, shape, T.real.dtype if beta else dtype)
                check_without_copy(T, f"ij,{other}->ij", T, D, alpha=2, beta=beta)
                check_without_copy(T, f"{other},ij->ij", D, T, beta=beta)
            T = small_integers(0, (11, width), dtype)
            check_without_copy(T, "ij,ij->ij", T, T, beta=beta)


def test_blas_may_be_insisted_on():
    for side in (5, 600):
        T, d = small_integers(0, (side, side)), small_integers(1, side)
        expected = T * d
        labelled_update("f", T, (0, 1), T, (0, 1), d, (1,), backend="blas")
        assert_array_equal(T, expected)


@pytest.mark.parametrize("dtype", FAST_TYPES)
@pytest.mark.parametrize("beta", [0, 1, -2])
def test_gates_on_any_axes(dtype, beta):
    rng, labels = random.Random(0), "abcdef"
    with engine_settings(cache=1024, threads=3):
        for count in (1, 1, 1, 2, 2, 2, 2, 3, 3):
            shape = rng.sample((2, 3, 5, 7, 4, 11), 6)
            axes = rng.sample(range(6), count)
            state = small_integers(0, shape, dtype).transpose(rng.sample(range(6), 6))
            state = np.flip(state, rng.randrange(6))
            U = small_integers(1, [state.shape[axis] for axis in axes] * 2, dtype)
            old, new = "".join(labels[axis] for axis in axes), "uvw"[:count]
            result = labels.translate(str.maketrans(old, new))
            check_without_copy(state, f"{new}{old},{labels}->{result}", U, state, beta=beta)


@pytest.mark.parametrize("subscripts", ["ijba->ijab", "jiab->ijab", "jiba->ijab", "ajib->ijab"])
@pytest.mark.parametrize("threads", [1, 2])
def test_antisymmetrising(subscripts, threads):
    T = small_integers(0, (3, 21, 21, 21, 21))
    with engine_settings(threads=threads):
        check_without_copy(T, "x" + subscripts.replace(">", ">x"), T, alpha=-1, beta=1)


def test_other_views_of_the_output():
    with engine_settings(cache=1024, threads=2):
        T, w = small_integers(0, (101, 9, 9), complex), small_integers(1, (101, 5))
        check_without_copy(T, "iab->iab", T[:, ::-1], beta=1)
        check_without_copy(T, "iab->iab", T.imag, beta=1)
        check_without_copy(T[:, 1:], "iab->iab", T[:, :-1], beta=1)
        check_without_copy(T, "iab,iba->iab", T, T)
        check_without_copy(T, "iab,ibc->iac", T, T)
        check_without_copy(T, "iab,ik->iab", T, w)
        check_without_copy(T[:, 0], "iab->ib", T, beta=2)


def test_slabs_never_read_one_another():
    """Any windows of one array, whether or not they can be cut."""
    rng, in_slabs = random.Random(1), 0
    with engine_settings(cache=256, threads=2):
        for _ in range(300):
            memory = small_integers(0, (8, 8, 8))

            def window(memory=memory):
                cuts = rng.choices((np.s_[:7], np.s_[1:], np.s_[6::-1]), (6, 1, 1), k=3)
                return memory[*cuts].transpose(rng.choice([(0, 1, 2)] * 3 + [(0, 2, 1), (1, 0, 2)]))

            C, A, B = window(), window(), window()
            subscripts = rng.choice(("ijk,ijk->ijk", "ijl,ilk->ijk", "ljk,ijl->ijk"))
            expected = C + np.einsum(subscripts, A, B)
            in_slabs += plan_of(C, subscripts, A, B)["tiles"] > 6
            assert_array_equal(to.einsum_(C, subscripts, A, B, beta=1), expected)
    assert in_slabs > 50


def test_a_small_input_inside_the_output_is_copied_alone():
    T = small_integers(0, (400, 400))
    expected = T * T[0]
    assert plan_of(T, "ij,j->ij", T, T[0])["copied_bytes"] == T[0].nbytes
    assert_array_equal(to.einsum_(T, "ij,j->ij", T, T[0]), expected)


@pytest.mark.parametrize("order", [1, -1])
def test_a_small_input_inside_the_output_leaves_the_other_to_slabs(order):
    T = small_integers(0, (700, 30, 30))
    expected = T @ T[3] + T
    spec, operands = ",".join(["iac", "cb"][::order]) + "->iab", [T, T[3]][::order]
    assert plan_of(T, spec, *operands, beta=1)["copied_bytes"] < 2 * T[3].nbytes
    assert_array_equal(to.einsum_(T, spec, *operands, beta=1), expected)


def imagined(shape, start):
    """A huge C-ordered array without the memory. It can be planned for, but must never be read."""
    strides = np.cumprod([start.itemsize, *shape[:0:-1]])[::-1]
    return as_strided(start, shape, strides)


@pytest.mark.parametrize("threads", [1, 2, 16])
@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_a_thread_adds_at_most_8_mib(threads, dtype):
    memory = np.zeros(500**2 + 1, dtype)
    with engine_settings(threads=threads):
        for before, side, after in itertools.product((1, 3, 999), (2, 30, 500), (1, 5, 2**16)):
            T = imagined((before, side, side, after), memory[-1:])
            U = np.broadcast_to(memory[: side**2].reshape(side, 1, side, 1), (side,) * 4)
            for plan in (
                plan_of(T, "ibaj->iabj", T, beta=1),
                plan_of(T, "icbj,ac->iabj", T, U[:, 0, :, 0]),
                plan_of(T, "acbd,icdj->iabj", U, T),
            ):
                added = plan["copied_bytes"] + plan["scratch_bytes"]
                assert added <= 8 * MIB * threads, (T.shape, plan)


def test_axes_that_span_too_much_are_copied():
    M = small_integers(0, (800, 800))
    expected = M - M.T
    assert plan_of(M, "ji->ij", M, beta=1)["copied_bytes"] == M.nbytes
    assert_array_equal(to.einsum_(M, "ji->ij", M, alpha=-1, beta=1), expected)


def random_gate(rng, dtype):
    """A state in some layout, a matrix, and the subscripts that apply it to one to three axes."""
    shape = rng.choices((2, 2, 2, 2, 2, 3, 4, 6, 14), k=6)
    state = small_integers(rng.randrange(99), shape, dtype).transpose(rng.sample(range(6), 6))
    state = rng.choice([state, state, state[..., ::-1], state[1:], state[:, ::2]])
    axes = rng.sample(range(6), rng.choice((1, 1, 2, 2, 3)))
    kind = rng.choice([dtype, dtype, state.real.dtype, np.float32])
    U = small_integers(rng.randrange(99), [state.shape[axis] for axis in axes] * 2, kind)
    U = rng.choice([U, U.T.copy().T, np.flip(U, rng.randrange(U.ndim))])
    old, new = "".join("abcdef"[axis] for axis in axes), "uvw"[: len(axes)]
    return state, U, new + old, "abcdef".translate(str.maketrans(old, new))


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("dtype", FAST_TYPES)
def test_tiny_gates_need_no_buffer(dtype, variant):
    rng, direct = random.Random(2), 0
    for cache in (None, 1024):
        with engine_settings(variant=variant, cache=cache, threads=2):
            for _ in range(100):
                state, U, labels, result = random_gate(rng, dtype)
                source = rng.choice([state] * 5 + [np.flip(state, rng.randrange(6))])
                conj, order = (rng.random() < 0.3, rng.random() < 0.1), rng.choice((1, -1))
                subscripts = ",".join([labels, "abcdef"][::order]) + "->" + result
                operands = [U, source][::order]
                factors = [U.conj() if conj[0] else U, source.conj() if conj[1] else source]
                expected = np.einsum(subscripts, *factors[::order])
                plan = plan_of(state, subscripts, *operands)
                direct += plan["strategy"] == "gate" and plan["scratch_bytes"] == 0
                to.einsum_(state, subscripts, *operands, conj=conj[::order])
                assert_array_equal(state, expected)
    assert direct > 15


def test_a_gate_may_lie_in_its_state():
    state = small_integers(0, (2, 2, 64), complex)
    expected = np.einsum("ab,xby->xay", state[..., 0], state)
    assert_array_equal(to.einsum_(state, "ab,xby->xay", state[..., 0], state), expected)


def test_a_real_gate_keeps_the_parts_of_a_state_apart():
    state = np.full((2, 16), complex(np.inf, 1))
    assert_array_equal(to.apply_(state, np.ones((2, 2)), 0), complex(np.inf, 2))
