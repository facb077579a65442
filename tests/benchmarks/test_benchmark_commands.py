import os
import sys
from contextlib import closing

import numpy as np
import pytest

from benchmarks import compare, cost_model, report
from benchmarks.harness import checking, ours, peers, results, tables
from benchmarks.harness.case import Case
from benchmarks.harness.contender import LIMITS, OURS, Contender, Entry
from benchmarks.harness.measure import PeakMemory
from benchmarks.harness.race import hopefuls
from benchmarks.harness.results import Result, Run
from benchmarks.harness.suites import SUITES
from benchmarks.harness.svd_loop import gate_and_split
from benchmarks.harness.worker import Worker, WorkerError, usable_cores

LIMIT = LIMITS["numpy"]
CASE = Case("00 ab->ba", "ab->ba", {"a": 3, "b": 4})


def result(own, **others):
    entries = {name: Entry({"way": seconds}) for name, seconds in others.items()}
    entries[OURS] = Entry({"way": own}) if own else Entry(failures={"way": "wrong result"})
    return Result("permute", 1, CASE, entries)


def summary(*rows):
    return tables.summary_row("permute", 1, list(rows), markdown=False)


def test_a_case_is_scored_against_its_own_best_peer():
    first, second = result(1, numpy=8, torch=9, **{LIMIT: 0.5}), result(2, numpy=7, torch=1)
    assert (first.best_peer, first.ratio, first.share) == ("numpy", 8, 0.5)
    assert (second.best_peer, second.ratio) == ("torch", 0.5)
    row = summary(first, second)
    assert (row["mean"], row["worst"], row["under 0.85×"]) == ("2.00×", "0.50×", "1")
    assert row["target"] == "1.70× met"
    assert summary(second)["target"] == "1.70× missed"


def test_the_limit_is_the_faster_gemm_unless_a_contender_beats_it():
    limits = {LIMITS["numpy"]: 3, LIMITS["torch"]: 2}
    assert result(4, numpy=5, **limits).share == 0.5
    assert result(1, numpy=5, **limits).share is None
    assert result(4, numpy=1, **limits).share is None
    assert result(4, numpy=5).share is None


def test_plain_products_are_also_scored_against_matmul():
    row = result(2, torch=0.5)
    row.entries["numpy"] = Entry({"matmul": 1.5, "matmul out=": 1, "einsum": 0.1})
    assert row.matmul_ratio == 0.5
    assert summary(row, result(1, numpy=8))["under 0.9× np.matmul"] == "1 of 1"


def test_a_failed_case_cannot_help_to_meet_a_target():
    rows = [result(1, numpy=8), result(None, numpy=1)]
    assert summary(*rows)["target"] == "1.70× incomplete"
    text = tables.render(Run([], rows))
    assert "FAILED" in text
    assert "tensorops (way) failed on permute 00 ab->ba: wrong result" in text


def test_only_ways_near_the_best_of_their_class_stay_in():
    entries = {
        OURS: Entry({"ours": 100}),
        LIMIT: Entry({"quick": 0.1, "slow": 1}),
        "numpy": Entry({"best": 2, "near": 2.5, "far": 9, "cold": 9}, doubt={"cold": 7}),
        "torch": Entry({"far": 4}),
    }
    assert hopefuls(entries, 1.5) == {
        OURS: ["ours"],
        LIMIT: ["quick"],
        "numpy": ["best", "near", "cold"],
    }


def test_a_way_that_is_wrong_is_not_timed(monkeypatch):
    def ways(case, operands, C):
        return {
            "right": lambda: np.einsum(case.spec, *operands, out=C),
            "idle": lambda: C,
            "view": lambda: operands[0].T,
            "raises": lambda: 1 / 0,
        }

    monkeypatch.setitem(peers.PEERS, "numpy", ways)
    entry = Contender("numpy", 1).enter(CASE, checking.digest(checking.right_answer(CASE)))
    assert list(entry.seconds) == ["right"]
    assert entry.failures == {
        "idle": "ValueError: wrong result",
        "view": "ValueError: the result is not C-ordered",
        "raises": "ZeroDivisionError: division by zero",
    }


def test_a_worker_is_pinned_frozen_when_idle_and_replaced_after_a_crash():
    with closing(Worker("numpy", 1)) as worker:
        assert worker.ask("call", os.getenv, "OMP_NUM_THREADS") == "1"
        assert os.WIFSTOPPED(os.waitpid(worker.process.pid, os.WUNTRACED)[1])
        with pytest.raises(WorkerError, match="ended with status 3"):
            worker.ask("call", os._exit, 3)
        pinned = usable_cores()[-1:] if sys.platform == "linux" else usable_cores()
        assert worker.ask("call", usable_cores) == pinned


def test_a_comparison_can_be_saved_shown_again_and_reused(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(SUITES, "small", SUITES["small"]._replace(peers=("numpy", "absent_peer")))
    first, second = str(tmp_path / "first.json"), str(tmp_path / "second.json")
    chosen = ["-s", "small", "-k", "04", "cab", "-t", "1", "--rounds", "1", "--beta", "0.5"]

    assert compare.main([*chosen, "-o", first]) == 0
    shown = capsys.readouterr().out
    assert "Missing peers (not installed): absent_peer" in shown
    assert "failed" not in shown
    assert tables.BORROWED not in shown
    assert (tmp_path / "first.png").read_bytes().startswith(b"\x89PNG")

    report.main([first])
    assert shown.startswith(capsys.readouterr().out)
    report.main([first, "--markdown"])
    assert "| `08 abc->cab`" in capsys.readouterr().out

    assert compare.main([*chosen, "--peers-from", first, "-o", second, "--no-plot"]) == 0
    assert tables.BORROWED in capsys.readouterr().out
    before, after = (results.load([tmp_path / name]).results for name in (first, second))
    assert len(after) == 2
    assert [row.entries["numpy"] for row in after] == [row.entries["numpy"] for row in before]


def test_a_filter_that_matches_nothing_is_an_error():
    with pytest.raises(SystemExit, match="No case in trace matches"):
        compare.main(["-s", "trace", "-k", "xyz"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_counts_what_was_freed_again_but_not_earlier_peaks():
    np.ones(2**24)
    memory = PeakMemory()
    np.ones(2**23)
    assert 60 < memory.extra_bytes() / 2**20 < 100


def test_both_svd_loops_compute_the_same():
    np.testing.assert_allclose(
        gate_and_split("tensorops", 5)(), gate_and_split("numpy", 5)(), atol=1e-12
    )


def test_the_planners_choice_is_raced_against_the_others_and_then_restored():
    case = Case("", "abc,dbe->adce", dict.fromkeys("abcde", 12), beta=0.5)
    arrays = case.operands(), case.initial_output()
    usual = ours.plan(case, *arrays)
    entry = cost_model.race_strategies(case, rounds=1)
    assert entry.route == usual["strategy"]
    assert {entry.route} < set(entry.seconds)
    assert ours.plan(case, *arrays) == usual
