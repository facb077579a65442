"""What `enable()` puts into TensorLy."""

import contextlib
import itertools
import threading
import typing

import numpy as np
import opt_einsum
import tensorly
from tensorly import tenalg
from tensorly.tenalg import core_tenalg

import tensorops
from tensorops.adapters import _switch

_HOOKS = {
    "mode_dot": ("tensor", "matrix_or_vector", "mode", "transpose"),
    "multi_mode_dot": ("tensor", "matrix_or_vec_list", "modes", "skip", "transpose"),
    "unfolding_dot_khatri_rao": ("tensor", "cp_tensor", "mode"),
}


def enable() -> _switch.Handle:
    """Run `mode_dot`, `multi_mode_dot` and `unfolding_dot_khatri_rao` on tensorops.

    Returns
    -------
    handle
        Its `calls` counts the contractions, and its `disable()` restores TensorLy. So does the end
        of a `with` block.

    Raises
    ------
    RuntimeError
        If this version of TensorLy is not recognised. Nothing is changed then.

    Examples
    --------
    >>> import numpy as np
    >>> from tensorly import tenalg
    >>> from tensorops.adapters.tensorly import enable
    >>> with enable() as handle:
    ...     print(tenalg.mode_dot(np.ones((2, 3)), np.arange(3.0), 1), handle.calls)
    [3. 3.] 1
    """
    return _SWITCH.acquire()


def _is_ours(*arrays: object) -> bool:
    return (
        bool(_SWITCH.handles)
        and tensorly.get_backend() == "numpy"
        and all(type(array) is np.ndarray for array in arrays)
    )


def _contract(
    terms: list[str], output: str, operands: list[np.ndarray], conj: list[bool]
) -> np.ndarray:
    _SWITCH.count()
    subscripts = f"{','.join(terms)}->{output}"
    return np.asarray(tensorops.einsum(subscripts, *operands, conj=conj, order="C"))


def _mode_products(
    tensor: typing.Any, factors: list[tuple[typing.Any, int]], transpose: bool, conj: bool
) -> np.ndarray | None:
    """Apply each (factor, mode) in one einsum, in the cheapest order.

    None leaves the call to TensorLy: for other libraries' arrays, and for mistakes to report.
    """
    operands = [tensor, *(factor for factor, _ in factors)]
    if not (factors and _is_ours(*operands)):
        return None
    labels = map(opt_einsum.get_symbol, itertools.count())
    axes = [(next(labels), size) for size in tensor.shape]
    terms = ["".join(label for label, _ in axes)]
    for factor, mode in factors:
        axis = mode - (tensor.ndim - len(axes))  # each vector has taken an axis away
        shape = factor.shape[::-1] if transpose else factor.shape
        if len(shape) not in (1, 2) or not -len(axes) <= axis < len(axes):
            return None
        term, size = axes[axis]
        if size != shape[-1]:
            return None
        if len(shape) == 1:
            del axes[axis]
        else:
            axes[axis] = (next(labels), shape[0])
            term = axes[axis][0] + term
        terms.append(term[::-1] if transpose else term)
    output = "".join(label for label, _ in axes)
    return _contract(terms, output, operands, [False] + [conj] * len(factors))


def _mode_dot(
    tensor: typing.Any, matrix_or_vector: typing.Any, mode: int, transpose: bool = False
) -> typing.Any:
    # Here TensorLy conjugates only a matrix; in `multi_mode_dot`, vectors too.
    conj = bool(transpose) and getattr(matrix_or_vector, "ndim", None) == 2
    result = _mode_products(tensor, [(matrix_or_vector, mode)], transpose, conj)
    if result is None:
        return core_tenalg.mode_dot(tensor, matrix_or_vector, mode, transpose)
    return result


def _multi_mode_dot(
    tensor: typing.Any,
    matrix_or_vec_list: typing.Any,
    modes: typing.Any = None,
    skip: int | None = None,
    transpose: bool = False,
) -> typing.Any:
    modes = list(range(len(matrix_or_vec_list)) if modes is None else modes)
    matrix_or_vec_list = list(matrix_or_vec_list)
    by_mode = sorted(zip(matrix_or_vec_list, modes, strict=False), key=lambda pair: pair[1])
    factors = [pair for position, pair in enumerate(by_mode) if position != skip]
    result = _mode_products(tensor, factors, transpose, bool(transpose))
    if result is None:
        return core_tenalg.multi_mode_dot(tensor, matrix_or_vec_list, modes, skip, transpose)
    return result


def _fits_mttkrp(tensor: typing.Any, weights: list, factors: list, mode: int) -> bool:
    # Of a matrix it is one GEMM already, in which TensorLy leaves the weights out.
    if not (_is_ours(tensor, *weights, *factors) and 2 < tensor.ndim == len(factors)):
        return False
    rank = factors[0].shape[-1:]
    return (
        0 <= mode < tensor.ndim
        and all(f.shape == (size, *rank) for f, size in zip(factors, tensor.shape, strict=True))
        and all(weight.shape == rank for weight in weights)
    )


def _unfolding_dot_khatri_rao(tensor: typing.Any, cp_tensor: typing.Any, mode: int) -> typing.Any:
    weight, factors = cp_tensor
    weights = [] if weight is None else [weight]
    if not _fits_mttkrp(tensor, weights, list(factors), mode):
        return core_tenalg.unfolding_dot_khatri_rao(tensor, cp_tensor, mode)
    rank, *labels = map(opt_einsum.get_symbol, range(tensor.ndim + 1))
    others = [axis for axis in range(tensor.ndim) if axis != mode]
    terms = ["".join(labels), *(labels[axis] + rank for axis in others), *rank * len(weights)]
    operands = [tensor, *(factors[axis] for axis in others), *weights]
    return _contract(terms, labels[mode] + rank, operands, [False] + [True] * (len(terms) - 1))


def _install(undo: contextlib.ExitStack) -> None:
    _switch.check_version(tensorly, (0, 10), (0, 11))
    for name, parameters in _HOOKS.items():
        _switch.check_hook(tensorly, core_tenalg, name, *parameters)

    class Backend(core_tenalg.CoreTenalgBackend, backend_name="tensorops"):  # type: ignore[call-arg]
        mode_dot = staticmethod(_mode_dot)
        multi_mode_dot = staticmethod(_multi_mode_dot)
        unfolding_dot_khatri_rao = staticmethod(_unfolding_dot_khatri_rao)

    # The name stays known, for whoever has noted it and sets it later; it then acts as "core".
    manager, backend = type(tenalg), Backend()
    manager._loaded_backends[backend.backend_name] = backend
    # `set_backend` would miss every thread that has a choice of its own, as the one that imported
    # TensorLy has. So those choices are put aside.
    _switch.override(undo, manager, "_default_backend", backend.backend_name)
    _switch.override(undo, manager, "_backend", backend)
    _switch.override(undo, manager, "_THREAD_LOCAL_DATA", threading.local())


_SWITCH = _switch.Switch(_install)
