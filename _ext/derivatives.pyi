from typing import Any

import numpy as np

from tensorops._ext.labelling import Labelling

def as_operand(caller: str, name: str, value: Any) -> Any: ...
def labelled_pullback(
    caller: str,
    labelling: Labelling,
    dC: Any,
    dA: np.ndarray | None,
    dB: np.ndarray | None,
    C: Any,
    A: Any,
    B: Any,
    alpha: Any,
    beta: Any,
    need_dalpha: bool,
    need_dbeta: bool,
) -> tuple[Any, ...]: ...
def tensoradd_pullback_(
    dC: Any,
    dA: np.ndarray | None,
    C: Any,
    A: Any,
    pA: Any,
    conjA: bool,
    alpha: Any,
    beta: Any,
    *,
    need_dalpha: bool = True,
    need_dbeta: bool = True,
) -> tuple[Any, Any, Any, Any]: ...
def tensortrace_pullback_(
    dC: Any,
    dA: np.ndarray | None,
    C: Any,
    A: Any,
    p: Any,
    q: Any,
    conjA: bool,
    alpha: Any,
    beta: Any,
    *,
    need_dalpha: bool = True,
    need_dbeta: bool = True,
) -> tuple[Any, Any, Any, Any]: ...
def tensorcontract_pullback_(
    dC: Any,
    dA: np.ndarray | None,
    dB: np.ndarray | None,
    C: Any,
    A: Any,
    pA: Any,
    conjA: bool,
    B: Any,
    pB: Any,
    conjB: bool,
    pAB: Any,
    alpha: Any,
    beta: Any,
    *,
    need_dalpha: bool = True,
    need_dbeta: bool = True,
    backend: str | None = None,
) -> tuple[Any, Any, Any, Any, Any]: ...
def tensoradd_pushforward_(
    dC: np.ndarray,
    dA: Any,
    C: Any,
    A: Any,
    pA: Any,
    conjA: bool,
    alpha: Any,
    beta: Any,
    dalpha: Any = 0,
    dbeta: Any = 0,
) -> np.ndarray: ...
def tensortrace_pushforward_(
    dC: np.ndarray,
    dA: Any,
    C: Any,
    A: Any,
    p: Any,
    q: Any,
    conjA: bool,
    alpha: Any,
    beta: Any,
    dalpha: Any = 0,
    dbeta: Any = 0,
) -> np.ndarray: ...
def tensorcontract_pushforward_(
    dC: np.ndarray,
    dA: Any,
    dB: Any,
    C: Any,
    A: Any,
    pA: Any,
    conjA: bool,
    B: Any,
    pB: Any,
    conjB: bool,
    pAB: Any,
    alpha: Any,
    beta: Any,
    dalpha: Any = 0,
    dbeta: Any = 0,
) -> np.ndarray: ...
