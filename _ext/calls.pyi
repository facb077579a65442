from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import (
    Any,
    Generic,
    Literal,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    final,
    overload,
    type_check_only,
)

import numpy as np
from numpy.typing import DTypeLike, NDArray
from typing_extensions import disjoint_base

_Axes: TypeAlias = Sequence[SupportsIndex] | np.ndarray
_Pair: TypeAlias = Sequence[_Axes] | np.ndarray
_Order: TypeAlias = _Axes | _Pair
_Flag: TypeAlias = bool | np.bool_
_Backend: TypeAlias = Literal["blas", "native"] | None
_Labels: TypeAlias = tuple[int, ...]
_Box: TypeAlias = dict[Any, slice]
# Inputs and factors are Any, as they may be anything that converts to an array. A tracked result
# stands in for an array, and is typed as one, so that one function serves plain and tracked calls.
_Array: TypeAlias = NDArray[Any]
_Output = TypeVar("_Output")
_Tangent = TypeVar("_Tangent", bound=np.ndarray)

@type_check_only
class _Tree(Protocol):
    inputs: Any
    sliced_inds: Any
    def get_path(self) -> Any: ...

_Optimize: TypeAlias = (
    _Flag | str | Iterable[_Axes | str | float] | Callable[..., Any] | _Tree | None
)
_MemoryLimit: TypeAlias = float | np.integer[Any] | np.floating[Any] | str | None
_Scalar: TypeAlias = np.number[Any]
_UnaryCotangents: TypeAlias = tuple[_Array, _Array | None, _Scalar | None, _Scalar | None]
_BinaryCotangents: TypeAlias = tuple[
    _Array, _Array | None, _Array | None, _Scalar | None, _Scalar | None
]

# One line for each parameter would bury the signatures.
# fmt: off

# The way up

@type_check_only
class _Notation(Protocol):
    @property
    def Call(self) -> Callable[..., Any]: ...
    def plan_call(self, call: Any, operands: Sequence[Any], out: Any) -> tuple[Recipe, Any]: ...
    def read_call(self, caller: str, first: Any, rest: Sequence[Any]) -> tuple[Any, Any]: ...
    def read_subscripts(self, caller: str, subscripts: Any) -> Any: ...
    def single_step(self, subscripts: Any, ranks: _Labels | None) -> tuple[_Labels, ...] | None: ...

@type_check_only
class _General(Protocol):
    @property
    def SCRATCH_BYTES(self) -> int: ...
    @property
    def update(self) -> Callable[..., None]: ...
    def scale(self, C: np.ndarray, beta: Any) -> None: ...
    def working_type(self, dtypes: Sequence[np.dtype]) -> np.dtype: ...

@final
class Hooks:
    notation: _Notation
    general: _General
    level: Level | None

hooks: Hooks

# Operands

TILE_ELEMENTS: int

@disjoint_base
class Value:
    def __init__(self, *args: object, **kwargs: object) -> None: ...
    _is_scalar: bool
    _is_weak: bool
    _array: np.ndarray
    _primal: Any
    def __getattr__(self, name: str) -> Any: ...  # what `Tracked` adds

@disjoint_base
class OneHot:
    _value: np.ndarray
    _index: tuple[int, ...]
    _shape: tuple[int, ...]

