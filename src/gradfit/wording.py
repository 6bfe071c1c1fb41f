"""Users' text and counts, as they appear in messages and notes."""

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
