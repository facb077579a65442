"""What `enable()` does alike in PySCF, quimb and TensorLy."""

from types import SimpleNamespace

import numpy as np
import pyscf
import pytest
import quimb
import quimb.tensor as qtn
import tensorly
from pyscf.cc import rccsdt, uccsdt
from pyscf.lib import numpy_helper
from tensorly import tenalg

from tensorops.adapters import pyscf as pyscf_adapter
from tensorops.adapters import quimb as quimb_adapter
from tensorops.adapters import tensorly as tensorly_adapter

M = np.array([[1.0, 2], [3, 4]])

LIBRARIES = {
    "pyscf": SimpleNamespace(
        module=pyscf,
        enable=pyscf_adapter.enable,
        square=lambda: pyscf.lib.einsum("ij,jk->ik", M, M),
        state=lambda: [dict(vars(m)) for m in (numpy_helper, pyscf.lib, rccsdt, uccsdt)],
        hook=(rccsdt, "_einsum"),
    ),
    "quimb": SimpleNamespace(
        module=quimb,
        enable=quimb_adapter.enable,
        square=lambda: qtn.tensor_contract(qtn.Tensor(M, "ij"), qtn.Tensor(M, "jk")).data,
        state=lambda: [qtn.get_contract_backend(), qtn.get_tensor_linop_backend()],
        hook=(qtn, "tensor_linop_backend"),
    ),
    "tensorly": SimpleNamespace(
        module=tensorly,
        enable=tensorly_adapter.enable,
        square=lambda: tenalg.mode_dot(M, M, 0),
        state=tenalg.current_backend,
        hook=(tenalg.core_tenalg, "multi_mode_dot"),
    ),
}


@pytest.fixture(params=LIBRARIES.values(), ids=LIBRARIES)
def library(request):
    """Every test must leave the library as it found it."""
    before = request.param.state()
    yield request.param
    assert request.param.state() == before


def test_calls_are_counted_until_disabled(library):
    before = library.state()
    handle = library.enable()
    assert library.state() != before
    assert handle.calls == 0
    np.testing.assert_array_equal(library.square(), M @ M)
    assert handle.calls == 1
    handle.disable()
    handle.disable()
    np.testing.assert_array_equal(library.square(), M @ M)
    assert handle.calls == 1


def test_an_exception_disables_too(library):
    with pytest.raises(KeyError), library.enable() as handle:
        raise KeyError
    library.square()
    assert handle.calls == 0


def test_handles_may_be_disabled_in_any_order(library):
    with library.enable() as first, library.enable() as second:
        library.square()
        first.disable()
        library.square()
    assert (first.calls, second.calls) == (1, 2)


@pytest.mark.parametrize("version", ["0.1.0", "99.0", "unknown"])
def test_an_unknown_version_is_refused(library, version, monkeypatch):
    monkeypatch.setattr(library.module, "__version__", version)
    with pytest.raises(RuntimeError, match=f"not recognise {library.module.__name__} {version}"):
        library.enable()


@pytest.mark.parametrize(
    ("other", "message"), [(None, "no function"), (lambda x: x, r"takes \(x\)")]
)
def test_a_changed_hook_is_refused(library, other, message):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*library.hook, other)
        with pytest.raises(RuntimeError, match=message):
            library.enable()
