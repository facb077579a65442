"""One step of an einsum as a JAX primitive. Its derivatives and batches are steps again."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import NamedSharding, PartitionSpec

from tensorops._notation.hosts import Operation
from tensorops._program import replaced

# Parameters: the `step`, and the `dtype` and `weak_type` of the result. A real result takes the
# real part, which makes the transpose of real × complex a step too.
einsum_p = Primitive("tensorops_einsum")


@dataclasses.dataclass(frozen=True)
class Kernel:
    """Runs on XLA's own buffers, with no copy. Equal kernels share their compiled code."""

    step: Operation

    def __call__(self, context: object, out: Any, *operands: Any) -> None:
        # Nothing but NumPy from here on: a JAX operation inside a callback can hang.
        self.step.run(np.asarray(out), [np.asarray(operand) for operand in operands])


def evaluate(*operands: Any, step: Operation, dtype: np.dtype, weak_type: bool) -> Any:
    if 0 in step.shape or any(operand.size == 0 for operand in operands):
        return jax.lax.full(step.shape, 0, dtype)
    return buffer_callback(Kernel(step), jax.ShapeDtypeStruct(step.shape, dtype))(*operands)


def evaluate_eagerly(*operands: Any, **params: Any) -> Any:
    for operand in operands:
        if isinstance(operand, jax.Array) and any(d.platform != "cpu" for d in operand.devices()):
            refuse_device()
    return evaluate(*operands, **params)


def refuse_device(*args: object, **params: object) -> NoReturn:
    raise TypeError(
        "tensorops runs on the CPU only; move the operands there with "
        "jax.device_put(x, jax.devices('cpu')[0]), or use jax.numpy.einsum"
    )


def abstract_result(*operands: Any, step: Operation, dtype: np.dtype, weak_type: bool) -> Any:
    # Inside `shard_map` the result varies over the same mesh axes as the operands.
    whole = NamedSharding(operands[0].sharding.mesh, PartitionSpec())
    return operands[0].update(shape=step.shape, dtype=dtype, weak_type=weak_type, sharding=whole)


def jvp_rule(primals: Sequence[Any], tangents: Sequence[Any], **params: Any) -> tuple[Any, Any]:
    terms = [
        einsum_p.bind(*replaced(primals, i, tangent), **params)
        for i, tangent in enumerate(tangents)
        if not isinstance(tangent, ad.Zero)
    ]
    return einsum_p.bind(*primals, **params), functools.reduce(operator.add, terms)


def transpose_rule(cotangent: Any, *operands: Any, step: Operation, **params: Any) -> list[Any]:
    """JAX transposes without conjugating, so its gradients are the conjugates of PyTorch's."""
    (i,) = (i for i, operand in enumerate(operands) if ad.is_undefined_primal(operand))
    target = operands[i].aval
    results: list[Any] = [None] * len(operands)
    if not isinstance(cotangent, ad.Zero):
        results[i] = einsum_p.bind(
            *replaced(operands, i, cotangent),
            step=step.transposed(i, target.shape).unconjugated(),
            dtype=target.dtype,
            weak_type=target.weak_type,
        )
    return results


def batch_rule(
    operands: Sequence[Any], axes: Sequence[int | None], *, step: Operation, **params: Any
) -> tuple[Any, int]:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    return einsum_p.bind(*operands, step=step.batched(axes, size), **params), 0


einsum_p.def_impl(evaluate_eagerly)
einsum_p.def_abstract_eval(abstract_result)
mlir.register_lowering(einsum_p, refuse_device)
mlir.register_lowering(einsum_p, mlir.lower_fun(evaluate, multiple_results=False), platform="cpu")
ad.primitive_jvps[einsum_p] = jvp_rule
ad.primitive_transposes[einsum_p] = transpose_rule
batching.primitive_batchers[einsum_p] = batch_rule
