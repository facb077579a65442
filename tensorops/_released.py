"""Let pickles of earlier releases load. They name classes by private paths that are gone."""

import sys
import types

from tensorops._notation.expression import Expression, Workspace
from tensorops._one_element import OneElement

_OLD_HOMES: dict[str, type] = {
    "tensorops._ext.expression": Expression,
    "tensorops._ext.workspace": Workspace,
    "tensorops._autodiff.one_element": OneElement,
}


def restore_old_paths() -> None:
    for path, cls in _OLD_HOMES.items():
        sys.modules[path] = module = types.ModuleType(path)
        setattr(module, cls.__name__, cls)
