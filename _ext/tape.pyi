from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from tensorops._ext.labelling import Labelling

_Class = TypeVar("_Class", bound=type)

class Value:
    _array: np.ndarray
    _is_scalar: bool
    _is_weak: bool

def not_a_sequence(cls: _Class) -> _Class: ...
def tape_of(values: Iterable[Any]) -> Any: ...
def data_of(value: Any) -> Any: ...

class Tape:
    def __init__(self, caller: str, value_type: type[Value], check: bool) -> None: ...
    @property
    def cached_bytes(self) -> int: ...
    def argument(self, name: str, data: np.ndarray, shadow: np.ndarray | None) -> Value: ...
    def refuse_overlap(self, name: str, array: np.ndarray) -> None: ...
    def adopt(self, data: np.ndarray) -> Value: ...
    def view(
        self,
        source: Value,
        operation: Callable[[Any, Any], Any],
        argument: Any,
        data: np.ndarray | None = None,
    ) -> Value: ...
    def note_reshape(self, reshaped: Value) -> None: ...
    def expose(self, value: Value) -> np.ndarray: ...
    def root(self, value: Value) -> np.ndarray | None: ...
    def is_active(self, value: Any) -> bool: ...
    def run(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any: ...
    def update(
        self,
        caller: str,
        labelling: Labelling,
        C: Any,
        A: Any,
        B: Any,
        alpha: Any,
        beta: Any,
        compute: Callable[[], Any] | None = None,
    ) -> Value: ...
    def link(
        self, caller: str, labelling: Labelling, C: Value, A: Any, B: Any, alpha: Any, beta: Any
    ) -> None: ...
    def callback(
        self,
        caller: str,
        outputs: Sequence[Any],
        inputs: Sequence[Any],
        values: Sequence[Any],
        function: Callable[..., None],
        is_foreign: bool = False,
    ) -> None: ...
    def backward(self, result: Any) -> list[np.ndarray]: ...
    def close(self) -> None: ...
