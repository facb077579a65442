"""A short run of the fuzzer."""

import collections

from fuzz_updates import run_seed

from tensorops._ext import core


def test_first_seeds_are_right_and_reach_every_strategy():
    seen = sum(map(run_seed, range(1000)), collections.Counter())
    assert set(seen) >= set(core.STRATEGIES)
