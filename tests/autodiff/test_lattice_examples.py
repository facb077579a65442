import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
ISING, IPEPS = str(EXAMPLES / "ising_ctmrg.py"), str(EXAMPLES / "ipeps.py")

pytestmark = pytest.mark.filterwarnings("error")


def test_the_ising_example_prints_onsagers_values(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [ISING])
    runpy.run_path(ISING, run_name="__main__")
    printed = [float(x) for x in re.findall(r"-?\d\.\d{12}", capsys.readouterr().out)]
    assert printed[::2] == pytest.approx(printed[1::2], abs=1e-8)
    assert printed[:4:2] == pytest.approx([0.879363820775, -1.106079203746], abs=1e-9)
    assert printed[4] == pytest.approx(0.86170, abs=5e-6)


@pytest.mark.parametrize("beta", [0.1, 0.6])
def test_the_ising_example_in_either_phase(beta):
    example = runpy.run_path(ISING)
    assert example["solve"](beta, 16) == pytest.approx(example["onsager"](beta), abs=1e-8)


@pytest.mark.parametrize(("bond", "energy"), [(1, -0.5), (2, -0.66023)])
def test_the_ipeps_example_finds_the_known_energy(bond, energy):
    assert runpy.run_path(IPEPS)["minimise"](bond, 16, 200) == pytest.approx(energy, abs=5e-6)
