"""The primitives read CPU tensors as arrays, and refuse those that NumPy would misread."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import tensorops as to

M = np.array([[1.0, 2.0], [3.0, 4.0]])


def test_tensors_as_inputs_and_factors():
    assert_array_equal(to.tensorcopy(torch.tensor(M).T, (0, 1), False, torch.tensor(2)), 2 * M.T)


def test_a_tensor_that_shares_memory_with_c():
    C = M.copy()
    assert_array_equal(to.tensoradd_(C, torch.from_numpy(C), (1, 0)), M + M.T)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    ("error", "message", "spoil"),
    [
        (TypeError, "A is sparse", torch.Tensor.to_sparse),
        (TypeError, "A is sparse", torch.Tensor.to_sparse_csr),
        (TypeError, "A cannot be read as an array", torch.Tensor.bfloat16),
        (RuntimeError, "detach", torch.Tensor.requires_grad_),
        (RuntimeError, "resolve_conj", lambda X: (1j * X).conj()),
    ],
)
def test_tensors_that_are_not_plain_memory(error, message, spoil):
    C = M.astype(complex)
    with pytest.raises(error, match=message):
        to.tensorcopy_(C, spoil(torch.tensor(M)), (1, 0))
    assert_array_equal(C, M)
