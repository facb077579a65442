import numpy as np
import pytest
from einsum_cases import random_operands
from numpy.testing import assert_allclose

from tensorops import ncon
from tensorops._notation.ncon import _read_network

CHAIN = [[-1, 1], [1, 2], [2, -2]]


@pytest.mark.parametrize(
    ("spec", "network", "options"),
    [
        ("ai,ij,jb->ab", CHAIN, {}),
        ("ai,ij,jb->ab", CHAIN, {"order": [2, 1]}),
        ("ai,ij,jb->ab", np.array(CHAIN), {"optimize": "optimal"}),
        ("ai,ij,jb->ba", CHAIN, {"output": [-2, -1]}),
        ("bij,jia->ab", [[-2, 1, 5], [5, 1, -1]], {}),
        ("iaij,j->a", [[1, -1, 1, 2], [2]], {}),
        ("b,a,i,i,->ab", [[-7], [-3], [1], [1], []], {}),
        ("ba->ab", [[-2, -1]], {}),
    ],
)
def test_against_einsum(spec, network, options):
    tensors = random_operands(spec, dtype=complex, a=2, b=4)
    conj = [i % 2 == 0 for i in range(len(tensors))]
    expected = np.einsum(spec, *[x.conj() if c else x for x, c in zip(tensors, conj, strict=True)])
    assert_allclose(ncon(tensors, network, conj, **options), expected)
    assert not np.shares_memory(ncon(tensors, network, **options), tensors[0])


def test_labels_are_contracted_in_order():
    terms = ((-1, 3), (3, 1), (1, 2), (2, -2))
    assert _read_network(terms, None, None)[1] == ((1, 2), (1, 2), (0, 1))
    assert _read_network(terms, (3, 2, 1), None)[1] == ((0, 1), (0, 1), (0, 1))


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        ([[-1, 1], [1, 1], [2, 2]], {}, "label 1 is on 3 axes"),
        ([[-1, 1], [1, 2], [3, -2]], {}, "label 2 is on 1 axes"),
        ([[-1, 1], [1, 2], [2, -1]], {}, "label -1 is on 2 axes"),
        ([[-1, 0], [0, 2], [2, -2]], {}, "label 0"),
        ([[-1, 1], [1, -2]], {}, "3 tensors, but 2"),
        ([[-1, 1], [1, 2], [2]], {}, "operand 2 has 2 axes"),
        (CHAIN, {"order": [1]}, "order must list"),
        (CHAIN, {"output": [-1, -3]}, "output must list"),
        (CHAIN, {"order": [1, 2], "optimize": "greedy"}, "only one"),
    ],
)
def test_mistakes(network, options, message):
    with pytest.raises(ValueError, match=message):
        ncon([np.eye(2)] * 3, network, **options)


def test_contracted_axes_do_not_broadcast():
    with pytest.raises(ValueError, match="label 1 has size 1 in tensor 0, but size 3 in tensor 1"):
        ncon([np.ones((2, 1)), np.ones((3, 2))], [[-1, 1], [1, -2]])


def test_out():
    A, network = np.array([[1.0, 2], [3, 4]]), [[-2, 1], [1, 2], [2, -1]]
    expected, out = (A @ A @ A).T, np.full((2, 2), np.nan, np.float32)
    assert ncon([A] * 3, network, out=out) is out
    assert (out == expected).all()
    with pytest.raises(ValueError, match="ncon: out has 1 axes"):
        ncon([A] * 3, network, out=A[0])
    with pytest.raises(TypeError, match="complex128 to float32"):
        ncon([A, A, 1j * A], network, out=out)
    assert (ncon([A] * 3, network, out=A) == expected).all()
