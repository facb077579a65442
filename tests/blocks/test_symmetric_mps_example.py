import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "symmetric_mps.py")


@pytest.mark.parametrize("sites", [4, 5])
def test_it_reaches_the_ground_state(sites, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--sites", str(sites), "--steps", "150"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    bond = np.eye(4)[[0, 2, 1, 3]] / 2 - np.eye(4) / 4
    H = sum(
        np.kron(np.kron(np.eye(2**i), bond), np.eye(2 ** (sites - 2 - i))) for i in range(sites - 1)
    )
    found = float(capsys.readouterr().out.split()[-1])
    assert found == pytest.approx(np.linalg.eigvalsh(H)[0], abs=1e-7)
