"""Products, which run on the engine."""

import itertools
import operator
from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import compute
from tensorops._autodiff.registry import implements
from tensorops._autodiff.rules.buffers import deliver, tracked_like, zeros_like
from tensorops._autodiff.rules.reductions import total
from tensorops._ext.calls import (
    array_of,
    as_operand,
    as_operands,
    as_result,
    einsum,
    labelled_update,
    level_of,
    link_elements,
    new_buffer,
    tensordot,
    update_elements,
)
from tensorops._notation.products import axis_order, empty_in_order, matmul

implements(np.matmul)(matmul)
implements(np.einsum)(einsum)
implements(np.tensordot)(tensordot)


@implements(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    a, b = as_operand("vdot", "a", a), as_operand("vdot", "b", b)
    if a.size != b.size:
        raise ValueError(f"vdot: the operands have {a.size} and {b.size} elements")
    if a.shape != b.shape:
        a, b = a.reshape(-1), b.reshape(-1)
    result = new_buffer(level_of((a, b)), np.empty((), np.result_type(a.dtype, b.dtype)))
    axes = range(a.ndim)
    return as_result(labelled_update("vdot", result, (), a, axes, b, axes, conj_a=True))


@implements(np.dot, method="dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_operand("dot", "a", a), as_operand("dot", "b", b)
    result = deliver("dot", _contract(np.dot, a, b, max(b.ndim - 2, 0)), out)
    return result if out is None or out.ndim else result[()]


@implements(np.inner)
def inner(a: Any, b: Any) -> Any:
    return _contract(np.inner, as_operand("inner", "a", a), as_operand("inner", "b", b), -1)


def _contract(function: Any, a: Any, b: Any, axis: int) -> Any:
    """Sum over a's last axis and this one of b; or scale, if either is a scalar."""
    name = function.__name__
    if a.ndim and b.ndim:
        if a.shape[-1] != b.shape[axis]:
            raise ValueError(f"{name}: cannot multiply shapes {a.shape} and {b.shape}")
        return as_result(tensordot(a, b, (-1, axis)))
    if level_of((a, b)) is None:
        return function(a, b)
    result = compute(function, (a, b))[1]
    link_elements(name, result, a, b, 1, 0)
    return result


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_operand("outer", "a", a), as_operand("outer", "b", b)
    return deliver("outer", tensordot(a, b, 0).reshape(a.size, b.size), out)


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = as_operand("kron", "a", a), as_operand("kron", "b", b)
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([size for n in left for size in (n, 1)])
    b = b.reshape([size for n in right for size in (1, n)])
    order = axis_order(*[(x.shape, array_of(x).strides) for x in (a, b)])
    shape = [size for pair in zip(left, right, strict=True) for size in pair]
    data = empty_in_order(shape, order, np.result_type(a.dtype, b.dtype))
    result = new_buffer(level_of((a, b)), data)
    update_elements("kron", result, a, b, 1, 0)
    return as_result(result.reshape(list(map(operator.mul, left, right))))


@implements(np.trace, method="trace")
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return total(tracked_like("trace", a, out).diagonal(offset, axis1, axis2), -1, dtype, out)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    arrays = as_operands("multi_dot", arrays)
    if len(arrays) == 2:
        return dot(arrays[0], arrays[1], out)
    shapes = [x.shape for x in arrays]
    if (
        len(shapes) < 2
        or any(len(shape) not in (1, 2) for shape in shapes)
        or any(len(shape) != 2 for shape in shapes[1:-1])
    ):
        raise np.linalg.LinAlgError(
            f"multi_dot: give two or more matrices, or vectors at the ends, not shapes {shapes}"
        )
    if any(left[-1] != right[0] for left, right in itertools.pairwise(shapes)):
        raise ValueError(f"multi_dot: cannot multiply shapes {shapes}")
    terms = [[i, i + 1] for i in range(len(arrays))]
    terms[0], terms[-1] = terms[0][2 - len(shapes[0]) :], terms[-1][: len(shapes[-1])]
    interleaved = itertools.chain.from_iterable(zip(arrays, terms, strict=True))
    return deliver("multi_dot", einsum(*interleaved, terms[0][:-1] + terms[-1][1:], order="C"), out)


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"matrix_power: shape {a.shape} is not of square matrices")
    n = operator.index(n)
    if n == 0:
        identity = zeros_like(a)
        identity[...] = np.eye(a.shape[-1], dtype=a.dtype)
        return identity
    square, result = np.linalg.inv(a) if n < 0 else a, None
    for i, bit in enumerate(f"{abs(n):b}"[::-1]):
        square = matmul(square, square) if i else square
        if bit == "1":
            result = square if result is None else matmul(result, square)
    return result
