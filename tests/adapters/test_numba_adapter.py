"""einsum_ inside numba's compiled functions."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from doc_pages import ROOT
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal
from random_updates import small_integers

from tensorops.adapters.numba import einsum_


@numba.njit(nogil=True)
def product(C, A, B, alpha, beta):
    return einsum_(C, "αk, kj -> αj", A, B, alpha, beta=beta)


@numba.njit(parallel=True)
def products(Cs, As, B):
    for n in numba.prange(len(Cs)):
        einsum_(Cs[n], "ik,kj->ij", As[n], B, beta=1)


@pytest.mark.parametrize(("types", "alpha"), [("ddd", 2), ("DfF", 1 - 2j)])
@pytest.mark.parametrize("call", [product, product.py_func], ids=["compiled", "interpreted"])
def test_products_of_strided_arrays(call, types, alpha):
    C, A, B = (small_integers(i, (12, 12), dtype) for i, dtype in enumerate(types))
    C, A, B = C[:5, ::2], A[4::-1, :7], B.T[:7, :6]
    expected = 0.5 * C + alpha * A @ B
    assert call(C, A, B, alpha, 0.5) is C
    assert_array_equal(C, expected)


def test_one_operand_scalars_diagonals_and_overlap():
    @numba.njit
    def chain(M, trace):
        einsum_(M, "ij->ji", M, None, -1, 1)
        einsum_(trace, "ij,ij->", M, M)
        einsum_(M, "->ii", trace, beta=1)

    M, trace = small_integers(0, (4, 4)), np.array(np.nan)
    skew = M - M.T
    chain(M, trace)
    assert_array_equal(M, skew + np.sum(skew**2) * np.eye(4))


def test_prange():
    (Cs, As), B = small_integers(0, (2, 2000, 8, 8)), small_integers(1, (8, 8))
    expected = Cs + As @ B
    products(Cs, As, B)
    assert_array_equal(Cs, expected)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((4, 3), "A axis 1 has size 3, but is contracted with B axis 0"), (3, "A has 1 axes")],
)
def test_a_bad_shape_writes_nothing(shape, message):
    C = np.ones((4, 4))
    with pytest.raises(ValueError, match=message):
        product(C, np.ones(shape), np.ones((4, 4)), 1, 0)
    assert (C == 1).all()


def test_a_bad_shape_in_prange_is_never_silent(monkeypatch):
    shown = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: shown.append(report.exc_value))
    try:
        products(np.ones((64, 2, 2)), np.ones((64, 2, 3)), np.ones((2, 2)))
    except SystemError as error:  # from the calling thread's own share of the loop
        shown.append(error.__cause__)
    assert len(shown) == numba.get_num_threads()
    assert all(type(error) is ValueError and "has size 3" in str(error) for error in shown)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, text: einsum_(x, text, x), "must be a literal"),
        (lambda x, text: einsum_(x, "i", x), "must have '->'"),
        (lambda x, text: einsum_(x, "...->...", x), "no ellipsis"),
        (lambda x, text: einsum_(x, "i,i->i", x), "is for 2 operands, not 1"),
        (lambda x, text: einsum_(x, "i1->i", x), "is not a label"),
        (lambda x, text: einsum_(x, "i->i", x.view(np.int64)), "A must be an array of float32"),
        (lambda x, text: einsum_(x, "i->i", x, alpha=x), "alpha must be a number"),
        (lambda x, text: einsum_(CONSTANT, "i->i", x), "C is read-only"),
    ],
)
def test_what_cannot_compile_names_the_cause(function, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(function)(np.ones(2), "i->i")


CONSTANT = np.ones(2)  # numba makes global arrays read-only


def test_compiled_code_is_cached_across_processes(tmp_path):
    script = tmp_path / "cached.py"
    script.write_text(
        "import numba, numpy as np\n"
        "from tensorops.adapters.numba import einsum_\n"
        "@numba.njit(cache=True)\n"
        "def dot(c, x): einsum_(c, 'i,i->', x, x); return c[()]\n"
        "print(dot(np.empty(()), np.ones(3)), len(dot.stats.cache_hits))\n"
    )
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    outputs = [subprocess.check_output([sys.executable, script], env=variables) for _ in range(2)]
    assert outputs == [b"3.0 0\n", b"3.0 1\n"]


def test_the_example_in_the_docs():
    """It is fenced as `py`, since the page's `python` blocks run where there is no numba."""
    page = (ROOT / "docs/libraries.md").read_text(encoding="utf-8")
    namespace = {}
    exec(page.split("```py\n")[1].split("```")[0], namespace)
    assert namespace["add_products"].signatures
