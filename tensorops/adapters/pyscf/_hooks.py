"""What `enable()` puts into PySCF."""

import contextlib
import importlib
import importlib.util
import inspect
import sys
import types
import typing

import numpy as np
import pyscf
from pyscf.lib import numpy_helper

import tensorops
from tensorops.adapters import _switch

# These methods bypass `lib.einsum` for an `_einsum` of their own, which takes these parameters.
_OWN_EINSUMS = {
    "pyscf.cc.rccsdt": ("einsum_backend", "script", "tensors", "out", "alpha", "beta"),
    "pyscf.mrpt.caspt2": ("einsum_backend", "script", "tensors", "alpha", "beta", "out"),
}
_KEYWORDS = frozenset(inspect.signature(tensorops.einsum).parameters)


def enable() -> _switch.Handle:
    """Run `lib.einsum`, `lib.contract` and the contractions of CCSDT(Q) and CASPT2 on tensorops.

    Returns
    -------
    handle
        Its `calls` counts the contractions, and its `disable()` restores PySCF. So does the end
        of a `with` block.

    Raises
    ------
    RuntimeError
        If this version of PySCF is not recognised. Nothing is changed then.

    Examples
    --------
    >>> from pyscf import lib
    >>> from tensorops.adapters.pyscf import enable
    >>> with enable() as handle:
    ...     print(lib.einsum("i,i->", [1.0, 2], [3.0, 4]), handle.calls)
    11.0 1
    """
    return _SWITCH.acquire()


def _einsum(
    subscripts: str,
    *tensors: typing.Any,
    out: typing.Any = None,
    beta: complex = 0,
    order: str = "C",
    **options: typing.Any,
) -> typing.Any:
    """Like PySCF, ignore β when there is no `out`, and round to the precision of `out`."""
    if out is None:
        result = tensorops.einsum(subscripts, *tensors, order=order, **options)
    else:
        options.setdefault("casting", "same_kind")
        result = tensorops.einsum(subscripts, *tensors, out=out, beta=beta, **options)
    _SWITCH.count()
    return result


def _lib_einsum(scripts: str, *tensors: typing.Any, **kwargs: typing.Any) -> typing.Any:
    if "_contract" in kwargs:
        # The caller's own product is used only by the branch of `lib.einsum` for no backend.
        namespace = {**vars(numpy_helper), "EINSUM_BACKEND": None}
        own = types.FunctionType(numpy_helper.einsum.__code__, namespace)
        return own(scripts, *tensors, **kwargs)
    if len(tensors) > 1 and "..." not in scripts:  # PySCF then takes any keyword, such as DEBUG
        kwargs = {name: value for name, value in kwargs.items() if name in _KEYWORDS}
    return _einsum(scripts, *tensors, **kwargs)


def _contract(
    subscripts: str,
    A: typing.Any,
    B: typing.Any,
    alpha: complex = 1,
    beta: complex = 0,
    out: typing.Any = None,
    **kwargs: object,
) -> typing.Any:
    # PySCF's own accepts any other keyword, and none of them changes the result.
    return _einsum(subscripts, A, B, alpha=alpha, beta=beta, out=out)


def _own_einsum(
    einsum_backend: str,
    script: str,
    *tensors: typing.Any,
    out: typing.Any = None,
    alpha: complex = 1,
    beta: complex = 0,
) -> typing.Any:
    result = _einsum(script, *tensors, out=out, alpha=alpha, beta=beta, optimize="optimal")
    # Callers go on to update the result, so a transpose must not be a view.
    is_view = out is None and len(tensors) == 1 and np.may_share_memory(result, tensors[0])
    return result.copy() if is_view else result


def _rebind(name: str, old: object, new: object) -> None:
    """Replace a function in every module of PySCF that has imported it by name."""
    for path, module in list(sys.modules.items()):
        if path.startswith("pyscf.") and getattr(module, "__dict__", {}).get(name) is old:
            setattr(module, name, new)


def _replace(undo: contextlib.ExitStack, owner: object, name: str, new: typing.Any) -> None:
    old = getattr(owner, name)

    # A distinct object for each hook tells the undoing which original a late import stands for.
    def hook(*args: typing.Any, **kwargs: typing.Any) -> typing.Any:
        return (new if _SWITCH.handles else old)(*args, **kwargs)

    hook.__wrapped__ = old  # type: ignore[attr-defined]
    undo.callback(_rebind, name, hook, old)
    _rebind(name, old, hook)


def _pose_as_pytblis(undo: contextlib.ExitStack) -> None:
    """Take over `lib.einsum`, which too many modules and scripts hold by name to be rebound.

    It hands whole calls to the module's global `pytblis`, when that backend is selected. Its other
    branch would search a path on every call, and drop `out` for three or more operands.
    """
    stand_in = types.SimpleNamespace(einsum=_lib_einsum, contract=_contract)
    _switch.override(undo, numpy_helper, "pytblis", stand_in)
    _switch.override(undo, numpy_helper, "EINSUM_BACKEND", "pytblis")


def _install(undo: contextlib.ExitStack) -> None:
    _switch.check_version(pyscf, (2, 13), (3, 0))
    parameters = ("subscripts", "A", "B", "alpha", "beta", "out", "kwargs")
    _switch.check_hook(pyscf, numpy_helper, "contract", *parameters)
    _switch.check_hook(pyscf, numpy_helper, "einsum", "scripts", "tensors", "kwargs")
    if not {"EINSUM_BACKEND", "pytblis"} <= set(numpy_helper.einsum.__code__.co_names):
        _switch.refuse(pyscf, "lib.einsum does not choose its backend by EINSUM_BACKEND")
    owners = [
        importlib.import_module(path) for path in _OWN_EINSUMS if importlib.util.find_spec(path)
    ]
    for owner in owners:
        _switch.check_hook(pyscf, owner, "_einsum", *_OWN_EINSUMS[owner.__name__])

    _pose_as_pytblis(undo)
    _replace(undo, numpy_helper, "contract", _contract)
    for owner in owners:
        _replace(undo, owner, "_einsum", _own_einsum)


_SWITCH = _switch.Switch(_install)