@disjoint_base
class Level:
    caller: str
    below: Level | None
    def adopt(self, data: np.ndarray) -> Value: ...
    def run(
        self, function: Callable[..., _Output], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> _Output: ...

@final
class Reversible:
    def __new__(cls, undo: Callable[[Any, Any], None]) -> Self: ...

def innermost_level() -> Level | None: ...
def level_of(values: Iterable[object]) -> Level | None: ...
def new_buffer(level: Level | None, data: np.ndarray) -> Any: ...
def view_of(source: Any, data: np.ndarray) -> Any: ...
def array_of(operand: Any) -> Any: ...
def as_result(value: Any) -> Any: ...
def as_input(caller: str, name: str, value: object) -> np.ndarray: ...
def as_output(caller: str, name: str, value: object) -> np.ndarray: ...
def as_operand(caller: str, name: str, value: object) -> Any: ...
def as_operands(caller: str, values: Iterable[object]) -> list[Any]: ...
def as_target(caller: str, name: str, value: object) -> Any: ...
def extras_of(value: object) -> str | None: ...
def refuse_extras(caller: str, name: str, value: object) -> int: ...
def all_arrays(operands: Iterable[Any]) -> bool: ...
def as_scalar(factor: Any) -> Any: ...
def snapshot(caller: str, name: str, factor: Any) -> Any: ...
def result_dtype(caller: str, left: Any, right: Any, alpha: Any, beta: Any) -> np.dtype: ...
def overlaps(first: Any, second: Any) -> bool: ...
def overlaps_itself(array: np.ndarray) -> bool: ...
def stored(operand: Any) -> Any: ...
def private_copy(operand: Any) -> Any: ...
def cut(operand: Any, labels: Iterable[Hashable], box: _Box) -> Any: ...
def boxes(extents: dict[Any, int], widths: dict[Any, int]) -> Iterator[_Box]: ...
def tiles(extents: dict[Any, int]) -> Iterator[_Box]: ...
def hot_box(operands: Sequence[Any], labels: Sequence[_Labels]) -> _Box: ...
def narrow(operands: Sequence[Any], labels: Sequence[_Labels]) -> list[Any]: ...
def trace_labels(caller: str, p: _Order, q: _Pair) -> tuple[_Labels, ...]: ...
def contract_labels(caller: str, pA: _Pair, pB: _Pair, pAB: _Order) -> tuple[_Labels, ...]: ...
def tensordot_labels(shape_a: _Labels, shape_b: _Labels, axes: Any) -> tuple[_Labels, ...]: ...

# Updates

def labelled_update(
    caller: str, C: _Output, c: Iterable[int], A: object, a: Iterable[int], B: object = None,
    b: Iterable[int] = (), *, alpha: Any = 1, beta: Any = 0, conj_a: bool = False,
    conj_b: bool = False, real_part: bool = False, backend: str | None = None,
    reversible: Reversible | None = None,
) -> _Output: ...
def labelled_plan(
    C: np.ndarray, c: Iterable[int], A: np.ndarray, a: Iterable[int], B: np.ndarray | None = None,
    b: Iterable[int] = (), *, beta: Any = 0, conj_a: bool = False, conj_b: bool = False,
    backend: str | None = None, apart: bool = True,
) -> dict[str, Any]: ...

@final
class Tally:
    @property
    def totals(self) -> dict[Any, list[Any]]: ...
    def start(self) -> None: ...
    def stop(self) -> None: ...

def update_elements(
    caller: str, C: Any, A: Any, B: Any, alpha: Any, beta: Any,
    compute: Callable[[], None] | None = None,
) -> None: ...
def link_elements(
    caller: str, C: Value, A: Any, B: Any, alpha: Any, beta: Any, conj: bool = False
) -> None: ...
def accumulate(caller: str, target: Any, term: Any) -> int: ...
def copy_into(caller: str, target: Any, source: Any) -> int: ...
def check_can_hold(caller: str, C: Any, level: Level | None) -> int: ...
def scale_outside(caller: str, C: Any, labels: _Labels, box: _Box, beta: Any) -> None: ...

# Programs and einsums

@disjoint_base
class Arenas:
    nbytes: int
    def clear(self) -> None: ...

@final
class Executable:
    def __init__(self, program: Any, kept: Iterable[int] = (), fortran: bool = False) -> None: ...
    program: Any
    workspace_bytes: float
    def check_memory(self, caller: str) -> Self: ...
    def resized(self, sizes: _Labels) -> Self: ...
    def compute(self, caller: str, given: list[Any]) -> tuple[Any, ...]: ...
    def run(
        self, caller: str, given: list[Any], alpha: Any = 1, beta: Any = 0,
        workspace: Arenas | None = None,
    ) -> list[Any]: ...

@disjoint_base
class Recipe:
    cache_bytes: int
    def resized(self, sizes: _Labels) -> Recipe | None: ...
    def run(
        self, caller: str, operands: list[Any], out: Any, alpha: Any, beta: Any,
        workspace: Arenas | None,
    ) -> Any: ...

@disjoint_base
class ViewRecipe(Recipe):
    def __init__(self, source: _Labels, target: _Labels) -> None: ...

@disjoint_base
class ProgramRecipe(Recipe):
    def __init__(
        self, code: Executable, casts: dict[int, np.dtype], stage: np.dtype | None, dtype: np.dtype,
        link: Callable[[str, list[Any], Any, Any], None] | None = None,
    ) -> None: ...
    code: Executable
    in_slabs: Executable | None

def has_large_intermediate(code: Executable) -> bool: ...

@final
class Patterns:
    def find(self, options: object, arrays: list[Any]) -> Any: ...
    def keep(
        self, options: object, arrays: list[Any], variants: Any, model: _Output
    ) -> _Output: ...

@final
class Memo(Generic[_Output]):
    def __new__(cls, function: Callable[..., _Output], most: int = ...) -> Self: ...
    def __call__(self, *args: Any) -> _Output: ...

@final
class CallCache:
    def __len__(self) -> int: ...
    def get(self, key: object) -> Any: ...
    def put(self, key: object, value: _Output, operands: int) -> _Output: ...

@final
class Entry:
    def __init__(
        self, caller: str, *, in_place: bool = False, like_numpy: bool = False
    ) -> None: ...
    caller: str
    target: str
    in_place: bool
    like_numpy: bool

@disjoint_base
class PlannedEinsum:
    def __new__(
        cls, subscripts: Any, shapes: tuple[_Labels, ...], path: Any, memory_limit: Any
    ) -> Self: ...
    _subscripts: Any
    _shapes: tuple[_Labels, ...]
    _path: Any
    _memory_limit: Any
    def _checked(self, given: tuple[Any, ...]) -> tuple[Any, ...]: ...
    @overload
    def __call__(
        self, *operands: Any, out: None = None, alpha: Any = 1, beta: Any = 0,
        conj: Sequence[bool] | None = None, workspace: Arenas | None = None,
    ) -> _Array: ...
    @overload
    def __call__(
        self, *operands: Any, out: _Output, alpha: Any = 1, beta: Any = 0,
        conj: Sequence[bool] | None = None, workspace: Arenas | None = None,
    ) -> _Output: ...

def spell_bytes(count: float) -> str: ...
def layout_key(operands: list[Any], out: Any = None, flags: int = 0) -> bytes: ...
def freeze(value: Any) -> Any: ...
def evaluate(
    entry: Entry, subscripts: Any, operands: tuple[Any, ...], out: Any = None, alpha: Any = 1,
    beta: Any = 0, conj: Any = None, optimize: Any = ..., memory_limit: Any = None,
    workspace: Arenas | None = None, numpy_options: tuple[Any, Any, Any] = ...,
    cache: CallCache | None = None,
) -> Any: ...

# Public functions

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
    C: _Output, A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order,
    alpha: Any = 1, beta: Any = 0, *, backend: _Backend = None,
) -> _Output: ...
def tensorproduct_(
    C: _Output, A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order,
    alpha: Any = 1, beta: Any = 0,
) -> _Output: ...
def tensorcopy(A: Any, pA: _Order, conjA: _Flag = False, alpha: Any = 1) -> _Array: ...
def tensortrace(A: Any, p: _Order, q: _Pair, conjA: _Flag = False, alpha: Any = 1) -> _Array: ...
def tensorcontract(
    A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order, alpha: Any = 1,
    *, backend: _Backend = None,
) -> _Array: ...
def tensorproduct(
    A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order, alpha: Any = 1
) -> _Array: ...
def tensoradd(
    A: Any, pA: _Order, conjA: _Flag, B: Any, pB: _Order, conjB: _Flag, alpha: Any = 1,
    beta: Any = 1,
) -> _Array: ...
def tensorscalar(C: Any) -> _Scalar: ...
@overload
def einsum(
    subscripts: Any, *operands: Any, out: None = None, dtype: DTypeLike | None = None,
    order: str | None = "K", casting: str = "safe", optimize: _Optimize = "auto", alpha: Any = 1,
    beta: Any = 0, conj: Sequence[bool] | None = None, memory_limit: _MemoryLimit = None,
    workspace: Arenas | None = None,
) -> _Array: ...
@overload
def einsum(
    subscripts: Any, *operands: Any, out: _Output, dtype: DTypeLike | None = None,
    order: str | None = "K", casting: str = "safe", optimize: _Optimize = "auto", alpha: Any = 1,
    beta: Any = 0, conj: Sequence[bool] | None = None, memory_limit: _MemoryLimit = None,
    workspace: Arenas | None = None,
) -> _Output: ...
def einsum_(
    C: _Output, subscripts: Any, *operands: Any, alpha: Any = 1, beta: Any = 0,
    conj: Sequence[bool] | None = None, optimize: _Optimize = "auto",
    memory_limit: _MemoryLimit = None, workspace: Arenas | None = None,
) -> _Output: ...
def tensordot(a: Any, b: Any, axes: Any = 2) -> _Array: ...
def transpose(a: Any, axes: Any = None) -> _Array: ...
def tensoradd_pullback_(
    dC: Any, dA: np.ndarray | None, C: Any, A: Any, pA: Any, conjA: bool, alpha: Any, beta: Any, *,
    need_dalpha: bool = True, need_dbeta: bool = True,
) -> _UnaryCotangents: ...
def tensortrace_pullback_(
    dC: Any, dA: np.ndarray | None, C: Any, A: Any, p: Any, q: Any, conjA: bool, alpha: Any,
    beta: Any, *, need_dalpha: bool = True, need_dbeta: bool = True,
) -> _UnaryCotangents: ...
def tensorcontract_pullback_(
    dC: Any, dA: np.ndarray | None, dB: np.ndarray | None, C: Any, A: Any, pA: Any, conjA: bool,
    B: Any, pB: Any, conjB: bool, pAB: Any, alpha: Any, beta: Any, *, need_dalpha: bool = True,
    need_dbeta: bool = True, backend: str | None = None,
) -> _BinaryCotangents: ...
def tensoradd_pushforward_(
    dC: _Tangent, dA: Any, C: Any, A: Any, pA: Any, conjA: bool, alpha: Any, beta: Any,
    dalpha: Any = 0, dbeta: Any = 0,
) -> _Tangent: ...
def tensortrace_pushforward_(
    dC: _Tangent, dA: Any, C: Any, A: Any, p: Any, q: Any, conjA: bool, alpha: Any, beta: Any,
    dalpha: Any = 0, dbeta: Any = 0,
) -> _Tangent: ...
def tensorcontract_pushforward_(
    dC: _Tangent, dA: Any, dB: Any, C: Any, A: Any, pA: Any, conjA: bool, B: Any, pB: Any,
    conjB: bool, pAB: Any, alpha: Any, beta: Any, dalpha: Any = 0, dbeta: Any = 0,
) -> _Tangent: ...

