"""Apply the Function once for each step of the path, so that gradients share intermediates."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from tensorops._notation.hosts import Operation, einsum_program, tensordot_program
from tensorops._notation.subscripts import read_call
from tensorops._program import Program, Step
from tensorops.adapters.torch._function import Contraction
from tensorops.adapters.torch._memory import check_tensor, uncompiled

# These are computed in single precision, and rounded once at the end.
WIDENED = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}


@uncompiled
def einsum(subscripts: Any, *operands: Any, optimize: Any = "auto") -> torch.Tensor:
    """`torch.einsum` on CPU tensors. `optimize` is that of `tensorops.einsum`."""
    if isinstance(subscripts, str) and len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    subscripts, tensors = read_call("einsum", subscripts, operands)
    for i, tensor in enumerate(tensors):
        check_tensor("einsum", f"operand {i}", tensor)
    return contract(
        einsum_program(subscripts, [tuple(x.shape) for x in tensors], optimize), tensors
    )


@uncompiled
def tensordot(a: torch.Tensor, b: torch.Tensor, axes: Any = 2) -> torch.Tensor:
    """`torch.tensordot` on CPU tensors, with NumPy's name `axes` for `dims`."""
    check_tensor("tensordot", "a", a)
    check_tensor("tensordot", "b", b)
    if isinstance(axes, torch.Tensor):
        axes = axes.tolist()
    return contract(tensordot_program(tuple(a.shape), tuple(b.shape), axes), [a, b])


def contract(program: Program, operands: Sequence[torch.Tensor]) -> torch.Tensor:
    dtype = promoted(operands)
    if not (dtype.is_floating_point or dtype.is_complex) and sums_own_label(program):
        dtype = torch.int64  # as in `torch.sum`, which `torch.einsum` calls for such a label
    working = WIDENED.get(dtype, dtype)
    # A real operand stays real in a complex product.
    converted = [x.to(working if x.is_complex() else working.to_real()) for x in operands]
    (result,) = program.interpret(converted, functools.partial(apply_step, program))
    return result.to(dtype)


def sums_own_label(program: Program) -> bool:
    signatures = map(program.signature, program.steps)
    return any(len(x.inputs) == 1 and set(x.inputs[0]) - set(x.output) for x in signatures)


def promoted(tensors: Sequence[torch.Tensor]) -> torch.dtype:
    return functools.reduce(torch.promote_types, [tensor.dtype for tensor in tensors])


def apply_step(program: Program, step: Step, inputs: Sequence[torch.Tensor]) -> torch.Tensor:
    return Contraction.apply(Operation.of(program, step), promoted(inputs), *inputs)
