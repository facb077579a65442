"""Whole generated calls, compared with numpy.einsum(optimize=False)."""

import warnings

import numpy as np
import pytest
from einsum_cases import (
    ALL_DTYPES,
    BLAS_DTYPES,
    assert_same,
    cases,
    generators,
    gradient_by_definition,
    outcome,
    relaid,
    seeded,
    small_integers,
)
from hypothesis import given
from hypothesis import strategies as st

import tensorops

CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


@seeded(600)
@given(cases(ALL_DTYPES), st.sampled_from(["auto", False, True, "greedy", "optimal", "dp"]))
def test_values_and_dtypes(case, optimize):
    expected = np.einsum(case.spec, *case.operands)
    for _ in range(2):  # planned, then cached
        assert_same(tensorops.einsum(case.spec, *case.operands, optimize=optimize), expected)


def sums_an_axis(spec, operand):
    return np.einsum(spec, np.ones((2,) * operand.ndim)).max() > 1


@seeded(800)
@given(
    cases(ALL_DTYPES, max_operands=3),
    st.sampled_from([None, None, "?", "i2", "i8", "f2", "f4", "f8", "c16", "O"]),
    st.none() | st.sampled_from(ALL_DTYPES),
    st.sampled_from(CASTINGS),
    generators(),
)
def test_dtype_out_and_casting(case, dtype, out_dtype, casting, rng):
    # Negative floats have no defined conversion to unsigned integers.
    operands = [np.asarray(x.real**2).astype(x.dtype) for x in case.operands]
    shape = np.shape(np.einsum(case.spec, *operands))
    # A view ignores dtype, as NumPy's did before 2.6.
    is_view = out_dtype is None and len(operands) == 1 and not sums_an_axis(case.spec, operands[0])
    results = []
    for einsum, wanted in ((tensorops.einsum, dtype), (np.einsum, None if is_view else dtype)):
        out = None if out_dtype is None else relaid(rng, np.ones(shape, out_dtype))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
            result = outcome(einsum, case.spec, *operands, out=out, dtype=wanted, casting=casting)
        if out is not None:
            assert (
                result is out or einsum is np.einsum or (result is TypeError and np.all(out == 1))
            )
        results.append(result)
    assert_same(*results)


@seeded(300)
@given(cases(), generators())
def test_wrong_shapes_fail_as_in_numpy(case, rng):
    operands = list(case.operands)
    i = rng.integers(len(operands))
    shape = [size + int(rng.random() < 0.4) for size in operands[i].shape]
    shape = [max(size, 1) for size in (shape, shape[1:], [*shape, 2])[rng.choice([0, 0, 1, 2])]]
    operands[i] = small_integers(rng, shape, "f8")
    expected = outcome(np.einsum, case.spec, *operands)
    assert_same(outcome(tensorops.einsum, case.spec, *operands), expected)


@seeded(200)
@given(cases(BLAS_DTYPES))
def test_interleaved_form(case):
    def numbers(term):
        return [... if x == "." else "ABabc".index(x) for x in term.replace("...", ".")]

    inputs, *output = case.spec.split("->")
    pairs = zip(case.operands, map(numbers, inputs.split(",")), strict=True)
    arguments = [item for pair in pairs for item in pair] + [numbers(term) for term in output]
    assert_same(tensorops.einsum(*arguments), np.einsum(*arguments))


@pytest.mark.parametrize("through", ["einsum", "einsum_", "workspace", "expression"])
@seeded(200)
@given(
    case=cases(BLAS_DTYPES),
    alpha=st.sampled_from([1, 0, -2, 0.5, 1j, np.float32(2), np.array(3.0)]),
    beta=st.sampled_from([0, 1, 2.0, -1j]),
    limit=st.sampled_from([None, None, 1, 4, "max_input"]),
    rng=generators(),
)
def test_alpha_beta_conj_and_memory_limit(through, case, alpha, beta, limit, rng):
    spec, operands = case
    conj = list(rng.random(len(operands)) < 0.5)
    product = np.einsum(spec, *[x.conj() if c else x for x, c in zip(operands, conj, strict=True)])
    C = relaid(rng, small_integers(rng, product.shape, "c16"))
    expected = beta * C + alpha * product
    if beta == 0:
        C[...] = np.nan
    factors = {"alpha": alpha, "beta": beta, "conj": conj}
    if through == "einsum_":
        result = tensorops.einsum_(C, spec, *operands, memory_limit=limit, **factors)
    elif through == "expression":
        shapes = [x.shape for x in operands]
        expression = tensorops.einsum_expression(spec, *shapes, memory_limit=limit)
        result = expression(*operands, out=C, **factors)
    else:
        workspace = tensorops.Workspace() if through == "workspace" else None
        result = tensorops.einsum(
            spec, *operands, out=C, memory_limit=limit, workspace=workspace, **factors
        )
    assert result is C
    np.testing.assert_array_equal(C, expected)


