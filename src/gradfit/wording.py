"""Users' text, counts and numbers, as they appear in messages and notes."""

import unicodedata
from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() or c in "\u00a0\u3000" else c.encode("unicode_escape").decode()
        for c in text
    )


def quoted(text: str) -> str:
    """A name or a cell, safe to print and short enough to read."""
    return f'"{printable(text if len(text) <= 60 else text[:57] + "...")}"'


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,500 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 40 more`."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def number(value: float, digits: int = 6) -> str:
    """To so many significant digits, but with no exponent for a price or a count."""
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"


def width(text: str) -> int:
    """Cells on a terminal: two for a Chinese character, and none for an accent."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )
