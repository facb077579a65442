"""Apply the Function once for each step of the path, so that gradients share intermediates."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.overrides import handle_torch_function, has_torch_function

from tensorops._notation.hosts import Operation, einsum_program, tensordot_program
from tensorops._notation.subscripts import read_call
from tensorops._program import Program, Step
from tensorops.adapters._keywords import either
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
    """`torch.einsum` on CPU tensors: y[output] = Σ Π operand[its labels].

    Parameters
    ----------
    subscripts : str
        As in `torch.einsum`. Operands and lists of labels may alternate instead.
    *operands : Tensor
        Or one list of them.
    optimize : str, path or optimizer, default "auto"
        As in `tensorops.einsum`.

    Returns
    -------
    Tensor
        A new tensor, which is differentiable to any order.

    Examples
    --------
    >>> import torch
    >>> from tensorops.adapters.torch import einsum
    >>> einsum("...i->i", torch.tensor([[1, 2], [3, 4]]))
    tensor([4, 6])
    """
    if isinstance(subscripts, str) and len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    labels, tensors = read_call("einsum", subscripts, operands)
    if has_torch_function(tensors):
        return handle_torch_function(einsum, tensors, subscripts, *operands, optimize=optimize)
    for i, tensor in enumerate(tensors):
        check_tensor("einsum", f"operand {i}", tensor)
    program = einsum_program(labels, [tuple(x.shape) for x in tensors], optimize)
    dtype = promoted(tensors)
    if not (dtype.is_floating_point or dtype.is_complex) and sums_own_label(program):
        dtype = torch.int64  # as in `torch.sum`, which `torch.einsum` calls for such a label
    return contract(program, tensors, dtype)


@uncompiled
def tensordot(
    a: torch.Tensor,
    b: torch.Tensor,
    dims: Any = None,
    out: torch.Tensor | None = None,
    *,
    axes: Any = None,
) -> torch.Tensor:
    """`torch.tensordot` on CPU tensors: c[i…, j…] = Σ a[i…, k…]·b[k…, j…].

    Parameters
    ----------
    a, b : Tensor
    dims : int, pair of sequences of int, or Tensor, default 2
        As in `torch.tensordot`. A contracted axis of size 1 matches any size.
    out : Tensor, optional
        It is resized if need be, and the result is copied into it.
    axes
        NumPy's name for `dims`.

    Returns
    -------
    Tensor
        `out`, or a new tensor with the other axes of `a`, and then those of `b`.

    Examples
    --------
    >>> import torch
    >>> from tensorops.adapters.torch import tensordot
    >>> tensordot(torch.tensor([[1, 2], [3, 4]]), torch.tensor([1, 10]), dims=1)
    tensor([21, 43])
    """
    dims = either("tensordot", 2, dims=dims, axes=axes)
    if has_torch_function((a, b)):
        return handle_torch_function(tensordot, (a, b), a, b, dims=dims, out=out)
    check_tensor("tensordot", "a", a)
    check_tensor("tensordot", "b", b)
    if isinstance(dims, torch.Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    program = tensordot_program(tuple(a.shape), tuple(b.shape), dims, stretch=True)
    result = contract(program, [a, b], promoted([a, b]))
    return result if out is None else store(result, out)


def store(result: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    check_tensor("tensordot", "out", out)
    if out.dtype != result.dtype:
        raise TypeError(f"tensordot: out has dtype {out.dtype}, but the result {result.dtype}")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)


def contract(
    program: Program, operands: Sequence[torch.Tensor], dtype: torch.dtype
) -> torch.Tensor:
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
