"""cotengra's optimizers, names and trees as `optimize`."""

import pickle

import numpy as np
import opt_einsum
import pytest
from numpy.testing import assert_allclose

import tensorops as to

cotengra = pytest.importorskip("cotengra")
pytestmark = pytest.mark.filterwarnings("ignore:Couldn't (find|import)")  # its optional searches

INPUTS, OUTPUT, SHAPES, SIZES = cotengra.utils.lattice_equation([4, 4], d_min=3, d_max=3)
SPEC = cotengra.utils.inputs_output_to_eq(INPUTS, OUTPUT)
OPERANDS = [np.random.default_rng(i).random(shape) for i, shape in enumerate(SHAPES)]
VALUE = opt_einsum.contract(SPEC, *OPERANDS)
QUICK = {"max_repeats": 2, "methods": ["greedy"], "optlib": "random", "parallel": False}


def new_tree():
    return cotengra.GreedyOptimizer().search(INPUTS, OUTPUT, SIZES)


def slices_in(text):
    counts = [line.split()[1] for line in text.splitlines() if line.startswith("slices")]
    return int(counts[0]) if counts else 1


@pytest.mark.parametrize("limit", [None, 50])
@pytest.mark.parametrize(
    "make",
    [
        cotengra.GreedyOptimizer,
        cotengra.OptimalOptimizer,
        lambda: cotengra.RandomGreedyOptimizer(max_repeats=2, parallel=False),
        lambda: cotengra.AutoOptimizer(optimal_cutoff=10**4),
        lambda: cotengra.HyperOptimizer(**QUICK),
        lambda: cotengra.ReusableHyperOptimizer(**QUICK),
        lambda: "edgesort",
        new_tree,
    ],
)
def test_optimizers_give_the_value(make, limit):
    assert_allclose(to.einsum(SPEC, *OPERANDS, optimize=make(), memory_limit=limit), VALUE)


def test_hyper_gets_the_characters_that_cotengrust_needs(monkeypatch):
    def search(self, inputs, output, size_dict):
        assert {type(x) for x in (*inputs, output)} == {tuple}
        assert all(type(x) is str and len(x) == 1 for x in size_dict)
        asked.append(inputs)
        return cotengra.GreedyOptimizer()(inputs, output, size_dict)  # cotengrust's, if installed

    asked = []
    monkeypatch.setattr(cotengra.HyperOptimizer, "__call__", search)
    assert_allclose(to.einsum(SPEC, *OPERANDS, optimize="hyper", memory_limit=50), VALUE)
    assert len(asked) == 1


def test_a_tree_gives_its_path_and_its_slices_even_after_a_change():
    tree, workspace = new_tree(), to.Workspace()
    assert f"path: {list(tree.get_path())}" in to.explain(SPEC, *OPERANDS, optimize=tree)
    assert_allclose(to.einsum(SPEC, *OPERANDS, optimize=tree, workspace=workspace), VALUE)
    whole = workspace.nbytes
    tree.slice_(target_size=9)
    workspace.clear()
    assert_allclose(to.einsum(SPEC, *OPERANDS, optimize=tree, workspace=workspace), VALUE)
    assert workspace.nbytes < whole
    expr = pickle.loads(pickle.dumps(to.einsum_expression(SPEC, *SHAPES, optimize=tree)))
    assert slices_in(expr.explain()) == tree.nslices > 1
    assert_allclose(expr(*OPERANDS), VALUE)
    assert b"tensorops." not in pickle.dumps(expr)


@pytest.mark.parametrize("kind", [cotengra.HyperOptimizer, cotengra.ReusableHyperOptimizer])
def test_a_search_keeps_its_slices(kind):
    optimizer = kind(**QUICK, slicing_opts={"target_size": 27})
    text = to.explain(SPEC, *OPERANDS, optimize=optimizer)
    assert slices_in(text) > 1 and "largest intermediate: 216 bytes" in text
    assert_allclose(to.einsum(SPEC, *OPERANDS, optimize=optimizer), VALUE)


def test_slices_under_grad_and_where_they_cannot_be_kept():
    tree = new_tree().slice(target_slices=3)
    gradient = to.grad(lambda x: to.einsum(SPEC, x, *OPERANDS[1:], optimize=tree))(OPERANDS[0])
    assert_allclose(np.vdot(gradient, OPERANDS[0]), VALUE)
    adapter = pytest.importorskip("tensorops.adapters.dask")
    with pytest.warns(RuntimeWarning, match="sliced labels, but runs whole"):
        assert_allclose(adapter.einsum(SPEC, *OPERANDS, optimize=tree).compute(), VALUE)


def test_a_tree_for_something_else_is_refused():
    tree = new_tree()
    with pytest.raises(ValueError, match="is for 16 operands, but there are 3"):
        to.einsum("i,i,i", *np.eye(3), optimize=tree)
    with pytest.raises(ValueError, match="keeps only index 1"):
        to.einsum(SPEC, *OPERANDS, optimize=tree.remove_ind(INPUTS[0][0], project=1))
    with pytest.raises(ValueError, match="has 0 axes, but"):
        to.einsum("," * 15, *np.ones(16), optimize=tree.slice(target_slices=3))
