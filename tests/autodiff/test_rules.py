"""Every entry of the registry, on the cases in rule_cases_*.py."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from gradient_checks import relaid
from rule_checks import check_derivatives, check_same_as_plain

import tensorops as to
from tensorops._autodiff import registry
from tensorops._ext.tape import not_a_sequence

CASES = [
    case
    for path in sorted(Path(__file__).parent.glob("rule_cases_*.py"))
    for case in importlib.import_module(path.stem).CASES
]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)


def dtypes_for(case, *choices):
    """Those of the choices on which the code is valid NumPy, as the first must be."""
    for dtypes in choices:
        if case.real_only and any(np.dtype(dtype).kind == "c" for dtype in dtypes):
            continue
        try:
            if dtypes != choices[0]:
                case(*case.inputs(np.random.default_rng(0), dtypes))
        except TypeError:
            assert len(set(dtypes)) > 1, "only a mixture may be invalid"
        else:
            yield dtypes


@every_case
def test_results_are_those_of_plain_arrays(case):
    if np.__version__ == "2.0.0" and case.code.endswith(
        ("max(x, 0, out=x[1])", "min(x, 0, out=x[1])")
    ):
        pytest.skip("its own extremum is wrong when out overlaps the input")
    every_layout = [lambda rng, x: x, lambda rng, x: x.copy("F"), relaid, relaid]
    for dtypes in dtypes_for(case, ["f8"], ["c16"], ["f4"], ["c8", "f8"]):
        for seed, lay in enumerate(every_layout if dtypes == ["f8"] else [relaid], len(dtypes[0])):

            def make_arrays(dtypes=dtypes, seed=seed, lay=lay):
                rng = np.random.default_rng(seed)
                return [lay(rng, x) for x in case.inputs(rng, dtypes)]

            check_same_as_plain(case, make_arrays, 1e-11 if dtypes[0] in ("f8", "c16") else 1e-4)


@every_case
def test_derivatives_agree_with_differences(case):
    rng = np.random.default_rng(1)
    for dtypes in dtypes_for(case, ["f8"], ["c16"], ["f8", "c16"]):
        if len(dtypes) <= len(case.parts[0]):
            check_derivatives(case, case.inputs(rng, dtypes), rng)


def entries_reached(cases, monkeypatch):
    """The entries that the cases call themselves, and not by way of another entry."""
    reached, package = set(), str(Path(to.__file__).parent)

    def spy(function, key=None):
        def call(*args, **options):
            if not sys._getframe(1).f_code.co_filename.startswith(package):
                reached.add(key or args[1])
            return function(*args, **options)

        return call

    for name in ("__array_function__", "__array_ufunc__"):
        monkeypatch.setattr(to.Tracked, name, spy(getattr(to.Tracked, name)))
    for name, old in registry.ATTRIBUTES.items():
        new = old.getter(spy(old.fget, name)) if type(old) is property else spy(old, name)
        monkeypatch.setattr(to.Tracked, name, new)
    for case in cases:
        arrays = case.inputs(np.random.default_rng(0), ["f8"])
        to.grad(lambda *xs, case=case: 0.0 * len(case(*xs)), range(len(arrays)))(*arrays)
    return reached


@pytest.fixture
def patcher():
    with pytest.MonkeyPatch.context() as patcher:
        yield patcher
    not_a_sequence(to.Tracked)  # which setting __getitem__ has undone


def test_every_entry_has_a_case(patcher):
    entries = {*registry.FUNCTIONS, *registry.CREATORS, *registry.ATTRIBUTES}
    assert entries - entries_reached(CASES, patcher) == set()
