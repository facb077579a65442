"""Errors that show the line of a text, with a mark under the place."""

import re
import unicodedata

LINE_ENDS = "\n\r\v\f\x85\u2028\u2029"
_LINE_END = re.compile(f"\r\n|[{LINE_ENDS}]")
_MOST_SHOWN = 120  # characters on each side of the mark


def mistake(text: str, at: int, message: str, kind: type[Exception] = ValueError) -> Exception:
    """The error to raise for the character `text[at]`."""
    *earlier, before = _LINE_END.split(text[:at])
    after = _LINE_END.split(text[at:], maxsplit=1)[0].rstrip()
    before = before.lstrip()
    if len(before) > _MOST_SHOWN:
        before = "..." + before[-_MOST_SHOWN:]
    if len(after) > _MOST_SHOWN:
        after = after[:_MOST_SHOWN] + "..."
    line = f"line {len(earlier) + 1}: " if _LINE_END.search(text) else ""
    margin = "".join(map(_blank, unicodedata.normalize("NFC", before)))
    return kind(f"tensor: {line}{message}\n    {before}{after}\n    {margin}^")


def _blank(character: str) -> str:
    """White space that a terminal shows as wide as the character."""
    if character == "\t":
        return character
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return ""
    return "  " if unicodedata.east_asian_width(character) in "WF" else " "
