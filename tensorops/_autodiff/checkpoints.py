"""Trade time for memory: run a function again in the backward pass instead of recording it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tensorops._autodiff.boundary import check_function, tracked_leaves
from tensorops._autodiff.trees import find_leaves, with_new_branches
from tensorops._ext.calls import hooks
from tensorops._ext.tape import Tape, checksum

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def checkpoint(f: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function of which a tape keeps only the inputs, and which it runs again later.

    Parameters
    ----------
    f : callable
        It may overwrite its arguments, close over tracked values, and call other checkpoints. If
        its second run differs from its first, the backward pass raises `RuntimeError`.

    Returns
    -------
    callable
        The same function. Off a tape, it simply calls `f`.

    Examples
    --------
    >>> import tensorops as to
    >>> step = to.checkpoint(lambda x: x * x * x)
    >>> float(to.grad(lambda x: step(step(x)))(1.0))
    9.0
    """
    check_function("checkpoint", f)

    @functools.wraps(f, updated=())
    def checkpointed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        tape = hooks.level
        if not isinstance(tape, Tape):
            return f(*args, **kwargs)
        if not tape.is_recording:  # the enclosing checkpoint will run it again
            return _call(tape, f, args, kwargs)
        return _call_as_segment(tape, f, args, kwargs)

    return checkpointed


def _call_as_segment(tape: Tape, f: Callable[..., Result], args: Any, kwargs: Any) -> Result:
    """The second run gets the first's arguments and error state, and may fail as that did."""
    given, error_state = with_new_branches((args, kwargs)), np.geterr()
    raised: list[type[Exception]] = []

    def second_run() -> None:
        with np.errstate(**error_state), contextlib.suppress(*raised):
            _call(tape, f, *with_new_branches(given))

    try:
        return tape.checkpoint(lambda: _first_run(tape, f, args, kwargs), second_run)
    except Exception as error:  # the caller may catch it, and use what was written so far
        raised.append(type(error))
        raise


def _call(tape: Tape, f: Callable[..., Result], args: Any, kwargs: Any) -> Result:
    result = f(*args, **kwargs)
    for leaf in tracked_leaves(result):
        tape.note_result(leaf)
    return result


def _first_run(tape: Tape, f: Callable[..., Result], args: Any, kwargs: Any) -> Result:
    """NumPy may read and write the plain arguments, where the tape does not see it."""
    leaves = find_leaves((np.ndarray,), "", (args, kwargs))
    arrays = [np.asarray(x).view() for _, x in leaves if not x.dtype.hasobject]
    before = [(x, x.copy("K"), checksum(x)) for x in arrays if x.flags.writeable]
    for array in arrays:
        tape.note_input(array)
    try:
        return _call(tape, f, args, kwargs)
    finally:
        for array, old, content in before:
            if checksum(array) != content:
                tape.note_change(array, old)
