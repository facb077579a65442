"""Arbitrary subscripts must give NumPy's result or NumPy's type of error.

TENSOROPS_FUZZ_CASES sets how many are tried.
"""

import os
import random

import numpy as np
from einsum_cases import assert_same, outcome

import tensorops

CASES = int(os.environ.get("TENSOROPS_FUZZ_CASES", "4000"))
TOKENS = [*"iijjkI,,", "...", "...", "->", " "]
NOISE = [*".->1_$\t\n()", "..", "....", "- >", ",,", "->->"]
LABELS = [0, 0, 1, 1, 2, 27, ..., np.int8(1)]
BAD_LABELS = [-1, 1.0, "i", None, True, [0]]


def operand(rng, rank):
    shape = [rng.choice([2] * 8 + [1, 3]) for _ in range(max(rank, 0))]
    return np.arange(1.0, 1 + np.prod(shape)).reshape(shape)


def test_strings():
    rng, valid = random.Random(0), 0
    for _ in range(CASES):
        tokens = [
            rng.choice(NOISE if rng.random() < 0.05 else TOKENS) for _ in range(rng.randrange(10))
        ]
        text = "".join(tokens)
        terms = text.split("->")[0].split(",")
        ranks = [sum(map(str.isalpha, t)) + ("." in t) * rng.randrange(3) for t in terms]
        ranks += [1] * (rng.random() < 0.03)
        operands = [operand(rng, rank + rng.choice([0] * 30 + [-1, 1])) for rank in ranks]
        expected = outcome(np.einsum, text, *operands)
        valid += not isinstance(expected, type)
        assert_same(outcome(tensorops.einsum, text, *operands), expected)
    assert 0.2 < valid / CASES < 0.8


def test_label_lists():
    rng, valid = random.Random(1), 0
    for _ in range(CASES):
        terms = [rng.choices(LABELS, k=rng.randrange(4)) for _ in range(rng.randrange(1, 5))]
        arguments = [item for term in terms for item in (operand(rng, len(term)), term)]
        if len(terms) > 1 and rng.random() < 0.5:
            del arguments[-2]  # the last list becomes the output
        if rng.random() < 0.1 and all(term.count(...) < 2 for term in terms):
            rng.choice(terms).append(rng.choice(BAD_LABELS))
        expected = outcome(np.einsum, *arguments)
        valid += not isinstance(expected, type)
        assert_same(outcome(tensorops.einsum, *arguments), expected)
    assert 0.2 < valid / CASES < 0.8


def test_any_text_is_read_or_refused_by_name():
    rng = random.Random(2)
    x = np.ones((2, 2))
    for _ in range(CASES):
        limit = rng.choice([0x80, 0x100, 0x110000])
        text = "".join(chr(rng.randrange(limit)) for _ in range(rng.randrange(4)))
        try:
            result = tensorops.einsum(text, x)
        except ValueError as error:
            assert str(error).startswith("einsum: ")
        else:
            assert result.sum() in (2, 4)
