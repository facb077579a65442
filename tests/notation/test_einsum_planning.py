"""Paths, caches, memory, expressions, workspaces and explain."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import opt_einsum
import pytest
from allocations import peak_bytes
from doc_pages import check_docstring
from einsum_cases import random_operands
from numpy.testing import assert_allclose, assert_array_equal

from tensorops import Expression, Workspace, einsum, einsum_, einsum_expression, explain, ncon
from tensorops._ext.calls import CallCache
from tensorops._notation.lowering import lower
from tensorops._notation.network import bind
from tensorops._notation.paths import find_path, left_to_right

CHAIN = "ab,bc,cd,de->ae"


def lowered(network, path):
    return lower(network, path, [np.dtype(float)] * len(network.inputs), np.dtype(float))


class CountingOptimizer(opt_einsum.paths.PathOptimizer):
    calls = 0

    def __call__(self, inputs, output, size_dict, memory_limit=None):
        self.calls += 1
        return opt_einsum.paths.greedy(inputs, output, size_dict, memory_limit)


@pytest.mark.parametrize("method", ["greedy", "branch-1", "random-greedy"])
def test_greedy_paths_are_opt_einsums(method):
    operands = random_operands(CHAIN, a=30, b=20, c=2, d=25, e=9)
    expected, _ = opt_einsum.contract_path(CHAIN, *operands, optimize=method)
    path, _ = find_path("test", bind("test", CHAIN, [x.shape for x in operands]), method)
    assert [sorted(pair) for pair in path] == [sorted(pair) for pair in expected]


def test_every_spelling_of_optimize():
    operands = random_operands(CHAIN)
    numpy_path, _ = np.einsum_path(CHAIN, *operands)
    spellings = [None, "auto-hq", numpy_path, ("greedy", 4), np.array([[2, 3], [0, 1], [0, 1]])]
    for optimize in [*spellings, opt_einsum.RandomGreedy(max_repeats=2)]:
        assert_allclose(einsum(CHAIN, *operands, optimize=optimize), np.linalg.multi_dot(operands))


def test_an_optimizer_is_asked_once():
    optimizer, operands = CountingOptimizer(), random_operands(CHAIN)
    expression = einsum_expression(CHAIN, *[x.shape for x in operands], optimize=optimizer)
    for dtype in ("f4", "f8", "c16"):
        expression(*[x.astype(dtype) for x in operands])
    assert optimizer.calls == 1


def test_labels_of_one_operand_are_summed_before_the_product():
    network = bind("test", "ix,jy->ij", [(2, 3), (2, 3)])
    first, second, product = lowered(network, left_to_right(2)).steps
    assert (first.sources, second.sources) == ((0,), (1,))
    assert product.sources == (first.target, second.target)


@pytest.mark.parametrize(
    ("spec", "layout"),
    [
        ("ak,bl,lkc->cba", "lkba"),  # summed as in the partner, then free as in the output
        ("zak,zl,zkl->za", "zkla"),
        ("zak,zl,zkl->az", "aklz"),
    ],
)
def test_an_intermediate_is_a_matrix_to_the_step_that_reads_it(spec, layout):
    network = bind("test", spec, [x.shape for x in random_operands(spec)])
    program = lowered(network, left_to_right(3))
    assert "".join(network.names[x] for x in program.labels[program.steps[0].target]) == layout


def test_the_cache_is_bounded_and_has_no_cliff():
    cache, hits = CallCache(), 0
    for i in [*range(20_000)] * 3:
        hits += cache.get(i) is not None or cache.put(i, str(i), 2) is None
    assert len(cache) <= 16_384 and hits > 20_000
    for i in range(20):
        cache.put(("large", i), i, 30_000)
    assert len(cache) <= 1400 and cache.get(("large", 19)) == 19


@pytest.mark.parametrize("size", [10**5, 10**7])
@pytest.mark.parametrize("workspace", [None, Workspace()])
def test_an_intermediate_that_cannot_fit(size, workspace):
    x, out = np.broadcast_to(1.0, size), np.full((), 7.0)
    path = [(0, 1), (0, 4), (0, 3), (0, 2), (0, 1)]
    with pytest.raises(MemoryError, match=rf"(iB|bytes) \({size**3} elements.*memory_limit"):
        einsum("i,j,k,i,j,k->", *[x] * 6, out=out, optimize=path, workspace=workspace)
    assert out == 7


def test_memory_limit_holds_even_on_a_path_that_exceeds_it():
    x = np.linspace(0, 1, 500)

    def run(limit):
        path = [(0, 1), (0, 2), (0, 1)]
        assert_allclose(
            einsum("i,j,i,j->", x, x, x, x, optimize=path, memory_limit=limit), (x @ x) ** 2
        )

    assert peak_bytes(lambda: run(None)) > 500 * 500 * 8
    assert peak_bytes(lambda: run(1000)) < 100_000


def test_intermediates_are_freed_once_used():
    x = np.ones(100_000)
    peak = peak_bytes(
        lambda: einsum(",".join("i" * 12) + "->", *[x] * 12, optimize=left_to_right(12))
    )
    assert x.nbytes < peak < 2.5 * x.nbytes


def test_expressions_and_workspaces_allocate_nothing_after_the_first_run():
    operands, out, workspace = random_operands(CHAIN, 64), np.empty((64, 64)), Workspace()
    expression = einsum_expression(CHAIN, *[x.shape for x in operands])
    for run in (
        lambda: expression(*operands, out=out),
        lambda: einsum_(out, CHAIN, *operands, workspace=workspace),
    ):
        assert peak_bytes(run) > out.nbytes
        out[...] = np.nan
        assert peak_bytes(run) < 2048
        assert_allclose(out, np.linalg.multi_dot(operands), atol=1e-10)


def test_a_short_last_slice_allocates_nothing_after_the_first_run():
    operands, out = random_operands(CHAIN, 101), np.empty((101, 101))
    expression = einsum_expression(CHAIN, *[x.shape for x in operands], memory_limit=60 * 101)
    assert "by 51" in expression.explain()
    expression(*operands, out=out)
    out[...] = np.nan
    assert peak_bytes(lambda: expression(*operands, out=out)) < out.nbytes / 8
    assert_allclose(out, np.linalg.multi_dot(operands), atol=1e-9)


def test_results_never_live_in_a_workspace():
    workspace, kept = Workspace(), []
    assert workspace.nbytes == 0
    for size, dtype in [(4, "f8"), (9, "c16"), (4, "f8"), (5, "f4")]:
        operands = random_operands(CHAIN, size, dtype)
        kept.append((einsum(CHAIN, *operands, workspace=workspace), np.linalg.multi_dot(operands)))
    assert 9 * 9 * 16 <= workspace.nbytes < 3 * 9 * 9 * 16
    workspace.clear()
    assert workspace.nbytes == 0
    einsum(CHAIN, *random_operands(CHAIN), workspace=workspace)
    for result, expected in kept:
        assert_allclose(result, expected, atol=1e-5)


def test_many_threads_share_an_expression_and_a_workspace():
    operands, workspace = random_operands(CHAIN, 80), Workspace()
    expression = einsum_expression(CHAIN, *[x.shape for x in operands])
    expected = np.linalg.multi_dot(operands)

    def run(factor):
        scaled = [x * factor for x in operands]
        for result in (expression(*scaled), einsum(CHAIN, *scaled, workspace=workspace)):
            assert_allclose(result / factor**4, expected, atol=1e-9)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(1, 65)))


def test_expression_checks_its_operands():
    expression = pickle.loads(pickle.dumps(einsum_expression("ij,j", (2, 2), [2])))
    assert_array_equal(expression([[1, 2], [3, 4]], [1, 1], alpha=2), [6, 14])
    with pytest.raises(ValueError, match=r"operand 1 has shape \(1,\), but the plan is for \(2,\)"):
        expression(np.eye(2), [1])
    with pytest.raises(ValueError, match="planned for 2 operands"):
        expression(np.eye(2))
    with pytest.raises(ValueError, match="no out"):
        expression(np.eye(2), [1, 1], beta=1)
    with pytest.raises(TypeError, match="shape 0 must be"):
        einsum_expression("ij", np.eye(2))
    with pytest.raises(ValueError, match="negative"):
        einsum_expression("i", (-1,))
    with pytest.raises(ValueError, match="'j' has size 2"):
        einsum_expression("ij,j", (2, 2), (3,))


def test_explain():
    text = explain("ij,jk,k->i", *random_operands("ij,jk,k", i=10, j=20, k=30))
    assert "path: [(1, 2), (0, 1)]" in text
    assert "jk,k->j" in text
    assert f"flops: {2 * 20 * 30 + 2 * 10 * 20}\n" in text
    assert "scratch bytes: " in text
    assert "BA,Aj->Bj" in explain("...A,Aj", np.eye(2), np.eye(2))
    assert "route: view" in explain("ii->i", np.eye(2))
    assert "general" in explain(np.ones(2, int), [0], [1, 2], [0])
    huge = np.broadcast_to(1.0, 10**7)
    assert "too large" in explain("i,j,k", huge, huge, huge)


def test_a_costly_automatic_path_gets_a_second_opinion():
    spec = "abc,ad,be,cf,def,dg,eh,fi->ghi"
    network = bind("test", spec, [(100,) * len(term) for term in spec[:-5].split(",")])
    assert max(lowered(network, find_path("test", network)[0]).intermediates().values()) == 100**3


def test_a_limit_that_dp_cannot_meet_is_met_by_slicing():
    x = np.arange(9.0).reshape(3, 3)
    assert_array_equal(einsum("ij,jk,kl", x, x, x, optimize="dp", memory_limit=1), x @ x @ x)


def test_an_expression_rounds_into_a_less_precise_out():
    x, out = np.full((2, 2), 0.1), np.zeros((2, 2), np.float32)
    expr = einsum_expression("ij,jk,kl", *[x.shape] * 3)
    assert_array_equal(expr(x, x, x, out=out), (x @ x @ x).astype(np.float32))
    with pytest.raises(TypeError, match="complex128 to float32"):
        expr(x, x, 1j * x, out=out)


def test_explain_takes_the_options_of_einsum():
    operands, out = random_operands("ij,jk,k", i=10, j=20, k=30), np.full(10, 7.0)
    text = explain("ij,jk,k->i", *operands, out=out, optimize=[(0, 1), (0, 1)], memory_limit=150)
    assert "path: [(0, 1), (0, 1)]\nslices: 2 (" in text
    assert f"flops: {2 * 10 * 20 * 30 + 2 * 10 * 30}\n" in text
    assert (out == 7).all()
    assert "permute" in explain("ij->ji", operands[0], out=np.empty((20, 10)))
    assert "in complex128" in explain("ij,jk,k->i", *operands, out=out + 0j)
    with pytest.raises(ValueError, match="explain: out axis 0 has size 3"):
        explain("ij,jk,k->i", *operands, out=out[:3])
    with pytest.raises(KeyError, match="explain: optimize"):
        explain("ii->i", np.eye(2), optimize="best")


def test_an_expression_explains_itself():
    operands, options = random_operands(CHAIN, 40), {"optimize": "greedy", "memory_limit": 900}
    expr = einsum_expression(CHAIN, *[x.shape for x in operands], **options)
    assert expr.explain() == expr.explain(*operands) == explain(CHAIN, *operands, **options)
    assert "in float32" in expr.explain(*[x.astype("f4") for x in operands])
    assert "route: view" not in einsum_expression("ij->ji", (2, 3)).explain()
    with pytest.raises(ValueError, match="planned for 4 operands"):
        expr.explain(operands[0])


def test_expressions_share_a_workspace():
    operands, workspace = random_operands(CHAIN, 16), Workspace()
    expr = einsum_expression(CHAIN, *[x.shape for x in operands])
    assert_allclose(expr(*operands, workspace=workspace), np.linalg.multi_dot(operands))
    assert workspace.nbytes >= operands[0].nbytes
    with pytest.raises(TypeError, match="must be a Workspace"):
        expr(*operands, workspace=[])


def test_an_optimizer_may_take_no_limit_but_must_give_a_path():
    x = np.arange(9.0).reshape(3, 3)
    found = einsum("ij,jk,kl", x, x, x, optimize=lambda a, b, c: [(0, 1), (0, 1)], memory_limit=3)
    assert_array_equal(found, x @ x @ x)
    with pytest.raises(TypeError, match="gave None, which is not a path"):
        einsum("ij,jk,kl", x, x, x, optimize=lambda a, b, c: None)


@pytest.mark.parametrize(
    "value",
    [einsum, einsum_, einsum_expression, explain, ncon, Expression, Expression.explain, Workspace],
)
def test_docstrings(value):
    check_docstring(value.__name__, value)
