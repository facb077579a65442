"""Expressions and helpers that the adapters' tests share."""

import subprocess
import sys
import textwrap

import numpy as np
from hypothesis import strategies as st

# A hyperedge, batch labels, a label in one operand only, and diagonals.
GRADIENT_CASES = ["i,ij,j->ij", "ijk,ij,jk->ij", "ij,jk->ij", "bdik,acaj,ikab,ajac,ikbd->"]

SHAPED_CASES = [
    ("ij,jk", [(2, 3), (3, 4)]),
    ("ij->ji", [(2, 3)]),
    ("ii->", [(3, 3)]),
    ("iji->ij", [(3, 2, 3)]),
    (",i->i", [(), (3,)]),
    ("->", [()]),
    ("bi,bi->b", [(2, 3), (1, 3)]),
    ("ij,jk->ik", [(2, 1), (3, 4)]),
    ("...ij,...jk->...ik", [(2, 1, 2, 3), (3, 3, 2)]),
    ("ij,jk,kl,li->", [(2, 3), (3, 4), (4, 2), (2, 2)]),
    ("ij,jk->ik", [(2, 0), (0, 3)]),
    ("ij,jk->ik", [(0, 2), (2, 3)]),
]

# What the three hosts take, and NumPy does not: an ellipsis that is summed.
SUMMED_ELLIPSES = [
    ("...i->i", [(2, 3)]),
    ("i...->", [(2, 3, 2)]),
    ("...ij,...jk->ik", [(2, 1, 2, 3), (3, 3, 2)]),
    ("i...,j,...->ji", [(2, 3), (2,), (2, 3)]),
]


def random_array(shape, dtype, seed=0):
    real, imag = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real, dtype)


def random_arrays(shapes, *dtypes):
    """The dtypes are taken in turn."""
    return [random_array(shape, dtypes[i % len(dtypes)], i) for i, shape in enumerate(shapes)]


def shapes_of(subscripts):
    terms = subscripts.split("->")[0].split(",")
    return [tuple(2 + (label in "ik") for label in term) for term in terms]


ALL_CASES = [(subscripts, shapes_of(subscripts)) for subscripts in GRADIENT_CASES] + SHAPED_CASES


@st.composite
def expressions(draw):
    """Subscripts and operands, with diagonals, broadcasting, and real beside complex."""
    sizes = {label: draw(st.integers(1, 4)) for label in "abcde"}
    terms = draw(st.lists(st.text("abcde", max_size=4), min_size=1, max_size=4))
    used = draw(st.permutations(sorted(set("".join(terms)))))
    output = "".join(used[: draw(st.integers(0, len(used)))])
    operands = []
    for seed, term in enumerate(terms):
        broadcast = draw(st.sampled_from("abcdevwxyz"))
        shape = [1 if label == broadcast else sizes[label] for label in term]
        operands.append(random_array(shape, draw(st.sampled_from([float, complex])), seed))
    return f"{','.join(terms)}->{output}", operands


def reference_gradients(subscripts, operands, dy):
    """∂L/∂Re x + i·∂L/∂Im x for L = Re⟨dy, y⟩, from NumPy alone: y is linear in each operand."""
    gradients = []
    for i, operand in enumerate(operands):
        gradient = np.zeros(operand.shape, complex)
        for index in np.ndindex(operand.shape):
            unit = np.zeros(operand.shape)
            unit[index] = 1
            y = np.einsum(subscripts, *operands[:i], unit, *operands[i + 1 :])
            gradient[index] = np.vdot(y, dy)
        gradients.append(gradient if np.iscomplexobj(operand) else gradient.real)
    return gradients


def assert_close(actual, expected, tolerance=1e-11):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, strict=True)


def run_python(code):
    """Run code in a fresh interpreter, for what depends on the state of a process."""
    command = [sys.executable, "-P", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
