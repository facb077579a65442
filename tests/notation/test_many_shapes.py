"""Calls that differ only in their sizes share their planning, and give what planning would."""

import numpy as np
import pytest
from einsum_cases import assert_same, outcome, relaid, small_integers
from numpy.testing import assert_array_equal

import tensorops as to
from tensorops._ext import calls
from tensorops._notation.derivatives import forward, reverse
from tensorops._notation.lowering import lower

SPECS = ["ij,jk,kl->il", "ij,kl->ik", "ij,ij,ij->i", "...i,...i,i", "iij,jk,k->ki", "ij->ji"]


@pytest.fixture
def planned(monkeypatch):
    """The calls that have been planned in full."""
    found, plan_call = [], calls.hooks.notation.plan_call
    monkeypatch.setattr(
        calls.hooks.notation, "plan_call", lambda *args: found.append(args) or plan_call(*args)
    )
    return found


def shapes_for(rng, spec, low, high):
    sizes = {label: int(rng.integers(low, high)) for label in "ijkl."}
    terms = spec.replace("...", ".").split("->")[0].split(",")
    return [[sizes[label] for label in term] for term in terms]


@pytest.mark.parametrize("optimize", ["auto", "greedy"])
@pytest.mark.parametrize("spec", SPECS)
def test_new_sizes_are_seldom_planned(spec, optimize, planned):
    rng = np.random.default_rng(0)
    for _ in range(100):
        operands = [small_integers(rng, shape, "f8") for shape in shapes_for(rng, spec, 2, 12)]
        assert_same(to.einsum(spec, *operands, optimize=optimize), np.einsum(spec, *operands))
    assert len(planned) <= 3  # the paths of three operands


@pytest.mark.parametrize("spec", SPECS)
def test_layouts_unit_axes_and_mistakes(spec):
    rng = np.random.default_rng(1)
    for _ in range(300):
        shapes = shapes_for(rng, spec, 1, 4)
        if rng.random() < 0.3:
            shapes[rng.integers(len(shapes))][-1] = rng.integers(4)
        operands = [relaid(rng, small_integers(rng, shape, "f8")) for shape in shapes]
        expected = outcome(np.einsum, spec, *operands)
        assert_same(outcome(to.einsum, spec, *operands), expected)
        if isinstance(expected, np.ndarray) and expected.size:
            out = np.ones_like(expected)
            assert_array_equal(to.einsum(spec, *operands, out=out, beta=2), expected + 2)
            with pytest.raises(ValueError, match="size"):
                to.einsum(spec, *operands, out=np.ones([n + 1 for n in out.shape]))


@pytest.mark.parametrize("spec", SPECS[:-1])
def test_last_bits_do_not_depend_on_earlier_calls(spec):
    rng = np.random.default_rng(2)
    for spaces in range(1, 40):  # other subscripts, to the caches
        operands = [relaid(rng, rng.random(shape)) for shape in shapes_for(rng, spec, 2, 20)]
        assert_array_equal(to.einsum(spec, *operands), to.einsum(spec + " " * spaces, *operands))


@pytest.mark.parametrize("spec", SPECS)
def test_derivatives_share_their_planning_too(spec, monkeypatch):
    rng, lowered = np.random.default_rng(3), []
    for module in (forward, reverse):
        monkeypatch.setattr(module, "lower", lambda *args: lowered.append(args) or lower(*args))
    for _ in range(40):
        operands = [small_integers(rng, shape, "f8") for shape in shapes_for(rng, spec, 2, 9)]
        y, pullback = to.einsum_vjp(spec, *operands)
        for dy in (small_integers(rng, y.shape, "f8"), np.broadcast_to(2.0, y.shape)):
            for i, gradient in enumerate(pullback(dy)):
                assert_array_equal(gradient, to.einsum_grad(spec, operands, dy, i))
        assert_array_equal(y, np.einsum(spec, *operands))
        assert_array_equal(to.einsum_jvp(spec, operands, operands)[1], len(operands) * y)
    assert len(lowered) <= 2 * 3


def test_larger_sizes_get_their_limit_and_their_refusal():
    def outer_first(size, **options):
        x = np.broadcast_to(1.0, size)
        return to.einsum("i,j,i,j->", x, x, x, x, optimize=[(0, 1), (0, 2), (0, 1)], **options)

    assert outer_first(2) == outer_first(2, memory_limit=9) == 4
    with pytest.raises(MemoryError, match="intermediate"):
        outer_first(10**8)
    with pytest.raises(ValueError, match="slices"):
        outer_first(10**8, memory_limit=9)


def test_a_path_may_be_changed_after_its_call():
    path = [[1, 2], [0, 1]]
    for size in (2, 3):
        assert to.einsum("x,x,x", *np.ones((3, size)), optimize=path) == size
        path, old = [[1, 2], [0, 1]], path
        old[0][0] = 9


def test_a_memo_is_bounded_and_has_no_cliff():
    misses = []
    memo = calls.Memo(misses.append, most=1024)
    for i in [*range(1200)] * 5:
        assert memo(i) is None
    assert 1200 + 4 * (1200 - 1024) <= len(misses) < 3000
