"""Compare random updates with NumPy, across strategies, variants, dtypes, strides and overlap.

    PYTHONPATH=tests python tests/safety/fuzz_updates.py --seed 0 --cases 1000000

A case is one update under one setting of the engine. A seed gives the same cases on machines
with the same SIMD variants.
"""

import argparse
import collections
import itertools
import random

import numpy as np
from numpy.lib.stride_tricks import as_strided
from random_updates import (
    CACHES,
    FAST_TYPES,
    OTHER_TYPES,
    Update,
    engine_settings,
    random_update,
    small_integers,
)

from tensorops._ext import core

SETTINGS_PER_UPDATE = 8
SIZES = (30, 300, 300, 3000, 3000, 3000, 20_000)
COPIES = [name for name in core.STRATEGIES if name.startswith("copy")]
SUMS = [name for name in core.STRATEGIES if "_sum" in name]
PRODUCTS = [name for name in core.STRATEGIES if name not in COPIES + SUMS]


class OverlappingUpdate(Update):
    def __post_init__(self):
        """C keeps its values at β = 0, since the inputs may share them."""
        self.expected = self._oracle()
        self._initial = self.memory.copy()


def view_within(rng, memory, shape, C):
    """A view of `memory`: C itself, shifted or transposed, or one with any strides that fit."""
    shifted = sorted(shape) == sorted(C.shape) and rng.randrange(3) > 0
    if shifted:
        axes = rng.sample(range(C.ndim), C.ndim) if rng.randrange(2) else list(range(C.ndim))
        order = [axes.pop([C.shape[i] for i in axes].index(size)) for size in shape]
        start = (C.ctypes.data - memory.ctypes.data) // C.itemsize + rng.choice((0, 0, 1, -1))
        return as_strided(memory[start:], shape, C.transpose(order).strides)
    room = (len(memory) - 1) // max(len(shape), 1)
    steps = [rng.choice((1, rng.randint(0, room // size))) * (size <= room) for size in shape]
    reach = sum((size - 1) * step for size, step in zip(shape, steps, strict=True))
    start = rng.randrange(len(memory) - reach)
    view = as_strided(memory[start:], shape, [step * C.itemsize for step in steps])
    return view[(*(slice(None, None, rng.choice((1, 1, -1))) for _ in shape), ...)]


def with_overlap(rng, update):
    """The same update, with one input or both moved into the memory around C."""
    old = update.C
    memory = small_integers(rng.getrandbits(32), update.memory.size // old.itemsize, old.dtype)
    offset = old.ctypes.data - update.memory.ctypes.data
    C = np.ndarray(old.shape, old.dtype, memory, offset, old.strides)
    fields = {name: getattr(update, name) for name in update.__dataclass_fields__}
    for name in "A" if update.B is None else rng.choice(("A", "B", "AB")):
        fields[name] = view_within(rng, memory, fields[name].shape, C)
    return OverlappingUpdate(**{**fields, "C": C, "memory": memory})


def run_seed(seed):
    """Check the cases of one seed, and count them by strategy."""
    rng = random.Random(seed)
    if rng.randrange(20) == 0:
        random_update(rng, 300, FAST_TYPES + OTHER_TYPES, unaligned=True).check()
        return collections.Counter(["any dtype"])
    update = random_update(rng, 150_000 if rng.randrange(200) == 0 else rng.choice(SIZES))
    if rng.randrange(4) == 0 and 0 not in update.extents:
        update = with_overlap(rng, update)
    sums = any(update.extents[label] > 1 for label in set(update.a) - set(update.c))
    family = PRODUCTS if update.B is not None else SUMS if sums else COPIES
    seen = collections.Counter()
    for strategy in (None, *rng.choices(family, k=SETTINGS_PER_UPDATE - 1)):
        setting = strategy, rng.choice(core.variants()), rng.choice(CACHES), rng.randint(1, 3)
        with engine_settings(*setting):
            seen[update.plan().get("strategy", "scale")] += 1
            try:
                update.check()
            except Exception as error:
                error.add_note(f"seed {seed}, engine_settings{setting}")
                raise
    return seen


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0, help="the first; each update takes one")
    parser.add_argument("--cases", type=int, default=100_000)
    options = parser.parse_args()
    seen = collections.Counter()
    for seed in itertools.count(options.seed):
        print(f"\rseed {seed}: {seen.total()} cases", end="", flush=True)  # survives a crash
        seen += run_seed(seed)
        if seen.total() >= options.cases:
            break
    rarest = min(core.STRATEGIES, key=seen.__getitem__)
    print(f"\n{seen.total()} cases passed; the rarest strategy, {rarest}, ran {seen[rarest]} times")


if __name__ == "__main__":
    main()
