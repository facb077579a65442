from collections.abc import Iterable
from typing import Any

import numpy as np

class Labelling:
    def __init__(
        self,
        c: Iterable[int],
        a: Iterable[int],
        b: Iterable[int] = (),
        conj_a: bool = False,
        conj_b: bool = False,
        real_part: bool = False,
    ) -> None: ...
    @property
    def labels(self) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]: ...
    def check(
        self,
        caller: str,
        C: np.ndarray,
        A: np.ndarray,
        B: np.ndarray | None,
        alpha: Any,
        beta: Any,
        names: tuple[str, str, str] = ...,
    ) -> None: ...
    def update(
        self, caller: str, C: np.ndarray, A: np.ndarray, B: np.ndarray | None, alpha: Any, beta: Any
    ) -> None: ...

def add_labelling(caller: str, rank: int, pA: Any, conjA: Any, name: str = "A") -> Labelling: ...
def trace_labelling(caller: str, rank: int, p: Any, q: Any, conjA: Any) -> Labelling: ...
def contract_labelling(
    caller: str,
    rankA: int,
    pA: Any,
    conjA: Any,
    rankB: int,
    pB: Any,
    conjB: Any,
    pAB: Any,
    backend: str | None,
) -> Labelling: ...
