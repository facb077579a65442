import numpy as np
import pytest

from benchmarks import gradients


@pytest.mark.parametrize("name", gradients.OPERATIONS)
def test_every_timed_operation_is_pulled_back(name):
    found = np.array(gradients.operation_loop(name, taped=True)())
    assert np.isfinite(found).all()
    assert found[0].all()
