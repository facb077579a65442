"""The primitives, when an argument is tracked or one-hot."""

from collections.abc import Callable
from typing import Any

from tensorops._autodiff.updates import as_operand, as_snapshot, as_target, like, update, zeros
from tensorops._autodiff.updates import copy as copy_tracked
from tensorops._ext import primitives
from tensorops._ext.arguments import result_dtype
from tensorops._ext.labelling import Labelling, add_labelling, contract_labelling, trace_labelling
from tensorops._ext.slicing import OneHot
from tensorops._ext.tape import Value, data_of, tape_of

_NEW = object()  # in place of C: allocate the result


def _new_result(caller: str, labelling: Labelling, A: Any, B: Any, alpha: Any, beta: Any) -> Any:
    c, a, b = labelling.labels
    sizes = dict(zip((*a, *b), (*A.shape, *(B.shape if b else ())), strict=True))
    dtype = result_dtype(caller, like(A), like(B), data_of(alpha), data_of(beta))
    return zeros(tuple([sizes[label] for label in c]), dtype, (A, B, alpha, beta))


def _finish(
    caller: str, labelling: Labelling, C: Any, A: Any, B: Any, alpha: Any, beta: Any
) -> Any:
    if C is not _NEW:
        update(caller, labelling, as_target(caller, "C", C), A, B, alpha, beta)
        return C
    tape = tape_of((A, B, alpha))
    if tape is not None and not (isinstance(A, OneHot) or isinstance(B, OneHot)):
        return tape.update(caller, labelling, None, A, B, alpha, 0)
    C = _new_result(caller, labelling, A, B, alpha, 0)
    update(caller, labelling, C, A, B, alpha, 1)
    return C


def _add(caller: str, C: Any, A: Any, pA: Any, conjA: Any, alpha: Any, beta: Any = 0) -> Any:
    A = as_operand(caller, "A", A)
    return _finish(caller, add_labelling(caller, A.ndim, pA, conjA), C, A, None, alpha, beta)


def _trace(
    caller: str, C: Any, A: Any, p: Any, q: Any, conjA: Any, alpha: Any, beta: Any = 0
) -> Any:
    A = as_operand(caller, "A", A)
    return _finish(caller, trace_labelling(caller, A.ndim, p, q, conjA), C, A, None, alpha, beta)


def _contract(
    caller: str,
    C: Any,
    A: Any,
    pA: Any,
    conjA: Any,
    B: Any,
    pB: Any,
    conjB: Any,
    pAB: Any,
    alpha: Any,
    beta: Any = 0,
    backend: str | None = None,
) -> Any:
    A, B = as_operand(caller, "A", A), as_operand(caller, "B", B)
    labelling = contract_labelling(caller, A.ndim, pA, conjA, B.ndim, pB, conjB, pAB, backend)
    if caller.startswith("tensorproduct") and len(pA[1]):
        raise ValueError(f"{caller}: pA[1] and pB[0] must be empty, not {pA[1]} and {pB[0]}")
    return _finish(caller, labelling, C, A, B, alpha, beta)


def _sum_of_two(
    caller: str, A: Any, pA: Any, conjA: Any, B: Any, pB: Any, conjB: Any, alpha: Any, beta: Any
) -> Any:
    A, B = as_operand(caller, "A", A), as_operand(caller, "B", B)
    first = add_labelling(caller, A.ndim, pA, conjA)
    second = add_labelling(caller, B.ndim, pB, conjB, "B")
    C = _new_result(caller, first, A, B, alpha, beta)
    second.check(caller, data_of(C), like(B), None, 1, data_of(beta), ("B", "", "the permuted A"))
    update(caller, first, C, A, None, alpha, 0)
    update(caller, second, C, B, None, beta, 1)
    return C


def _scalar(caller: str, C: Any) -> Any:
    value = primitives.tensorscalar(like(C))
    return as_snapshot(copy_tracked(C)) if isinstance(C, Value) else value


# For each function: its handler, and the arguments that go before the call's own.
HANDLERS: dict[Any, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    function: (handler, (function.__name__, *leading))
    for function, handler, *leading in (
        (primitives.tensoradd_, _add),
        (primitives.tensorcopy_, _add),
        (primitives.tensortrace_, _trace),
        (primitives.tensorcontract_, _contract),
        (primitives.tensorproduct_, _contract),
        (primitives.tensorcopy, _add, _NEW),
        (primitives.tensortrace, _trace, _NEW),
        (primitives.tensorcontract, _contract, _NEW),
        (primitives.tensorproduct, _contract, _NEW),
        (primitives.tensoradd, _sum_of_two),
        (primitives.tensorscalar, _scalar),
    )
}
