"""Time what surrounds a network's arithmetic: first calls, loops over shapes, and intermediates."""

import argparse
import functools
import gc
import itertools
import math
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import cotengra
import numpy as np
import opt_einsum

import tensorops as to
from benchmarks.harness.measure import allocated_bytes, best_times
from benchmarks.harness.options import positive_int
from benchmarks.harness.tables import duration, table, times
from tensorops._ext.calls import spell_bytes

Row = dict[str, str]

FIRST_CALLERS = {"ours": to.einsum, "opt_einsum": opt_einsum.contract, "cotengra": cotengra.einsum}
SMALL = ("ij,jk->ik", "ij,kl->ik", "ij,jk,kl->il", "ij,jk,k->i", "bij,bjk,bk->bi", "i,ij,j->")
# The label e is long. The others have these sizes.
SLABS = {
    "e,e,e->": {},
    "e,e,e->e": {},
    "ei,ei,ei->e": {"i": 8},
    "ie,ie,ie->e": {"i": 3},
    "eqi,eqj,eq->eij": {"q": 8, "i": 4, "j": 4},
    "ei,ij,ej->e": {"i": 16, "j": 16},
}


def terms_of(spec: str) -> list[str]:
    return spec.split("->")[0].split(",")


def draw(rng: np.random.Generator, spec: str, sizes: dict[str, int]) -> list[np.ndarray]:
    return [rng.random([sizes[label] for label in term]) for term in terms_of(spec)]


def seconds_of(call: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def ladder(rng: np.random.Generator, rungs: int) -> tuple[str, list[np.ndarray], list[Any]]:
    """The overlap of two matrix product states, and the path that sweeps along them."""
    symbols = np.array([opt_einsum.get_symbol(int(i)) for i in rng.permutation(3 * rungs + 2)])
    top, bottom, sites = np.split(symbols, [rungs + 1, 2 * rungs + 2])
    terms = [row[i] + sites[i] + row[i + 1] for i in range(rungs) for row in (top, bottom)]
    sizes = {label: int(rng.integers(2, 9)) for label in symbols}
    spec = ",".join(terms) + "->"
    operands = [2 * x / math.sqrt(x.shape[1]) / x.shape[2] for x in draw(rng, spec, sizes)]
    return spec, operands, [(0, 1), *[(0, left - 1) for left in range(2 * rungs - 1, 1, -1)]]


def first_call_row(operands: int, rounds: int) -> Row:
    """Each round has a network that no library has seen."""
    rng, best = np.random.default_rng(operands), dict.fromkeys(FIRST_CALLERS, math.inf)
    for _ in range(rounds):
        spec, arrays, path = ladder(rng, operands // 2)
        results = []
        for name, einsum in FIRST_CALLERS.items():
            seconds, result = seconds_of(functools.partial(einsum, spec, *arrays, optimize=path))
            best[name] = min(best[name], seconds)
            results.append(result)
        np.testing.assert_allclose(results, results[0])
    shown = {name: duration(seconds) for name, seconds in best.items()}
    ours = best.pop("ours")
    return {"operands": f"{operands:,}", **shown, "ratio": times(min(best.values()) / ours)}


def sweep_row(spec: str, count: int, rounds: int) -> Row:
    """Over `count` distinct shapes, from the smallest cube of sizes that has twice as many."""
    rng, labels = np.random.default_rng(0), sorted(set("".join(terms_of(spec))))
    sides = range(2, 2 + math.ceil((2 * count) ** (1 / len(labels))))
    shapes = rng.permutation(list(itertools.product(sides, repeat=len(labels))))[:count]
    places = [[labels.index(label) for label in term] for term in terms_of(spec)]
    pools = [rng.random(sides.stop ** len(at)) for at in places]  # so that memory stays small
    cases = [
        [x[: shape[at].prod()].reshape(shape[at]) for x, at in zip(pools, places, strict=True)]
        for shape in shapes
    ]

    def sweep(einsum: Callable[..., Any]) -> float:
        def run() -> None:
            for operands in cases:
                einsum(spec, *operands)

        return seconds_of(run)[0] / count

    first = sweep(to.einsum)
    ours, theirs = np.min([[sweep(to.einsum), sweep(np.einsum)] for _ in range(rounds)], axis=0)
    for operands in cases[:100]:
        np.testing.assert_allclose(to.einsum(spec, *operands), np.einsum(spec, *operands))
    return {
        "einsum": spec,
        "shapes": f"{count:,}",
        "first sweep": duration(first),
        "later": duration(ours),
        "NumPy": duration(theirs),
        "first ratio": times(theirs / first),
        "later ratio": times(theirs / ours),
    }


def slab_row(spec: str, elements: int, rounds: int) -> Row:
    """The largest operand has about so many elements."""
    sizes = {**SLABS[spec], "e": 1}
    sizes["e"] = elements // max(math.prod(map(sizes.__getitem__, t)) for t in terms_of(spec))
    operands = draw(np.random.default_rng(0), spec, sizes)
    einsums = (to.einsum, np.einsum, opt_einsum.contract)
    calls = [functools.partial(einsum, spec, *operands) for einsum in einsums]
    np.testing.assert_allclose(calls[0](), calls[1]())
    extra = allocated_bytes(calls[0]) - calls[0]().nbytes
    ours, loop, pairs = best_times(*calls, rounds=rounds)
    return {
        "einsum": spec,
        "e": f"{sizes['e']:,}",
        "ours": duration(ours),
        "extra arrays": spell_bytes(extra),
        "to NumPy's loop": times(loop / ours),
        "to opt_einsum": times(pairs / ours),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.networks", description=__doc__)
    counts: dict[str, Any] = {"nargs": "*", "type": positive_int}
    parser.add_argument("--operands", default=[2000], help="in a first call", **counts)
    parser.add_argument("--shapes", default=[5000], help="in a loop", **counts)
    parser.add_argument("--elements", default=[8_000_000], help="in a large operand", **counts)
    parser.add_argument("--rounds", type=positive_int, default=3)
    options = parser.parse_args(arguments)
    rounds = options.rounds
    for rows in (
        [first_call_row(count, rounds) for count in options.operands],
        [sweep_row(spec, count, rounds) for count in options.shapes for spec in SMALL],
        [slab_row(spec, count, rounds) for count in options.elements for spec in SLABS],
    ):
        if rows:
            print(table(rows), end="\n\n")


if __name__ == "__main__":
    main()
