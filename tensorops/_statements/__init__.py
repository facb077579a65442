"""Equations in index notation: text → tokens → syntax → a plan, whose terms are einsums.

A text is parsed once, and planned once for each combination of its values' ranks, dtypes and
trackedness. `_ext/statements` runs the plan, and deals with sizes and overlap on each call.
"""

from typing import Any

from numpy.typing import NDArray

from tensorops._ext.statements import Runner
from tensorops._statements.planning import plan
from tensorops._statements.script import Text

__all__ = ["tensor"]

_run = Runner(Text, plan).run


def tensor(statements: str, /, **values: object) -> NDArray[Any]:
    """Run equations in index notation, as Julia's ``@tensor`` does.

    Each term is an einsum that accumulates straight into the target, and reads the values from
    before its statement. An index that is not the target's is summed, and must occur at least
    twice. The whole text is checked against the values before anything is written.

    Parameters
    ----------
    statements : str
        Separated by newlines or ``;``. ``:=`` makes a new array, which later statements can use;
        ``=``, ``+=`` and ``-=`` write into an existing one. A right side is built from
        ``name[indices]``, numbers, names of scalars, ``conj(...)``, parentheses, ``+``, ``-``,
        ``*``, and ``/`` by a scalar. An index is an identifier with any primes, or an integer.
    **values : array_like or scalar
        One for each name that the text uses and does not make. They may overlap, or be tracked.

    Returns
    -------
    ndarray or scalar
        The last statement's target. One without brackets is a NumPy scalar.

    Raises
    ------
    ValueError
        For a mistake in the text, a wrong shape, or a value that is missing or not named.
    TypeError
        If a target cannot hold a term's dtype, or its derivative.

    Examples
    --------
    >>> import numpy as np
    >>> from tensorops import tensor
    >>> A, C = np.array([[1.0, 2.0], [3.0, 4.0]]), np.zeros((2, 2))
    >>> tensor("C[a,a'] += A[k,a] * A[k,a'] - λ*A[a',a]", C=C, A=A, λ=2)
    array([[ 8.,  8.],
           [10., 12.]])
    >>> float(tensor("y[i] := A[i,j] * x[j]; E := x[i] * y[i]", A=A, x=[1, -1]))
    0.0
    """
    return _run(statements, values)
