"""The one hook through which tracked and one-hot operands take over a tensorops call."""

from typing import Any

from tensorops._autodiff.contractions import contract
from tensorops._autodiff.primitives import HANDLERS
from tensorops._autodiff.updates import as_target
from tensorops._ext.einsum import einsum, einsum_
from tensorops._ext.tensordot import transpose


def take_over(_operand: Any, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if function is einsum_:
        return contract("einsum_", args[1], args[2:], as_target("einsum_", "C", args[0]), kwargs)
    if function is einsum:
        return contract(kwargs.get("caller", "einsum"), args[0], args[1:], kwargs["out"], kwargs)
    if function is transpose:
        return args[0].transpose(args[1])
    if function not in HANDLERS:
        return NotImplemented  # `tensordot`, `ncon` and expressions come back as `einsum`
    handler, leading = HANDLERS[function]
    return handler(*leading, *args, **kwargs)
