"""The default search for a path: its time, and its path's multiplications beside other paths'."""

import argparse
import itertools
import json
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import opt_einsum

import tensorops as to
from benchmarks.harness.tables import duration, table
from tensorops._notation.network import Network, bind
from tensorops._notation.paths import find_path

Terms = Sequence[Sequence[Hashable]]


class Problem(NamedTuple):
    name: str
    spec: str
    shapes: list[tuple[int, ...]]
    path: Any = None  # a published one

    @property
    def network(self) -> Network:
        return bind(self.name, self.spec, self.shapes)


def problem(name: str, terms: Terms, size: Callable[[Any], int]) -> Problem:
    labels = dict.fromkeys(label for term in terms for label in term)
    symbols = {label: opt_einsum.get_symbol(i) for i, label in enumerate(labels)}
    sizes = {label: size(label) for label in labels}
    spec = ",".join("".join(symbols[label] for label in term) for term in terms) + "->"
    return Problem(name, spec, [tuple(sizes[label] for label in term) for term in terms])


def grid_edges(*sides: int) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    return [
        (site, (*site[:axis], site[axis] + 1, *site[axis + 1 :]))
        for site in itertools.product(*map(range, sides))
        for axis, side in enumerate(sides)
        if site[axis] + 1 < side
    ]


def on_vertices(edges: Terms) -> Terms:
    """A tensor on each vertex, with a label for each edge."""
    terms: dict[Hashable, list[int]] = {}
    for label, edge in enumerate(edges):
        for vertex in edge:
            terms.setdefault(vertex, []).append(label)
    return list(terms.values())


def regular_edges(rng: random.Random, vertices: int, degree: int) -> Terms:
    ends = rng.sample([*range(vertices)] * degree, vertices * degree)
    return [edge for edge in zip(ends[::2], ends[1::2], strict=True) if edge[0] != edge[1]]


def amplitude(gates: Terms) -> Terms:
    """One amplitude of a circuit, given the qubits of each gate."""
    depth: Counter[Hashable] = Counter()
    terms = []
    for qubits in gates:
        before = [(qubit, depth[qubit]) for qubit in qubits]
        depth.update(qubits)
        terms.append(before + [(qubit, depth[qubit]) for qubit in qubits])
    return terms + [[(qubit, at)] for qubit, last in depth.items() for at in (0, last)]


def graphical_models(rng: random.Random) -> Iterator[Problem]:
    yield problem("Ising model, 18×18", grid_edges(18, 18), lambda _: 2)
    yield problem("3-SAT, 50 variables", [rng.sample(range(50), 3) for _ in range(70)], lambda _: 2)
    families = [[i, *rng.sample(range(max(i - 25, 0), i), min(i, 2))] for i in range(120)]
    yield problem("Bayesian network", families, lambda _: rng.randint(2, 4))
    moves = [[(chain, t), (chain, t + 1)] for chain in range(5) for t in range(40)]
    signals = [[(chain, t) for chain in range(5)] for t in range(41)]
    yield problem("factorial HMM", moves + signals, lambda _: 8)


def circuits(rng: random.Random) -> Iterator[Problem]:
    bricks = [(q, q + 1) for layer in range(20) for q in range(layer % 2, 39, 2)]
    yield problem("brickwork, 40 qubits", amplitude(bricks), lambda _: 2)
    layers = [
        [(a, b) for a, b in grid_edges(5, 5) if a[axis] != b[axis] and sum(a) % 2 == parity]
        for parity in (0, 1)
        for axis in (0, 1)
    ]
    gates = [gate for layer in layers * 3 for gate in layer]
    yield problem("random circuit, 5×5", amplitude(gates), lambda _: 2)
    edges = regular_edges(rng, 36, 3)
    phases = [[(a, layer), (b, layer)] for layer in range(3) for a, b in edges]
    mixers = [[(q, layer), (q, layer + 1)] for layer in range(2) for q in range(36)]
    yield problem("QAOA, 36 qubits", phases + mixers, lambda _: 2)


