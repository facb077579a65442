"""The keywords of a ufunc, and who handles a call that has operands of other libraries."""

from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import PYTHON_NUMBERS, read_operand
from tensorops._autodiff.registry import FUNCTIONS, IN_PLACE, refuse, refuse_plain_target
from tensorops._autodiff.rules.buffers import store
from tensorops._autodiff.rules.queries import PREDICATES
from tensorops._ext.calls import Value, as_target, level_of
from tensorops._notation.products import plain


def into(out: Value, ufunc: np.ufunc, inputs: tuple[Any, ...]) -> Value:
    """`ufunc(*inputs, out=out)`."""
    as_target(ufunc.__name__, "out", out)
    if out is inputs[0] and ufunc in IN_PLACE:
        IN_PLACE[ufunc](*inputs)
        return out
    result = ufunc(*inputs)
    if ufunc is np.matmul:
        own = sum(np.ndim(x) > 1 for x in inputs)  # only the axes before these may be broadcast
        if result.shape[::-1][:own] != out.shape[::-1][:own]:
            raise ValueError(f"matmul: cannot store shape {result.shape} in shape {out.shape}")
    store(ufunc.__name__, out, result)
    return out


def with_keywords(ufunc: np.ufunc, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    (out,) = options.get("out", (None,))
    level_of((*inputs, out))
    if ufunc in PREDICATES and not isinstance(out, Value):
        return FUNCTIONS[ufunc](*inputs, **options)
    if options.get("where", True) is not True:
        refuse(f"np.{ufunc.__name__} with where=", "Write it with np.where")
    for keyword in options.keys() - {"out", "where", "dtype", "casting", "order", "subok"}:
        refuse(f"np.{ufunc.__name__} with {keyword}=")
    if out is not None and not isinstance(out, Value):
        refuse_plain_target()
    if "dtype" in options or "casting" in options:
        inputs = _converted(ufunc, inputs, out, options)
        if options.get("casting") == "unsafe" and out is not None:
            inputs, ufunc = (ufunc(*inputs).astype(out.dtype, copy=False),), np.positive
    if out is not None:
        return into(out, ufunc, inputs)
    result, order = FUNCTIONS[ufunc](*inputs), options.get("order") or "K"
    if order in ("A", "a"):
        order = "F" if all(np.asarray(plain(x)).flags.f_contiguous for x in inputs) else "C"
    return result.astype(result.dtype, order, copy=False)


def _converted(ufunc: np.ufunc, inputs: Any, out: Any, options: dict[str, Any]) -> tuple[Any, ...]:
    """The inputs in the dtypes of the loop that NumPy picks."""
    operands = [read_operand(ufunc.__name__, x) for x in inputs]
    kinds = [
        type(x) if type(x) in PYTHON_NUMBERS[:3] else np.result_type(x)
        for x in map(plain, operands)
    ]
    dtype = options.get("dtype")
    loop = ufunc.resolve_dtypes(
        (*kinds, None if out is None else out.dtype),
        signature=(*[None] * ufunc.nin, None if dtype is None else np.dtype(dtype)),
        casting=options.get("casting", "same_kind"),
    )
    return tuple(
        own.type(x) if type(x) in PYTHON_NUMBERS else x.astype(own, copy=False)
        for x, own in zip(operands, loop, strict=False)
    )


def is_readable(kind: type) -> bool:
    """Whether we take such an operand for an array, if only to say why it cannot be one."""
    return hasattr(kind, "__array__") or hasattr(kind, "todense")


def has_own_ufuncs(operand: Any) -> bool:
    return hasattr(type(operand), "__array_ufunc__") and not is_readable(type(operand))


def takes_operators(operand: Any) -> bool:
    """Whether an array's operators would leave the work to this operand's."""
    kind = type(operand)
    if hasattr(kind, "__array_ufunc__"):
        return kind.__array_ufunc__ is None
    return not is_readable(kind) and getattr(operand, "__array_priority__", 0) > 0
