"""Split mode: run a primitive now and pull it back later, copying only what would be lost."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensorops._autodiff.updates import update
from tensorops._ext.arguments import as_output
from tensorops._ext.derivatives import as_operand, labelled_pullback
from tensorops._ext.general import as_scalar
from tensorops._ext.labelling import Labelling, add_labelling, contract_labelling, trace_labelling
from tensorops._ext.overlap import overlaps, private_copy
from tensorops._ext.slicing import stand_in, stored


class _Pullback:
    """Runs the forward call, and keeps what its pullback reads."""

    def __init__(
        self,
        caller: str,
        labelling: Labelling,
        C: Any,
        inputs: dict[str, Any],
        alpha: Any,
        beta: Any,
        active: Iterable[str],
        overwritten: Iterable[str],
    ) -> None:
        C = as_output(caller, "C", C)
        A, B = inputs["A"], inputs.get("B")
        self._active = _names(caller, "active", active, [*inputs, "alpha", "beta"])
        # C is overwritten anyway, and α and β are read at once.
        changing = _names(caller, "overwritten", overwritten, [*inputs, "C", "alpha", "beta"])
        labelling.check(caller, C, stand_in(A), stand_in(B), alpha, beta)
        self._caller, self._labelling = caller, labelling
        self._factors = as_scalar(alpha), as_scalar(beta)

        primals = {"C": C, **inputs}
        doomed = [X for name, X in primals.items() if name == "C" or name in changing]
        read = {name for name in inputs if self._active - {name, "beta"}}
        read |= {"C"} if "beta" in self._active else set()
        self.cached = frozenset(name for name in read if _is_lost(primals[name], doomed))
        self._primals = {name: self._keep(name, X, name in read) for name, X in primals.items()}
        self.cached_bytes = sum(stored(self._primals[name]).nbytes for name in self.cached)

        # Reading the copies spares the engine its own, where an input overlaps C.
        A, B = (self._primals[name] if name in self.cached else inputs.get(name) for name in "AB")
        update(caller, labelling, C, A, B, *self._factors)

    def _keep(self, name: str, primal: Any, is_read: bool) -> Any:
        if name in self.cached:
            return private_copy(primal)
        if not is_read:
            return np.broadcast_to(np.zeros((), primal.dtype), primal.shape)
        return primal.view() if isinstance(primal, np.ndarray) else primal

    def _pull(self, dC: Any, dA: np.ndarray | None, dB: np.ndarray | None) -> tuple[Any, ...]:
        return labelled_pullback(
            self._caller,
            self._labelling,
            dC,
            dA if "A" in self._active else None,
            dB if "B" in self._active else None,
            self._primals["C"],
            self._primals["A"],
            self._primals.get("B"),
            *self._factors,
            "alpha" in self._active,
            "beta" in self._active,
        )


class _UnaryPullback(_Pullback):
    def __call__(self, dC: Any, dA: np.ndarray | None = None) -> tuple[Any, ...]:
        """Returns (dC, dA, dalpha, dbeta), with None for what is not active."""
        return self._pull(dC, dA, None)


class _BinaryPullback(_Pullback):
    def __call__(
        self, dC: Any, dA: np.ndarray | None = None, dB: np.ndarray | None = None
    ) -> tuple[Any, ...]:
        """Returns (dC, dA, dB, dalpha, dbeta), with None for what is not active."""
        return self._pull(dC, dA, dB)


def _names(caller: str, argument: str, given: Any, allowed: list[str]) -> frozenset[str]:
    if not isinstance(given, Iterable):
        raise TypeError(f"{caller}: {argument} must be a collection of names, not {given!r}")
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str) or name not in allowed:
            raise ValueError(f"{caller}: {argument} has {name!r}, which is none of {allowed}")
    return frozenset(names)


def _is_lost(primal: Any, doomed: list[Any]) -> bool:
    # A one-hot array cannot change.
    return isinstance(primal, np.ndarray) and any(
        primal is other or (isinstance(other, np.ndarray) and overlaps(primal, other))
        for other in doomed
    )


def _read(caller: str, **inputs: Any) -> dict[str, Any]:
    for name, value in inputs.items():
        if value is None:
            raise TypeError(f"{caller}: {name} is None, but must be an array")
    return {name: as_operand(caller, name, value) for name, value in inputs.items()}


def tensoradd_vjp_(
    C: np.ndarray,
    A: Any,
    pA: Any,
    conjA: bool = False,
    alpha: Any = 1,
    beta: Any = 1,
    active: Iterable[str] = frozenset({"A"}),
    overwritten: Iterable[str] = (),
) -> _UnaryPullback:
    """Run `tensoradd_`, and return `pullback(dC, dA)`. See `tensorcontract_vjp_`."""
    caller = "tensoradd_vjp_"
    inputs = _read(caller, A=A)
    labelling = add_labelling(caller, inputs["A"].ndim, pA, conjA)
    return _UnaryPullback(caller, labelling, C, inputs, alpha, beta, active, overwritten)


def tensortrace_vjp_(
    C: np.ndarray,
    A: Any,
    p: Any,
    q: Any,
    conjA: bool = False,
    alpha: Any = 1,
    beta: Any = 0,
    active: Iterable[str] = frozenset({"A"}),
    overwritten: Iterable[str] = (),
) -> _UnaryPullback:
    """Run `tensortrace_`, and return `pullback(dC, dA)`. See `tensorcontract_vjp_`."""
    caller = "tensortrace_vjp_"
    inputs = _read(caller, A=A)
    labelling = trace_labelling(caller, inputs["A"].ndim, p, q, conjA)
    return _UnaryPullback(caller, labelling, C, inputs, alpha, beta, active, overwritten)


def tensorcontract_vjp_(
    C: np.ndarray,
    A: Any,
    pA: Any,
    conjA: bool,
    B: Any,
    pB: Any,
    conjB: bool,
    pAB: Any,
    alpha: Any = 1,
    beta: Any = 0,
    active: Iterable[str] = frozenset({"A", "B"}),
    overwritten: Iterable[str] = (),
    *,
    backend: str | None = None,
) -> _BinaryPullback:
    """Run `tensorcontract_`, and return `pullback(dC, dA, dB)`.

    `active` names what needs a gradient, out of "A", "B", "alpha" and "beta". `overwritten` names
    the inputs that will change before the pullback runs. A value is copied only if the pullback
    reads it and it would be lost: `pullback.cached` names those, and `pullback.cached_bytes` is
    their size.
    """
    caller = "tensorcontract_vjp_"
    inputs = _read(caller, A=A, B=B)
    labelling = contract_labelling(
        caller, inputs["A"].ndim, pA, conjA, inputs["B"].ndim, pB, conjB, pAB, backend
    )
    return _BinaryPullback(caller, labelling, C, inputs, alpha, beta, active, overwritten)
