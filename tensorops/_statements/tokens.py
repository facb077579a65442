"""Cut a text into tokens, taking each character as what its typist meant."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensorops._statements.mistakes import LINE_ENDS, mistake

ASSIGNMENTS = (":=", "=", "+=", "-=")
_OPERATORS = (*ASSIGNMENTS, "+", "-", "*", "/")

# What papers, word processors and other keyboards have in the place of ASCII.
_LOOKALIKES = {
    character: plain
    for plain, characters in {
        "-": "−–—‐‑‒",
        "*": "·⋅∙•×∗\N{GREEK ANO TELEIA}",
        "/": "÷∕⁄",
        "'": "′’‘ʹʼ´\N{GREEK NUMERAL SIGN}",
        "''": "″”ʺ",
        "'''": "‴",
        "''''": "⁗",
        ":": "∶",
        ":=": "≔",
    }.items()
    for character in characters
}
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]+|\#[^{LINE_ENDS}]*)
    |(?P<line>[{LINE_ENDS}])
    |(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[jJ]?'*)
    |(?P<name>[A-Za-z_\x80-\U0010ffff](?:\w|[^\x00-\x7f{LINE_ENDS}])*'*)
    |(?P<symbol>[-+:]?=|\*\*|[-+*/,;()\[\]])
    |(?P<stray>.)""",
    re.VERBOSE,
)
_POWERS = "there are no powers; repeat the factor, or pass the power as a value"
_HINTS = {
    "@": "leave out @tensor, and write * for a product",
    ":": "write := with no space; to take a slice, pass it as a value",
    ".": "pass the array or number itself, under a plain name",
    "'": "a prime goes straight after an index; for an adjoint, use conj(...)",
    "\\": "a statement goes on after a trailing operator, or inside brackets",
    "†": "for an adjoint, use conj(...) and swap the indices",
    **dict.fromkeys("^⁰¹²³⁴⁵⁶⁷⁸⁹", _POWERS),
}


class Token(NamedTuple):
    kind: str  # "name", "number", "line", "end", or a symbol itself
    text: str
    at: int  # in the text as it was typed


def plain_name(name: str) -> str:
    """A name as its token has it, which is how Python normalises a keyword."""
    return unicodedata.normalize("NFKC", "".join(map(_plain, name)))


def index_name(word: str) -> str:
    """Normalised as a name is, but for ℓ and raised or lowered letters, which look different."""
    runs = itertools.groupby(word, lambda x: x == "ℓ" or unicodedata.category(x) == "Lm")
    return "".join(
        unicodedata.normalize("NFC" if is_kept else "NFKC", "".join(run)) for is_kept, run in runs
    )


def tokens(text: str) -> Iterator[Token]:
    """Without the line ends after which a statement goes on."""
    plain, places = _plain_text(text)
    depth, last, end = 0, "line", 0
    for match in _TOKEN.finditer(plain):
        kind, word, start = str(match.lastgroup), match.group(), match.start()
        if kind == "blank" or (kind == "line" and (depth or last in _OPERATORS)):
            continue
        if kind in ("name", "stray") and (offset := _first_stray(word)) is not None:
            raise _stray(text, places[start + offset], word[offset])
        if word == "**":
            raise mistake(text, places[start], _POWERS)
        depth += (word in ("(", "[")) - (word in (")", "]"))
        last = word if kind == "symbol" else kind
        yield Token(last, word, end if kind == "line" else places[start])
        end = places[match.end() - 1] + 1
    yield Token("end", "", end)


def _plain_text(text: str) -> tuple[str, Sequence[int]]:
    """The text without lookalikes, and the place that each of its characters came from."""
    if text.isascii():
        return text, range(len(text))
    table = {character: _plain(character) for character in set(text)}
    places = [at for at, character in enumerate(text) for _ in table[character]]
    return text.translate(str.maketrans(table)), places


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Zs", "Cf"):  # spaces, and what is invisible, such as a byte order mark
        return " " if category == "Zs" else ""
    form = unicodedata.decomposition(character).partition(" ")[0]
    if form in ("<wide>", "<small>") or (form == "<font>" and character != "ℓ"):
        character = unicodedata.normalize("NFKC", character)
    return _LOOKALIKES.get(character, character)


def _first_stray(word: str) -> int | None:
    """Where a word stops being an identifier. As in Julia, digits may be subscripts."""
    stem = word.rstrip("'") or word
    if stem.isidentifier():
        return None
    for at, character in enumerate(stem):
        if not ("_" * bool(at) + character).isidentifier() and not (at and "₀" <= character <= "₉"):
            return at
    return None


def _stray(text: str, at: int, plain: str) -> Exception:
    typed = text[at]
    name = "" if typed.isascii() else f" ({unicodedata.name(typed, 'unnamed').lower()})"
    hint = f": {_HINTS[plain]}" if plain in _HINTS else ""
    return mistake(text, at, f"unexpected character {typed!r}{name}{hint}")
