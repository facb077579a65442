"""Large intermediates run in slabs. A miniature cache makes small ones count as large."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from allocations import peak_bytes
from einsum_cases import relaid, small_integers
from numpy.testing import assert_allclose, assert_array_equal
from random_updates import engine_settings

import tensorops as to

SIZES = {"e": 307, "f": 41, "q": 3, "i": 2, "j": 3}
SPECS = [
    "e,e,e->",
    "e,e,e->e",
    "ei,ei,ei->e",
    "ie,ie,ie->e",
    "eqi,eqj,eq->eij",
    "eqi,eqj,eq->ji",
    "ei,ij,ej,e,e->e",
    "ef,ef,ef,ij,j->i",  # with steps before the loop, and after it
    "ee,e,e,ei->ie",
    "ef,ef,ef,e,e,e->",
]


@pytest.fixture
def tiny_cache():
    with engine_settings(cache=256, threads=2):
        yield


def draw(spec, dtype="f8", seed=0):
    rng = np.random.default_rng(seed)
    terms = spec.split("->")[0].split(",")
    return [small_integers(rng, [SIZES[x] for x in term], dtype) for term in terms]


@pytest.mark.usefixtures("tiny_cache")
@pytest.mark.parametrize("dtype", ["f4", "f8", "c16", "i4"])
@pytest.mark.parametrize("spec", SPECS)
def test_values(spec, dtype):
    operands, workspace = draw(spec, dtype), to.Workspace()
    expected = np.einsum(spec, *operands)
    assert "slabs: " in to.explain(spec, *operands)
    for _ in range(2):
        assert_array_equal(to.einsum(spec, *operands, workspace=workspace), expected, strict=True)
        out = np.full_like(expected, 7 if dtype == "i4" else np.nan)
        assert_array_equal(to.einsum(spec, *operands, out=out, alpha=2), 2 * expected)
        assert_array_equal(to.einsum(spec, *operands, out=out, beta=-3), -5 * expected)


@pytest.mark.usefixtures("tiny_cache")
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "g", ">f8"])
@pytest.mark.parametrize("spec", ["eqi,eqj,eq->eij", "eqi,eqj,eq->ji"])
def test_slow_dtypes(spec, dtype):
    operands = draw(spec, dtype)
    assert "slabs: " in to.explain(spec, *operands)
    assert_array_equal(to.einsum(spec, *operands), np.einsum(spec, *operands), strict=True)


@pytest.mark.usefixtures("tiny_cache")
def test_random_networks():
    rng, in_slabs = np.random.default_rng(0), 0
    for _ in range(150):
        terms = [
            "".join(rng.permutation([x for x in SIZES if rng.random() < (0.8, 0.2)[x != "e"]]))
            for _ in range(rng.integers(3, 7))
        ]
        output = "".join(x for x in rng.permutation([*SIZES]) if rng.random() < 0.3)
        output += output[:1] * (rng.random() < 0.1 and output[:1] != "e")
        kept = "".join(x for x in dict.fromkeys(output) if x in "".join(terms))
        spec, conj = ",".join(terms), list(rng.random(len(terms)) < 0.3)
        dtypes = rng.choice(["f4", "f8", "c16"], len(terms))
        operands = [
            relaid(rng, small_integers(rng, [SIZES[x] for x in term], dtype))
            for term, dtype in zip(terms, dtypes, strict=True)
        ]
        factors = [x.conj() if flag else x for x, flag in zip(operands, conj, strict=True)]
        product = np.einsum(f"{spec}->{kept}", *[x.astype("c16") for x in factors], optimize=True)
        C = relaid(rng, small_integers(rng, [SIZES[x] for x in output], "c16"))
        expected = to.einsum_(C.copy(), f"{kept}->{output}", product, alpha=1j, beta=2)
        to.einsum_(C, f"{spec}->{output}", *operands, conj=conj, alpha=1j, beta=2)
        assert_array_equal(C, expected, f"{spec}->{output}")
        in_slabs += "slabs: " in to.explain(f"{spec}->{kept}", *operands)
    assert in_slabs > 30


@pytest.mark.usefixtures("tiny_cache")
@pytest.mark.parametrize(
    ("spec", "pick"),
    [
        ("e,e,e->e", lambda a, b, c: a),
        ("e,e,e->e", lambda a, b, c: c[::-1]),
        ("e,e,e->", lambda a, b, c: b[-1, ...]),
        ("ei,ei,ei->e", lambda a, b, c: a.reshape(-1)[-len(a) :]),
        ("ei,ij,ej->ej", lambda a, b, c: c),
    ],
)
def test_out_may_overlap_the_operands(spec, pick):
    operands = draw(spec)
    expected = np.einsum(spec, *operands) + 2 * pick(*operands)
    assert_array_equal(to.einsum(spec, *operands, out=pick(*operands), beta=2), expected)


def test_out_may_be_an_operand_under_other_labels():
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 64, 64)).astype(float)
    expected = a.T * b * b
    with engine_settings(cache=256, threads=2):
        assert "slabs: " in to.explain("fe,ef,ef->ef", a, b, b)
        assert_array_equal(to.einsum("fe,ef,ef->ef", a, b, b, out=a), expected)


@pytest.mark.usefixtures("tiny_cache")
@pytest.mark.parametrize("spec", SPECS)
def test_derivatives(spec):
    operands, tangents = draw(spec), draw(spec, seed=1)
    y, pullback = to.einsum_vjp(spec, *operands)
    dy = small_integers(np.random.default_rng(2), y.shape, "f8")
    value, tape = to.vjp(lambda *xs: to.einsum(spec, *xs), *operands)
    assert_array_equal(value, y)
    for actual, expected in zip(tape(dy), pullback(dy), strict=True):
        assert_array_equal(actual, expected)
    _, slope = to.jvp(lambda *xs: to.einsum(spec, *xs), operands, tangents)
    assert_array_equal(slope, to.einsum_jvp(spec, operands, tangents)[1])


@pytest.mark.usefixtures("tiny_cache")
def test_threads_share_an_expression():
    spec = "eqi,eqj,eq->eij"
    expression = to.einsum_expression(spec, *[x.shape for x in draw(spec)])

    def run(seed):
        operands = draw(spec, seed=seed)
        assert_array_equal(expression(*operands), np.einsum(spec, *operands))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(24)))


@pytest.mark.parametrize("spec", ["e,e,e->", "e,e,e->e", "ei,ei,ei->e", "eqi,eqj,eq->eij"])
def test_there_is_no_full_intermediate(spec):
    sizes = {**SIZES, "e": 1_500_007}
    *terms, output = spec.replace("->", ",").split(",")
    operands = [np.broadcast_to(1.0, [sizes[x] for x in term]) for term in terms]
    out = np.zeros([sizes[x] for x in output])
    with engine_settings(threads=1):
        assert peak_bytes(lambda: to.einsum(spec, *operands, out=out)) < 2 << 20
    assert out.min() == out.max() == np.prod([sizes[x] for x in set(terms[0]) - set(output)])


def test_slabs_follow_the_number_of_threads():
    x = np.ones((8, 8, 8, 8, 8))

    def peak():
        return peak_bytes(lambda: to.einsum("abcde,abcde,abcde->", x, x, x))

    with engine_settings(cache=8192, threads=1):
        assert peak() < x.nbytes / 2
        to.set_num_threads(8)  # more than any label could keep busy
        assert peak() > x.nbytes


@pytest.mark.usefixtures("tiny_cache")
def test_operands_that_are_one_array_only_in_the_first_slab():
    x = np.random.default_rng(0).integers(-3, 4, (4096, 2, 1)).astype(float)
    for rows in range(2, 9):
        operands = x[..., 0], x[:rows, :, 0], np.ones((4096, rows))
        options = {"optimize": [(0, 1), (0, 1)]}
        expected = np.einsum("ek,fk,ef->e", *operands)
        assert_array_equal(to.einsum("ek,fk,ef->e", *operands, **options), expected)


@pytest.mark.usefixtures("tiny_cache")
def test_a_profile_counts_all_the_slabs():
    operands = draw("ei,ei,ei->e")
    with to.profile() as found:
        to.einsum("ei,ei,ei->e", *operands)
    assert [row.calls for row in found.rows] == [1, 1]
    assert sum(row.flops for row in found.rows) == 3 * operands[0].size


@pytest.mark.usefixtures("tiny_cache")
def test_a_tape_hears_of_a_write_in_slabs():
    a, b, c = draw("e,e,e->e")
    expected = c.copy()

    def f(x):
        y = np.vdot(x, c)
        to.einsum("e,e,e->e", a, b, b, out=c)
        return y

    assert_array_equal(to.grad(f)(np.ones(len(a))), expected)


@pytest.mark.usefixtures("tiny_cache")
def test_a_sum_over_many_slabs_keeps_its_precision():
    x = np.full(400_000, 0.7, "f4")
    assert_allclose(to.einsum("e,e,e->", x, x, x), len(x) * float(x[0]) ** 3, 1e-6)


@pytest.mark.usefixtures("tiny_cache")
def test_a_large_matrix_is_not_read_again_for_each_slab():
    assert "slabs" not in to.explain("ab,bc,cd->ad", *np.ones((3, 64, 64)))
