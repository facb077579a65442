"""Runners for the calls that one program cannot serve: casts, empty sums and slices."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._ext.engine import labelled_update
from tensorops._ext.general import as_scalar
from tensorops._ext.overlap import overlaps, private_copy
from tensorops._ext.program import Runner, copy_unsafely
from tensorops._notation.network import Labels, Network, Shape


class NewResult(Runner):
    """Allocates the result for a runner that needs one given."""

    def __init__(self, inner: Runner, shape: Shape, dtype: np.dtype, fortran: bool) -> None:
        self.inner, self.shape, self.dtype, self.fortran = inner, shape, dtype, fortran

    def run(self, values: list, out: Any, alpha: Any, beta: Any, workspace: Any) -> np.ndarray:
        out = np.empty(self.shape, self.dtype, "F" if self.fortran else "C")
        return self.inner.run(values, out, alpha, beta, workspace)


class EmptySum(Runner):
    """With no terms at all, the operands are not read: their NaNs must not reach the result."""

    def __init__(self, caller: str) -> None:
        self.caller = caller

    def run(self, values: list, out: Any, alpha: Any, beta: Any, workspace: Any) -> np.ndarray:
        _scale(self.caller, out, alpha, beta)
        return out


class CastOperands(Runner):
    """Rounds the operands that `dtype=` narrows, as NumPy does before it multiplies."""

    def __init__(self, inner: Runner, dtypes: Sequence[np.dtype]) -> None:
        self.inner, self.dtypes = inner, dtypes

    def run(self, values: list, out: Any, alpha: Any, beta: Any, workspace: Any) -> np.ndarray:
        cast = [x.astype(t, copy=False) for x, t in zip(values, self.dtypes, strict=True)]
        return self.inner.run(cast, out, alpha, beta, workspace)


class CastResult(Runner):
    """Computes in one dtype, then converts to that of `out`."""

    def __init__(self, inner: Runner, dtype: np.dtype) -> None:
        self.inner, self.dtype = inner, dtype

    def run(self, values: list, out: Any, alpha: Any, beta: Any, workspace: Any) -> np.ndarray:
        result = np.empty_like(out, self.dtype) if beta == 0 else out.astype(self.dtype)
        copy_unsafely(out, self.inner.run(values, result, alpha, beta, workspace))
        return out


class Sliced(Runner):
    """Keeps intermediates small by taking one index of some labels at a time."""

    def __init__(self, caller: str, inner: Runner, network: Network, labels: Labels) -> None:
        self.caller, self.inner, self.network, self.labels = caller, inner, network, labels

    def run(self, values: list, out: Any, alpha: Any, beta: Any, workspace: Any) -> np.ndarray:
        values = [private_copy(x) if overlaps(x, out) else x for x in values]
        alpha = as_scalar(alpha)
        _scale(self.caller, out, alpha, beta)
        terms = (*self.network.inputs, self.network.output)
        for index in itertools.product(*map(range, self.network.shape(self.labels))):
            cuts = {x: slice(i, i + 1) for x, i in zip(self.labels, index, strict=True)}
            *slices, target = (
                array[(*[cuts.get(label, slice(None)) for label in term], ...)]
                for array, term in zip((*values, out), terms, strict=True)
            )
            self.inner.run(slices, target, alpha, 1, workspace)
        return out


def _scale(caller: str, out: np.ndarray, alpha: Any, beta: Any) -> None:
    """out = β·out, with α checked all the same."""
    nothing = np.empty(0, out.dtype)
    labelled_update(caller, out, range(out.ndim), nothing, [out.ndim], alpha=alpha, beta=beta)
