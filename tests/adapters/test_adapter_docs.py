import re
import runpy
import sys

import pytest
from doc_pages import ROOT, run_page

EXAMPLE = str(ROOT / "examples/ising_ctmrg.py")


def test_the_snippets_run():
    run_page(ROOT / "docs/adapters.md")


def test_the_ising_example_prints_onsagers_values(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [EXAMPLE])
    runpy.run_path(EXAMPLE, run_name="__main__")
    printed = [float(x) for x in re.findall(r"-?\d\.\d{12}", capsys.readouterr().out)]
    assert printed == pytest.approx([0.879363820775] * 2 + [-1.106079203746] * 2, abs=1e-9)


def test_the_ising_example_in_the_ordered_phase():
    example = runpy.run_path(EXAMPLE)
    assert example["solve"](0.6, 16) == pytest.approx(example["onsager"](0.6), abs=1e-9)
