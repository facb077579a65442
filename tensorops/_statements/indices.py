"""The rules for indices, which hold whatever the values are."""

from collections import Counter
from collections.abc import Collection

from tensorops._notation.network import MAX_AXES
from tensorops._statements.mistakes import mistake
from tensorops._statements.syntax import Group, Reference, Statement, Term, indices_of


def check_indices(text: str, statement: Statement) -> None:
    """Check a statement, and note the open indices of each of its groups."""
    target: dict[str, int] = {}
    for name, at in statement.target.indices or ():
        if name in target and statement.assignment == "=":
            message = f"'=' writes a whole array, so index {name} cannot repeat; use ':=' or '+='"
            raise mistake(text, at, message)
        target[name] = at
    for term in statement.terms:
        _refuse_lone(text, _lone_indices(text, term, target))
        _require(text, term, target, "the target has")


def _lone_indices(text: str, term: Term, outer: Collection[str]) -> dict[str, int]:
    """The summed indices that occur only once, with their places. Those in `outer` are open."""
    factors = (*term.factors, *term.divisors)
    holders = Counter(name for factor in factors for name in indices_of(factor))
    lone: dict[str, int] = {}
    for factor in factors:
        shared = [name for name in indices_of(factor) if name in outer or holders[name] > 1]
        if isinstance(factor, Group):
            factor.open = tuple(shared)
            lone.update(_check_group(text, factor))
        elif isinstance(factor, Reference) and factor.indices:
            counts = Counter([*shared, *(index.name for index in factor.indices)])
            lone.update(index for index in factor.indices if counts[index.name] == 1)
    for divisor in term.divisors:
        for name in divisor.open if isinstance(divisor, Group) else indices_of(divisor):
            message = (
                f"a divisor must be a scalar, but index {name} is open in this one. To sum it "
                "there, use parentheses, and a name that the target and the other factors lack"
            )
            raise mistake(text, divisor.at, message)
    return lone


def _check_group(text: str, group: Group) -> dict[str, int]:
    """Returns the lone indices that are left for the enclosing term to answer for."""
    if len(group.open) > MAX_AXES:
        message = f"these parentheses have {len(group.open)} open indices; the most is {MAX_AXES}"
        raise mistake(text, group.at, message)
    lones, outer = [], set(group.open)
    for term in group.terms:
        lones.append(_lone_indices(text, term, outer))
        _require(text, term, group.open, "is open in another term of the sum")
    if len(lones) == 1:
        return lones[0]
    # One that every term has is an index of the sum as a whole, which is summed there.
    common = set(lones[0]).intersection(*lones)
    for lone in lones:
        _refuse_lone(text, {name: at for name, at in lone.items() if name not in common})
    return {}


def _refuse_lone(text: str, lone: dict[str, int]) -> None:
    for name, at in lone.items():
        message = f"index {name} is not the target's, so it is summed, but it occurs only once"
        raise mistake(text, at, f"{message} in its term")


def _require(text: str, term: Term, names: Collection[str], reason: str) -> None:
    present = set().union(*map(indices_of, term.factors))
    for name in names:
        if name not in present:
            raise mistake(text, term.at, f"this term lacks index {name}, which {reason}")
