"""The derivative of an einsum in one direction: the tangent of its program."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorops._ext.calls import (
    CallCache,
    Executable,
    Patterns,
    as_operand,
    as_operands,
    freeze,
    layout_key,
)
from tensorops._notation.calls import Variants, choose_path, path_finder
from tensorops._notation.derivatives import arguments
from tensorops._notation.dtypes import promote
from tensorops._notation.lowering import lower
from tensorops._notation.network import Network, bind
from tensorops._notation.paths import warn_of_slices
from tensorops._notation.subscripts import read_subscripts
from tensorops._program import Shape, tangent

_CALLER = "einsum_jvp"

_programs = CallCache()
_patterns = Patterns()


def einsum_jvp(
    subscripts: Any, operands: Sequence[Any], tangents: Sequence[Any], optimize: Any = "auto"
) -> tuple[np.ndarray, np.ndarray]:
    """Compute an einsum, and its derivative in one direction.

    Parameters
    ----------
    subscripts, optimize
        As for `einsum`.
    operands : sequence of array_like
    tangents : sequence of array_like or None
        One for each operand, of its shape. None stands for zeros.

    Returns
    -------
    y, dy : ndarray

    Examples
    --------
    >>> import numpy as np, tensorops as to
    >>> x = np.array([1.0, 2.0])
    >>> to.einsum_jvp("i,i->", (x, x), (np.ones(2), None))
    (array(5.), array(3.))
    """
    labels = read_subscripts(_CALLER, subscripts)
    operands, tangents = tuple(operands), tuple(tangents)
    arguments.refuse_tracked(_CALLER, operands + tangents)
    values = as_operands(_CALLER, operands)
    network = bind(_CALLER, labels, [x.shape for x in values])
    slopes = _read_tangents(tangents, [x.shape for x in values])
    given = [*values, *slopes.values()]
    key = labels, tuple(slopes), freeze(optimize), layout_key(given)
    code = _programs.get(key)
    if code is None:
        dtypes, varied = [x.dtype for x in values], {i: dx.dtype for i, dx in slopes.items()}
        options = labels, tuple(varied.items()), freeze(optimize)
        code = _patterns.find(options, values)
        if code is None:
            code = _patterns.keep(options, values, *_plan(network, dtypes, varied, optimize))
        _programs.put(key, code.check_memory(_CALLER), 3 * len(values))
    y, *dy = code.compute(_CALLER, given)
    return y, dy[0] if dy else np.zeros_like(y)


def _plan(
    network: Network, dtypes: list[np.dtype], varied: dict[int, np.dtype], optimize: Any
) -> tuple[Variants | None, Executable]:
    path, limit = choose_path(_CALLER, network, dtypes, optimize, None)
    warn_of_slices(_CALLER, limit)
    program = lower(network, path, dtypes, promote(dtypes))
    program = tangent(program, varied, _tangent_dtype(promote(dtypes), [*varied.values()]))
    finder = path_finder(_CALLER, network, dtypes, optimize, None)
    return None if limit else Variants(network, path, finder), Executable(program)


def _read_tangents(tangents: Sequence[Any], shapes: Sequence[Shape]) -> dict[int, Any]:
    if len(tangents) != len(shapes):
        raise ValueError(f"{_CALLER}: {len(shapes)} operands, but {len(tangents)} tangents")
    slopes = {
        i: as_operand(_CALLER, f"tangent {i}", dx)
        for i, dx in enumerate(tangents)
        if dx is not None
    }
    for i, dx in slopes.items():
        if dx.shape != (shape := shapes[i]):
            raise ValueError(
                f"{_CALLER}: tangent {i} has shape {dx.shape}, but its operand has shape {shape}"
            )
    return slopes


def _tangent_dtype(y_dtype: np.dtype, tangents: Sequence[np.dtype]) -> np.dtype:
    """That of `y`, raised to the kind of the tangents. An inexact `y` keeps its precision."""
    dtype = promote([y_dtype, *tangents])
    if y_dtype.kind in "fc" and dtype.kind in "fc":
        return np.result_type(y_dtype, 0j if dtype.kind == "c" else 0.0)
    return dtype
