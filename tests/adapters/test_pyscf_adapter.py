import h5py
import numpy as np
import pytest
from adapter_cases import assert_close, random_arrays, run_python
from pyscf import cc, gto, lib, mcscf, scf
from pyscf.cc import rccsdt
from pyscf.lib import einsum, numpy_helper

from tensorops.adapters.pyscf import enable


def caspt2():
    return pytest.importorskip("pyscf.mrpt.caspt2", reason="PySCF 2.13 has no CASPT2")


def water(basis):
    atoms = "O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587"
    return scf.RHF(gto.M(atom=atoms, basis=basis, verbose=0)).run(conv_tol=1e-12)


@pytest.fixture
def handle():
    with enable() as handle:
        yield handle


def test_ccsd_energy_of_water(handle):
    solver = cc.CCSD(water("cc-pvdz")).run(conv_tol=1e-10)
    assert solver.e_corr == pytest.approx(-0.21334323, abs=2e-8)
    assert handle.calls > 100


@pytest.mark.parametrize(
    "energy",
    [
        lambda mf: rccsdt.RCCSDT(mf).run().e_corr,
        lambda mf: cc.uccsdt.UCCSDT(mf.to_uhf()).run().e_corr,
        lambda mf: cc.GCCSD(mf.to_ghf()).run().e_corr,
        lambda mf: caspt2().ICCASPT2(mcscf.CASCI(mf, 2, 2).run()).run().e_corr,
    ],
    ids=["RCCSDT", "UCCSDT", "GCCSD", "CASPT2"],
)
def test_other_methods_give_their_own_energies(energy):
    mean_field = water("sto-3g")
    with enable() as handle:
        ours = energy(mean_field)
    assert handle.calls > 100
    assert ours == pytest.approx(energy(mean_field), abs=1e-9)


@pytest.mark.parametrize(
    "contract",
    [
        lambda *args, **kwargs: numpy_helper.contract(*args, **kwargs),
        lambda *args, **kwargs: lib.contract(*args, **kwargs),
        lambda *args, **kwargs: rccsdt._einsum("numpy", *args, **kwargs),
        einsum,  # imported before `enable()`
    ],
)
def test_accumulating_into_a_strided_output(handle, contract):
    a, b, buffer = random_arrays([(30, 40), (40, 20), (20, 60)], float)
    expected = buffer.copy()
    expected[:, ::2] = 0.5 * expected[:, ::2] - 2 * (a @ b).T
    out = buffer[:, ::2]
    assert contract("ij, jk -> ki", a, b, alpha=-2.0, beta=0.5, out=out) is out
    assert_close(buffer, expected)
    assert_close(contract("ij,jk->ik", a, b, alpha=1j, beta=3), 1j * a @ b)
    narrow = np.full((30, 20), np.nan, np.float32)
    assert_close(contract("ij,jk->ik", a, b, out=narrow), (a @ b).astype(np.float32), 1e-6)
    assert handle.calls == 3


def test_many_operands_and_ellipses(handle):
    a, b, c = random_arrays([(2, 3, 4), (4, 5), (5, 6)], float, complex)
    out = np.empty((2, 3, 6), complex)
    einsum("...j,jk,kl->...l", a, b, c, out=out, optimize=True)
    assert_close(out, a @ b @ c)
    assert einsum("ijk,kl->lji", a.T.copy().T, b.T.copy().T).flags.c_contiguous


def test_operands_on_disk_and_with_tags(handle, tmp_path):
    a, b = random_arrays([(3, 4), (4, 5)], float)
    with h5py.File(tmp_path / "integrals.h5", "w") as file:
        file["a"] = a
        assert_close(einsum("ij,jk->ik", file["a"], lib.tag_array(b, tag=1)), a @ b)


def test_transposes_are_views_only_where_they_were(handle):
    a = np.zeros((2, 2))
    assert np.shares_memory(einsum("ii->i", a), a)


def test_caspt2_gets_a_new_array_as_from_its_own_einsum():
    a = np.zeros((2, 2))
    with enable():
        assert not np.shares_memory(caspt2()._einsum("numpy", "ij->ji", a), a)


def test_a_module_imported_while_enabled_is_restored():
    pytest.importorskip("pyscf.cc.rccsdt_q", reason="PySCF 2.13 has no such module")
    run_python("""
        import sys
        from tensorops.adapters.pyscf import enable

        with enable():
            assert "pyscf.cc.rccsdt_q" not in sys.modules
            from pyscf.cc import rccsdt, rccsdt_q
            ours = rccsdt_q._einsum
        assert rccsdt_q._einsum is rccsdt._einsum is not ours
    """)


def test_without_pytblis(monkeypatch):
    monkeypatch.setattr(numpy_helper, "EINSUM_BACKEND", None)
    monkeypatch.delattr(numpy_helper, "pytblis", raising=False)
    with enable() as handle:
        assert einsum("i,i->", [1.0, 2], [3.0, 4]) == 11
    assert handle.calls == 1
    assert numpy_helper.EINSUM_BACKEND is None
    assert not hasattr(numpy_helper, "pytblis")


def test_the_callers_own_product_is_used(handle):
    a, seen = np.arange(4.0).reshape(2, 2), []

    def product(subscripts, *operands):
        seen.append(subscripts)
        return np.einsum(subscripts, *operands)

    assert_close(einsum("ij,jk->ik", a, a, _contract=product), a @ a)
    assert_close(einsum("ij,jk,kl->il", a, a, a, _contract=product), a @ a @ a)
    assert_close(einsum("ij->ji", a, _contract=product), a.T)
    assert len(seen) == 3


def test_keywords_that_change_nothing_are_taken(handle):
    a = np.arange(3.0)
    assert einsum("i,i->", a, a, DEBUG=False, alpha=2) == 10
    assert handle.calls == 1