def lattices(rng: random.Random) -> Iterator[Problem]:
    yield problem("square, 10×10", on_vertices(grid_edges(10, 10)), lambda _: 4)
    yield problem("square, 20×20", on_vertices(grid_edges(20, 20)), lambda _: 2)
    yield problem("cubic, 4×4×6", on_vertices(grid_edges(4, 4, 6)), lambda _: 2)
    yield problem("PEPS norm, 6×6", on_vertices(grid_edges(6, 6, 2)), lambda _: 3)
    cubic = on_vertices(regular_edges(rng, 130, 3))
    yield problem("random 3-regular", cubic, lambda _: 2)
    mixed = on_vertices(regular_edges(rng, 40, 4))
    yield problem("random 4-regular", mixed, lambda _: rng.randint(2, 5))


def generated(seed: int) -> list[Problem]:
    rng = random.Random(seed)
    return [*graphical_models(rng), *circuits(rng), *lattices(rng)]


def stored(file: Path) -> Iterator[Problem]:
    for case in json.loads(file.read_text(encoding="utf-8")):
        terms = case["spec"].partition("->")[0].split(",")
        shapes = [tuple(case["sizes"][label] for label in term) for term in terms]
        yield Problem(case["name"], case["spec"], shapes, case["path"])


def multiplications(network: Network, path: Any) -> int:
    """Of a path of pairs. A label that one operand alone has is summed beforehand."""
    uses = Counter(label for term in (*network.inputs, network.output) for label in set(term))
    waiting, total = [{x for x in term if uses[x] > 1} for term in network.inputs], 0
    for pair in path:
        left, right = (waiting.pop(i) for i in sorted(pair, reverse=True))
        total += network.elements(left | right)
        uses.subtract(left & right)
        waiting.append({label for label in left | right if uses[label] > 1})
    return total


def cotengra_path(network: Network) -> Any:
    """The best of 128 random greedy trials, with its subtrees reconfigured."""
    import cotengra

    *inputs, output = (
        tuple(map(opt_einsum.get_symbol, dict.fromkeys(term)))
        for term in (*network.inputs, network.output)
    )
    sizes = {opt_einsum.get_symbol(label): size for label, size in enumerate(network.sizes)}
    optimizer = cotengra.RandomGreedyOptimizer(max_repeats=128, seed=0, parallel=False)
    return optimizer.search(inputs, output, sizes).subtree_reconfigure().get_path()


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def row(case: Problem, with_cotengra: bool) -> dict[str, str]:
    network, rng = case.network, np.random.default_rng(0)
    # Scaled so that the result stays near 1, clear of overflow and of slow subnormal numbers.
    scale = math.exp(-sum(map(math.log, network.sizes)) / len(case.shapes))
    operands = [scale * rng.uniform(0.5, 1.5, shape) for shape in case.shapes]
    (path, _), search = timed(find_path, case.name, network)
    first = search + timed(to.einsum, case.spec, *operands, optimize=path)[1]
    again = timed(to.einsum, case.spec, *operands, optimize=path)[1]
    cost = multiplications(network, path)
    cells = {"network": case.name, "operands": str(len(operands)), "multiplications": f"{cost:.2e}"}
    cells |= {"search": duration(search), "first call": duration(first), "next": duration(again)}
    others = {"given": case.path, "greedy": find_path(case.name, network, "greedy")[0]}
    others["cotengra"] = cotengra_path(network) if with_cotengra else None
    for name, other in others.items():
        if other is not None:
            cells[f"over {name}"] = f"{cost / multiplications(network, other):.2g}×"
    if case.path is not None:
        runs = [timed(to.einsum, case.spec, *operands, optimize=case.path)[1] for _ in range(2)]
        cells["given path's time"] = duration(min(runs))
    return cells


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", type=Path,
        help="a JSON list of networks, each with a name, spec, sizes and path (default: generated)",
    )  # fmt: skip
    parser.add_argument("--seed", type=int, default=0, help="of the generated networks")
    parser.add_argument("--case", default="", help="only networks whose name contains this")
    parser.add_argument("--cotengra", action="store_true", help=cotengra_path.__doc__)
    options = parser.parse_args(arguments)
    cases = generated(options.seed) if options.file is None else stored(options.file)
    print(table([row(case, options.cotengra) for case in cases if options.case in case.name]))


if __name__ == "__main__":
    main()
