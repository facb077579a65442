"""The pullbacks and pushforwards of the primitives."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from allocations import peak_bytes
from gradient_checks import ROWS, draw, finite_difference, pairing, relaid
from numpy.testing import assert_allclose, assert_array_equal

import tensorops as to

REFERENCE = json.loads((Path(__file__).parents[1] / "data/reference_vectors.json").read_text())
M = np.array([[1.0, 2.0], [3.0, 4.0]])


@dataclass
class Case:
    op: str
    axes: dict

    def arguments(self, inputs):
        x = self.axes
        if self.op == "contract":
            return inputs[0], x["pA"], x["conjA"], inputs[1], x["pB"], x["conjB"], x["pAB"]
        return inputs[0], *([x["pA"]] if self.op == "add" else [x["p"], x["q"]]), x["conjA"]

    def call(self, suffix, leading, inputs, *factors, **options):
        function = getattr(to, f"tensor{self.op}_{suffix}")
        return function(*leading, *self.arguments(inputs), *factors, **options)


def decode(item):
    if not isinstance(item, dict):
        return complex(*item) if isinstance(item, list) else item
    values = np.array(item["re"]) + 1j * np.array(item["im"]) if "im" in item else item["re"]
    return np.array(values, item["dtype"]).reshape(item["shape"])


@pytest.mark.parametrize("way", ["pullback", "split", "tape"])
def test_reference_vectors(way):
    assert len(REFERENCE) == 150
    for entry in REFERENCE:
        case, names = Case(entry["op"], entry), "AB" if entry["op"] == "contract" else "A"
        C, dC, alpha, beta = (decode(entry[key]) for key in ("C", "dC", "alpha", "beta"))
        inputs, cotangents = ([decode(entry[d + x]) for x in names] for d in ("", "d"))
        if way == "pullback":
            got = case.call("pullback_", (dC, *cotangents, C), inputs, alpha, beta)
        elif way == "split":
            active = {*names, "alpha", "beta"}
            got = case.call("vjp_", (C,), inputs, alpha, beta, active=active)(dC, *cotangents)
        else:
            pairs = map(to.Duplicated, (C, *inputs), (dC, *cotangents))
            result = to.autodiff(forward_only, case, to.Active(alpha), to.Active(beta), *pairs)
            got = dC, *cotangents, *result.grads
        keys = ["dC", *(f"d{x}" for x in names), "dalpha", "dbeta"]
        for key, value in zip(keys, got, strict=True):
            assert_array_equal(value, decode(entry["out"][key]), f"{key} of {entry['op']}")
        assert_array_equal(C, decode((entry if way == "pullback" else entry["out"])["C"]))


def forward_only(case, alpha, beta, C, *inputs):
    case.call("", (C,), inputs, alpha, beta)


def random_case(seed):
    """A case, with values and directions for C, the inputs, α and β."""
    rng = np.random.default_rng(seed)
    op = ("add", "trace", "contract", "contract")[seed % 4]
    left, summed, right = (rng.integers(1, 4, rng.integers(3)).tolist() for _ in range(3))
    axes = {"conjA": bool(rng.integers(2)), "conjB": bool(rng.integers(2))}

    def scatter(*groups):
        sizes = [n for group in groups for n in group]
        order = rng.permutation(len(sizes))
        parts = np.split(order, np.cumsum([len(group) for group in groups])[:-1])
        return [sizes[i] for i in np.argsort(order)], [part.tolist() for part in parts]

    if op == "contract":
        (a, axes["pA"]), (b, axes["pB"]) = scatter(left, summed), scatter(summed, right)
        axes["pAB"] = rng.permutation(len(left + right))
        shapes = [[(left + right)[i] for i in axes["pAB"]], a, b]
    elif op == "trace":
        a, (axes["p"], *axes["q"]) = scatter(left, summed, summed)
        shapes = [left, a]
    else:
        a, axes["pA"] = scatter(left, right)
        shapes = [left + right, a]
    shapes += [(), ()]
    dtypes = [complex if rng.integers(2) else float for _ in shapes]
    dtypes[0] = np.result_type(*dtypes)
    values, directions = (
        [relaid(rng, draw(rng, *form)) for form in zip(shapes, dtypes, strict=True)] for _ in "vd"
    )
    for factor in values[-2:]:
        factor[...] = rng.choice([0, 1, factor.real, factor.real])
    return Case(op, axes), values, directions, draw(rng, shapes[0], dtypes[0])


def pull(case, values, u):
    C, *inputs, alpha, beta = values
    return case.call("pullback_", (u.copy(), *map(np.zeros_like, inputs), C), inputs, alpha, beta)


def test_against_finite_differences():
    for seed in range(60):
        case, values, _, u = random_case(seed)

        def loss(C, *rest, case=case, u=u):
            return pairing(u, case.call("", (C,), rest[:-2], *rest[-2:]))

        for i, got in enumerate(pull(case, values, u)):
            assert np.iscomplexobj(got) == np.iscomplexobj(values[i])
            assert_allclose(got, finite_difference(loss, values, i), atol=1e-6)


def test_pushforward_is_the_adjoint_of_the_pullback():
    for seed in range(400):
        case, values, directions, u = random_case(seed)
        C, *inputs, alpha, beta = values
        before, dC = C.copy(), directions[0].copy()
        leading = dC, *directions[1:-2], C
        assert case.call("pushforward_", leading, inputs, alpha, beta, *directions[-2:]) is dC
        expected = sum(map(pairing, pull(case, values, u), directions))
        assert_allclose(pairing(u, dC), expected, atol=1e-11)
        assert_array_equal(C, before)


def matmul_pullback(dC, dA, dB, C, A, B, alpha=1, beta=0, conj=(False, False), **options):
    return to.tensorcontract_pullback_(
        dC, dA, dB, C, A, ROWS, conj[0], B, ROWS, conj[1], (0, 1), alpha, beta, **options
    )


def matmul_pushforward(dC, dA, dB, C, A, B, *factors):
    return to.tensorcontract_pushforward_(
        dC, dA, dB, C, A, ROWS, False, B, ROWS, False, (0, 1), *factors
    )


@pytest.mark.parametrize("wanted", ["", "A", "B", "AB"])
@pytest.mark.parametrize("conj", [(False, True), (True, False)])
def test_dalpha_above_one_tile(wanted, conj):
    rng = np.random.default_rng(0)
    A, B, dC = draw(rng, (3, 50_001), complex), draw(rng, (50_001, 4)), draw(rng, (3, 4), complex)
    dA, dB = (np.ones_like(X) if name in wanted else None for name, X in (("A", A), ("B", B)))
    alpha, left = 2 - 1j, A.conj() if conj[0] else A
    dalpha = matmul_pullback(dC.copy(), dA, dB, None, A, B, alpha, 0, conj, need_dbeta=False)[3]
    assert_allclose(dalpha, np.vdot(left @ B, dC))
    if dA is not None:
        term = np.conj(alpha) * dC @ B.T
        assert_allclose(dA, 1 + (term.conj() if conj[0] else term), atol=1e-12)
    if dB is not None:
        assert_allclose(dB, 1 + (np.conj(alpha) * left.conj().T @ dC).real, atol=1e-12)


def test_no_full_size_temporary():
    big, small, dsmall = np.ones((2000, 1000)), np.ones((2, 1000)), np.zeros((2, 1000))
    dbig, dC = np.zeros_like(big), np.ones((2000, 2))
    calls = [
        lambda: matmul_pullback(dC, dbig, None, dC, big, small.T, 2, 3),
        lambda: matmul_pullback(dbig, None, dsmall, big, dC, small, 2, 3),
        lambda: matmul_pullback(
            np.broadcast_to(1.0, big.shape), None, dsmall, big, dC, small, 2, 3
        ),
        lambda: to.tensoradd_pullback_(dbig.T, None, big.T, big, (1, 0), False, 2, 3),
        lambda: to.tensortrace_pullback_(1.0, dbig[:1000], 1.0, big[:1000], (), ROWS, False, 2, 3),
        lambda: matmul_pushforward(dbig, dC, dsmall, big, dC, small, 2, 3, 4, 5),
    ]
    for call in calls:
        assert peak_bytes(call) < big.nbytes / 8


def test_trace_touches_only_the_diagonal():
    dA = np.array([[0, -0.0], [np.nan, 0]])
    to.tensortrace_pullback_(1.0, dA, 0.0, M, (), ROWS, False, 1, 0)
    assert_array_equal(dA, [[1, 0], [np.nan, 1]])
    assert np.signbit(dA[0, 1])


def test_zero_factors():
    dC, dA, dB = np.ones((1, 1)), np.full((1, 2), 7.0), np.full((2, 1), 7.0)
    got = matmul_pullback(dC, dA, dB, [[5.0]], [[1.0, 2.0]], [[3.0], [4.0]], 0, 0)
    assert got[3:] == (11, 5)
    assert_array_equal(dC, 0)
    nan = np.full((2, 2), np.nan)
    dC, dA = nan.copy(), M.copy()
    matmul_pullback(dC, dA, dA, nan, nan, nan, 0, 0)
    assert_array_equal(dC, 0)
    assert_array_equal(dA, M)
    assert to.tensoradd_pullback_(np.ones((2, 2)), None, M, M, (0, 1), False, 1, 0)[3] == 10


def test_pushforward_reads_only_what_it_needs():
    nan = np.full((2, 2), np.nan)
    assert_array_equal(matmul_pushforward(nan.copy(), M, None, nan, nan, M, 2, 0), 2 * M @ M)
    assert_array_equal(matmul_pushforward(M.copy(), None, None, None, None, None, 2, 3), 3 * M)


def test_skipped_work_needs_no_primal():
    off = {"need_dalpha": False, "need_dbeta": False}
    dC, dA, *rest = matmul_pullback(M.copy(), np.zeros((2, 2)), None, None, None, M, 1, 2, **off)
    assert rest == [None, None, None]
    assert_array_equal(dA, M @ M.T)
    assert_array_equal(dC, 2 * M)
    assert_array_equal(matmul_pullback(M.copy(), *[None] * 5, 1, 3, **off)[0], 3 * M)


@pytest.mark.parametrize("beta", [0, 1, 2j])
def test_a_dC_that_cannot_be_written_is_left_alone(beta):
    frozen = M.copy()
    frozen.flags.writeable = False
    row = np.array([1.0, 2.0])
    for dC in (frozen, np.broadcast_to(row, (2, 2)), np.ndarray((2, 2), float, row, 0, (0, 8))):
        before = dC.copy()
        scaled, dA, _, _ = to.tensoradd_pullback_(
            dC, np.zeros((2, 2)), M, M, (0, 1), False, 1, beta
        )
        assert_array_equal(scaled, np.conj(beta) * before)
        assert_array_equal(dC, before)
        assert_array_equal(dA, before)
        assert dC is frozen or scaled.strides[0] == 0


def test_input_and_output_share_a_cotangent():
    dM = M.copy()
    to.tensoradd_pullback_(dM, dM, M, M, (1, 0), False, 1, 0)
    assert_array_equal(dM, M.T)


@pytest.mark.parametrize("n", [3, 48])
def test_any_overlap_acts_as_if_copied(n):
    rng = np.random.default_rng(1)
    for starts in rng.integers(0, 2 * n, (150 if n == 3 else 10, 6)):
        memory = draw(rng, (3 * n, n), complex)
        expected = memory.copy()
        dC, _, _, C, A, B = (memory[at : at + n].copy() for at in starts)
        alpha, beta = memory[starts[0], 0, ...], memory[starts[1], 1, ...]
        expected[starts[0] :][:n] *= beta.conj()
        expected[starts[1] :][:n] += alpha.conj() * dC @ B.conj().T
        expected[starts[2] :][:n] += alpha.conj() * A.conj().T @ dC
        got = matmul_pullback(*(memory[at : at + n] for at in starts), alpha, beta)
        assert_allclose(got[3:], [np.vdot(A @ B, dC), np.vdot(C, dC)])
        assert_allclose(memory, expected)


def test_a_tangent_may_overlap_dC():
    dM = M.copy()
    assert_array_equal(matmul_pushforward(dM, dM, dM, M, M, M.T, 1, 2), 2 * M + M @ M.T + M @ M)


def test_a_real_primal_gets_the_real_part():
    dA = np.zeros((2, 2), complex)
    to.tensoradd_pullback_(M * (1 + 2j), dA, M + 0j, M, (0, 1), False, 1, 0)
    assert_array_equal(dA, M)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "G", "i8", "O"])
def test_other_dtypes(dtype):
    X = M.astype(dtype)
    dC, dA, dB, dalpha, dbeta = matmul_pullback(X.copy(), 0 * X, 0 * X, X, X, X, 2, 3)
    assert_array_equal([dC, dA, dB], [3 * M, 2 * M @ M.T, 2 * M.T @ M])
    assert (dalpha, dbeta) == (160, 30)


def test_empty_operands():
    A, B = np.ones((2, 0)), np.ones((0, 2))
    assert matmul_pullback(M.copy(), A.copy(), B.copy(), M, A, B, 2, 3)[3:] == (0, 30)


READ_ONLY = np.broadcast_to(1.0, (2, 2))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"dB": np.ones((2, 3))}, ValueError, r"dB has shape \(2, 3\), but B has shape \(2, 2\)"),
        ({"dB": np.ones((1, 2)), "B": np.ones((1, 2))}, ValueError, "A axis 1 has size 2"),
        ({"C": np.ones(2)}, ValueError, "dC has shape"),
        ({"dB": READ_ONLY}, ValueError, "dB is read-only"),
        ({"dB": np.ones((2, 2), int)}, TypeError, "cannot be stored in dB"),
        ({"B": M * 1j}, TypeError, "B is complex, so dB cannot"),
        ({"beta": 1j}, TypeError, "beta is complex"),
        ({"alpha": "1"}, TypeError, "alpha must be a number"),
        ({"C": None}, TypeError, "C is None, but is needed for dbeta"),
        ({"A": None}, TypeError, "A is None, but is needed for dalpha"),
        ({"A": None, "need_dalpha": False}, TypeError, "A is None, but is needed for dB"),
        ({"dC": None}, TypeError, "dC is None"),
        ({"backend": "gpu"}, ValueError, "backend must be"),
    ],
)
def test_a_refused_pullback_writes_nothing(change, error, message):
    arguments = {name: M.copy() for name in ("dC", "dA", "dB", "C", "A", "B")}
    with pytest.raises(error, match=f"tensorcontract_pullback_: .*{message}"):
        matmul_pullback(**arguments | change)
    for array in arguments.values():
        assert_array_equal(array, M)


def test_a_refused_pushforward_writes_nothing():
    dC = M.copy()
    for arguments, error in [
        ((M, M * 1j, M, M, M, 1, 2), TypeError),
        ((M, M, M, M, M, 1, 2, 1j), TypeError),
        ((M, M[:1], M, M, M, 1, 2), ValueError),
        ((M, M, None, M, M, 1, 2, 0, 1), TypeError),
        ((M, M, dC, M, M, 1, 2), ValueError),
    ]:
        with pytest.raises(error, match="tensorcontract_pushforward_"):
            matmul_pushforward(dC, *arguments)
        assert_array_equal(dC, M)


@pytest.mark.parametrize("backend", ["blas", "native"])
def test_backends(backend):
    got = matmul_pullback(M.copy(), 0 * M, 0 * M, M, M, M, backend=backend)
    assert_array_equal(got[1:3], [M @ M.T, M.T @ M])


def subsets(names):
    return [set(itertools.compress(names, bits)) for bits in np.ndindex((2,) * len(names))]


@pytest.mark.parametrize("seed", range(12))
def test_split_mode_copies_exactly_what_would_be_lost(seed):
    case, values, _, u = random_case(seed)
    names = ["A", "B"][: len(values) - 3]
    expected = dict(zip(["C", *names, "alpha", "beta"], pull(case, values, u), strict=True))
    result = case.call("", (values[0].copy(),), values[1:-2], *values[-2:])
    for active, overwritten in itertools.product(
        subsets([*names, "alpha", "beta"]), subsets(names)
    ):
        live = dict(zip(expected, (x.copy() for x in values), strict=True))
        C, *inputs, alpha, beta = live.values()
        pullback = case.call("vjp_", (C,), inputs, alpha, beta, active, overwritten)
        assert_allclose(C, result)
        lost = {
            "A": "A" in overwritten and active & {"B", "alpha"},
            "B": "B" in overwritten and active & {"A", "alpha"},
            "C": "beta" in active,
        }
        assert pullback.cached == frozenset(name for name in lost if lost[name])
        assert pullback.cached_bytes == sum(live[name].nbytes for name in pullback.cached)
        for name in (*overwritten, "C", "alpha", "beta"):
            live[name][...] = np.nan
        for _ in range(2):
            got = pullback(u.copy(), *map(np.zeros_like, inputs))
            for name, value in zip(expected, got, strict=True):
                if name == "C" or name in active:
                    assert_allclose(value, expected[name], atol=1e-12)
                else:
                    assert value is None


def matmul_vjp(C, A, B, **options):
    return to.tensorcontract_vjp_(C, A, ROWS, False, B, ROWS, False, (0, 1), **options)


def test_split_mode_counts_overlap_as_overwritten():
    X, Y = M.copy(), np.arange(8.0).reshape(4, 2)
    pullback = matmul_vjp(X, X, M)
    assert pullback.cached == {"A"}
    assert_array_equal(X, M @ M)
    assert_array_equal(pullback(np.eye(2), None, np.zeros((2, 2)))[2], M.T)
    assert matmul_vjp(X, Y[:2], Y[1:3], overwritten={"B"}).cached == {"A", "B"}
    assert matmul_vjp(X, Y[:2], Y[2:], overwritten={"B"}).cached == {"B"}
    assert matmul_vjp(Y[::2], Y[1::2], M).cached_bytes == 0
    assert matmul_vjp(X, np.broadcast_to(Y[0], (2, 2)), M, overwritten="A").cached_bytes == 16


def test_split_mode_refuses_before_it_writes():
    C = M.copy()
    for options in ({"active": {"C"}}, {"overwritten": {"a"}}, {"active": "AB"}, {"backend": 1}):
        with pytest.raises(ValueError, match="tensorcontract_vjp_"):
            matmul_vjp(C, M, M, **options)
    with pytest.raises(ValueError, match="active has 'B'"):
        to.tensoradd_vjp_(C, M, (0, 1), active={"B"})
    assert_array_equal(C, M)
