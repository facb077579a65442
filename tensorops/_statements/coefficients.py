"""Plan the steps that work out one statement's scalars. They all come before its first write."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorops._ext.statements import BUILT_IN, NUMBER, Compute, Step
from tensorops._statements.mistakes import mistake
from tensorops._statements.scalars import arithmetic_for, conjugate, quietly
from tensorops._statements.slots import Slot, Slots


class Coefficients:
    def __init__(self, text: str, slots: Slots, dtype: np.dtype, checks: list[Step]) -> None:
        """`checks` are steps that run before the first statement."""
        self.text, self.slots, self.checks = text, slots, checks
        self.arithmetic = arithmetic_for(dtype)
        self.steps: list[Step] = []
        self.one = slots.constant(1)
        self.known: dict[int, Slot] = {}

    def literal(self, value: Any, at: int) -> Slot:
        return self.slots.constant(self._converter("this number", at)(value))

    def read(self, source: Slot, name: str = "", at: int = 0) -> Slot:
        """The value that a number or a 0-d array has when the statement starts."""
        if source.sort == BUILT_IN and self.arithmetic.is_quiet:
            return source
        if source.number not in self.known:
            result = self.known[source.number] = self.slots.new(source.dtype, [source])
            if source.sort in (BUILT_IN, NUMBER):
                self.checks.append(Compute(result.number, self._converter(name, at), source.number))
            else:
                read = self.arithmetic.read_tracked if source.depth else self.arithmetic.read
                self.steps.append(Compute(result.number, read, source.number))
        return self.known[source.number]

    def multiply(self, x: Slot, y: Slot) -> Slot:
        return y if x is self.one else x if y is self.one else self._apply(operator.mul, x, y)

    def divide(self, x: Slot, y: Slot) -> Slot:
        return self._apply(self.arithmetic.divide, x, y)

    def add(self, x: Slot, y: Slot) -> Slot:
        return self._apply(operator.add, x, y)

    def negate(self, x: Slot) -> Slot:
        return self._apply(operator.neg, x)

    def conjugate(self, x: Slot) -> Slot:
        return self._apply(conjugate, x) if x.dtype.kind in "cO" else x

    def alpha(self, x: Slot) -> Slot:
        return x if self.arithmetic.fit is None else self._apply(self.arithmetic.fit, x)

    def _apply(self, function: Callable[..., Any], *arguments: Slot) -> Slot:
        if not self.arithmetic.is_quiet or any(x.depth for x in arguments):
            function = quietly(function)
        constants = [self.slots.initial[x.number] for x in arguments]
        if all(value is not None for value in constants):
            return self.slots.constant(function(*constants))
        result = self.slots.new(np.result_type(*[x.dtype for x in arguments]), arguments)
        self.steps.append(Compute(result.number, function, *[x.number for x in arguments]))
        return result

    def _converter(self, name: str, at: int) -> Callable[[Any], Any]:
        text, arithmetic = self.text, self.arithmetic

        def convert(value: Any) -> Any:
            try:
                return arithmetic.number(value)
            except OverflowError:
                raise mistake(text, at, f"{name} is out of range for {arithmetic.dtype}") from None

        return convert
