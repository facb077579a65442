from collections.abc import Callable, Iterable, Sequence
from typing import Any, final

import numpy as np
from typing_extensions import disjoint_base

from tensorops._ext.calls import Entry

ENTRY: Entry
INDEXED: int
WRITTEN: int
ARRAY: int
BUILT_IN: int
NUMBER: int

@disjoint_base
class Script:
    def __init__(self, uses: dict[str, int], weight: int) -> None: ...

@disjoint_base
class Step: ...

@final
class Compute(Step):
    def __init__(
        self, result: int, function: Callable[..., Any], first: int, second: int = -1
    ) -> None: ...

@final
class Allocate(Step):
    def __init__(
        self, result: int, dtype: np.dtype, axes: tuple[int, ...], witness: int
    ) -> None: ...

@final
class Release(Step):
    def __init__(self, freed: Iterable[int]) -> None: ...

@final
class Einsum:
    def __init__(
        self,
        subscripts: str,
        operands: tuple[int, ...],
        conj: tuple[bool, ...] | None,
        alpha: int,
        *,
        before: tuple[Step, ...],
        after: Release | None,
        reads: tuple[int, ...],
        is_multiple: bool,
    ) -> None: ...

@final
class Sum(Step):
    def __init__(
        self, target: int, beta: int, terms: list[Einsum], fit: Callable[[Any], Any] | None
    ) -> None: ...

@final
class Plan:
    def __init__(
        self,
        steps: Iterable[Step],
        initial: list[Any],
        result: int,
        *,
        is_scalar: bool,
        pairs: list[tuple[int, int]],
        mismatch: Callable[[tuple[int, int], Sequence[int]], Exception],
        safe_extent: float,
        check_memory: Callable[[bytes], None],
    ) -> None: ...

@final
class Runner:
    def __init__(self, parse: Callable[[str], Script], plan: Callable[..., Plan]) -> None: ...
    def run(self, text: str, values: dict[str, object]) -> Any: ...
