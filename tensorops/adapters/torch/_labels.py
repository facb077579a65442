"""The primitives' axis arguments as steps. The primitive itself has checked them already."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops.adapters._steps import Step


def flatten(axes: Any) -> list[int]:
    """Axes that are flat, or a pair read end to end."""
    return [int(axis) for part in axes for axis in (part if np.ndim(part) else [part])]


def label_axes(axes: Sequence[int], labels: Sequence[int]) -> tuple[int, ...]:
    """The labels of an array whose axis `axes[i]` has `labels[i]`."""
    result = [0] * len(axes)
    for axis, label in zip(axes, labels, strict=True):
        result[axis] = label
    return tuple(result)


def trace_step(shape: Sequence[int], p: Any, q: Any = ((), ())) -> Step:
    kept, traced = range(len(shape)), range(len(shape), len(shape) + len(q[0]))
    labels = label_axes(flatten(p) + flatten(q), [*kept, *traced, *traced])
    return Step((labels,), tuple(kept), tuple(shape))


def contract_step(shape: Sequence[int], pA: Any, pB: Any, pAB: Any, backend: str | None) -> Step:
    product, summed = range(len(shape)), range(len(shape), len(shape) + len(pA[1]))
    a = label_axes(flatten(pA), [*product[: len(pA[0])], *summed])
    b = label_axes(flatten(pB), [*summed, *product[len(pA[0]) :]])
    return Step((a, b), tuple(product[axis] for axis in flatten(pAB)), tuple(shape), backend)
