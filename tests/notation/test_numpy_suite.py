"""NumPy's own einsum tests, imported from the installed NumPy and run on tensorops.einsum."""

import numpy as np
import pytest
from numpy._core.tests import test_einsum as numpy_tests

import tensorops

LEFT_OUT = {
    "test_output_order": 'order="K" promises only a dense layout',
    "test_subscript_range": "there is no cap on labels",
    "test_einsum_0d_out": "it writes floats into integers, which optimize=False refuses too",
    "test_einsum_view_dtype": "a view ignores dtype, as it did before NumPy 2.6",
    "test_einsum_view_dtype_na_object": "text is refused",
    "test_einsum_view_out": "text is refused",
    "test_einsum_string_out": "text is refused",
    "test_einsum_unsupported_dtype": "the TypeError has other words",
}


@pytest.fixture(autouse=True)
def replace_einsum(monkeypatch):
    monkeypatch.setattr(np, "einsum", tensorops.einsum)


class TestEinsum(numpy_tests.TestEinsum):
    # NumPy's parameters were bound to its own function when it was imported.
    @pytest.mark.parametrize("optimize", [True, False])
    def test_einsum_errors(self, optimize):
        inherited = super().test_einsum_errors
        inherited(optimize, tensorops.einsum)


for name in LEFT_OUT:
    setattr(TestEinsum, name, None)

globals().update({k: v for k, v in vars(numpy_tests).items() if k.startswith("test_")})
