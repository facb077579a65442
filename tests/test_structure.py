"""The layers of docs/architecture.md keep their order, and no folder is crowded."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Lowest first. A file may import from its own layer and from those before it.
LAYERS = (
    "_version",
    "_ext.blas",
    "_ext.fitted",
    "_ext.planning",
    "_ext.core",
    "_ext.search",
    "_ext.calls",
    "_ext.tape",
    "_ext.statements",
    "_general",
    "_program",
    "_notation",
    "_one_element",
    "_autodiff",
    "_statements",
    "_blocks",
    "_profile",
    "_autotune",
    "_processors",
    "_settings",
    "capi",
    "_autoray",
    "_released",
    "__init__",
    "adapters",
)
SOURCES = [
    path
    for folder in ("tensorops", "_ext")
    for path in sorted((ROOT / folder).rglob("*"))
    if path.suffix in (".py", ".pyx", ".pxd", ".pxi", ".pyi", ".c", ".h")
    and path.parts[len(ROOT.parts) :][:2] != ("tensorops", "_ext")
]
IMPORT = re.compile(
    r"^\s*(?:from (tensorops\S*) c?import (\([^)]*\)|.*)|c?import (tensorops\S*))", re.M
)


def layer_of(name):
    """A name that is in no layer is a public one, which `__init__` gives."""
    inner = name.removeprefix("tensorops").lstrip(".") + "."
    return next((layer for layer in LAYERS if inner.startswith(layer + ".")), "__init__")


def imported_layers(path):
    for module, names, whole in IMPORT.findall(path.read_text(encoding="utf-8")):
        for name in re.findall(r"(\w+)(?: as \w+)?", names.split("#")[0]) or [""]:
            yield layer_of(f"{module or whole}.{name}")


def own_layer(path):
    return layer_of(".".join(path.relative_to(ROOT).with_suffix("").parts))


def test_imports_point_down():
    edges = {(own_layer(path), layer, path) for path in SOURCES for layer in imported_layers(path)}
    assert {("_ext.tape", "_ext.calls"), ("adapters", "_notation")} <= {edge[:2] for edge in edges}
    assert [edge for edge in edges if LAYERS.index(edge[1]) > LAYERS.index(edge[0])] == []


def test_adapters_keep_to_public_names_notation_and_programs():
    adapters = [path for path in SOURCES if own_layer(path) == "adapters"]
    used = {layer for path in adapters for layer in imported_layers(path)}
    assert used == {"__init__", "_notation", "_program", "adapters", "capi"}


def test_the_core_is_free_of_python():
    """Cython refuses a Python object in a function that is declared `nogil`."""
    core = [
        path
        for path in (ROOT / "_ext/core").rglob("*.pxi")
        if "control" not in str(path.relative_to(ROOT))
    ]
    text = "".join(path.read_text(encoding="utf-8") for path in core)
    headers = re.findall(r"^c?p?def [^\n=]*\([^)]*\)[^:\n]*:", text, re.M)
    assert len(headers) > 100 and "with gil" not in text
    assert [header for header in headers if not header.endswith("noexcept nogil:")] == []


@pytest.mark.parametrize(("suffixes", "most"), [({".pyx"}, 6), ({".py", ".pxi", ".c", ".h"}, 15)])
def test_no_folder_is_crowded(suffixes, most):
    counts = Counter(path.parent for path in SOURCES if path.suffix in suffixes)
    assert max(counts.values()) <= most, counts
