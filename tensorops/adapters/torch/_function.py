"""One step of an einsum as an autograd.Function. Its derivatives and batches are steps again."""

import functools
import inspect
import operator
from collections.abc import Sequence
from typing import Any

import torch

from tensorops._notation.hosts import Operation
from tensorops._program import replaced
from tensorops.adapters.torch._memory import check_not_traced, stored_values


class Contraction(torch.autograd.Function):
    """`apply(step, dtype, *operands)`. A real `dtype` takes the real part of the product."""

    @staticmethod
    def forward(*inputs: Any) -> torch.Tensor:
        step, dtype, *operands = inputs
        check_not_traced()  # a backward pass may be traced on its own
        result = torch.empty(step.shape, dtype=dtype, device="cpu")
        arrays = [stored_values(operand) for operand in operands]
        step.run(stored_values(result), arrays, [operand.is_conj() for operand in operands])
        return result

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.step, ctx.dtype, *operands = inputs
        ctx.types = [(tuple(operand.shape), operand.dtype) for operand in operands]
        ctx.set_materialize_grads(False)
        ctx.save_for_forward(*operands)
        # An operand is read only for the other's gradient. If it is not kept, it may be reused.
        ctx.save_for_backward(
            *(
                operand if any(replaced(ctx.needs_input_grad[2:], i, False)) else None
                for i, operand in enumerate(operands)
            )
        )

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needed = [need and cotangent is not None for need in ctx.needs_input_grad[2:]]
        return None, None, *pull_back(ctx.step, cotangent, ctx.saved_tensors, ctx.types, needed)

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor | None) -> torch.Tensor | None:
        return total(tangent_terms(ctx.step, ctx.dtype, ctx.saved_tensors, tangents[2:]))

    @staticmethod
    def vmap(info: Any, axes: Sequence[int | None], *inputs: Any) -> tuple[torch.Tensor, int]:
        step, dtype, *operands = inputs
        return Contraction.apply(step.batched(axes[2:], info.batch_size), dtype, *operands), 0


# `apply` asks for this signature on every call, and working it out costs more than a small step.
Contraction.forward.__signature__ = inspect.signature(Contraction.forward)  # type: ignore[attr-defined]


def total(terms: Sequence[torch.Tensor]) -> torch.Tensor | None:
    # PyTorch turns forward mode off inside `jvp`, at every level, so a plain sum there would lose
    # the outer tangents of `jacfwd(jacfwd(f))` without a word.
    with torch.autograd.forward_ad._set_fwd_grad_enabled(True):
        return functools.reduce(operator.add, terms) if terms else None


def pull_back(
    step: Operation,
    cotangent: Any,
    operands: Sequence[Any],
    types: Sequence[tuple[tuple[int, ...], torch.dtype]],
    needed: Sequence[bool],
) -> list[torch.Tensor | None]:
    """The needed gradients. PyTorch's convention for complex ones is ours."""
    return [
        Contraction.apply(step.transposed(i, shape), dtype, *replaced(operands, i, cotangent))
        if needed[i]
        else None
        for i, (shape, dtype) in enumerate(types)
    ]


def tangent_terms(
    step: Operation,
    dtype: torch.dtype,
    operands: Sequence[torch.Tensor],
    tangents: Sequence[torch.Tensor | None],
) -> list[torch.Tensor]:
    return [
        Contraction.apply(step, dtype, *replaced(operands, i, tangent))
        for i, tangent in enumerate(tangents)
        if tangent is not None
    ]
