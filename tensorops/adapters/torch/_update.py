"""What autograd knows of C = β·C + α·step(operands)."""

from collections.abc import Sequence
from typing import Any

import torch

from tensorops._notation.hosts import Operation
from tensorops._program import Signature, replaced
from tensorops.adapters.torch._function import Contraction, pull_back, tangent_terms, total


class Update(torch.autograd.Function):
    """`apply(C, step, old, alpha, beta, *operands)` records an update that the caller then makes.

    α and β are numbers, or tensors if they are differentiated. `old` is a copy of C if β is.
    """

    @staticmethod
    def forward(
        ctx: Any,
        C: torch.Tensor,
        step: Operation,
        old: torch.Tensor | None,
        alpha: Any,
        beta: Any,
        *operands: torch.Tensor,
    ) -> torch.Tensor:
        ctx.mark_dirty(C)
        ctx.set_materialize_grads(False)
        ctx.step, ctx.dtype = step, C.dtype
        ctx.types = [(tuple(operand.shape), operand.dtype) for operand in operands]
        ctx.constants = [None if torch.is_tensor(x) else x for x in (alpha, beta)]
        factors = [x if torch.is_tensor(x) else None for x in (alpha, beta)]
        need_alpha, _, *needed = ctx.needs_input_grad[3:]
        read = [
            x if need_alpha or any(replaced(needed, i, False)) else None
            for i, x in enumerate(operands)
        ]
        ctx.save_for_backward(old, *factors, *read)
        ctx.save_for_forward(old, *factors, *operands)
        return C

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        if cotangent is None:
            return (None,) * len(ctx.needs_input_grad)
        old, alpha, beta, operands = recall(ctx)
        need_c, _, _, need_alpha, need_beta, *needed = ctx.needs_input_grad
        dC = scaled(cotangent, conjugate(beta)) if need_c else None
        dalpha = dbeta = None
        if need_alpha:
            dalpha = inner(
                Contraction.apply(ctx.step, ctx.dtype, *operands), cotangent, alpha.dtype
            )
        if need_beta:
            dbeta = inner(old, cotangent, beta.dtype)
        if is_zero(alpha) or not any(needed):  # at α = 0 the operands are not read
            gradients = [
                zeros_from(cotangent, shape, dtype) if need else None
                for (shape, dtype), need in zip(ctx.types, needed, strict=True)
            ]
        else:
            weighted = scaled(cotangent, conjugate(alpha))
            gradients = pull_back(ctx.step, weighted, operands, ctx.types, needed)
        return dC, None, None, dalpha, dbeta, *gradients

    @staticmethod
    def jvp(ctx: Any, dC: torch.Tensor | None, *tangents: Any) -> torch.Tensor | None:
        old, alpha, beta, operands = recall(ctx)
        _, _, dalpha, dbeta, *doperands = tangents
        terms = [] if is_zero(alpha) else tangent_terms(ctx.step, ctx.dtype, operands, doperands)
        terms = [scaled(term, alpha) for term in terms]
        if dalpha is not None:
            terms.append(dalpha * Contraction.apply(ctx.step, ctx.dtype, *operands))
        if dbeta is not None:
            terms.append(dbeta * old)
        if dC is not None:
            # A clone, as `beta` must not keep for its own gradient the tangent that is overwritten.
            terms.append(scaled(dC.clone() if torch.is_tensor(beta) else dC, beta))
        result = total(terms)
        if result is None:
            return torch.zeros(ctx.step.shape, dtype=ctx.dtype, device="cpu")
        # The tangent of a tensor that changes in place has to change in place too.
        return result.to(ctx.dtype) if dC is None else dC.copy_(result)


def recall(ctx: Any) -> tuple[Any, Any, Any, Sequence[torch.Tensor]]:
    old, *saved = ctx.saved_tensors
    alpha, beta = (n if x is None else x for x, n in zip(saved[:2], ctx.constants, strict=True))
    return old, alpha, beta, saved[2:]


def is_zero(factor: Any) -> bool:
    return not torch.is_tensor(factor) and factor == 0


def conjugate(factor: Any) -> Any:
    return factor.conj() if torch.is_tensor(factor) else factor.conjugate()


def zeros_from(tensor: torch.Tensor, shape: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """Zeros that stay in `tensor`'s graph, without reading it.

    A constant gradient cannot be differentiated again, and `gradgradcheck` misnumbers the others.
    """
    empty_sum = tensor[None][:0].sum()
    return empty_sum.real.to(dtype).expand(shape).clone()


def scaled(tensor: torch.Tensor, factor: Any) -> torch.Tensor:
    """A constant factor of 0 gives zeros whatever `tensor` holds, as in the update itself."""
    if is_zero(factor):
        return zeros_from(tensor, tensor.shape, tensor.dtype)
    return tensor if not torch.is_tensor(factor) and factor == 1 else tensor * factor


def inner(x: torch.Tensor, y: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Σ conj(x)·y, or its real part if `dtype` is real."""
    labels = tuple(range(x.ndim))
    dot = Operation(Signature((labels, labels), (), (True, False)), ())
    value = Contraction.apply(dot, y.dtype, x, y)
    return (value if dtype.is_complex else value.real).to(dtype)