@seeded(300)
@given(cases(ALL_DTYPES), st.sampled_from([None, 1, 3]), st.sampled_from("CFAK"), generators())
def test_any_explicit_path_in_any_order(case, limit, order, rng):
    path, left = [], len(case.operands)
    while left > 1:
        entry = rng.permutation(left)[: rng.integers(1, left + 1)]
        path.append(list(entry))
        left -= len(entry) - 1
    expected = np.einsum(case.spec, *case.operands, order=order)
    result = tensorops.einsum(
        case.spec, *case.operands, optimize=path, memory_limit=limit, order=order
    )
    assert_same(result, expected)
    if isinstance(expected, np.ndarray) and expected.flags.owndata:
        if order == "A":
            order = "F" if all(x.flags.f_contiguous for x in case.operands) else "C"
        assert result.flags["FORC" if order == "K" else f"{order}_CONTIGUOUS"]


@seeded(200)
@given(st.integers(0, 3), st.integers(0, 2), st.integers(0, 2), st.data(), generators())
def test_tensordot(summed, free_a, free_b, data, rng):
    shared = list(rng.integers(0, 4, summed))
    operands, axes = [], []
    for free in (free_a, free_b):
        shape = shared + list(rng.integers(1, 4, free))
        order = rng.permutation(len(shape))
        dtype = data.draw(st.sampled_from([t for t in ALL_DTYPES if t != "O"]))
        operands.append(relaid(rng, small_integers(rng, shape, dtype).transpose(order)))
        axes.append(np.argsort(order)[:summed] - len(shape) * rng.integers(0, 2, summed))
    assert_same(tensorops.tensordot(*operands, axes), np.tensordot(*operands, axes))


def through_the_tape(function, *arrays):
    """The value that `function` gives on tracked arrays."""
    found = []

    def record(*tracked):
        result = function(*tracked)
        found.append(result.value[()].copy())
        return 0.0

    tensorops.grad(record, range(len(arrays)))(*arrays)
    return found[0]


@seeded(300)
@given(
    case=cases(("f2", *BLAS_DTYPES, "g", ">f8")),
    alpha=st.sampled_from([1, 0, -2, 1j]),
    limit=st.sampled_from([None, None, 1, 4]),
    rng=generators(),
)
def test_the_tape_gives_the_same_values(case, alpha, limit, rng):
    conj = list(rng.random(len(case.operands)) < 0.5)

    def contract(*operands):
        return tensorops.einsum(case.spec, *operands, alpha=alpha, conj=conj, memory_limit=limit)

    assert_same(through_the_tape(contract, *case.operands), contract(*case.operands))


def test_sliced_half_precision_sums_are_widened_on_the_tape_too():
    a = np.ones((70, 70), "f2")
    value, _ = tensorops.value_and_grad(
        lambda a: tensorops.einsum("ij,jk,ki->", a[:20] / 8, a / 8, a[:, :20], memory_limit=20)
    )(a)
    assert value == np.float16(20 * 70 * 70 / 64)


@seeded(200)
@given(cases(BLAS_DTYPES, max_operands=4), st.sampled_from([None, None, 2]), generators())
def test_every_derivative_agrees_with_the_definition(case, limit, rng):
    """The tape's compiled pullback, and the transposes and tangents of programs."""
    spec, operands = case
    y, positions = np.einsum(spec, *operands), range(len(operands))
    dy = small_integers(rng, y.shape, y.dtype)
    expected = [gradient_by_definition(spec, operands, dy, i) for i in positions]

    def loss(*tracked):
        return np.vdot(dy, tensorops.einsum(spec, *tracked, memory_limit=limit)).real

    value, pullback = tensorops.einsum_vjp(spec, *operands)
    assert_same(value[()], y[()])
    singly = [tensorops.einsum_grad(spec, operands, dy, i) for i in positions]
    for gradients in (tensorops.grad(loss, positions)(*operands), pullback(dy), singly):
        for gradient, right in zip(gradients, expected, strict=True):
            assert_same(gradient, right)

    tangents = [small_integers(rng, x.shape, x.dtype) for x in operands]
    slope = sum(np.einsum(spec, *operands[:i], tangents[i], *operands[i + 1 :]) for i in positions)
    for got, right in zip(tensorops.einsum_jvp(spec, operands, tangents), (y, slope), strict=True):
        assert_same(got[()], right[()])
