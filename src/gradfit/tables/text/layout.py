"""Where the table lies in a text file, and what its columns are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gradfit.errors import DataError
from gradfit.tables.chunks import Column
from gradfit.tables.source import check_width, name_columns
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.edge_rows import Row, after_gaps
from gradfit.tables.text.footer import is_footnote, label_of
from gradfit.tables.text.header import Head, Top
from gradfit.wording import counted, listed

_JUDGED_CELLS = 20_000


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
    total_levels: frozenset[str]
    """The labels such as `Total` that ordinary rows have here."""
    notes: tuple[str, ...]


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
    head = Head(judged, after_gap, not delimited.dialect.is_aligned)
    top = head.find_top(header, expect)
    body = filled[top.start :]
    written = _written_names(top, head, body) if top.header else [""] * head.width
    kept = _kept_columns(written, body, is_whole, 0 if top.header else len(expect or ()))
    place = delimited.where(top.header.offset if top.header else 0)
    names = name_columns([written[column] for column in kept], place)
    skipped = [row for row in filled[: top.start] if row is not top.header and not row.is_rule]
    notes = []
    if skipped:
        notes.append(
            f"Skipped {counted(len(skipped), 'row')} above the data, from "
            f"{delimited.where(skipped[0].offset)}: {listed([row.excerpt for row in skipped[:9]], 3)}."
        )
    if top.header and header is None and top.header.columns_of("value"):
        notes.append(
            f"Took {place} as the header: {top.header.excerpt}. "
            "If it is data, give header=False (--no-header)."
        )
    elif top.header and top.upper:
        notes.append(
            f"Took the names from the lower of two header rows, {place}: {top.header.excerpt}. "
            "If it holds units or data, remove or correct it."
        )
    if not names:
        raise DataError(f"There is no table at {place}. Check that this is the right file.")
    last_above = filled[top.start - 1].offset if top.start else -1
    return Layout(
        start=next((row.offset for row in rows if row.offset > last_above), end),
        width=len(written),
        positions=dict(zip(names, kept, strict=True)),
        numeric=frozenset(head.numeric),
        has_header=top.header is not None,
        first_is_unnamed=top.header is not None and not written[kept[0]],
        total_levels=_total_levels(body, head.numeric),
        notes=tuple(notes),
    )


def _written_names(top: Top, head: Head, body: Sequence[Row]) -> list[str]:
    """The header's cells, one for each cell of a row."""
    assert top.header is not None
    names = [top.header.cell(column) for column in range(len(top.header.cells))]
    if top.header.is_comment and names[0].startswith("# "):  # As NumPy writes a header.
        names[0] = names[0].removeprefix("# ")
    elif names[0] == "#" and len(names) > head.width:
        del names[0]
    if top.upper:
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
    return all(row.natures[0] == "text" for row in body)


def _kept_columns(
    written: Sequence[str], body: Sequence[Row], is_whole: bool, at_least: int
) -> list[int]:
    """All but the columns that have neither a name nor a value."""
    used = [c for c, name in enumerate(written) if name or any(row.cell(c) for row in body)]
    if len(used) < at_least <= len(written):  # Matched by position, so a gap keeps its place.
        return list(range(max([at_least - 1, *used]) + 1))
    return used if is_whole or not used else list(range(used[0], used[-1] + 1))


def _total_levels(body: Sequence[Row], numeric: set[int]) -> frozenset[str]:
    """The labels of those totals that have a row of data after them."""
    labels = [label_of(row) for row in body]
    for at in reversed(range(len(body)) if any(labels) else ()):
        row = body[at]
        is_data = "value" in row.natures and not row.columns_of("text") & numeric
        if is_data and not labels[at] and not is_footnote(row):
            return frozenset(filter(None, labels[:at]))
    return frozenset()
