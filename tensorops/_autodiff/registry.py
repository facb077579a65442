"""The one table of what NumPy's functions do on tracked values. The files in rules/ fill it.

An entry is a function with NumPy's signature. It is written in one of three ways:
- in other operations on tracked values, so that it needs no derivative of its own;
- as a view (`views`), whose derivative is the same view of its buffer's;
- as a new array that NumPy computes, with a `Rule` for its derivatives (`pointwise` makes one).
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

from tensorops._ext.calls import Value, array_of, level_of, private_copy, view_of

Function = TypeVar("Function", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # by NumPy's function or ufunc
IN_PLACE: dict[Any, Callable[[Any, Any], None]] = {}  # for `target op= other`, if it has a shortcut
ATTRIBUTES: dict[str, Any] = {}  # the methods and properties of `Tracked`


class Rule:
    """The derivatives of an operation with new outputs.

    Its methods get plain arrays, or tracked ones if another transform is running. So they must
    keep to what the registry can differentiate, and higher orders then need nothing more. Their
    `values` are the inputs and then the outputs.
    """

    name: str
    is_foreign = False  # whether `pull` runs the user's code

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        """The positions in `values` that `pull` needs, given which inputs need a gradient."""
        raise NotImplementedError

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        """`accumulate` into each input's target. None is a zero cotangent, or no target."""
        raise NotImplementedError

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        """`accumulate` into each output's target. None is a zero tangent, or a plain output."""
        raise NotImplementedError


def implements(*functions: Any, method: str | None = None) -> Callable[[Function], Function]:
    """Register the decorated function for these of NumPy's, and as a method if one is named."""

    def register(implementation: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        if method is not None:
            ATTRIBUTES[method] = implementation
        return implementation

    return register


def take_view(a: Value, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """`function` of the array, which must give a view. A snapshot is copied, as a scalar is."""
    level_of((a,))
    source = private_copy(a) if a._is_scalar else a
    return view_of(source, function(source._array, *args, **kwargs))


def untracked(*functions: Any) -> None:
    """Register functions whose results have no derivative."""
    for function in functions:
        FUNCTIONS[function] = _on_arrays(function)


def _on_arrays(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*map(array_of, args), **kwargs)


def refuse(name: str) -> NoReturn:
    raise TypeError(
        f"{name} is not supported on a tracked value. Write it with tensorops, give it a gradient "
        "with custom_vjp, or apply it to x.value if it needs none"
    )
