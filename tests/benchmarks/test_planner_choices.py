"""The planner's choices, judged on recorded timings, and the tools that record and fit."""

import runpy
from itertools import islice
from statistics import geometric_mean

import pytest
from random_updates import engine_settings

from benchmarks import fit_weights, time_strategies, timings
from benchmarks.harness import ours
from benchmarks.harness.case import Case
from tensorops._ext import core, fitted

RECORDINGS = {path.stem: timings.read(path) for path in timings.RECORDED}
# Of the choice's time over the best one's: the geometric mean, and the share above 1.25.
LIMITS = {"icelake": (1.046, 0.055), "zen3": (1.025, 0.021)}


@pytest.fixture(autouse=True)
def usual_planner():
    with engine_settings(threads=1):
        yield


def chooses_well(name, weights=None):
    regrets = fit_weights.regrets(RECORDINGS[name], weights)
    mean, share = LIMITS[name]
    return geometric_mean(regrets) < mean and sum(r > 1.25 for r in regrets) < share * len(regrets)


@pytest.mark.parametrize("name", RECORDINGS)
def test_choices_are_near_the_best_on_recorded_machines(name):
    assert chooses_well(name)
    assert not chooses_well(name, dict.fromkeys(fit_weights.FIRST_GUESS, 1))


def test_choices_for_a_described_machine_do_not_depend_on_this_one():
    recording = RECORDINGS["icelake"]
    usual = fit_weights.regrets(recording)
    with engine_settings("scalar", "baseline", cache=1024, threads=3):
        assert fit_weights.regrets(recording) == usual


def test_every_strategy_is_chosen_somewhere():
    chosen = set()
    for recording in RECORDINGS.values():
        planner = core.Planner(**recording.machine)
        chosen |= {planner.choose(each.problem) for each in recording.problems}
    assert chosen == set(core.STRATEGIES)


@pytest.mark.parametrize("name", RECORDINGS)
def test_blas_takes_plain_products_as_they_lie_and_no_bare_multiples(name):
    planner = core.Planner(**RECORDINGS[name].machine)

    def choice(*sides):
        case = Case("", "ik,kj->ij", dict(zip("ikj", sides, strict=True)))
        return planner.choose(timings.as_problem(case))

    for sides in [(64, 64, 4096), (32, 128, 4100), (5000, 40, 40), (100, 9000, 100)]:
        assert not choice(*sides).startswith("blas+pack")
    assert choice(2000, 2000, 2000) == "blas"
    for sides in [(1, 1, 1_500_000), (5600, 1, 1), (300, 1, 300)]:
        assert not choice(*sides).startswith("blas")


def test_a_described_problem_gets_the_plan_of_real_arrays():
    planner = core.Planner(**core.this_machine())
    small = (case for case in time_strategies.random_problems(0) if case.elements < 10**5)
    for case in islice(small, 40):
        real = ours.plan(case, case.operands(), case.initial_output())
        if real["parts"] == 1:  # a sum in parts is planned again, for another C
            assert planner.choose(timings.as_problem(case)) == real["strategy"]


def test_a_weight_moves_towards_the_timings_and_the_rest_stay(tmp_path):
    machine, path, output = RECORDINGS["zen3"].machine, tmp_path / "timings", tmp_path / "fitted.py"
    guess = fit_weights.FIRST_GUESS
    truth = core.Planner(**machine, weights=guess | {"block_store": 3 * guess["block_store"]})
    names = ("matrix", "scalar", "matrix+pack_b", "blas+pack_abc")
    timings.start(path, "one that the model describes exactly", machine)
    for extent in range(8, 28, 2):
        case = Case("", "abc,dbe->adce", dict.fromkeys("abcde", extent))
        seconds = truth.estimate(timings.as_problem(case), names)
        timings.append(path, case, dict(zip(names, seconds, strict=True)))
    fit_weights.main([str(path), "-o", str(output), "--only", "block_store"])
    found = runpy.run_path(str(output))["WEIGHTS"]
    assert 1.2 < found["avx2"]["block_store"] / guess["block_store"] <= 3
    assert found["avx2"] | {"block_store": guess["block_store"]} == guess
    assert found["avx512"] == fitted.WEIGHTS["avx512"]


def test_a_recording_is_continued_but_only_on_its_own_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(time_strategies, "SHARES", {"small": 1})
    path = tmp_path / "timings.csv"
    for count in "12":
        time_strategies.main([str(path), "--count", count])
    recorded = timings.read(path).problems
    drawn = islice(time_strategies.random_problems(0), 2)
    assert [each.problem[:3] for each in recorded] == [timings.as_problem(c)[:3] for c in drawn]
    assert all(min(each.seconds.values()) > 0 for each in recorded)
    with engine_settings(cache=1024), pytest.raises(SystemExit):
        time_strategies.main([str(path), "--count", "3"])
