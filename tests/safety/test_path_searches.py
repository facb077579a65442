"""Searches for a path under a cap on memory, and under Ctrl-C."""

import itertools
import time

import numpy as np
import pytest
from fresh_process import in_fresh_process
from test_interrupts import seconds_until_stopped
from test_memory_limits import MIB, room_for

import tensorops as to
from benchmarks.paths import grid_edges, on_vertices, problem


def call(edges, **options):
    case = problem("test", on_vertices(list(edges)), lambda _: 2)
    operands = [np.broadcast_to(1.0, shape) for shape in case.shapes]
    return lambda: to.einsum(case.spec, *operands, **options)


@in_fresh_process
def test_refusals_come_quickly_under_a_cap():
    clique = list(itertools.combinations(range(14), 2))
    for refused, error, room in [
        (call(clique, optimize="dp"), MemoryError, 100 * MIB),
        (call(grid_edges(40, 40)), MemoryError, 100 * MIB),
        (call(grid_edges(30, 30), memory_limit=1000), ValueError, 100 * MIB),
        (call(grid_edges(40, 40), optimize="dp"), ValueError, 100 * MIB),
        (call(grid_edges(12, 12), optimize="dp"), (MemoryError, ValueError), MIB),
    ]:
        start = time.process_time()
        with room_for(room), pytest.raises(error, match=r"(einsum: |search for a path).*\d"):
            refused()
        assert time.process_time() - start < 10
    assert call(grid_edges(4, 4))() == 2**24


@in_fresh_process
def test_ctrl_c_stops_every_long_search():
    for long_call, delay in [
        (call(grid_edges(27, 27), optimize="auto-hq"), 0.03),
        (call(grid_edges(24, 24), optimize="auto-hq", memory_limit=2**20), 0.4),
        (call(itertools.combinations(range(18), 2), optimize="optimal"), 0.05),
        (call(grid_edges(40, 40), optimize="dp"), 0.2),
    ]:
        assert seconds_until_stopped(long_call, delay=delay) < delay + 0.5, delay
    assert call(grid_edges(4, 4))() == 2**24
