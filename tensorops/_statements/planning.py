"""Check a text against the ranks, dtypes and trackedness of its values, and lower it to a plan."""

from collections.abc import Iterable

import numpy as np

from tensorops._ext.calls import Memo
from tensorops._ext.statements import Plan, Release, Step
from tensorops._statements.coefficients import Coefficients
from tensorops._statements.dtypes import check_dtypes, new_dtype, working_dtype
from tensorops._statements.extents import Axis, Extents
from tensorops._statements.memory import Demands
from tensorops._statements.mistakes import mistake
from tensorops._statements.script import Text
from tensorops._statements.slots import Slot, Slots
from tensorops._statements.sums import Operand, Product, RightSide
from tensorops._statements.syntax import Statement


def plan(script: Text, forms: Iterable[tuple[int, int, int, int]]) -> Plan:
    """`forms` are all that a plan may depend on; see `Slots`."""
    planner = _Planner(script, Slots(forms))
    for statement in script.statements:
        planner.add(statement)
    last = script.statements[-1].target
    result = planner.names[last.name]
    return Plan(
        planner.steps(result),
        planner.slots.initial,
        result.number,
        is_scalar=last.indices is None,
        pairs=list(planner.extents.pairs),
        mismatch=planner.extents.mismatch,
        safe_extent=planner.demands.safe_extent(),
        check_memory=Memo(planner.demands.check, most=1024),
    )


class _Planner:
    def __init__(self, script: Text, slots: Slots) -> None:
        self.text, self.slots, self.extents = script.text, slots, Extents(script.text)
        self.names = dict(zip(script.given, slots.given, strict=True))
        self.demands = Demands()
        self.checks: list[Step] = []
        self.bodies: list[list[Step]] = []  # of each statement
        self.last_uses: dict[int, int] = {}  # the last statement that needs each slot

    def add(self, statement: Statement) -> None:
        name, is_new = statement.target.name, statement.assignment == ":="
        indices = tuple([index.name for index in statement.target.indices or ()])
        sources = [self.names[reference.name] for reference in statement.references]
        scope: dict[str, Axis] = {}
        if is_new:
            dtype = new_dtype(statement, self.names)
        else:
            sources.append(self.names[name])
            dtype = self.names[name].dtype
            self.extents.bind(statement.target, self.names[name], scope)
        scalars = Coefficients(
            self.text, self.slots, working_dtype(statement, self.names, dtype), self.checks
        )
        if not is_new:
            check_dtypes(self.text, statement, self.names, dtype)
        side = RightSide(self.names, self.extents, self.demands, scalars)
        products = side.products(statement.terms, scope, indices)
        beta, steps = int(statement.assignment in ("+=", "-=")), list[Step]()
        if is_new or self._outgrows_target(statement, sources):
            old = self.names.get(name)
            extents = tuple([scope[index].extent for index in indices])
            new = self.names[name] = self._new_target(statement, dtype, sources, extents)
            steps.append(side.allocate(new))
            if beta and old is not None:
                axes = tuple(map(str, range(len(indices))))
                steps.append(side.sum(new, axes, [Product(scalars.one, [Operand(old, axes)])], 0))
        steps.append(side.sum(self.names[name], indices, products, beta))
        self.last_uses.update({x.number: len(self.bodies) for x in (*sources, self.names[name])})
        self.bodies.append(scalars.steps + steps)

    def _outgrows_target(self, statement: Statement, sources: list[Slot]) -> bool:
        """Whether a temporary must be made anew, to carry the derivatives that it now gets."""
        name, _, at = statement.target
        target = self.names[name]
        if all(source.depth <= target.depth for source in sources):
            return False
        if target.number >= len(self.slots.given):
            return True
        what = "a value of an outer transform" if target.depth else "a plain ndarray"
        message = (
            f"tracked data cannot be written into {name}, {what}, which would lose its gradient. "
            "Make it with ':=' or np.zeros_like(tracked, shape=...), or pass it as Duplicated"
        )
        raise mistake(self.text, at, message, TypeError)

    def _new_target(
        self, statement: Statement, dtype: np.dtype, sources: list[Slot], extents: tuple[int, ...]
    ) -> Slot:
        target = self.slots.new(dtype, sources, extents)
        if target.depth and dtype.hasobject:
            message = "tracked values cannot be mixed with objects, which have no gradient"
            raise mistake(self.text, statement.target.at, message, TypeError)
        return target

    def steps(self, result: Slot) -> list[Step]:
        """All of them, with each temporary freed after its last use."""
        for number, last in self.last_uses.items():
            if number >= len(self.slots.given) and number != result.number:
                self.bodies[last].append(Release([number]))
        return self.checks + [step for body in self.bodies for step in body]
