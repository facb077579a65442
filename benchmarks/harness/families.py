"""Families of cases that are drawn from a seed, and owe nothing to the stored cases."""

import math
from collections.abc import Callable, Iterator
from itertools import cycle
from random import Random
from string import ascii_lowercase

import numpy as np

from benchmarks.harness.case import Case

Family = Callable[[Random], Iterator[Case]]

DTYPES = ("float32", "float64", "complex64", "complex128")
LONGEST_SIDE = 20_000
MOST_AXES = 20
# These keep a call to about ten milliseconds.
MOST_REAL_PRODUCTS = 3e8
MOST_ELEMENTS = 4e6

# The arrays that a label can be on (A, B and the result), and how often.
ROLES = {"ac": 6, "bc": 6, "ab": 6, "abc": 3, "a": 1}

# Subscripts, the operands' dtypes, and about how many terms there are.
INTEGER_KINDS = (
    ("a->", ("int64",), 1e6),
    ("ab->a", ("int64",), 1e6),
    ("ab->b", ("int32",), 1e6),
    ("a,a->", ("int64", "int64"), 1e6),
    ("ab,ab->ab", ("int32", "int32"), 1e5),
    ("ab,b->a", ("int64", "int64"), 1e6),
    ("ab,bc->ac", ("int64", "int64"), 1e6),
    ("ab,bc->ac", ("int32", "int64"), 1e2),
    ("ab,bc->ac", ("float64", "int64"), 1e2),
    ("a,a->", ("int32", "float32"), 1e2),
    ("ab,bc->ac", ("int64", "float64"), 1e6),
    ("ab,bc->ac", ("float32", "complex128"), 1e6),
)


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def is_quick(case: Case) -> bool:
    real_products = case.products * (4 if case.dtype.startswith("complex") else 1)
    return real_products <= MOST_REAL_PRODUCTS and case.elements <= MOST_ELEMENTS


def side(rng: Random) -> int:
    """Every order of magnitude is as likely, and a third of the sides are powers of two."""
    extent = log_uniform(rng, 1, LONGEST_SIDE)
    return 2 ** round(math.log2(extent)) if rng.random() < 1 / 3 else round(extent)


def plain_products(rng: Random) -> Iterator[Case]:
    """Matrix products. A quarter of the operands are transposed views."""
    while True:
        sizes = {label: side(rng) for label in "ikj"}
        orders = tuple(term[::-1] if rng.random() < 0.25 else term for term in ("ik", "kj"))
        name = f"{','.join(orders)} {'×'.join(map(str, sizes.values()))}"
        case = Case(name, "ik,kj->ij", sizes, rng.choice(DTYPES), orders)
        if is_quick(case):
            yield case


def random_contractions(rng: Random) -> Iterator[Case]:
    """Two operands with free, summed and batch labels in any order. An eighth have a 0-d one."""
    while True:
        labels = ascii_lowercase[: rng.randint(1, MOST_AXES)]
        allowed = ["ac", "a"] if rng.random() < 1 / 8 else list(ROLES)
        roles = rng.choices(allowed, [ROLES[role] for role in allowed], k=len(labels))
        terms = [[x for x, role in zip(labels, roles, strict=True) if on in role] for on in "abc"]
        *inputs, output = ("".join(rng.sample(term, len(term))) for term in terms)
        spec = f"{','.join(rng.sample(inputs, 2))}->{output}"
        sizes = extents(rng, labels, log_uniform(rng, 2 ** len(labels), MOST_REAL_PRODUCTS))
        case = Case(spec, spec, sizes, rng.choice(DTYPES), beta=rng.choice((0, 0, 0, 1)))
        if is_quick(case):
            yield case


def extents(rng: Random, labels: str, product: float) -> dict[str, int]:
    """Extents of at least 2, with about this product."""
    shares = {label: rng.expovariate(1) for label in labels}
    spare, total = product / 2 ** len(labels), sum(shares.values())
    return {label: round(2 * spare ** (share / total)) for label, share in shares.items()}


def sums(rng: Random) -> Iterator[Case]:
    """An array of up to four axes summed over some, alone or times another that shares them."""
    while True:
        labels = ascii_lowercase[: rng.randint(2, 4)]
        counts = rng.randint(1, len(labels)), rng.randrange(len(labels))
        weights, output = ("".join(sorted(rng.sample(labels, count))) for count in counts)
        spec = f"{rng.choice([labels, f'{labels},{labels}', f'{labels},{weights}'])}->{output}"
        sizes = extents(rng, labels, log_uniform(rng, 1e3, MOST_ELEMENTS))
        yield Case(spec, spec, sizes, rng.choice(DTYPES), beta=rng.choice((0, 0, 0, 1)))


def symmetric_products(rng: Random) -> Iterator[Case]:
    """XᵀX and XXᵀ, in turn."""
    for spec in cycle(("ki,kj->ij", "ik,jk->ij")):
        dtype, width = rng.choice(DTYPES), round(log_uniform(rng, 8, 800))
        deepest = min(MOST_REAL_PRODUCTS / width**2, MOST_ELEMENTS / width, LONGEST_SIDE)
        sizes = {"i": width, "j": width, "k": round(log_uniform(rng, deepest / 20, deepest))}
        yield Case(f"{spec} {width}×{sizes['k']}", spec, sizes, dtype, twins=True)


def integer_and_mixed(rng: Random) -> Iterator[Case]:
    """Sums and products of integers, and operands of two dtypes, kind after kind."""
    for spec, dtypes, terms in cycle(INTEGER_KINDS):
        labels = sorted(set(spec) - set(",->"))
        sizes = {x: round(terms ** (1 / len(labels)) * log_uniform(rng, 0.6, 1.6)) for x in labels}
        yield Case(spec, spec, sizes, np.result_type(*dtypes).name, operand_dtypes=dtypes)
