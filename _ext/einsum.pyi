from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numpy.typing import DTypeLike

from tensorops._ext.call_cache import CallCache
from tensorops._ext.workspace import Workspace

_Target = TypeVar("_Target")

def einsum(
    subscripts: Any,
    *operands: Any,
    out: Any = None,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    casting: str = "safe",
    optimize: Any = "auto",
    alpha: Any = 1,
    beta: Any = 0,
    conj: Sequence[bool] | None = None,
    memory_limit: int | str | None = None,
    workspace: Workspace | None = None,
) -> Any: ...
def einsum_(
    C: _Target,
    subscripts: Any,
    *operands: Any,
    alpha: Any = 1,
    beta: Any = 0,
    conj: Sequence[bool] | None = None,
    optimize: Any = "auto",
    memory_limit: int | str | None = None,
    workspace: Workspace | None = None,
) -> _Target: ...
def install_planner(**functions: Callable[..., Any]) -> None: ...
def read_conj(caller: str, conj: Any, count: int) -> tuple[bool, ...]: ...
def evaluate(
    caller: str,
    subscripts: Any,
    operands: tuple[Any, ...],
    out: Any,
    alpha: Any,
    beta: Any,
    conj: Any,
    optimize: Any,
    memory_limit: Any,
    workspace: Workspace | None,
    numpy_options: tuple[Any, Any, Any] | None = None,
    cache: CallCache | None = None,
) -> Any: ...
def offer_as_einsum(
    caller: str, subscripts: Any, operands: tuple[Any, ...], options: dict[str, Any]
) -> Any: ...
