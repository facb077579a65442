"""The checker that the random tests rest on notices each kind of fault."""

import random

import pytest
import random_updates
from random_updates import random_update


def spoil_result(update):
    update.C[-1, -1] += 1


def write_after(update):
    update.memory[-1] += 1


def write_before(update):
    update.memory[0] += 1


@pytest.mark.parametrize("fault", [spoil_result, write_after, write_before])
def test_a_fault_is_noticed(fault, monkeypatch):
    update = random_update(random.Random(0), 100, roles=("ac", "ab", "bc"))
    update.check()
    engine = random_updates.labelled_update
    monkeypatch.setattr(
        random_updates, "labelled_update", lambda *args, **kw: (engine(*args, **kw), fault(update))
    )
    with pytest.raises(AssertionError, match=r"not equal|wrote outside C"):
        update.check()
