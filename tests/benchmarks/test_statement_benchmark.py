import numpy as np
import pytest

from benchmarks.statements import __main__ as statements


@pytest.mark.parametrize("case", list(statements.small_cases()), ids=lambda case: case[0])
def test_a_statement_is_timed_beside_the_same_terms(case):
    _, statement, calls = case
    C = statement()
    expected = C.copy()
    C[...] = np.nan
    calls()
    np.testing.assert_allclose(C, expected)


def test_numpys_iterations_agree_with_the_example(monkeypatch):
    monkeypatch.setattr(statements, "BUDGET", 0)
    rows = list(statements.ccsd_rows(5, 4))  # it compares the amplitudes
    assert len(rows) == 3 and rows[0]["over ours"] == "1.00×"
