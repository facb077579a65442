import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ccsd.py"))


@pytest.mark.parametrize(("sites", "U"), [(2, 4.0), (5, 2.0), (6, 1.0)])
def test_two_electrons_are_exact(sites, U):
    hopping, one = -np.eye(sites, k=1) - np.eye(sites, k=-1), np.eye(sites)
    hamiltonian = np.kron(hopping, one) + np.kron(one, hopping) + U * np.diag(one.ravel())
    orbital = np.linalg.eigh(hopping)[1][:, 0]
    reference = np.kron(orbital, orbital)
    exact = np.linalg.eigvalsh(hamiltonian)[0] - reference @ hamiltonian @ reference
    energy = EXAMPLE["correlation_energy"](EXAMPLE["hubbard"](sites, 2, U))
    assert energy == pytest.approx(exact, abs=1e-8)


def test_a_failure_to_converge_is_not_an_energy():
    with pytest.raises(SystemExit, match="do not converge"):
        EXAMPLE["correlation_energy"](EXAMPLE["hubbard"](6, 6, 50.0))
