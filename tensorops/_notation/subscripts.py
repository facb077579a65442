"""Read subscripts, in each of their spellings, without looking at any operand."""

import operator
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from tensorops._ext.calls import CallCache

Term = tuple[Hashable, ...]

# opt_einsum and cotengra name their 53rd label "À" and count on from there, letters or not.
_FIRST_GENERATED_SYMBOL = "À"

_TEXTS = CallCache()


class Subscripts(NamedTuple):
    """The labels of each operand and of the output. A term may hold one `...`."""

    inputs: tuple[Term, ...]
    output: Term


def read_subscripts(caller: str, subscripts: Any) -> Subscripts:
    """From a string, or from a pair (input_labels, output_labels)."""
    if isinstance(subscripts, Subscripts):
        return subscripts
    if isinstance(subscripts, bytes):
        subscripts = subscripts.decode()
    if isinstance(subscripts, str):
        return _read_text(caller, subscripts)
    if not isinstance(subscripts, tuple | list) or len(subscripts) != 2:
        raise TypeError(
            f"{caller}: subscripts must be a string or a pair (input_labels, output_labels), "
            f"not {type(subscripts).__name__}"
        )
    terms, output = subscripts
    inputs = tuple(_read_term(caller, term) for term in _items(caller, terms))
    return Subscripts(inputs, _read_term(caller, output))


def read_call(
    caller: str, first: Any, rest: Sequence[Any], *, any_labels: bool = False
) -> tuple[Subscripts, tuple[Any, ...]]:
    """The subscripts and operands of a call like `numpy.einsum`'s, which may be interleaved.

    With `any_labels`, as in opt_einsum, a label need not be a letter or a natural number.
    """
    if isinstance(first, str):
        return _read_text(caller, first, any_labels), tuple(rest)
    if isinstance(first, bytes | Subscripts):
        return read_subscripts(caller, first), tuple(rest)
    if not rest:
        raise ValueError(f"{caller}: give subscripts and operands, or an operand and its labels")
    arguments = (first, *rest)
    read = _read_term if any_labels else _read_sublist
    inputs = tuple(read(caller, labels) for labels in arguments[1::2])
    if len(arguments) % 2:
        return Subscripts(inputs, read(caller, arguments[-1])), arguments[:-1:2]
    return Subscripts(inputs, _implicit_output(inputs)), arguments[::2]


def spell(term: Iterable[Hashable]) -> str:
    """A term as the user would write it."""
    words = ["..." if label is ... else str(label) for label in term]
    compact = all(word == "..." or (len(word) == 1 and not word.isdigit()) for word in words)
    return "".join(words) if compact else f"[{' '.join(words)}]"


def _read_text(caller: str, text: str, any_labels: bool = False) -> Subscripts:
    key = text, any_labels
    return _TEXTS.get(key) or _TEXTS.put(key, _parse(caller, *key), text.count(",") + 1)


def _parse(caller: str, text: str, any_labels: bool) -> Subscripts:
    left, arrow, right = text.partition("->")
    inputs = []
    start = 0
    for word in left.split(","):
        inputs.append(_read_word(caller, text, start, start + len(word), any_labels))
        start += len(word) + 1
    if not arrow:
        return Subscripts(tuple(inputs), _implicit_output(inputs))
    output = _read_word(caller, text, len(text) - len(right), len(text), any_labels)
    return Subscripts(tuple(inputs), output)


def _read_word(caller: str, text: str, at: int, end: int, any_labels: bool) -> Term:
    word = text[at:end]
    if word.isalpha():
        return tuple(word)
    labels: list[Hashable] = []
    while at < end:
        char = text[at]
        if (
            char.isalpha()
            or char >= _FIRST_GENERATED_SYMBOL
            or (any_labels and char not in " .,->")
        ):
            labels.append(char)
        elif text.startswith("...", at, end) and ... not in labels:
            labels.append(...)
            at += 2
        elif char != " ":
            raise ValueError(
                f"{caller}: {char!r} at position {at} of {text!r} {_complaint(text, at)}"
            )
        at += 1
    return tuple(labels)


def _complaint(text: str, at: int) -> str:
    if text.startswith("...", at):
        return "starts a second ellipsis in one term"
    if text.startswith("->", at):
        return "starts a second '->'"
    return {
        ".": "is not part of an ellipsis ('...')",
        "-": "is not part of '->'",
        ">": "is not part of '->'",
        ",": "is in the output, which is a single term",
    }.get(text[at], "is not a label; labels are letters")


def _implicit_output(inputs: Iterable[Term]) -> Term:
    """The ellipsis, then the labels that appear once, in ascending order."""
    counts: Counter[Any] = Counter(label for term in inputs for label in term)
    lead = (...,) if counts.pop(..., 0) else ()
    return (*lead, *sorted(label for label, count in counts.items() if count == 1))


def _items(caller: str, labels: Any) -> tuple[Any, ...]:
    try:
        return tuple(labels)
    except TypeError:
        raise TypeError(f"{caller}: labels must come in a list or tuple, not {labels!r}") from None


def _read_term(caller: str, labels: Any) -> Term:
    term = _items(caller, labels)
    try:
        hash(term)
    except TypeError:
        raise TypeError(f"{caller}: the labels {labels!r} must each be hashable") from None
    if sum(label is ... for label in term) > 1:
        raise ValueError(f"{caller}: the labels {labels!r} have more than one ellipsis")
    return term


def _read_sublist(caller: str, labels: Any) -> Term:
    return _read_term(caller, [_read_number(caller, label) for label in _items(caller, labels)])


def _read_number(caller: str, label: Any) -> Hashable:
    if label is ...:
        return label
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise TypeError(f"{caller}: each label in a list must be an integer or ..., not {label!r}")
    if operator.index(label) < 0:
        raise ValueError(f"{caller}: label {label} is negative")
    return operator.index(label)
