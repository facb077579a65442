"""See a tensor's memory as a NumPy array."""

import functools
from collections.abc import Callable
from typing import ParamSpec

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils.dlpack import to_dlpack

P = ParamSpec("P")


def uncompiled(function: Callable[P, torch.Tensor]) -> Callable[P, torch.Tensor]:
    """Keep `torch.compile` out, which would trace the NumPy views as if they were tensors."""

    @functools.wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> torch.Tensor:
        if torch.compiler.is_dynamo_compiling():  # only then, as `disable` imports the compiler
            return torch.compiler.disable(function)(*args, **kwargs)
        check_not_traced()
        return function(*args, **kwargs)

    return wrapper


def check_not_traced() -> None:
    """A tracer would not see the kernels, and its graph would return uninitialised memory."""
    if torch.jit.is_tracing() or get_proxy_mode() is not None:
        raise RuntimeError(
            "tensorops cannot be traced into a graph (by torch.jit.trace, torch.export, make_fx "
            "or torch.func.linearize); use torch.compile, or torch.einsum"
        )


def check_tensor(caller: str, name: str, value: object) -> None:
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{caller}: {name} must be a torch.Tensor, not {type(value).__name__}")
    if not value.is_cpu:
        raise TypeError(
            f"{caller}: {name} is on the device {value.device}, but tensorops runs on the CPU "
            "only, not on a GPU; move it with .cpu()"
        )
    if value.layout != torch.strided or value.is_nested or value.is_quantized:
        raise TypeError(f"{caller}: {name} is sparse, nested or quantized; make it a dense tensor")
    # These look like tensors with memory, but their values are elsewhere.
    if torch._is_functional_tensor(value):
        raise TypeError(
            f"{caller}: tensorops cannot run under torch.func.functionalize, which would not see "
            "its writes; use PyTorch's own operations there"
        )
    if has_own_dispatch(value):
        raise TypeError(
            f"{caller}: {name} is a {type(value).__name__}, whose values are not plain memory; "
            "make it a plain tensor"
        )


def has_own_dispatch(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def announce_write(tensor: torch.Tensor) -> None:
    """Make a write that changes nothing, so that PyTorch does all that it does before one.

    That counts a new version, and lets a mode such as `allow_mutation_on_saved_tensors` copy
    the old values. Copying a tensor to itself reads no element.
    """
    plain = tensor.detach()
    plain.copy_(plain)


def stored_values(tensor: torch.Tensor) -> np.ndarray:
    """The tensor's own memory, which holds the conjugates of its values if `tensor.is_conj()`.

    A lazily negated tensor (`z.conj().imag`) is the one kind that is copied. The array must not
    outlive the call, since the tensor may be resized later.
    """
    plain = tensor.detach()
    if plain.is_conj():
        plain = plain.conj()
    if plain._is_zerotensor():  # autograd's zeros that have no memory
        return np.broadcast_to(torch.zeros((), dtype=plain.dtype, device="cpu"), plain.shape)
    if has_own_dispatch(plain):  # a cotangent, or made by a mode
        raise TypeError(f"tensorops cannot reach the memory of a {type(plain).__name__}")
    # `numpy()` forbids resizing a tensor's storage for good, so it gets an alias with its own.
    # `np.from_dlpack` would do, but some versions give a read-only array.
    return torch.from_dlpack(to_dlpack(plain.resolve_neg())).numpy()
