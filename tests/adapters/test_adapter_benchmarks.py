"""The benchmarks run and give right results. Nothing here looks at their times."""

import re

import numpy as np
from adapter_cases import assert_close

from benchmarks import dask_cluster, jobs


def test_a_job_is_compared(capsys):
    jobs.main(["--job", "parafac", "--threads", "1", "--rounds", "1"])
    assert re.search(r"tensorly parafac +1 +45 ", capsys.readouterr().out)


def test_the_cluster_survives_a_killed_worker():
    problem = dask_cluster.PROBLEMS["large-blocks"]
    operands = dask_cluster.make_operands(problem, scale=0.125)
    result = dask_cluster.build("tensorops", problem.subscripts, operands)
    outcome = dask_cluster.run(result, 2**30, kill_after=0.05)
    expected = np.einsum(problem.subscripts, *map(np.asarray, operands), optimize=True)
    assert_close(outcome.value, expected)
    assert outcome.peak_bytes > 0
