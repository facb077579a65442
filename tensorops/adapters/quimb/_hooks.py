"""What `enable()` puts into quimb."""

import contextlib
import functools
import importlib
import typing

import autoray
import numpy as np
import quimb
import quimb.tensor

import tensorops
from tensorops.adapters import _switch

# quimb sends every array to the backend that is set, so the plain "tensorops" backend would also
# get PyTorch, JAX and block-sparse tensors. This one hands them back to their own library.
_BACKEND = "tensorops_for_quimb"
_SETTINGS = ("contract_backend", "tensor_linop_backend")
_NUMPY_TYPES = (np.ndarray, np.generic)


def enable() -> _switch.Handle:
    """Run quimb's contractions of NumPy arrays, in networks and linear operators, on tensorops.

    Returns a handle with `calls` and `disable()`, which is also a context manager. Raises
    RuntimeError, with nothing changed, on a version of quimb that it does not recognise.
    """
    return _SWITCH.acquire()


def _natively(name: str, *args: typing.Any, **kwargs: typing.Any) -> typing.Any:
    """Call the function that would have run with no backend set."""
    backend = autoray.infer_backend_multi(*autoray.tree_iter(args))
    try:
        function = autoray.get_lib_fn(backend, name)
    except ImportError:
        if name not in ("einsum", "tensordot"):
            raise
        # cotengra builds these from matmul for the libraries that lack them.
        own = getattr(importlib.import_module("cotengra.contract"), name)
        function = functools.partial(own, backend=backend)
    return function(*args, **kwargs)


class _Functions:
    """The backend's namespace."""

    @staticmethod
    def einsum(subscripts: str, *operands: typing.Any) -> typing.Any:
        if not all(isinstance(operand, _NUMPY_TYPES) for operand in operands):
            return _natively("einsum", subscripts, *operands)
        _SWITCH.count()
        return tensorops.einsum(subscripts, *operands)

    @staticmethod
    def tensordot(a: typing.Any, b: typing.Any, axes: typing.Any = 2) -> typing.Any:
        if not (isinstance(a, _NUMPY_TYPES) and isinstance(b, _NUMPY_TYPES)):
            return _natively("tensordot", a, b, axes)
        _SWITCH.count()
        return tensorops.tensordot(a, b, axes)

    @staticmethod
    def transpose(a: typing.Any, axes: typing.Any = None) -> typing.Any:
        return a.transpose(axes) if type(a) is np.ndarray else _natively("transpose", a, axes)

    @staticmethod
    def array(a: typing.Any) -> typing.Any:
        """cotengra's conversion of a lone tensor to the backend, which takes any array as it is."""
        return a

    def __getattr__(self, name: str) -> typing.Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(_natively, name)


_functions = _Functions()


def _install(undo: contextlib.ExitStack) -> None:
    _switch.check_version(quimb, (1, 12), (2, 0))
    for setting in _SETTINGS:
        _switch.check_hook(quimb, quimb.tensor, setting, "backend", "set_globally")
    autoray.autoray.register_module_alias(_BACKEND, f"{__name__}._functions")
    for setting in _SETTINGS:
        undo.enter_context(getattr(quimb.tensor, setting)(_BACKEND, set_globally=True))


_SWITCH = _switch.Switch(_install)
