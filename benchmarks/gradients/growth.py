"""How the tape's time grows with the number of operations, in loops that overwrite one array."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops as to
from benchmarks.harness.measure import best_times
from benchmarks.harness.tables import duration, times

SWAP = np.array([[0.0, 1], [1, 0]])


def by_rows(x: Any, steps: int) -> None:
    for i in range(1, steps):
        x[i] = x[i - 1] * x[i]


def by_columns(x: Any, steps: int) -> None:
    for i in range(1, steps):
        x[:, i] = x[:, i - 1] * x[:, i]
        x[2, i] = x[0, i] * x[1, i]


def by_suffixes(x: Any, steps: int) -> None:
    for i in range(steps):
        x[i] = np.vdot(x[i:], x[i:])


def by_views_of_views(x: Any, steps: int) -> None:
    for i in range(steps):
        x = x.reshape(2 ** (i % 4), 2, -1)
        to.einsum_(x, "ab,ibj->iaj", SWAP, x)


# Each loop, and the shape of its array for a number of steps.
LOOPS: dict[str, tuple[Callable[[Any, int], None], Callable[[int], tuple[int, ...]]]] = {
    "rows": (by_rows, lambda steps: (steps, 4)),
    "columns and elements": (by_columns, lambda steps: (4, steps)),
    "suffixes": (by_suffixes, lambda steps: (steps,)),
    "views of views": (by_views_of_views, lambda steps: (16,)),
}


def run(name: str, steps: int, taped: bool) -> np.ndarray:
    """The shadow after the loop's pullback; or, off the tape, the array."""
    loop, shape_for = LOOPS[name]
    x, dx = np.zeros(shape_for(steps)), np.ones(shape_for(steps))  # zeros keep it in range
    if not taped:
        loop(x, steps)
        return x
    to.autodiff(loop, to.Duplicated(x, dx), steps)
    return dx


def growth_row(name: str, steps: int) -> dict[str, str]:
    calls = [
        functools.partial(run, name, count, taped)
        for taped in (True, False)
        for count in (steps, 10 * steps)
    ]
    taped, taped_long, plain, plain_long = best_times(*calls, rounds=3)
    return {
        "loop over": name,
        f"{steps:,} steps": duration(taped),
        f"{10 * steps:,} steps": duration(taped_long),
        "growth": times(taped_long / taped),
        "growth off the tape": times(plain_long / plain),
    }


def rows(steps: int = 1000) -> list[dict[str, str]]:
    return [growth_row(name, steps) for name in LOOPS]


class TapeGrowth:
    params = (list(LOOPS), [1000, 10000])
    param_names = ("loop", "steps")

    def time_gradient(self, name: str, steps: int) -> None:
        run(name, steps, taped=True)
