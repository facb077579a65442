"""Bind the primitive once for each step of the path, so that gradients share intermediates."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from tensorops._notation.hosts import Operation, einsum_program, tensordot_program
from tensorops._notation.subscripts import read_call
from tensorops._program import Program, Step
from tensorops.adapters.jax._primitive import einsum_p


def einsum(subscripts: Any, *operands: Any, optimize: Any = "auto") -> jax.Array:
    """`jax.numpy.einsum`, with its dtype promotion. `optimize` is that of `tensorops.einsum`."""
    subscripts, operands = read_call("einsum", subscripts, operands)
    arrays = [as_array("einsum", f"operand {i}", array) for i, array in enumerate(operands)]
    return contract(einsum_program(subscripts, [jnp.shape(x) for x in arrays], optimize), *arrays)


def tensordot(a: Any, b: Any, axes: Any = 2) -> jax.Array:
    """`jax.numpy.tensordot`, with its dtype promotion."""
    a, b = as_array("tensordot", "a", a), as_array("tensordot", "b", b)
    return contract(tensordot_program(jnp.shape(a), jnp.shape(b), axes), a, b)


def as_array(caller: str, name: str, value: Any) -> Any:
    if getattr(value, "__jax_array__", None) is not None:
        value = value.__jax_array__()
    if isinstance(value, np.ma.MaskedArray) or not isinstance(
        value, (jax.Array, np.ndarray, np.generic, int, float, complex)
    ):
        raise TypeError(
            f"{caller}: {name} must be an array or a scalar, not {type(value).__name__}"
        )
    return value


@functools.partial(jax.jit, static_argnums=0, inline=True)
def contract(program: Program, *operands: jax.Array) -> jax.Array:
    dtype, weak_type = jax.dtypes.result_type(*operands, return_weak_type_flag=True)
    working = working_dtype(dtype)
    real = np.finfo(working).dtype if working.kind == "c" else working

    def bind(step: Step, inputs: Sequence[jax.Array]) -> jax.Array:
        step_dtype = np.result_type(*(x.dtype for x in inputs))
        params = {"step": Operation.of(program, step), "dtype": step_dtype, "weak_type": weak_type}
        return einsum_p.bind(*vary_alike(inputs), **params)

    # A real operand stays real in a complex product.
    arrays = map(jnp.asarray, operands)  # under `jax.disable_jit`, scalars arrive as they are
    converted = [gathered(x).astype(working if jnp.iscomplexobj(x) else real) for x in arrays]
    (result,) = program.interpret(converted, bind)
    return result if working == dtype else result.astype(dtype)


def working_dtype(dtype: np.dtype) -> np.dtype:
    """Types that are narrower than NumPy's or BLAS's are widened, and rounded once at the end."""
    if jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4:
        return np.dtype(np.float32)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "biufc":
        raise TypeError(f"tensorops cannot contract arrays of dtype {dtype}")
    return dtype


def gathered(x: jax.Array) -> jax.Array:
    """The kernels need whole arrays. On a mesh with explicit axes, JAX must be told so."""
    sharding = jax.typeof(x).sharding
    if not any(sharding.spec):
        return x
    return jax.sharding.reshard(x, NamedSharding(sharding.mesh, PartitionSpec()))


def vary_alike(operands: Sequence[jax.Array]) -> list[jax.Array]:
    """Inside `shard_map`, mark shared operands as varying, so that their gradients are summed."""
    varying = [jax.typeof(x).manual_axis_type.varying for x in operands]
    union = frozenset().union(*varying)
    return [
        jax.lax.pcast(x, tuple(sorted(union - own, key=str)), to="varying")
        for x, own in zip(operands, varying, strict=True)
    ]
