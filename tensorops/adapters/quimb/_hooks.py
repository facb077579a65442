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
from tensorops._notation.hosts import extras_of
from tensorops.adapters import _switch

# quimb sends every array to the backend that is set, so the plain "tensorops" backend would also
# get PyTorch, JAX and block-sparse tensors. This one hands them back to their own library.
# Linear operators are pickled with its name, so that is a path which autoray can import anywhere.
_BACKEND = f"{__name__}._functions"
_NAME_IN_OLD_PICKLES = "tensorops_for_quimb"
_SETTINGS = ("contract_backend", "tensor_linop_backend")


def enable() -> _switch.Handle:
    """Run quimb's contractions of NumPy arrays, in networks and linear operators, on tensorops.

    Returns
    -------
    handle
        Its `calls` counts the contractions, and its `disable()` restores quimb. So does the end
        of a `with` block.

    Raises
    ------
    RuntimeError
        If this version of quimb is not recognised. Nothing is changed then.

    Examples
    --------
    >>> import quimb.tensor as qtn
    >>> from tensorops.adapters.quimb import enable
    >>> with enable() as handle:
    ...     print(qtn.tensor_contract(qtn.Tensor([1.0, 2], "i"), qtn.Tensor([3.0, 4], "i")))
    11.0
    >>> handle.calls
    1
    """
    return _SWITCH.acquire()


def _is_ours(*arrays: object) -> bool:
    return all(isinstance(x, np.ndarray | np.generic) and not extras_of(x) for x in arrays)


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
        if not _is_ours(*operands):
            return _natively("einsum", subscripts, *operands)
        _SWITCH.count()
        return tensorops.einsum(subscripts, *operands)

    @staticmethod
    def tensordot(a: typing.Any, b: typing.Any, axes: typing.Any = 2) -> typing.Any:
        if not _is_ours(a, b):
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
    autoray.autoray.register_module_alias(_NAME_IN_OLD_PICKLES, _BACKEND)
    for setting in _SETTINGS:
        undo.enter_context(getattr(quimb.tensor, setting)(_BACKEND, set_globally=True))


_SWITCH = _switch.Switch(_install)
