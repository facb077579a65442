"""Read statements by recursive descent. Only parentheses recurse, and their depth is limited."""

import cmath
import unicodedata

from tensorops._notation.network import MAX_AXES
from tensorops._statements.mistakes import mistake
from tensorops._statements.syntax import (
    Factor,
    Group,
    Index,
    Number,
    Reference,
    Statement,
    Term,
    has_arrays,
    indices_of,
)
from tensorops._statements.tokens import ASSIGNMENTS, Token, index_name, tokens

MAX_DEPTH = 100
_MAX_DIGITS = 600  # Python may be set to refuse longer integers
_ENDS = ("line", ";", "end")


def parse(text: str) -> list[Statement]:
    return _Parser(text).statements()


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, tokens(text)
        self.next = next(self.tokens)
        self.references: list[Reference] = []
        self.constants: list[Number] = []

    def take(self) -> Token:
        token, self.next = self.next, next(self.tokens, self.next)
        return token

    def expected(self, what: str, hint: str = "") -> Exception:
        ends = {"line": "the end of the line", "end": "the end of the text"}
        found = ends.get(self.next.kind, repr(self.next.text[:40]))
        return mistake(self.text, self.next.at, f"expected {what}, but found {found}{hint}")

    def close(self, opening: Token, closing: str, others: str) -> None:
        if self.next.kind in (*ASSIGNMENTS, "end"):
            raise mistake(self.text, opening.at, f"this {opening.text!r} is never closed")
        if self.next.kind != closing:
            raise self.expected(f"{others} or {closing!r}")
        self.take()

    def statements(self) -> list[Statement]:
        statements = []
        while self.next.kind != "end":
            if self.next.kind in _ENDS:
                self.take()
            else:
                statements.append(self.statement())
        if not statements:
            raise mistake(self.text, 0, "the text has no statement")
        return statements

    def statement(self) -> Statement:
        if self.next.kind != "name":
            goes_on = self.next.kind in ("+", "-", "*", "/")
            hint = "; to go on with a statement, end the line before with the operator"
            raise self.expected("the name of a target", hint if goes_on else "")
        target = self.reference(self.take())
        if self.next.kind not in ASSIGNMENTS:
            raise self.expected("':=', '=', '+=' or '-='")
        assignment = self.take()
        subtracts = assignment.kind == "-="
        self.references, self.constants = [], [Number(-1, assignment.at)] if subtracts else []
        terms = self.sum(0, subtracts)
        if self.next.kind not in _ENDS:
            is_factor = self.next.kind in ("name", "number", "(")
            hint = "; a product needs '*'" if is_factor else ""
            raise self.expected("an operator or the end of the statement", hint)
        return Statement(target, assignment.kind, terms, self.references, self.constants)

    def sum(self, depth: int, negative: bool = False) -> list[Term]:
        terms = [self.term(depth, negative)]
        while self.next.kind in ("+", "-"):
            terms.append(self.term(depth, negative))
        return terms

    def term(self, depth: int, negative: bool) -> Term:
        negative ^= self.signs()
        at = self.next.at
        factors = [self.factor(depth)]
        divisors: list[Factor] = []
        while self.next.kind in ("*", "/"):
            operator = self.take()
            negative ^= self.signs()
            if operator.kind == "/":
                self.constants.append(Number(1.0, operator.at))
            (divisors if operator.kind == "/" else factors).append(self.factor(depth))
        return Term(negative, factors, divisors, at)

    def signs(self) -> bool:
        """Whether the signs before a factor negate it."""
        negative = False
        while self.next.kind in ("+", "-"):
            sign = self.take()
            if sign.kind == "-":
                negative = not negative
                self.constants.append(Number(-1, sign.at))
        return negative

    def factor(self, depth: int) -> Factor:
        if self.next.kind == "number":
            self.constants.append(self.number(self.take()))
            return self.constants[-1]
        if self.next.kind not in ("name", "("):
            raise self.expected("a name, a number or '('")
        name = self.take() if self.next.kind == "name" else None
        if name is not None and self.next.kind != "(":
            self.references.append(self.reference(name))
            return self.references[-1]
        if name is not None and name.text != "conj":
            message = "conj is the only function; indices go in [ ], and a product needs '*'"
            raise mistake(self.text, name.at, message)
        opening = self.take()
        if depth == MAX_DEPTH:
            raise mistake(self.text, opening.at, f"parentheses nest at most {MAX_DEPTH} deep")
        terms = self.sum(depth + 1)
        self.close(opening, ")", "an operator")
        return _group(terms, name is not None, (name or opening).at)

    def number(self, token: Token) -> Number:
        word = token.text.replace("_", "")
        if word.endswith("'"):
            raise mistake(self.text, token.at, "a number cannot have a prime")
        if self.next.text == "im":
            raise mistake(self.text, token.at, f"write an imaginary number as {word}j")
        if word.isdigit() and len(word) <= _MAX_DIGITS:
            return Number(int(word), token.at)
        value = complex(word) if word[-1] in "jJ" else float(word)
        if not cmath.isfinite(value):
            raise mistake(self.text, token.at, "this number is too large")
        return Number(value, token.at)

    def reference(self, token: Token) -> Reference:
        name = unicodedata.normalize("NFKC", token.text)
        if self.next.kind != "[":
            return Reference(name, None, token.at)
        opening = self.take()
        indices: list[Index] = []
        spellings: dict[str, str] = {}
        while self.next.kind not in ("]", "end"):
            if len(indices) == MAX_AXES:
                raise mistake(self.text, self.next.at, f"an array has at most {MAX_AXES} indices")
            indices.append(self.index(spellings))
            if self.next.kind != ",":
                break
            self.take()
        self.close(opening, "]", "','")
        return Reference(name, tuple(indices), token.at)

    def index(self, spellings: dict[str, str]) -> Index:
        """`spellings` are those of the earlier indices in the same brackets."""
        at = self.next.at
        sign = self.take().text if self.next.kind == "-" else ""
        word = self.next.text.rstrip("'")
        if self.next.kind == "number" and word.isdigit():
            digits = word.lstrip("0")
            return Index((sign + digits if digits else "0") + self.take().text[len(word) :], at)
        if sign or self.next.kind != "name":
            raise self.expected("an integer" if sign else "an index, which is a name or an integer")
        spelling = unicodedata.normalize("NFC", self.take().text)
        name = spelling if spelling.isascii() else index_name(spelling)
        if spellings.setdefault(name, spelling) != spelling:  # surely meant to differ
            message = f"{spellings[name]} and {spelling} are one name, as in Python; rename one"
            raise mistake(self.text, at, message)
        return Index(name, at)


def _group(terms: list[Term], conj: bool, at: int) -> Group:
    factors = [factor for term in terms for factor in (*term.factors, *term.divisors)]
    indices: dict[str, int] = {}
    for factor in factors:
        for name, place in indices_of(factor).items():
            indices.setdefault(name, place)
    return Group(terms, conj, at, indices, any(map(has_arrays, factors)))
