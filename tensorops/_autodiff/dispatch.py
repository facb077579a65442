"""The one hook through which tracked and one-hot operands take over a tensorops call."""

from typing import Any

from tensorops._autodiff import contractions, primitives
from tensorops._ext.einsum import einsum, einsum_
from tensorops._ext.tensordot import transpose


def _transpose(a: Any, axes: Any) -> Any:
    return a.transpose(axes)


# `tensordot`, `ncon` and expressions offer themselves again as `einsum`.
_HANDLERS: dict[Any, Any] = {
    **primitives.HANDLERS,
    einsum: (contractions.contract, ("einsum",)),
    einsum_: (contractions.contract_into, ("einsum_",)),
    transpose: (_transpose, ()),
}


def take_over(_operand: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    entry = _HANDLERS.get(function)
    if entry is None:
        return NotImplemented
    handler, leading = entry
    return handler(*leading, *args, **kwargs)
