import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "variational_mps.py"


@pytest.mark.parametrize(
    ("sites", "bond", "exact", "tolerance"),
    [(2, 2, -0.75, 1e-10), (4, 4, -(3 + 2 * 3**0.5) / 4, 1e-10), (10, 12, -4.258035207283, 2e-3)],
)
def test_the_energy_approaches_the_exact_one_from_above(sites, bond, exact, tolerance):
    energy = runpy.run_path(str(EXAMPLE))["minimise"](sites, bond, 150)
    assert -1e-12 < energy - exact < tolerance
