"""The dtypes of a statement. Scalars can raise the kind of a result, but not its precision."""

from collections.abc import Mapping

import numpy as np

from tensorops._ext.statements import ARRAY
from tensorops._notation.dtypes import WEAK_SCALARS, promote
from tensorops._statements.mistakes import mistake
from tensorops._statements.slots import Slot
from tensorops._statements.syntax import Number, Reference, Statement, has_arrays

_KINDS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3, "O": 4}
_NOUNS = ("boolean", "an integer", "a float", "complex", "an object")


def new_dtype(statement: Statement, slots: Mapping[str, Slot]) -> np.dtype:
    """Of the array that `:=` makes."""
    strong = _array_dtypes(statement, slots) + _scalar_term_dtypes(statement, slots)
    kinds = [_KINDS[slots[x.name].dtype.kind] for x in statement.references]
    kind = max([*kinds, *map(_kind_of, statement.constants)])
    if kind == _KINDS["O"]:
        return np.dtype(object)
    return promote([np.result_type(promote(strong or [np.dtype(int)]), WEAK_SCALARS[kind])])


def working_dtype(statement: Statement, slots: Mapping[str, Slot], target: np.dtype) -> np.dtype:
    """What a statement computes in, given that its target can hold it."""
    # Integers wrap alike at every width, and int64 with uint64 would go to float.
    return promote([target] if target.kind in "iu" else [target, *_array_dtypes(statement, slots)])


def check_dtypes(
    text: str, statement: Statement, slots: Mapping[str, Slot], target: np.dtype
) -> None:
    """Refuse what an existing target cannot hold."""

    def refusal(at: int, what: str) -> Exception:
        message = f"{what}, which cannot be stored in {statement.target.name} of dtype {target}"
        return mistake(text, at, message, TypeError)

    for name, indices, at in statement.references:
        dtype = slots[name].dtype
        if indices is not None and not np.can_cast(dtype, target, "same_kind"):
            raise refusal(at, f"{name} has dtype {dtype}")
        if _KINDS[dtype.kind] > _KINDS[target.kind]:
            raise refusal(at, f"{name} is {_NOUNS[_KINDS[dtype.kind]]}")
    for constant in statement.constants:
        if _kind_of(constant) > _KINDS[target.kind]:
            raise refusal(constant.at, f"this makes the term {_NOUNS[_kind_of(constant)]}")


def _kind_of(number: Number) -> int:
    """The integers 0 and 1 suit every dtype."""
    if isinstance(number.value, int):
        return int(number.value not in (0, 1))
    return _KINDS["c" if isinstance(number.value, complex) else "f"]


def _array_dtypes(statement: Statement, slots: Mapping[str, Slot]) -> list[np.dtype]:
    return [slots[x.name].dtype for x in statement.references if x.indices is not None]


def _scalar_term_dtypes(statement: Statement, slots: Mapping[str, Slot]) -> list[np.dtype]:
    """In a term with no array, NumPy's scalars keep their precision."""
    factors = [
        factor
        for term in statement.terms
        if not any(map(has_arrays, term.factors))
        for factor in (*term.factors, *term.divisors)
    ]
    names = []
    while factors:
        factor = factors.pop()
        if isinstance(factor, Reference):
            names.append(factor.name)
        elif not isinstance(factor, Number):
            factors += [x for term in factor.terms for x in (*term.factors, *term.divisors)]
    return [slots[name].dtype for name in names if slots[name].sort == ARRAY]
