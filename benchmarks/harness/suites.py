"""The suites: their usual cases, and others of their kinds from a seed or a scale."""

import json
import math
import random
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import families
from benchmarks.harness.case import Case, Interface
from benchmarks.harness.families import DTYPES, Family

CASES = Path(__file__).parents[1] / "cases"
PAIRWISE_PEERS = ("numpy", "opt_einsum", "torch", "pytblis")


class Suite(NamedTuple):
    source: str | Family  # a file of cases, or what draws them
    interface: Interface
    target: float  # for the geometric mean of the best peer's time over ours
    peers: tuple[str, ...] = PAIRWISE_PEERS
    drawn: int = 0  # the cases that a family usually gives


SUITES = {
    "contract": Suite("contract", "primitive", 1.35),
    "applications": Suite("applications", "primitive", 1.5),
    "permute": Suite("permute", "primitive", 1.7),
    "trace": Suite("trace", "primitive", 1.2),
    "small": Suite("small", "primitive", 4.0),
    "batched": Suite("batched", "einsum", 1.5),
    "small-einsum": Suite("small", "einsum", 1.5),
    "networks": Suite("networks", "network", 1.2, ("numpy", "opt_einsum")),
    "networks-grad": Suite("networks", "gradient", 1.3, ("jax", "torch")),
    "products": Suite(families.plain_products, "einsum", 1.0, ("numpy", "torch"), drawn=40),
    "random": Suite(families.random_contractions, "einsum", 1.0, drawn=32),
    "sums": Suite(families.sums, "einsum", 1.0, drawn=24),
    "symmetric": Suite(families.symmetric_products, "einsum", 1.0, ("numpy", "torch"), drawn=8),
    "integers": Suite(families.integer_and_mixed, "einsum", 1.0, ("numpy",), drawn=12),
}


def stored_cases(suite: str) -> list[Case]:
    """The suite's usual cases: those in its file, or those that its family draws from seed 0."""
    source = SUITES[suite].source
    if callable(source):
        return drawn_cases(suite, 0, SUITES[suite].drawn)
    rows = json.loads((CASES / f"{source}.json").read_text())
    return [
        Case(
            name=f"{number:02d} {row['spec']}",
            spec=row["spec"],
            sizes=row["sizes"],
            dtype=row["dtype"],
            orders=tuple(row["orders"]) if "orders" in row else None,
            interface=SUITES[suite].interface,
        )
        for number, row in enumerate(rows)
    ]


def large_cases(mebibytes: float) -> list[Case]:
    """An add, a trace and contractions, whose tensors of four axes have this size or just more."""
    extent = math.ceil((mebibytes * 2**20 / 8) ** 0.25)
    return [
        Case(f"{kind} {spec}", spec, dict.fromkeys(sorted(set(spec) - set(",->")), extent), beta=1)
        for kind, spec in (
            ("add", "abcd->dbac"),
            ("trace", "abcb->ca"),
            ("contract", "aebd,ce->dcba"),
            ("contract", "acbd,dbec->ea"),
        )
    ]


def with_beta(case: Case, beta: float) -> Case:
    """The case as an accumulation, unless it has no C, or one of integers."""
    if case.interface == "gradient" or case.dtype not in DTYPES:
        return case
    return replace(case, beta=beta)


def drawn_cases(suite: str, seed: int, count: int) -> list[Case]:
    """Cases of the suite's kinds, with other axis orders, extents, dtypes and β."""
    source, interface = SUITES[suite].source, SUITES[suite].interface
    if callable(source):
        cases = islice(source(random.Random(f"{suite} {seed}")), count)
        return [
            replace(case, name=f"s{seed}.{n:02d} {case.name}", interface=interface)
            for n, case in enumerate(cases)
        ]
    rng = random.Random(f"{source} {seed}")
    templates = stored_cases(suite)
    rng.shuffle(templates)
    return [vary(templates[n % len(templates)], f"s{seed}.{n:02d}", rng) for n in range(count)]


def vary(template: Case, prefix: str, rng: random.Random) -> Case:
    def shuffled(term: str) -> str:
        return "".join(rng.sample(term, len(term)))

    inputs, output = [shuffled(term) for term in template.inputs], shuffled(template.output)
    if inputs == [output]:  # NumPy would answer with the operand itself
        output = output[::-1]
    spec = f"{','.join(inputs)}->{output}"
    sizes = {label: awkward_extent(extent, rng) for label, extent in template.sizes.items()}
    case = Case(f"{prefix} {spec}", spec, sizes, rng.choice(DTYPES), interface=template.interface)
    return with_beta(case, rng.choice((0, 0, 1, -0.5)))


def awkward_extent(extent: int, rng: random.Random) -> int:
    """An odd extent within about a quarter of this one, half the time a prime. Qubits stay 2."""
    if extent <= 2:
        return extent
    reach = min(max(extent // 4, 1), 200)
    odd = range((extent - reach) | 1, extent + reach + 1, 2)
    primes = [n for n in odd if all(n % d for d in range(3, math.isqrt(n) + 1, 2))]
    return rng.choice(primes if primes and rng.random() < 0.5 else odd)


def scaled(case: Case, scale: float) -> Case:
    """The case with about `scale` times the elements, intermediates included, in like shapes."""
    terms = [*case.inputs, *(step.spec.split("->")[1] for step in case.steps)]
    sizes = dict(case.sizes)

    def elements() -> int:
        return sum(math.prod(sizes[label] for label in term) for term in terms)

    goal, direction = scale * elements(), 1 if scale > 1 else -1
    while direction * (goal - elements()) > 0:
        movable = [label for label, extent in sizes.items() if extent + direction >= 2]
        if not movable:
            break
        laggard = min(movable, key=lambda label: direction * sizes[label] / case.sizes[label])
        sizes[laggard] += direction * max(sizes[laggard] // 100, 1)
    return case.resized(sizes)
