"""What users stored with a release still loads, and new pickles name public paths only."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensorops as to

DATA = Path(__file__).parent / "data"
M = np.arange(4.0).reshape(2, 2)


def samples():
    interleaved = to.einsum_expression((2, 2), [0, 1], (2, 2), [1, ...], memory_limit=3)
    by_text = to.einsum_expression("ij,jk", (2, 2), (2, 2))
    return by_text, interleaved, to.Workspace(), to.OneElement(2j, (1, 0), (2, 3))


def check(by_text, interleaved, workspace, element):
    assert type(by_text) is type(interleaved) is to.Expression
    assert_array_equal([by_text(M, M), interleaved(M, M).T], [M @ M] * 2)
    assert_array_equal(to.einsum("ij,jk,kl", M, M, M, workspace=workspace), M @ M @ M)
    assert type(workspace) is to.Workspace and workspace.nbytes
    assert (element.value, element.index, element.shape) == (2j, (1, 0), (2, 3))


def test_version_1_loads():
    check(*pickle.loads((DATA / "version_1.pickle").read_bytes()))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_new_pickles_name_public_paths_only(protocol):
    stored = pickle.dumps((samples(), to.einsum, to.grad), protocol)
    words = {str(argument).split(" ")[0] for _, argument, _ in pickletools.genops(stored)}
    assert {word for word in words if word.startswith("tensorops")} == {"tensorops"}
    check(*pickle.loads(stored)[0])
