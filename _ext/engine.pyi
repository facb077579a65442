from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

_Output = TypeVar("_Output")

def labelled_update(
    caller: str,
    C: _Output,
    c: Iterable[int],
    A: object,
    a: Iterable[int],
    B: object = None,
    b: Iterable[int] = (),
    *,
    alpha: Any = 1,
    beta: Any = 0,
    conj_a: bool = False,
    conj_b: bool = False,
    real_part: bool = False,
    private: bool = False,
    backend: str | None = None,
) -> _Output: ...
def labelled_plan(
    C: np.ndarray,
    c: Iterable[int],
    A: np.ndarray,
    a: Iterable[int],
    B: np.ndarray | None = None,
    b: Iterable[int] = (),
    *,
    beta: Any = 0,
    conj_a: bool = False,
    conj_b: bool = False,
    backend: str | None = None,
) -> dict[str, Any]: ...
