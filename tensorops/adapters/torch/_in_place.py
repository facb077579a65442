"""The in-place primitives on tensors: check, tell autograd, and only then write."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch.autograd import forward_ad

import tensorops
from tensorops._notation.hosts import Operation, contract_operation, refuse_extras, trace_operation
from tensorops.adapters.torch._memory import announce_write, check_tensor, stored_values, uncompiled
from tensorops.adapters.torch._update import Update

Factor: TypeAlias = complex | np.number | np.ndarray | torch.Tensor


@uncompiled
def tensoradd_(
    C: torch.Tensor,
    A: torch.Tensor,
    pA: Any,
    conjA: bool = False,
    alpha: Factor = 1,
    beta: Factor = 1,
) -> torch.Tensor:
    """Add a permuted tensor in place: C = β·C + α·op(A).permute(pA).

    Parameters
    ----------
    C, A : Tensor
    pA, conjA
        As in `tensorops.tensoradd_`.
    alpha, beta : scalar or 0-d Tensor
        They may require gradients.

    Returns
    -------
    Tensor
        `C` itself, with the update recorded for autograd.

    Examples
    --------
    >>> import torch
    >>> from tensorops.adapters.torch import tensoradd_
    >>> M = torch.tensor([[1, 2], [3, 4]])
    >>> tensoradd_(M, M, (1, 0)).tolist()
    [[2, 5], [5, 8]]
    """

    def run(
        c: np.ndarray, arrays: Sequence[np.ndarray], conj: Sequence[Any], *factors: Any
    ) -> None:
        tensorops.tensoradd_(c, arrays[0], pA, conj[0], *factors)

    return update(
        "tensoradd_", run, lambda: trace_operation(C.shape, pA), C, [A], [conjA], alpha, beta
    )


@uncompiled
def tensortrace_(
    C: torch.Tensor,
    A: torch.Tensor,
    p: Any,
    q: Any,
    conjA: bool = False,
    alpha: Factor = 1,
    beta: Factor = 0,
) -> torch.Tensor:
    """Add a partial trace in place: C = β·C + α·tr op(A).

    Parameters
    ----------
    C, A : Tensor
    p, q, conjA
        As in `tensorops.tensortrace_`.
    alpha, beta : scalar or 0-d Tensor
        They may require gradients.

    Returns
    -------
    Tensor
        `C` itself, with the update recorded for autograd.

    Examples
    --------
    >>> import torch
    >>> from tensorops.adapters.torch import tensortrace_
    >>> tensortrace_(torch.empty(()), torch.eye(3), (), ((0,), (1,)))
    tensor(3.)
    """

    def run(
        c: np.ndarray, arrays: Sequence[np.ndarray], conj: Sequence[Any], *factors: Any
    ) -> None:
        tensorops.tensortrace_(c, arrays[0], p, q, conj[0], *factors)

    return update(
        "tensortrace_", run, lambda: trace_operation(C.shape, p, q), C, [A], [conjA], alpha, beta
    )


@uncompiled
def tensorcontract_(
    C: torch.Tensor,
    A: torch.Tensor,
    pA: Any,
    conjA: bool,
    B: torch.Tensor,
    pB: Any,
    conjB: bool,
    pAB: Any,
    alpha: Factor = 1,
    beta: Factor = 0,
    *,
    backend: Literal["blas", "native"] | None = None,
) -> torch.Tensor:
    """Add a contraction in place: C = β·C + α·Σ op(A)·op(B).

    Parameters
    ----------
    C, A, B : Tensor
    pA, conjA, pB, conjB, pAB, backend
        As in `tensorops.tensorcontract_`.
    alpha, beta : scalar or 0-d Tensor
        They may require gradients.

    Returns
    -------
    Tensor
        `C` itself, with the update recorded for autograd.

    Examples
    --------
    >>> import torch
    >>> from tensorops.adapters.torch import tensorcontract_
    >>> u = torch.tensor([1.0, 2], requires_grad=True)
    >>> tensorcontract_(torch.empty(()), u, ((), (0,)), False, u, ((0,), ()), False, ()).backward()
    >>> u.grad
    tensor([2., 4.])
    """

    def run(
        c: np.ndarray, arrays: Sequence[np.ndarray], conj: Sequence[Any], *factors: Any
    ) -> None:
        a, b = arrays
        tensorops.tensorcontract_(c, a, pA, conj[0], b, pB, conj[1], pAB, *factors, backend=backend)

    def describe() -> Operation:
        return contract_operation(C.shape, pA, pB, pAB, backend)

    return update("tensorcontract_", run, describe, C, [A, B], [conjA, conjB], alpha, beta)


def update(
    caller: str,
    run: Callable[..., None],
    describe: Callable[[], Operation],
    C: torch.Tensor,
    operands: Sequence[torch.Tensor],
    conj: Sequence[bool],
    alpha: Any,
    beta: Any,
) -> torch.Tensor:
    """`run(c, arrays, conj, α, β)` is the NumPy primitive, and `describe()` its labels.

    Autograd refuses an update (of a leaf, say) only after a Function's `forward` has run. So
    `Update` writes nothing, and the write follows once everyone has accepted it.
    """
    check_tensor(caller, "C", C)
    c = exposed(caller, "C", torch._neg_view(C) if C.is_neg() else C)
    arrays = [exposed(caller, name, x) for name, x in zip("AB", operands, strict=False)]
    a, b = number(caller, "alpha", alpha), number(caller, "beta", beta)
    # With α = 0 and β = 1, of the same types, the primitive checks its arguments and does no more.
    run(c, arrays, conj, type(a)(0), type(b)(1))
    check_writable(caller, C)
    announce_write(C)

    if any(map(is_differentiated, (C, *operands, alpha, beta))):
        values = [x.conj() if flag else x for x, flag in zip(operands, conj, strict=True)]
        # Derivatives read these after C has changed, and views of one buffer share a version.
        values = [x.clone() if shares_buffer(x, C) else x for x in values]
        old = C.clone() if is_differentiated(beta) else None
        factors = [x.clone() if is_differentiated(x) else n for x, n in ((alpha, a), (beta, b))]
        Update.apply(C, describe(), old, *factors, *values)

    flags = [bool(flag) ^ x.is_conj() ^ C.is_conj() for x, flag in zip(operands, conj, strict=True)]
    if C.is_conj():
        a, b = a.conjugate(), b.conjugate()
    run(c, arrays, flags, -a if C.is_neg() else a, b)
    return C


def check_writable(caller: str, C: torch.Tensor) -> None:
    if C.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(f"{caller}: C is an inference tensor, but inference mode is off")
    # Autograd refuses this too, but by then C has a new version, which spoils earlier graphs.
    base = C if C._base is None else C._base
    if C.requires_grad and torch.is_grad_enabled() and (C.is_leaf or base.is_leaf):
        raise RuntimeError(
            f"{caller}: C is a leaf that requires grad, or a view of one, so it cannot be used in "
            "an in-place operation; update C.clone(), or use torch.no_grad()"
        )


def exposed(caller: str, name: str, tensor: torch.Tensor) -> np.ndarray:
    check_tensor(caller, name, tensor)
    try:
        return stored_values(tensor)
    except TypeError:
        raise TypeError(f"{caller}: {name} has dtype {tensor.dtype}, which NumPy lacks") from None
    except RuntimeError as error:
        raise TypeError(
            f"{caller}: the memory of {name} is out of reach ({error}). "
            "Under a torch.func transform, use einsum"
        ) from None


def number(caller: str, name: str, factor: Any) -> Any:
    """α or β as a Python number, read now, as it may be a view of C."""
    if isinstance(factor, torch.Tensor):
        check_tensor(caller, name, factor)
    else:
        refuse_extras(caller, name, factor)
    if isinstance(factor, torch.Tensor | np.ndarray | np.generic):
        if factor.ndim:
            raise TypeError(
                f"{caller}: {name} must be a scalar, but has shape {tuple(factor.shape)}"
            )
        factor = factor.item()
    if not isinstance(factor, int | float | complex):
        raise TypeError(f"{caller}: {name} must be a number, not {type(factor).__name__}")
    return factor


def is_differentiated(value: object) -> bool:
    return isinstance(value, torch.Tensor) and (
        (value.requires_grad and torch.is_grad_enabled())
        or forward_ad.unpack_dual(value).tangent is not None
    )


def shares_buffer(x: torch.Tensor, y: torch.Tensor) -> bool:
    first, second = x.untyped_storage(), y.untyped_storage()
    return (
        first.data_ptr() < second.data_ptr() + second.nbytes()
        and second.data_ptr() < first.data_ptr() + first.nbytes()
    )
