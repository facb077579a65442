from collections.abc import Sequence
from typing import Any

class Expression:
    def __init__(
        self,
        subscripts: Any,
        shapes: tuple[tuple[int, ...], ...],
        path: Any,
        memory_limit: int | None,
    ) -> None: ...
    def __call__(
        self,
        *operands: Any,
        out: Any = None,
        alpha: Any = 1,
        beta: Any = 0,
        conj: Sequence[bool] | None = None,
    ) -> Any: ...
