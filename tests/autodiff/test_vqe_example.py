import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

VQE = str(Path(__file__).parents[2] / "examples" / "vqe.py")


@pytest.mark.parametrize("field", [0.5, 1.0])
def test_the_circuit_reaches_the_ground_state(field, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [VQE, "--qubits", "6", "--field", str(field)])
    runpy.run_path(VQE, run_name="__main__")
    printed = capsys.readouterr().out
    found, exact = map(float, re.search(r"circuit (\S+) +exact (\S+)", printed).groups())
    momenta = np.pi * np.arange(1, 12, 2) / 6
    free_fermions = -np.sqrt(1 + field**2 - 2 * field * np.cos(momenta)).sum()
    assert [found, exact] == pytest.approx([free_fermions] * 2, abs=1e-7)
    assert "step    5" in printed
