"""What the `enable()` adapters share: recognising a library, counting calls, and undoing."""

import inspect
import re
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import NoReturn, Self


class Handle:
    """One `enable()`. `calls` counts the contractions that tensorops ran while it was in force."""

    def __init__(self, switch: "Switch") -> None:
        self.calls = 0
        self._switch = switch

    def disable(self) -> None:
        """Undo `enable()`, once every other handle of this library is disabled too."""
        self._switch.release(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.disable()


class Switch:
    """Keeps a library's hooks installed for as long as any handle is live, in whatever order.

    `install` makes the changes, and pushes the undoing of each on the stack that it is given.
    """

    def __init__(self, install: Callable[[ExitStack], None]) -> None:
        self._install = install
        self._undo = ExitStack()
        self._lock = threading.Lock()
        self.handles: tuple[Handle, ...] = ()

    def acquire(self) -> Handle:
        with self._lock:
            if not self.handles:
                with ExitStack() as undo:
                    self._install(undo)
                    self._undo = undo.pop_all()
            self.handles += (Handle(self),)
            return self.handles[-1]

    def release(self, handle: Handle) -> None:
        with self._lock:
            self.handles = tuple(live for live in self.handles if live is not handle)
            if not self.handles:
                self._undo.close()

    def count(self) -> None:
        # The GIL is not given up inside `+=`; a lock here could be inherited, held, by a fork.
        for handle in self.handles:
            handle.calls += 1


def override(undo: ExitStack, owner: object, name: str, value: object) -> None:
    """Set an attribute of a module or class, and push the undoing of that."""
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, value)


def refuse(library: ModuleType, reason: str) -> NoReturn:
    version = getattr(library, "__version__", "of unknown version")
    raise RuntimeError(
        f"tensorops does not recognise {library.__name__} {version}: {reason}. Nothing was changed"
    )


def check_version(library: ModuleType, first: tuple[int, int], beyond: tuple[int, int]) -> None:
    """Refuse a library whose (major, minor) is not in the half-open range."""
    found = re.match(r"(\d+)\.(\d+)", str(getattr(library, "__version__", "")))
    if not (found and first <= (int(found[1]), int(found[2])) < beyond):
        refuse(library, "the adapter is for >={}.{},<{}.{}".format(*first, *beyond))


def check_hook(library: ModuleType, owner: object, name: str, *parameters: str) -> None:
    """Refuse a library unless `owner.name` is a function with just these parameters."""
    function = getattr(owner, name, None)
    where = f"{getattr(owner, '__name__', owner)}.{name}"
    if not callable(function):
        refuse(library, f"it has no function {where}")
    found = tuple(inspect.signature(function).parameters)
    if found != parameters:
        refuse(library, f"{where} takes ({', '.join(found)}), not ({', '.join(parameters)})")
