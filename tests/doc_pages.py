"""Run the ```python blocks of a Markdown page."""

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
