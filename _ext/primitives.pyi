from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias, TypeVar

import numpy as np

_Axes: TypeAlias = Sequence[SupportsIndex] | np.ndarray
_Pair: TypeAlias = Sequence[_Axes] | np.ndarray
_Order: TypeAlias = _Axes | _Pair
_Flag: TypeAlias = bool | np.bool_
_Backend: TypeAlias = Literal["blas", "native"] | None
# Inputs, factors and new results are Any because each may be an array or a tracked value.
_Output = TypeVar("_Output")

def tensoradd_(
    C: _Output, A: Any, pA: _Order, conjA: _Flag = False, alpha: Any = 1, beta: Any = 1
) -> _Output: ...
def tensorcopy_(
    C: _Output, A: Any, pA: _Order, conjA: _Flag = False, alpha: Any = 1
) -> _Output: ...
def tensortrace_(
    C: _Output, A: Any, p: _Order, q: _Pair, conjA: _Flag = False, alpha: Any = 1, beta: Any = 0
) -> _Output: ...
def tensorcontract_(
    C: _Output,
    A: Any,
    pA: _Pair,
    conjA: _Flag,
    B: Any,
    pB: _Pair,
    conjB: _Flag,
    pAB: _Order,
    alpha: Any = 1,
    beta: Any = 0,
    *,
    backend: _Backend = None,
) -> _Output: ...
def tensorproduct_(
    C: _Output,
    A: Any,
    pA: _Pair,
    conjA: _Flag,
    B: Any,
    pB: _Pair,
    conjB: _Flag,
    pAB: _Order,
    alpha: Any = 1,
    beta: Any = 0,
) -> _Output: ...
def tensorcopy(A: Any, pA: _Order, conjA: _Flag = False, alpha: Any = 1) -> Any: ...
def tensortrace(A: Any, p: _Order, q: _Pair, conjA: _Flag = False, alpha: Any = 1) -> Any: ...
def tensorcontract(
    A: Any,
    pA: _Pair,
    conjA: _Flag,
    B: Any,
    pB: _Pair,
    conjB: _Flag,
    pAB: _Order,
    alpha: Any = 1,
    *,
    backend: _Backend = None,
) -> Any: ...
def tensorproduct(
    A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order, alpha: Any = 1
) -> Any: ...
def tensoradd(
    A: Any,
    pA: _Order,
    conjA: _Flag,
    B: Any,
    pB: _Order,
    conjB: _Flag,
    alpha: Any = 1,
    beta: Any = 1,
) -> Any: ...
def tensorscalar(C: Any) -> Any: ...
