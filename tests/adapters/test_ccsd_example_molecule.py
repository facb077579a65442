import runpy
from pathlib import Path

import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "ccsd.py"))


def test_water():
    water = EXAMPLE["molecule"](EXAMPLE["WATER"], "cc-pvdz")
    assert EXAMPLE["correlation_energy"](water) == pytest.approx(-0.21334323, abs=1e-7)
