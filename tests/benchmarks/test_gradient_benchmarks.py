import numpy as np
import pytest

from benchmarks.gradients import accumulation, circuit, growth, operations


@pytest.mark.parametrize("name", operations.OPERATIONS)
def test_every_timed_operation_is_pulled_back(name):
    found = np.array(operations.operation_loop(name, taped=True)())
    assert np.isfinite(found).all()
    assert found[0].all()


@pytest.mark.parametrize("name", growth.LOOPS)
def test_a_loop_that_is_timed_for_growth_stays_in_range(name):
    assert np.isfinite(growth.run(name, 2000, taped=True)).all()
    assert growth.growth_row(name, 3)["growth"].endswith("×")


def test_the_circuit_depends_on_its_angles():
    assert np.count_nonzero(circuit.program("tensorops", circuit.UNITARY, 2, 6)().round(9)) >= 4


def test_a_program_is_measured_in_its_own_process():
    found = accumulation.row("loop", accumulation.program, accumulation.IN_PLACE, (4, 1), (1024, 2))
    assert 8 <= float(found["memory"].removesuffix(" MiB")) < 40
