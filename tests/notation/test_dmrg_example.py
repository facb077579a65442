import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "dmrg.py"


@pytest.mark.parametrize(("sites", "exact"), [(2, -0.75), (12, -5.142090632841)])
def test_dmrg_reaches_the_exact_energy(sites, exact, capsys):
    energy = runpy.run_path(str(EXAMPLE))["ground_energy"](sites, 64)
    assert energy == pytest.approx(exact, abs=1e-10)
    assert "sweep  1" in capsys.readouterr().out
