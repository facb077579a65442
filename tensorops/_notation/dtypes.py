"""Which dtype a call computes in, and which conversions it allows."""

from collections.abc import Sequence

import numpy as np

# The engine's kinds of α and β, as Python scalars: these never widen precision in NumPy.
WEAK_SCALARS = (False, 0, 0.0, 0j)


def numpy_dtype(
    caller: str,
    operands: Sequence[np.dtype],
    out: np.dtype | None,
    requested: np.dtype | None,
    casting: str,
    alpha_kind: int,
) -> np.dtype:
    """The dtype that `numpy.einsum` computes in, and its checks of `casting`."""
    if requested is None:
        dtype = promote([*operands] if out is None else [*operands, out])
    elif requested.kind in "biufcO":
        dtype = requested
    else:
        raise TypeError(f"{caller}: dtype must be numeric or object, not {requested}")
    casts = [(f"operand {operands.index(x)}", x, dtype) for x in dict.fromkeys(operands)]
    if out is not None:  # NumPy reads it as well as writing it
        casts += [("the result", dtype, out), ("out", out, dtype)]
    for name, source, target in casts:
        if not np.can_cast(source, target, casting):  # type: ignore[arg-type]
            raise TypeError(
                f"{caller}: {name} cannot be cast from {source} to {target} "
                f"under casting={casting!r}"
            )
    if out is None and requested is None:
        return np.result_type(dtype, WEAK_SCALARS[alpha_kind])
    return promote([dtype])


def in_place_dtype(caller: str, operands: Sequence[np.dtype], target: np.dtype) -> np.dtype:
    """The dtype that the primitives compute in, given that every operand's kind fits C."""
    for i, dtype in enumerate(operands):
        if not np.can_cast(dtype, target, "same_kind"):
            raise TypeError(
                f"{caller}: operand {i} has dtype {dtype}, "
                f"which cannot be stored in C of dtype {target}"
            )
    # Integers wrap alike at every width, and int64 with uint64 would go to float.
    return promote([target] if target.kind in "iu" else [*operands, target])


def check_factors(caller: str, kinds: tuple[int, int], dtype: np.dtype) -> None:
    for name, kind in zip(("alpha", "beta"), kinds, strict=True):
        if np.result_type(dtype, WEAK_SCALARS[kind]).kind != dtype.kind:
            noun = ("boolean", "an integer", "a float", "complex")[kind]
            raise TypeError(f"{caller}: {name} is {noun}, which does not fit dtype {dtype}")


def promote(dtypes: Sequence[np.dtype]) -> np.dtype:
    """NumPy's promotion, in native byte order."""
    return np.dtype(np.result_type(*dict.fromkeys(dtypes)).char)
