"""How tensorops runs a case."""

from collections.abc import Callable
from typing import Any

import numpy as np

import tensorops
from benchmarks.harness.case import Case
from tensorops._ext.calls import labelled_plan

Call = Callable[[], Any]


def ways(case: Case, operands: list[np.ndarray], C: np.ndarray) -> dict[str, Call]:
    spec, beta = case.spec, case.beta
    if case.interface == "primitive":
        return {"primitive": primitive(case, operands, C)}
    if case.interface == "einsum":
        einsum = tensorops.einsum
        if beta:
            return {"einsum": lambda: einsum(spec, *operands, out=C, beta=beta)}
        return {"einsum": lambda: einsum(spec, *operands, out=C)}
    path = case.path
    if case.interface == "network":
        expression = tensorops.einsum_expression(spec, *case.shapes, optimize=path)
        return {"expression": lambda: expression(*operands, out=C, beta=beta)}

    def value_and_gradients() -> tuple[np.ndarray, ...]:
        y, pullback = tensorops.einsum_vjp(spec, *operands, optimize=path)
        return y, *pullback(C)

    return {"einsum_vjp": value_and_gradients}


def primitive(case: Case, operands: list[np.ndarray], C: np.ndarray) -> Call:
    A, beta = operands[0], case.beta
    if len(operands) == 2:
        B, contract = operands[1], tensorops.tensorcontract_
        pA, pB, pAB = contraction_axes(case)
        return lambda: contract(C, A, pA, False, B, pB, False, pAB, 1, beta)
    add, trace, p = tensorops.tensoradd_, tensorops.tensortrace_, case.permutation
    if case.is_permutation:
        return lambda: add(C, A, p, False, 1, beta)
    (a,) = case.inputs
    traced = [label for label in dict.fromkeys(a) if label not in case.output]
    q = tuple(map(a.index, traced)), tuple(map(a.rindex, traced))
    return lambda: trace(C, A, p, q, False, 1, beta)


def contraction_axes(case: Case) -> tuple[Any, Any, tuple[int, ...]]:
    """The arguments pA, pB and pAB of tensorcontract_."""
    a, b = case.inputs
    summed = [label for label in a if label in b]
    left, right = ([label for label in term if label not in summed] for term in (a, b))
    return (
        (tuple(map(a.index, left)), tuple(map(a.index, summed))),
        (tuple(map(b.index, summed)), tuple(map(b.index, right))),
        tuple(map((left + right).index, case.output)),
    )


def plan(case: Case, operands: list[np.ndarray], C: np.ndarray) -> dict[str, Any]:
    """The engine's plan for a case of one or two operands."""
    labels = list(case.sizes)
    arguments: list[Any] = []
    for array, term in zip([C, *operands], [case.output, *case.inputs], strict=True):
        arguments += [array, tuple(map(labels.index, term))]
    return labelled_plan(*arguments, beta=case.beta)


def route(case: Case, operands: list[np.ndarray], C: np.ndarray) -> str:
    if len(operands) > 2:
        return f"{len(case.steps)} steps"
    if any(operand.dtype.kind == "i" for operand in operands):
        return "integers" if C.dtype.kind == "i" else "converted"
    chosen = plan(case, operands, C)
    name = ":".join(dict.fromkeys([chosen["route"], chosen.get("strategy", chosen["route"])]))
    return f"{name} +{''.join(chosen['packed'])}" if chosen["packed"] else name
