"""Programs for other libraries, which run and differentiate them one step at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext import calls
from tensorops._ext.calls import as_input, extras_of, refuse_extras
from tensorops._notation.lowering import lower
from tensorops._notation.network import bind
from tensorops._notation.paths import find_path, warn_of_slices
from tensorops._notation.subscripts import Subscripts
from tensorops._program import Labels, Program, Shape, Signature, Step

__all__ = [
    "Operation",
    "as_input",
    "contract_operation",
    "einsum_program",
    "extras_of",
    "refuse_extras",
    "tensordot_program",
    "trace_operation",
]

# A path is chosen as if each symbolic extent, as JAX has them, were this.
_ASSUMED_EXTENT = 64

_PROGRAMS = calls.CallCache()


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
    given = tuple(dtypes or [np.dtype(float)] * len(shapes))
    key = subscripts, tuple(shapes), optimize, given
    if not isinstance(optimize, str):
        return _program(*key)
    return _PROGRAMS.get(key) or _PROGRAMS.put(key, _program(*key), len(shapes))


def tensordot_program(
    shape_a: Shape,
    shape_b: Shape,
    axes: Any,
    dtypes: Sequence[np.dtype] | None = None,
    *,
    stretch: bool = False,
) -> Program:
    """With `stretch`, a contracted axis of size 1 matches any size."""
    a, b, c = calls.tensordot_labels((1,) * len(shape_a), (1,) * len(shape_b), axes)
    for i, j in [(i, b.index(label)) for i, label in enumerate(a) if label in b]:
        if shape_a[i] != shape_b[j] and not (stretch and 1 in (shape_a[i], shape_b[j])):
            raise ValueError(
                f"tensordot: a axis {i} has size {shape_a[i]}, "
                f"but is contracted with b axis {j} of size {shape_b[j]}"
            )
    return einsum_program(Subscripts((a, b), c), (shape_a, shape_b), "auto", dtypes)


def _program(
    subscripts: Subscripts, shapes: tuple[Shape, ...], optimize: Any, dtypes: tuple[np.dtype, ...]
) -> Program:
    network = bind("einsum", subscripts, shapes, sums_ellipsis=True)
    sizes = [n if isinstance(n, int | np.integer) else _ASSUMED_EXTENT for n in network.sizes]
    concrete = network._replace(sizes=tuple(sizes))
    path, limit = find_path("einsum", concrete, optimize)
    if limit is not None and limit.elements is not None:
        raise ValueError("einsum: the adapters cannot honour a memory limit in optimize")
    warn_of_slices("einsum", limit)
    return lower(concrete, path, dtypes, np.result_type(*dtypes))._replace(sizes=network.sizes)


def trace_operation(shape: Sequence[int], p: Any, q: Any = ((), ())) -> Operation:
    """What `tensortrace_` computes, or without `q`, `tensoradd_`."""
    a, _, c = calls.trace_labels("tensortrace_", p, q)
    return Operation(Signature((a,), c, (False,)), tuple(shape))


def contract_operation(
    shape: Sequence[int], pA: Any, pB: Any, pAB: Any, backend: str | None
) -> Operation:
    a, b, c = calls.contract_labels("tensorcontract_", pA, pB, pAB)
    return Operation(Signature((a, b), c, (False, False)), tuple(shape), backend)
