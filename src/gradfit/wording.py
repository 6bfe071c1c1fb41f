"""Users' text and numbers, as they are printed: safe, of a known width, and encodable."""

import os
import re
import sys
from typing import TextIO

_ASCII_SYMBOLS = {"²": "2", "·": "*", "─": "-", "−": "-", "…": "...", "×": "x", "√": "sqrt "}
_HAN, _OPENING, _CLOSING = "\u3400-\u9fff", "（“《", "，。、；：？！）”》"
# A line may break after a Chinese character or at a space, but not after an opening mark or before
# a closing one.
_WORD = rf"[{_HAN}][])\",.:;]*|[^ {_HAN}{_OPENING}{_CLOSING}]+|."
_UNBROKEN = rf"[{_OPENING}]*(?:{_WORD})(?: ?[{_CLOSING}][]),.:;]*)* *"
_LEAST_WIDTH = 40


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in "\u00a0\u3000" else c.encode("unicode_escape").decode()
        for c in text
    )


def number(value: float, digits: int = 6) -> str:
    """To so many significant digits, but with no exponent for a price or a count."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def width(text: str) -> int:
    """Cells on a terminal: two for a Chinese character, and none for an accent."""
    if text.isascii():  # The usual case is spared Rich's import.
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrapped(text: str, room: int) -> list[str]:
    """Lines of at most `room` cells. One may end at a space, or beside a Chinese character.

    >>> wrapped("one two three", 8), wrapped("梯度下降，学习率", 8)
    (['one two', 'three'], ['梯度下', '降，学习', '率'])
    """
    lines = [""]
    for word in re.findall(_UNBROKEN, text):
        if lines[-1] and width(lines[-1] + word.rstrip()) > room:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


def line_width(most: int = 88, stream: TextIO | None = None) -> int:
    """The cells in a line: `most`, or fewer if the terminal, or COLUMNS, is narrower."""
    try:
        given = os.environ.get("COLUMNS")
        columns = int(given or os.get_terminal_size((stream or sys.stdout).fileno()).columns)
    except (AttributeError, OSError, ValueError):  # It is not a terminal.
        return most
    return min(most, max(columns, _LEAST_WIDTH)) if columns > 0 else most


def paragraph(text: str, bullet: str = "", stream: TextIO | None = None) -> str:
    """Safe to print, and wrapped to the terminal under its bullet."""
    lines = wrapped(printable(text), line_width(stream=stream) - len(bullet))
    return bullet + f"\n{' ' * len(bullet)}".join(lines)


def encodable(text: str) -> str:
    """Text that `print` can write, even to a Windows code page.

    A symbol that standard output's encoding lacks becomes its ASCII spelling, and any other such
    character becomes its code point, as in R: `<U+9762>`.
    """
    if text.isascii():
        return text
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {c for c in set(text) if not c.encode(encoding, "ignore")}
    return text.translate({ord(c): _ASCII_SYMBOLS.get(c, f"<U+{ord(c):04X}>") for c in lacking})
