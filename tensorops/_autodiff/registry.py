"""The one table of what NumPy's functions do on tracked values. The files in rules/ fill it.

An entry is a function with NumPy's signature. It is written in one of three ways:
- in other operations on tracked values, so that it needs no derivative of its own;
- as a view (`take_view`), whose derivative is the same view of its buffer's;
- as a new array that NumPy computes, with a `Rule` for its derivatives (`Pointwise`, `Linear`).

A tape must hear of every read, to keep a checkpoint's inputs and to see aliases. Updates and rules
tell it. Any other read goes through `read_data`, or `note_use` if it is of a constant.

A test takes every entry through every mode, and fails if tests/autodiff has no case for one.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

from tensorops._ext.calls import Value, accumulate, level_of, private_copy, view_of
from tensorops._ext.tape import note_use
from tensorops._notation.products import plain

Function = TypeVar("Function", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # by NumPy's function or ufunc
CREATORS: dict[Any, Callable[..., Any]] = {}  # those with `like=`, which they get first
IN_PLACE: dict[Any, Callable[[Any, Any], None]] = {}  # for `target op= other`, if it has a shortcut
ATTRIBUTES: dict[str, Any] = {}  # the methods and properties of `Tracked`


class Rule:
    """The derivatives of an operation with new outputs.

    Its methods get plain arrays, or tracked ones if another transform is running. So they must
    keep to what the registry can differentiate, and higher orders then need nothing more. Their
    `values` are the inputs and then the outputs.
    """

    name: str
    # What a checkpoint's two runs must agree on besides the inputs. As text: hash(-1) == hash(-2).
    settings: str = ""
    is_foreign = False  # whether `pull` runs the user's code
    leaves_gaps = True  # whether the outputs may ignore some entries of an input, as `max` does

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        """The positions in `values` that `pull` needs, given which inputs need a gradient."""
        raise NotImplementedError

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        """`accumulate` into each input's target. None is a zero cotangent, or no target."""
        raise NotImplementedError

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        """`accumulate` into each output's target. None is a zero tangent, or a plain output."""
        raise NotImplementedError


class Linear(Rule):
    """A linear function of one array, and its adjoint."""

    leaves_gaps = False

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        adjoint: Callable[[Any], Any],
        settings: str = "",
    ) -> None:
        self.name, self.function, self.adjoint, self.settings = name, function, adjoint, settings

    def reads(self, active: Sequence[bool]) -> Iterable[int]:
        return ()

    def pull(self, cotangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        accumulate(self.name, targets[0], self.adjoint(cotangents[0]))

    def push(self, tangents: list[Any], targets: list[Any], values: list[Any]) -> None:
        accumulate(self.name, targets[0], self.function(tangents[0]))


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


def read_data(operand: Any) -> Any:
    """The plain form of an operand, for a result that depends on it but has no derivative."""
    if isinstance(operand, Value):
        note_use(level_of((operand,)), operand)
    return plain(operand)


class MissingAttribute(TypeError, AttributeError):
    """A refusal like any other, which `hasattr` understands too."""


def refuse(name: str, cure: str = "Write it with tensorops", error: type = TypeError) -> NoReturn:
    raise error(
        f"{name} is not supported on a tracked value. {cure}, give it a gradient with custom_vjp, "
        "or apply it to x.value if it needs none"
    )


def refuse_plain_target() -> NoReturn:
    raise TypeError(
        "tracked data cannot become, or be written into, a plain array or number, which would "
        "lose its gradient. Make the buffer with np.zeros_like(tracked, shape=...) or "
        "np.array(values, like=tracked), or pass it as Duplicated. Call NumPy's functions in place "
        "of math's or SciPy's, or use custom_vjp. Use x.value where no gradient is wanted"
    )
