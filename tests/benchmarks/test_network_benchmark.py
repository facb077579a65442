import pytest

pytest.importorskip("cotengra")

from benchmarks import networks


def test_every_table_is_timed_and_checked(capsys):
    networks.main(["--operands", "12", "--shapes", "9", "--elements", "640", "--rounds", "1"])
    first, sweeps, slabs = capsys.readouterr().out.strip().split("\n\n")
    assert "cotengra" in first and first.count("×") == 1
    assert sweeps.count("×") == 2 * len(networks.SMALL)
    assert slabs.count("×") == 2 * len(networks.SLABS)