@disjoint_base
class Pullback:
    cached: frozenset[str]
    cached_bytes: int

@final
class UnaryPullback(Pullback):
    def __call__(self, dC: Any, dA: np.ndarray | None = None) -> _UnaryCotangents: ...

@final
class BinaryPullback(Pullback):
    def __call__(
        self, dC: Any, dA: np.ndarray | None = None, dB: np.ndarray | None = None
    ) -> _BinaryCotangents: ...

def tensoradd_vjp_(
    C: np.ndarray, A: Any, pA: _Order, conjA: _Flag = False, alpha: Any = 1, beta: Any = 1,
    active: Iterable[str] = ..., overwritten: Iterable[str] = (),
) -> UnaryPullback: ...
def tensortrace_vjp_(
    C: np.ndarray, A: Any, p: _Order, q: _Pair, conjA: _Flag = False, alpha: Any = 1, beta: Any = 0,
    active: Iterable[str] = ..., overwritten: Iterable[str] = (),
) -> UnaryPullback: ...
def tensorcontract_vjp_(
    C: np.ndarray, A: Any, pA: _Pair, conjA: _Flag, B: Any, pB: _Pair, conjB: _Flag, pAB: _Order,
    alpha: Any = 1, beta: Any = 0, active: Iterable[str] = ..., overwritten: Iterable[str] = (), *,
    backend: _Backend = None,
) -> BinaryPullback: ...

# Blocks
@final
class BlockUpdate: ...
@final
class PlainBlocks: ...
def read_blocks(name: str, values: Any) -> list[Any]: ...
def read_table(table: Any, counts: tuple[int, ...]) -> _Array: ...
def update_blocks(
    Cs: list[Any], labels: Sequence[_Labels], As: list[Any], Bs: list[Any], table: _Array,
    alpha: Any, beta: Any, conj: Any,
) -> None: ...
