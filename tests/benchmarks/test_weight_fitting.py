import json
import runpy
from dataclasses import asdict
from itertools import islice

import pytest
from random_updates import engine_settings

from benchmarks import fit_weights, time_strategies
from benchmarks.harness import ours
from benchmarks.harness.case import Case
from tensorops._ext import core, fitted

STRATEGIES = ("matrix", "matrix+pack_b", "scalar", "blas+pack_abc")


@pytest.fixture(autouse=True)
def usual_planner():
    with engine_settings():
        yield
    core.set_weights(fitted.WEIGHTS)


def rows_timed_by(weights):
    """Timings from a machine that the model describes exactly, with these weights."""
    core.set_weights(weights)
    for extent in range(8, 28, 2):
        case = Case("", "abc,dbe->adce", dict.fromkeys("abcde", extent), interface="einsum")
        row = {"case": asdict(case), "seconds": {}}
        problem = fit_weights.read_timings(row)
        yield row | {"seconds": {name: fit_weights.estimate(problem, name) for name in STRATEGIES}}


def test_a_weight_moves_towards_the_timings_and_the_rest_stay(tmp_path):
    usual = fitted.WEIGHTS["block_store"]
    rows = rows_timed_by(fitted.WEIGHTS | {"block_store": 3 * usual})
    (tmp_path / "timings").write_text("\n".join(map(json.dumps, rows)))
    output = tmp_path / "fitted.py"
    fit_weights.main([str(tmp_path / "timings"), "-o", str(output), "--only", "block_store"])
    weights = runpy.run_path(str(output))["WEIGHTS"]
    assert 1.2 * usual < weights["block_store"] <= 3 * usual
    assert weights | {"block_store": usual} == fitted.WEIGHTS


def test_unfilled_arrays_get_the_plan_of_real_ones():
    small = (case for case in time_strategies.random_problems(0) if case.elements < 10**5)
    for case in islice(small, 30):
        problem = fit_weights.read_timings({"case": asdict(case), "seconds": {}})
        real = ours.plan(case, case.operands(), case.initial_output())
        assert ours.plan(*problem.arguments) == real


def test_timings_are_appended(tmp_path, monkeypatch):
    monkeypatch.setattr(time_strategies, "MOST_PRODUCTS", 1e7)
    for seed in "01":
        time_strategies.main([str(tmp_path / "timings"), "--seed", seed, "--count", "1"])
    rows = map(json.loads, (tmp_path / "timings").read_text().splitlines())
    first, second = map(fit_weights.read_timings, rows)
    assert first.arguments[0] != second.arguments[0]
    assert min(first.seconds.values()) > 0
