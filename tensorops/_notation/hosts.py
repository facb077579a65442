"""Programs for other libraries, which run and differentiate them one step at a time."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext import calls
from tensorops._ext.calls import as_input
from tensorops._notation.lowering import lower
from tensorops._notation.network import bind
from tensorops._notation.paths import find_path
from tensorops._notation.subscripts import Subscripts
from tensorops._program import Labels, Program, Shape, Signature, Step

__all__ = [
    "Operation",
    "as_input",
    "contract_operation",
    "einsum_program",
    "tensordot_program",
    "trace_operation",
]


class Operation(NamedTuple):
    """A step on its own, as one operation of the host. So are its derivatives and batches."""

    signature: Signature
    shape: Shape  # of the result
    backend: str | None = None

    @classmethod
    def of(cls, program: Program, step: Step) -> "Operation":
        return cls(program.signature(step).renumbered(), program.shape(step.target))

    @property
    def inputs(self) -> tuple[Labels, ...]:
        return self.signature.inputs

    @property
    def output(self) -> Labels:
        return self.signature.output

    def transposed(self, i: int, shape: Sequence[int]) -> "Operation":
        """To the cotangent of operand `i`, from the operands with the result's in its place."""
        return Operation(self.signature.transposed(i), tuple(shape), self.backend)

    def unconjugated(self) -> "Operation":
        return self._replace(signature=self.signature._replace(conj=(False,) * len(self.inputs)))

    def batched(self, axes: Sequence[int | None], size: int) -> "Operation":
        return Operation(self.signature.batched(axes), (size, *self.shape), self.backend)

    def run(
        self,
        out: np.ndarray,
        operands: Sequence[Any],
        stores_conjugate: Sequence[bool] = (False, False),
        beta: int = 0,
        real_part: bool = True,
    ) -> None:
        """out = β·out + the product, or its real part if `out` is real."""
        arguments = [item for pair in zip(operands, self.inputs, strict=True) for item in pair]
        conj = [a != b for a, b in zip(self.signature.conj, stores_conjugate, strict=False)]
        options: dict[str, Any] = {"beta": beta, "real_part": real_part, "backend": self.backend}
        calls.labelled_update(
            "einsum", out, self.output, *arguments, conj_a=conj[0], conj_b=conj[-1], **options
        )


def einsum_program(
    subscripts: Subscripts,
    shapes: Sequence[Shape],
    optimize: Any,
    dtypes: Sequence[np.dtype] | None = None,
) -> Program:
    """Check the shapes of C-ordered operands, and plan. Without `dtypes`, the host chooses them."""
    plan = _cached_program if isinstance(optimize, str) else _program
    given = tuple(dtypes or [np.dtype(float)] * len(shapes))
    return plan(subscripts, tuple(shapes), optimize, given)


def tensordot_program(
    shape_a: Shape, shape_b: Shape, axes: Any, dtypes: Sequence[np.dtype] | None = None
) -> Program:
    a, b, c = calls.tensordot_labels(shape_a, shape_b, axes)
    return einsum_program(Subscripts((a, b), c), (shape_a, shape_b), "auto", dtypes)


def _program(
    subscripts: Subscripts, shapes: tuple[Shape, ...], optimize: Any, dtypes: tuple[np.dtype, ...]
) -> Program:
    network = bind("einsum", subscripts, shapes)
    path, limit = find_path("einsum", network, optimize)
    if limit is not None:
        raise ValueError("einsum: the adapters cannot honour a memory limit in optimize")
    return lower(network, path, dtypes, np.result_type(*dtypes))


_cached_program = functools.lru_cache(maxsize=256)(_program)


def trace_operation(shape: Sequence[int], p: Any, q: Any = ((), ())) -> Operation:
    """What `tensortrace_` computes, or without `q`, `tensoradd_`."""
    a, _, c = calls.trace_labels("tensortrace_", p, q)
    return Operation(Signature((a,), c, (False,)), tuple(shape))


def contract_operation(
    shape: Sequence[int], pA: Any, pB: Any, pAB: Any, backend: str | None
) -> Operation:
    a, b, c = calls.contract_labels("tensorcontract_", pA, pB, pAB)
    return Operation(Signature((a, b), c, (False, False)), tuple(shape), backend)
