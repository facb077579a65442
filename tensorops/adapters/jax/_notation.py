"""Bind the primitive once for each step of the path, so that gradients share intermediates."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from jax.typing import DTypeLike

from tensorops._notation.hosts import Operation, einsum_program, refuse_extras, tensordot_program
from tensorops._notation.subscripts import read_call
from tensorops._program import Program, Step
from tensorops.adapters.jax._primitive import einsum_p


def einsum(
    subscripts: Any,
    *operands: Any,
    out: None = None,
    optimize: Any = "auto",
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    _dot_general: Callable[..., jax.Array] = jax.lax.dot_general,
    out_sharding: Any = None,
) -> jax.Array:
    """`jax.numpy.einsum` on the CPU: y[output] = Σ Π operand[its labels].

    Parameters
    ----------
    subscripts : str
        As in `jax.numpy.einsum`. Operands and lists of labels may alternate instead.
    *operands : Array or scalar
    out : None
    optimize : str, path or optimizer, default "auto"
        As in `tensorops.einsum`.
    precision : optional
        Every `jax.lax.Precision` gets the full precision of the dtype. A call that names a
        dot algorithm, or gives its own `_dot_general`, is left to JAX.
    preferred_element_type : dtype, optional
        The result's dtype. Sums are formed in at least its precision.
    out_sharding : NamedSharding or PartitionSpec, optional
        How to shard the result, on a mesh with explicit axes.

    Returns
    -------
    Array
        By default, of the dtype that JAX promotes the operands to.

    Examples
    --------
    >>> import jax, jax.numpy as jnp
    >>> from tensorops.adapters.jax import einsum
    >>> jax.grad(lambda x: einsum("i,i->", x, x))(jnp.array([1.0, 2])).tolist()
    [2.0, 4.0]
    """
    if out is not None:
        raise NotImplementedError("einsum: JAX's arrays cannot be written, so out must be None")
    if _dot_general is not jax.lax.dot_general or not is_plain_precision(precision):
        return jnp.einsum(
            subscripts,
            *operands,
            optimize=optimize,
            precision=precision,
            preferred_element_type=preferred_element_type,
            _dot_general=_dot_general,
            out_sharding=out_sharding,
        )
    subscripts, operands = read_call("einsum", subscripts, operands, any_labels=True)
    arrays = [as_array("einsum", f"operand {i}", array) for i, array in enumerate(operands)]
    program = einsum_program(subscripts, [jnp.shape(x) for x in arrays], optimize)
    return evaluate(program, arrays, preferred_element_type, out_sharding)


def tensordot(
    a: Any,
    b: Any,
    axes: Any = 2,
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
) -> jax.Array:
    """`jax.numpy.tensordot` on the CPU: c[i…, j…] = Σ a[i…, k…]·b[k…, j…].

    Parameters
    ----------
    a, b : Array or scalar
    axes : int or pair, default 2
        As in `tensorops.tensordot`.
    precision, preferred_element_type, out_sharding
        As in `einsum`.

    Returns
    -------
    Array
        With the other axes of `a`, and then those of `b`.

    Examples
    --------
    >>> import jax, jax.numpy as jnp
    >>> from tensorops.adapters.jax import tensordot
    >>> x = jnp.array([100, 100], "int8")
    >>> tensordot(x, x, 1, preferred_element_type="int32")
    Array(20000, dtype=int32)
    """
    if not is_plain_precision(precision):
        return jnp.tensordot(
            a,
            b,
            axes,
            precision=precision,
            preferred_element_type=preferred_element_type,
            out_sharding=out_sharding,
        )
    a, b = as_array("tensordot", "a", a), as_array("tensordot", "b", b)
    program = tensordot_program(jnp.shape(a), jnp.shape(b), axes)
    return evaluate(program, [a, b], preferred_element_type, out_sharding)


def is_plain_precision(precision: Any) -> bool:
    """Whether it asks for no more than the dtype's own precision. JAX judges all else."""
    if precision is None:
        return True
    is_pair = isinstance(precision, tuple | list) and len(precision) == 2
    try:
        for level in precision if is_pair else [precision]:
            jax.lax.Precision(level)
    except (TypeError, ValueError):
        return False
    return True


def as_array(caller: str, name: str, value: Any) -> Any:
    if getattr(value, "__jax_array__", None) is not None:
        value = value.__jax_array__()
    if isinstance(value, np.ma.MaskedArray) or not isinstance(
        value, (jax.Array, np.ndarray, np.generic, int, float, complex)
    ):
        raise TypeError(
            f"{caller}: {name} must be an array or a scalar, not {type(value).__name__}"
        )
    if isinstance(value, np.ndarray):
        refuse_extras(caller, name, value)
    return value


def evaluate(
    program: Program, operands: Sequence[Any], preferred: DTypeLike | None, sharding: Any
) -> jax.Array:
    dtype = None if preferred is None else jax.dtypes.canonicalize_dtype(preferred)
    result = contract(program, dtype, *operands)
    return result if sharding is None else jax.sharding.reshard(result, sharding)


@functools.partial(jax.jit, static_argnums=(0, 1), inline=True)
def contract(program: Program, preferred: np.dtype | None, *operands: jax.Array) -> jax.Array:
    if preferred is None:
        dtype, weak_type = jax.dtypes.result_type(*operands, return_weak_type_flag=True)
        working = working_dtype(dtype)
    else:
        dtype, weak_type = preferred, False
        with jax.numpy_dtype_promotion("standard"):
            widened = [working_dtype(x.dtype) for x in map(jnp.asarray, operands)]
            working = jnp.result_type(working_dtype(preferred), *widened)
    real = np.finfo(working).dtype if working.kind == "c" else working

    def bind(step: Step, inputs: Sequence[jax.Array]) -> jax.Array:
        step_dtype = np.result_type(*(x.dtype for x in inputs))
        params = {"step": Operation.of(program, step), "dtype": step_dtype, "weak_type": weak_type}
        return einsum_p.bind(*vary_alike(inputs), **params)

    # A real operand stays real in a complex product.
    arrays = map(jnp.asarray, operands)  # under `jax.disable_jit`, scalars arrive as they are
    converted = [gathered(x).astype(working if jnp.iscomplexobj(x) else real) for x in arrays]
    (result,) = program.interpret(converted, bind)
    return result if result.dtype == dtype else result.astype(dtype)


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
