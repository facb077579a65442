"""A parsed text, and the values that it takes."""

from typing import Any

from tensorops._ext.statements import INDEXED, WRITTEN, Script
from tensorops._statements.indices import check_indices
from tensorops._statements.mistakes import mistake
from tensorops._statements.parser import parse
from tensorops._statements.syntax import Reference
from tensorops._statements.tokens import plain_name


class Text(Script):
    """All that is known of a text before it meets its values."""

    def __init__(self, text: str) -> None:
        self.text, self.statements = text, parse(text)
        self.given: dict[str, Reference] = {}  # the first use of each name that needs a value
        self.made: dict[str, Reference] = {}
        self.uses: dict[str, int] = {}
        for statement in self.statements:
            check_indices(text, statement)
            target = statement.target
            if statement.assignment != ":=":
                self._use(target, WRITTEN)
            for reference in statement.references:
                self._use(reference, 0 if reference.indices is None else INDEXED)
            if statement.assignment == ":=":
                self.made.setdefault(target.name, target)
        parts = sum(1 + len(x.references) + len(x.constants) for x in self.statements)
        super().__init__(self.uses, max(parts, len(text) // 100))

    def _use(self, reference: Reference, use: int) -> None:
        name = reference.name
        if name in self.made:
            return
        if use == WRITTEN and reference.indices is None:
            message = f"a target without brackets is made with ':='; a 0-d array is {name}[]"
            raise mistake(self.text, reference.at, message)
        self.given.setdefault(name, reference)
        self.uses[name] = max(self.uses.get(name, 0), use)

    def match(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values under the text's own names. Python does not normalise the keys of a dict."""
        keys: dict[str, str] = {}
        for key in values:
            if (other := keys.setdefault(plain_name(key), key)) != key:
                raise ValueError(f"tensor: the values {other!r} and {key!r} have the same name")
        for name, reference in self.given.items():
            if name not in keys:
                raise mistake(self.text, reference.at, f"no value is given for {self._hint(name)}")
        for name, key in keys.items():
            if name in self.made and name not in self.given:
                message = f"':=' makes a new {name}, and would ignore the value given; use '='"
                raise mistake(self.text, self.made[name].at, message)
            if name not in self.given:
                raise ValueError(
                    f"tensor: a value is given for {key}, which the text does not name"
                )
        return {name: values[key] for name, key in keys.items()}

    def _hint(self, name: str) -> str:
        if name.endswith("'"):
            return f"{name}; for an adjoint, use conj(...) and swap the indices"
        return f"{name}; to make a new array, use ':='" if self.uses[name] == WRITTEN else name
