"""Run the ```python blocks of a Markdown page, and the examples of a docstring."""

import doctest
import inspect
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def python_blocks(text):
    """Each block, padded with blank lines so that a traceback gives the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        for block in BLOCK.finditer(text)
    ]


def run_page(page):
    """Run the page's blocks in order in one namespace, and return that."""
    namespace = {"__name__": "__main__"}
    for source in python_blocks(page.read_text(encoding="utf-8")):
        exec(compile(source, str(page), "exec"), namespace)
    return namespace


def check_docstring(name, value):
    """It has numpydoc's sections, and its examples pass with nothing imported for them."""
    text = inspect.getdoc(value) or ""
    sections = set(re.findall(r"^(\w+)\n-{3,}$", text, re.MULTILINE))
    assert "Examples" in sections, f"{name} has no Examples section"
    if not inspect.isclass(value) and inspect.signature(value).parameters:
        assert "Parameters" in sections, f"{name} has no Parameters section"
    report = []
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, None)
    outcome = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert outcome.attempted, f"{name} has no example that runs"
    assert not outcome.failed, "".join(report)
