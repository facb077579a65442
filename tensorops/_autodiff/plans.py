"""Plan an einsum on tracked operands as a list of labelled updates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensorops._ext.labelling import Labelling
from tensorops._ext.program import View
from tensorops._notation import dtypes
from tensorops._notation.assembly import assemble
from tensorops._notation.calls import schedule_call
from tensorops._notation.network import Labels, Network, Shape, bind


class Call(NamedTuple):
    """All that a plan depends on, apart from the arrays' layouts."""

    caller: str
    subscripts: Any
    optimize: Any
    memory_limit: Any
    conj: tuple[bool, ...] | None
    dtype: np.dtype | None
    order: Any
    casting: Any
    factor_kinds: tuple[int, int]
    is_unscaled: bool

    def bind(self, operands: Sequence[Any], out: Any) -> Network:
        shapes, shape = [x.shape for x in operands], None if out is None else out.shape
        return bind(self.caller, self.subscripts, shapes, shape, in_place=self.caller == "einsum_")

    def result_dtype(self, given: Sequence[np.dtype], out: np.ndarray | None) -> np.dtype:
        if out is not None and self.caller == "einsum_":
            return dtypes.in_place_dtype(self.caller, given, out.dtype)
        target = None if out is None else out.dtype
        return dtypes.numpy_dtype(
            self.caller, given, target, self.dtype, self.casting, self.factor_kinds[0]
        )


# The numbers of its operands, its labels, and the shape and dtype of its result.
Step = tuple[tuple[int, ...], Labelling, Shape, np.dtype]


@dataclass(frozen=True, slots=True)
class Plan:
    network: Network
    steps: list[Step]
    shape: Shape
    dtype: np.dtype
    order: Any
    casts: dict[int, np.dtype]  # of the operands that `dtype=` narrows
    sliced: Labels  # taken one index at a time, to meet `memory_limit`
    is_direct: bool  # the last step can write into the result


def make_plan(call: Call, arrays: list[np.ndarray], out: np.ndarray | None) -> Plan | View:
    given = [x.dtype for x in arrays]
    may_view = (
        call.caller == "einsum"
        and call.is_unscaled
        and out is None
        and not any(call.conj or ())
        and np.result_type(given[0], dtypes.WEAK_SCALARS[call.factor_kinds[0]]).kind
        == given[0].kind
    )
    options = call.dtype, call.order, call.casting
    schedule = schedule_call(*call[:5], options, arrays, out, call.factor_kinds, may_view)
    if isinstance(schedule, View):
        return schedule
    network, dtype, instructions = schedule.network, schedule.dtype, schedule.instructions
    assemble(call.caller, instructions)  # refuses an intermediate that cannot fit in memory
    return Plan(
        network,
        [(x.operands, _labelling(x.labels, x.conj), x.shape, x.dtype) for x in instructions],
        network.shape(network.output),
        dtype,
        "F" if schedule.fortran else "C",
        {i: new for i, new in enumerate(schedule.operand_dtypes) if new != given[i]},
        schedule.sliced,
        not schedule.sliced and (out is None or dtype.kind == out.dtype.kind),
    )


def _labelling(labels: Sequence[Labels], conj: Sequence[bool]) -> Labelling:
    a, b = (*labels[:-1], ())[:2]
    return Labelling(labels[-1], a, b, conj[0], conj[-1])
