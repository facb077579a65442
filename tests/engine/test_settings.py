"""The thread count, the SIMD variant, and the environment variables that set them."""

import re

import numpy as np
import pytest
from engine_calls import run_python
from random_updates import engine_settings
from threadpoolctl import threadpool_info, threadpool_limits

import tensorops as to
from tensorops import _processors, _settings
from tensorops._ext import core
from tensorops._ext.calls import labelled_plan
from tensorops._settings import default_threads


@pytest.fixture(autouse=True)
def restored():
    with engine_settings():
        yield


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Five cores, no variables, and a folder in place of the cgroups."""
    for name in ("TENSOROPS_NUM_THREADS", "OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(_settings, "CPUS", {0, 2, 4, 6, 8})
    monkeypatch.setattr(_processors, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_processors, "CGROUPS", tmp_path)
    return tmp_path


def test_the_thread_count_reaches_plans_that_were_cached():
    A = np.empty((600, 600))
    for count in (1, np.int8(3), 2, 1):
        to.set_num_threads(count)
        assert to.get_num_threads() == count and type(to.get_num_threads()) is int
        assert labelled_plan(A, (0, 2), A, (0, 1), A, (1, 2), backend="native")["threads"] == count


@pytest.mark.parametrize(
    ("count", "error"),
    [(n, ValueError) for n in (0, -1, 257, 2**70)]
    + [(n, TypeError) for n in (2.0, "2", None, True, np.array(2.0), np.array([1, 2]))],
)
def test_a_bad_thread_count_changes_nothing(count, error):
    to.set_num_threads(3)
    with pytest.raises(error, match=r"^set_num_threads: n must be"):
        to.set_num_threads(count)
    assert to.get_num_threads() == 3


@pytest.mark.parametrize(
    ("own", "openmp", "expected"),
    [("3", "2", 3), (" 3 ", "", 3), ("", "2", 2), ("", "4,2", 4), ("", "many", 5), ("", "0", 5)],
)
def test_the_default_thread_count(own, openmp, expected, system, monkeypatch):
    monkeypatch.setenv("TENSOROPS_NUM_THREADS", own)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert default_threads() == expected


@pytest.mark.parametrize(
    ("slurm", "openmp", "expected"),
    [("3", "", 3), ("64", "", 5), ("3", "4", 4), ("0", "", 5), ("all", "", 5)],
)
def test_slurm_limits_the_default(slurm, openmp, expected, system, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert default_threads() == expected


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 5),
        ("0::/", {"cpu.max": "6400000 100000"}, 5),
        ("0::/a", {"a/cpu.max": "10000 100000"}, 1),
        ("0::/a/b:c", {"a/b:c/cpu.max": "400000 100000", "a/cpu.max": "125000 50000"}, 3),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 5),
        ("2:cpuset:/\n1:cpu:/a", {"cpu/a/cpu.cfs_quota_us": -1, "cpu/a/cpu.cfs_period_us": 1}, 5),
        (
            "3:cpu,cpuacct:/docker/unseen\n0::/",
            {"cpu,cpuacct/cpu.cfs_quota_us": 300000, "cpu,cpuacct/cpu.cfs_period_us": 100000},
            3,
        ),
    ],
)
def test_a_cgroup_quota_limits_the_default(memberships, files, expected, system, monkeypatch):
    for name, text in {"memberships": memberships, **files}.items():
        (system / name).parent.mkdir(parents=True, exist_ok=True)
        (system / name).write_text(f"{text}\n")
    assert default_threads() == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert default_threads() == 7


def test_threadpoolctl_lists_and_limits_the_pool():
    to.set_num_threads(3)
    (ours,) = [pool for pool in threadpool_info() if pool["user_api"] == "tensorops"]
    assert (ours["num_threads"], ours["version"]) == (3, to.__version__)
    for limit, api, expected in [
        (1, None, 1),
        (1, "blas", 3),
        (2, "tensorops", 2),
        (1000, "tensorops", core.THREAD_LIMIT),
        (0, "tensorops", default_threads()),
    ]:
        with threadpool_limits(limit, api):
            assert to.get_num_threads() == expected
        assert to.get_num_threads() == 3


@pytest.mark.parametrize("text", ["0", "-1", "two", "1.5"])
def test_a_bad_default_thread_count(text, monkeypatch):
    monkeypatch.setenv("TENSOROPS_NUM_THREADS", text)
    with pytest.raises(ValueError, match=f"TENSOROPS_NUM_THREADS must be .* not '{text}'"):
        default_threads()


@pytest.mark.parametrize(
    ("variables", "variant", "threads"),
    [
        ({"TENSOROPS_SIMD": "baseline", "TENSOROPS_NUM_THREADS": "5"}, "baseline", 5),
        ({"OMP_NUM_THREADS": "1000"}, core.variants()[-1], core.THREAD_LIMIT),
    ],
)
def test_the_environment_is_read_at_import(variables, variant, threads):
    result = run_python("import tensorops; tensorops.show_config()", **variables)
    assert f"SIMD: {variant} " in result.stdout, result.stderr
    assert f"threads: {threads} " in result.stdout


def test_an_unknown_variant_stops_the_import():
    result = run_python("import tensorops", TENSOROPS_SIMD="mmx")
    assert result.returncode == 1
    assert re.search(
        r"ValueError: TENSOROPS_SIMD must be one of .*'baseline'.*'mmx'", result.stderr
    )


def test_show_config_reports_the_present_settings(capsys):
    to.set_num_threads(7)
    to.show_config()
    version, blas, simd, threads = capsys.readouterr().out.splitlines()
    assert version == f"tensorops {to.__version__}" and re.match(r"\d+\.\d+", to.__version__)
    assert re.match(r"BLAS: \w", blas)
    assert simd.startswith(f"SIMD: {core.get_variant()} ")
    assert threads.startswith("threads: 7 ")
