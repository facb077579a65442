"""`backend="tensorops"` in opt_einsum, autoray and cotengra."""

import itertools
import sys

import autoray
import cotengra
import numpy as np
import opt_einsum
import pytest
from adapter_cases import ALL_CASES, assert_close, random_arrays, run_python

import tensorops

NETWORK = "ab,bcd,de,eca,cf->fc"
SHAPES = [(3, 4), (4, 2, 5), (5, 3), (3, 2, 3), (2, 6)]
# cotengra sends a summed label to `tensordot` even if it is broadcast, which no backend accepts.
CASES = [case for case in ALL_CASES if case[1] != [(2, 1), (3, 4)]]
CASES += [(NETWORK, SHAPES), ("i,j", [(2,), (3,)])]


def test_importing_tensorops_imports_none_of_the_libraries():
    run_python("""
        import sys, tensorops, tensorops.adapters
        assert not hasattr(tensorops, "max")
        libraries = {"jax", "torch", "dask", "autoray", "cotengra", "pyscf", "quimb", "tensorly"}
        assert not libraries & set(sys.modules), libraries & set(sys.modules)
    """)


@pytest.mark.parametrize("imports", ["tensorops, cotengra", "cotengra, tensorops", "cotengra"])
def test_the_name_is_all_it_takes(imports):
    run_python(f"""
        import {imports}
        import numpy as np
        x = np.full((2, 2), 10.0)
        options = dict(backend="tensorops", strip_exponent=True)
        mantissa, exponent = cotengra.einsum("ab,bc,ca->", x, x, x, **options)
        assert np.isclose(mantissa * 10**exponent, 8000)
    """)


def test_the_libraries_find_our_functions():
    for name in ("einsum", "tensordot", "transpose"):
        assert opt_einsum.backends.get_func(name, "tensorops") is getattr(tensorops, name)
        assert autoray.get_lib_fn("tensorops", name) is getattr(tensorops, name)


@pytest.mark.parametrize("contract", [opt_einsum.contract, cotengra.einsum])
@pytest.mark.parametrize(("subscripts", "shapes"), CASES)
def test_contract(contract, subscripts, shapes):
    operands = random_arrays(shapes, float, complex)
    result = contract(subscripts, *operands, backend="tensorops")
    assert_close(result, np.einsum(subscripts, *operands))


def test_opt_einsum_keywords():
    a, b = random_arrays([(3, 4), (3, 4)], float)
    out = np.empty((4, 3), np.float32, order="F")
    options = {"dtype": np.float32, "order": "F", "casting": "same_kind", "backend": "tensorops"}
    assert opt_einsum.contract("ij,ij->ji", a, b, out=out, **options) is out
    assert_close(out, (a * b).T.astype(np.float32), 1e-6)


@pytest.mark.parametrize("library", [opt_einsum.contract_expression, cotengra.einsum_expression])
def test_expressions_with_constants(library):
    operands = random_arrays(SHAPES, float)
    expression = library(NETWORK, *operands[:3], *SHAPES[3:], constants=[0, 1, 2])
    assert_close(expression(*operands[3:], backend="tensorops"), np.einsum(NETWORK, *operands))


def test_cotengra_slices_inner_and_output_labels():
    operands = random_arrays(SHAPES, complex)
    tree = cotengra.einsum_tree(NETWORK, *SHAPES).remove_ind("f").remove_ind("b")
    expected = np.einsum(NETWORK, *operands)
    assert_close(tree.contract(operands, backend="tensorops"), expected)
    mantissa, exponent = tree.contract(operands, backend="tensorops", strip_exponent=True)
    assert_close(mantissa * 10**exponent, expected)


def test_more_labels_than_letters():
    labels = [opt_einsum.get_symbol(i) for i in range(71)]
    subscripts = ",".join(map("".join, itertools.pairwise(labels)))
    for contract in (opt_einsum.contract, cotengra.einsum):
        result = contract(subscripts, *[np.eye(2)] * 70, optimize="greedy", backend="tensorops")
        assert_close(result, np.eye(2))


def test_autoray_borrows_the_rest_from_numpy():
    (x,) = random_arrays([(5, 3)], float)
    with autoray.backend_like("tensorops"):
        u, s, vh = autoray.do("linalg.svd", x)  # thin, as autoray makes NumPy's
        assert_close(autoray.do("einsum", "ij,j,jk", u, s, vh), x)
        assert_close(autoray.do("stack", [s, s]), np.stack([s, s]))
        assert_close(autoray.do("scipy.linalg.expm", autoray.do("zeros", (2, 2))), np.eye(2))
        with pytest.raises(ImportError, match="no_such_function"):
            autoray.do("no_such_function", x)


def test_numpys_names_do_not_become_ours():
    assert "autoray" in sys.modules
    with pytest.raises(AttributeError, match="module 'tensorops' has no attribute 'stack'"):
        _ = tensorops.stack
