from collections.abc import Collection, Sequence
from typing import TypeAlias

_Terms: TypeAlias = Sequence[Collection[int]]
_Pairs: TypeAlias = tuple[tuple[int, int], ...]

MOST_EXACT: int
MOST_AXES: int

def numbered_pairs(path: Sequence[Sequence[int]]) -> _Pairs: ...
def positional_pairs(pairs: Sequence[Sequence[int]]) -> _Pairs: ...
def is_path_of_pairs(path: Sequence[Sequence[int]], count: int) -> bool: ...
def exact_path(
    inputs: _Terms, output: Collection[int], sizes: Sequence[int], limit: float = ...
) -> _Pairs: ...
def best_path(
    inputs: _Terms,
    output: Collection[int],
    sizes: Sequence[int],
    limit: float = ...,
    effort: float = ...,
) -> _Pairs | None: ...
