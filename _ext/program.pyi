from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tensorops._ext.workspace import Workspace

class Runner:
    def run(
        self,
        values: list,
        out: np.ndarray | None,
        alpha: Any,
        beta: Any,
        workspace: Workspace | None,
    ) -> np.ndarray: ...

class View(Runner):
    def __init__(self, source: Sequence[int], target: Sequence[int]) -> None: ...

class Program(Runner):
    def __init__(
        self,
        caller: str,
        instructions: Sequence[Any],
        workspace_bytes: int,
        fortran: bool,
        real_part: bool,
    ) -> None: ...
    def extend(self, values: list) -> None: ...

def spell_bytes(count: int) -> str: ...
def refuse_intermediate(caller: str, shape: tuple[int, ...], dtype: np.dtype) -> NoReturn: ...
def copy_unsafely(target: np.ndarray, source: np.ndarray) -> None: ...
