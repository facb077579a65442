import importlib

import pytest
from doc_pages import check_docstring

PUBLIC = {
    "jax": {"einsum", "tensordot"},
    "torch": {"einsum", "tensordot", "tensoradd_", "tensortrace_", "tensorcontract_"},
    "dask": {"einsum", "tensordot", "einsum_vjp"},
    "numba": {"einsum_"},
    "pyscf": {"enable"},
    "quimb": {"enable"},
    "tensorly": {"enable"},
}


@pytest.mark.parametrize("library", PUBLIC)
def test_an_adapter_shows_only_its_documented_names(library):
    module = importlib.import_module(f"tensorops.adapters.{library}")
    assert {name for name in dir(module) if not name.startswith("_")} == PUBLIC[library]
    assert set(module.__all__) == PUBLIC[library]


@pytest.mark.parametrize(("library", "name"), [(x, y) for x in PUBLIC for y in sorted(PUBLIC[x])])
def test_docstrings(library, name):
    check_docstring(name, getattr(importlib.import_module(f"tensorops.adapters.{library}"), name))
