"""Functions whose results are plain, since they have no derivative."""

import functools
from typing import Any

import numpy as np

from tensorops._autodiff.registry import FUNCTIONS, untracked
from tensorops._ext.calls import level_of
from tensorops._notation.products import plain

COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)

untracked(np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj)


def _compare(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Any:
    level_of(inputs)
    return ufunc(*map(plain, inputs), **options)


FUNCTIONS.update({ufunc: functools.partial(_compare, ufunc) for ufunc in COMPARISONS})
