"""Exact results from TensorOperations.jl."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_updates import engine_settings

import tensorops as to
from tensorops._ext import core

REFERENCE = json.loads((Path(__file__).parents[1] / "data/reference_vectors.json").read_text())
ARGUMENTS = {
    "add": ("C", "A", "pA", "conjA"),
    "trace": ("C", "A", "p", "q", "conjA"),
    "contract": ("C", "A", "pA", "conjA", "B", "pB", "conjB", "pAB"),
}


def tensor(item):
    values = np.array(item["re"], item["dtype"])
    if "im" in item:
        values.imag = item["im"]
    return values.reshape(item["shape"])


def check(entry, **options):
    items = [entry[name] for name in ARGUMENTS[entry["op"]]]
    C, *rest = [tensor(item) if isinstance(item, dict) else item for item in items]
    factors = [complex(*x) if isinstance(x, list) else x for x in (entry["alpha"], entry["beta"])]
    assert getattr(to, f"tensor{entry['op']}_")(C, *rest, *factors, **options) is C
    assert_array_equal(C, tensor(entry["out"]["C"]), strict=True)


@pytest.mark.parametrize("variant", core.variants())
@pytest.mark.parametrize("cache", [0, 1024])
def test_forward_results(variant, cache):
    assert len(REFERENCE) == 150
    with engine_settings(variant=variant, cache=cache, threads=2):
        for entry in REFERENCE:
            check(entry)


@pytest.mark.parametrize("backend", ["blas", "native"])
def test_contractions_on_each_backend(backend):
    contractions = [entry for entry in REFERENCE if entry["op"] == "contract"]
    assert contractions
    for entry in contractions:
        check(entry, backend=backend)
