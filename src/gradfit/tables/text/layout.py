"""Where the table lies in a text file, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gradfit.messages import Message, Private
from gradfit.tables.chunks import Column
from gradfit.tables.source import check_width, name_columns, no_table
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.edge_rows import Row, after_gaps
from gradfit.tables.text.header import FirstRows, HeaderRows

_JUDGED_CELLS = 20_000


class HeaderSearch(NamedTuple):
    """A quick way to find the lines that may repeat the header."""

    rare_byte: bytes
    """One byte is found many times faster than a pattern, so it is searched for first."""
    pattern: bytes


@dataclass(frozen=True)
class Layout:
    start: int
    """The offset of the first row of data."""
    width: int
    """How many cells a row has."""
    positions: Mapping[str, int]
    """The table's columns. The other cells have no name, and have to be empty."""
    numeric: frozenset[int]
    has_header: bool
    first_is_unnamed: bool
    top_rows: frozenset[tuple[str, ...]]
    """The filled cells of the header and the rows round it, which may be repeated further down."""
    header_search: HeaderSearch | None
    notes: tuple[Message, ...]


def find_layout(
    rows: Sequence[Row],
    end: int,
    is_whole: bool,
    delimited: DelimitedFile,
    header: bool | None,
    expect: Mapping[str, Column] | None,
) -> Layout:
    """The layout of a file from its first `rows`, which stop at `end` and may be all of it."""
    widest = max(rows, key=lambda row: len(row.cells))
    check_width(len(widest.cells), delimited.where(widest.offset))
    filled = [row for row in rows if row.filled]
    follows_blank = after_gaps(rows)
    judged = filled[: max(12, _JUDGED_CELLS // len(widest.cells))]
    after_gap = {at for at, row in enumerate(judged) if row.offset in follows_blank}
    head = FirstRows(judged, after_gap, not delimited.dialect.is_aligned)
    top = head.find_header(header, expect)
    body = filled[top.start :]
    written = _written_names(top, head, body) if top.header else [""] * head.width
    kept = _kept_columns(written, body, is_whole, 0 if top.header else len(expect or ()))
    place = delimited.where(top.header.offset if top.header else 0)
    names = name_columns([written[column] for column in kept], place)
    above = filled[: top.start]
    if not names:
        raise no_table(place)
    # A header of numbers, or a single name above words, could equal a row of data.
    has_words = top.header is not None and "text" in top.header.types
    distinctive = top.header if has_words and (head.numeric or len(names) > 1) else None
    last_above = filled[top.start - 1].offset if top.start else -1
    return Layout(
        start=next((row.offset for row in rows if row.offset > last_above), end),
        width=len(written),
        positions=dict(zip(names, kept, strict=True)),
        numeric=frozenset(head.numeric),
        has_header=top.header is not None,
        first_is_unnamed=top.header is not None and not written[kept[0]],
        top_rows=frozenset(tuple(row.filled) for row in above if distinctive),
        header_search=_header_search(distinctive, body) if distinctive else None,
        notes=tuple(_notes(top, above, delimited, header)),
    )


def _notes(
    top: HeaderRows, above: Sequence[Row], delimited: DelimitedFile, header: bool | None
) -> Iterator[Message]:
    """On the rows `above` the data that were skipped, and on a header that may be wrong."""
    is_joined = top.header is not None and _needs_upper(top)
    used = [top.header, top.upper if is_joined else None]
    if skipped := [row for row in above if not row.is_rule and row not in used]:
        yield Message(
            "Skipped {n:# row|# rows} above the data, from {where}: {rows:q3}.",
            n=len(skipped),
            where=delimited.where(skipped[0].offset),
            rows=Private([row.excerpt for row in skipped]),
        )
    if top.header and header is None and "value" in top.header.types:
        yield Message(
            "Took {where} as the header: {row:q}. If it is data, give header=False (--no-header).",
            where=delimited.where(top.header.offset),
            row=Private(top.header.excerpt),
        )
    elif top.header and top.upper and not is_joined:
        yield Message(
            "Took the names from the lower of two header rows, {where}: {row:q}. "
            "If it holds units or data, remove or correct it.",
            where=delimited.where(top.header.offset),
            row=Private(top.header.excerpt),
        )


def _header_search(header: Row, body: Sequence[Row]) -> HeaderSearch | None:
    """A pattern for the first names, starting at their byte that is rarest in the data."""
    words = re.findall(rb'[^\s"]+', " ".join(header.filled[:6])[:200].encode())
    seen = Counter("".join(cell[:100] for row in body[:50] for cell in row.cells[:100]).encode())
    if not words:
        return None
    byte = min(b"".join(words), key=lambda each: (seen[each], chr(each).isdigit()))
    at = next(at for at, word in enumerate(words) if byte in word)
    first = words[at][words[at].index(byte) :]
    pattern = rb"\W+".join(map(re.escape, [first, *words[at + 1 :]]))
    return HeaderSearch(bytes([byte]), pattern)


def _needs_upper(top: HeaderRows) -> bool:
    """Whether names repeat under the groups above them, as when merged cells are saved as CSV."""
    assert top.header is not None
    return top.upper is not None and len(set(top.header.filled)) < len(top.header.filled)


def _written_names(top: HeaderRows, head: FirstRows, body: Sequence[Row]) -> list[str]:
    """The header's cells, one for each cell of a row."""
    assert top.header is not None
    names = [top.header.cell(column) for column in range(len(top.header.cells))]
    if top.header.is_comment and names[0].startswith("# "):  # As NumPy writes a header.
        names[0] = names[0].removeprefix("# ")
    elif names[0] == "#" and len(names) > head.width:
        del names[0]
    if top.upper and _needs_upper(top):
        group = ""
        for column, name in enumerate(names):
            group = top.upper.cell(column) or (group if name else "")
            names[column] = name if name == group else f"{group} {name}".strip()
    elif top.upper:
        names = [name or top.upper.cell(column) for column, name in enumerate(names)]
    while len(names) > head.width and not names[-1]:
        names.pop()
    full = [row for row in body if len(row.cells) == head.width]
    if not any(row.cell(column) for row in full for column in range(len(names), head.width)):
        return names + [""] * (head.width - len(names))
    return ["", *names] if len(names) == head.width - 1 and _are_row_names(full) else names


def _are_row_names(body: Sequence[Row]) -> bool:
    """Whether the first cells are what R and pandas write without a name above it."""
    labels = [row.cell(0) for row in body]
    if len(set(labels)) < len(labels):
        return False
    if all(label.isdecimal() and len(label) < 19 for label in labels):
        # Row numbers, perhaps of a subset. Wider gaps suggest a stray separator in every row.
        return max(map(int, labels)) <= 5 * len(labels)
    return all(row.types[0] == "text" for row in body)


def _kept_columns(
    written: Sequence[str], body: Sequence[Row], is_whole: bool, at_least: int
) -> list[int]:
    """All but the columns that have neither a name nor a value."""
    used = [c for c, name in enumerate(written) if name or any(row.cell(c) for row in body)]
    if len(used) < at_least <= len(written):  # Matched by position, so a gap keeps its place.
        return list(range(max([at_least - 1, *used]) + 1))
    return used if is_whole or not used else list(range(used[0], used[-1] + 1))
