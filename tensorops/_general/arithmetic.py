"""Sums, products and scaling of the general path's tiles, which are all of the working type."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._ext.calls import labelled_update

FAST_TYPES = "fdFD"

# Converting an element to float64 costs about as much as this many integer products.
_CONVERSION_COST = 4


def product(tiles: Sequence[np.ndarray], summed: Sequence[int], backend: str | None) -> np.ndarray:
    """Σ of the product of one or two tiles, with extent 1 along the summed axes."""
    A, B = tiles[0], tiles[-1]
    axes = range(A.ndim)
    shape = [1 if i in summed else max(A.shape[i], B.shape[i]) for i in axes]
    if len(tiles) == 1 and not summed:
        return A
    if A.dtype.char in FAST_TYPES:
        kept = [i for i in axes if i not in summed]
        out = np.empty([shape[i] for i in kept], A.dtype)
        inputs = [item for X in tiles for item in (X, axes)]
        labelled_update("general path", out, kept, *inputs, backend=backend)
        return out.reshape(shape)
    if len(tiles) == 1:
        return np.add.reduce(A, axis=tuple(summed), dtype=A.dtype.type, keepdims=True)
    if _suits_float64(A, B, math.prod(shape), math.prod(A.shape[i] for i in summed)):
        exact = product([X.astype(np.float64) for X in tiles], summed, backend)
        return exact.astype(np.int64).astype(A.dtype, copy=False)
    return _matmul(A, B, summed).reshape(shape)


def add(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """X + Y, written over X."""
    return np.add(X, Y, out=X)


def scaled(X: np.ndarray, factor: Any) -> np.ndarray:
    """factor·X. That is X itself for a factor of 1, which objects need not know about."""
    if factor == 1:
        return X
    result = np.empty_like(X)
    if X.dtype.kind == "c" and factor.imag == 0:
        # Part by part, since a complex product would form ∞·0.
        result.real, result.imag = scaled(X.real, factor.real), scaled(X.imag, factor.real)
        return result
    return np.multiply(_as_type(factor, X.dtype), X, out=result)


def combine(old: np.ndarray, total: np.ndarray, alpha: Any, beta: Any) -> np.ndarray:
    """β·old + α·total, or its real part for a real `old`."""
    result = scaled(total, alpha)
    if beta != 0:
        result = add(scaled(old.astype(total.dtype), beta), result)
    return result.real if result.dtype.kind == "c" and old.dtype.kind != "c" else result


def _as_type(factor: Any, dtype: np.dtype) -> np.ndarray:
    if dtype.kind in "iu":
        return np.asarray(int(factor), dtype)
    if dtype.char == "g" and isinstance(factor, numbers.Rational):  # not by way of a float
        return np.asarray(np.longdouble(factor.numerator) / np.longdouble(factor.denominator))
    return np.asarray(factor, dtype)


def _suits_float64(A: np.ndarray, B: np.ndarray, outputs: int, depth: int) -> bool:
    """Whether an integer product is both quicker in float64 and exact there."""
    if A.dtype.kind not in "biu":
        return False
    if outputs * depth < _CONVERSION_COST * (A.size + B.size + outputs):
        return False
    return depth * math.prod(max(int(X.max()), -int(X.min())) for X in (A, B)) <= 2**53


def _matmul(A: np.ndarray, B: np.ndarray, summed: Sequence[int]) -> np.ndarray:
    """The product as a stack of matrix products. Its axes are the kept ones, in order."""
    kept = [i for i in range(A.ndim) if i not in summed]
    batch = [i for i in kept if A.shape[i] == B.shape[i]]
    rows = [i for i in kept if A.shape[i] > B.shape[i]]
    columns = [i for i in kept if A.shape[i] < B.shape[i]]
    stack = math.prod(A.shape[i] for i in batch)
    depth = math.prod(A.shape[i] for i in summed)
    left = A.transpose([*batch, *rows, *columns, *summed]).reshape(stack, -1, depth)
    right = B.transpose([*batch, *rows, *columns, *summed]).reshape(stack, -1, depth)
    order = [*batch, *rows, *columns]
    stacked = np.matmul(left, right.swapaxes(1, 2))
    result = stacked.reshape([max(A.shape[i], B.shape[i]) for i in order])
    return result.transpose([order.index(i) for i in kept])
