"""Functions whose results are plain, since they have no derivative."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._autodiff.registry import ATTRIBUTES, FUNCTIONS, implements, read_data
from tensorops._ext.calls import Value
from tensorops._notation.products import plain

COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
PREDICATES = (*COMPARISONS, np.isfinite, np.isnan, np.isinf)


def _of_form(function: Callable[..., Any]) -> Callable[..., Any]:
    """It reads no element, and so works after the tape has ended too."""
    return lambda *args, **options: function(
        *map(plain, args), **{name: plain(x) for name, x in options.items()}
    )


def _of_elements(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any, **options: Any) -> Any:
        return function(*map(read_data, args), **{k: read_data(x) for k, x in options.items()})

    return apply


_function: Any
for _function in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj):
    FUNCTIONS[_function] = _of_form(_function)
for _function in (*PREDICATES, np.isclose, np.allclose, np.count_nonzero):
    FUNCTIONS[_function] = _of_elements(_function)
for _function in (np.argmax, np.argmin, np.argsort):
    implements(_function, method=_function.__name__)(_of_elements(_function))


@implements(method="__format__")
def formatted(a: Value, spec: str) -> str:
    with contextlib.suppress(RuntimeError):  # a value may be shown after its transform has ended
        read_data(a)
    return format(a._array[()] if a._is_scalar else a._array, spec)


ATTRIBUTES["nbytes"] = property(lambda a: a._array.nbytes)
ATTRIBUTES["itemsize"] = property(lambda a: a._array.itemsize)
