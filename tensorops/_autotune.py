"""Choosing plans by their measured times."""

import os

import numpy as np

from tensorops._ext import core

__all__ = ["set_autotune"]


def set_autotune(enabled: bool) -> None:
    """Choose each shape's plan by timing it, in place of the planner's estimate alone.

    A shape's first calls, eight at most, take turns among the most promising plans, and later
    calls use the fastest. No call is run twice. Plans sum in different orders, so the last bits of
    a result may then differ between calls and between runs. Calls of a few microseconds are not
    tuned, nor are the plans of the C API.

    The setting is shared by the whole process, and changing it forgets what was measured. It is
    off at first, unless the environment has ``TENSOROPS_AUTOTUNE=1``.

    Parameters
    ----------
    enabled : bool
        Whether to tune.

    Returns
    -------
    None

    Examples
    --------
    >>> import numpy as np, tensorops
    >>> tensorops.set_autotune(True)
    >>> A = np.ones((40, 50, 60))
    >>> {float(tensorops.einsum("akb,ckd->dacb", A, A[:5]).max()) for _ in range(10)}
    {50.0}
    >>> tensorops.set_autotune(False)
    """
    if not isinstance(enabled, (int, np.integer, np.bool_)) or enabled not in (0, 1):
        raise TypeError(f"set_autotune: enabled must be True or False, not {enabled!r}")
    core.set_autotune(bool(enabled))


def enabled_by_environment() -> bool:
    text = os.environ.get("TENSOROPS_AUTOTUNE", "")
    word = text.strip().lower()
    if word not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise ValueError(f"TENSOROPS_AUTOTUNE must be 0 or 1, not {text!r}")
    return word in ("1", "true", "yes", "on")


set_autotune(enabled_by_environment())
