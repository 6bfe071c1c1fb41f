"""Delimited and space-aligned text as a source, laid out by its first rows."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gradfit.errors import DataError
from gradfit.tables.chunks import Column
from gradfit.tables.source import MAX_COLUMNS, LazyBlock, Outline, Purpose, Request, no_table
from gradfit.tables.text.byte_range import Body
from gradfit.tables.text.cutting import MAX_LINE, byte_ranges, records, too_long
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Dialect
from gradfit.tables.text.edge_rows import Row, Vocabulary, after_gaps, units_by_column
from gradfit.tables.text.layout import Layout, find_layout
from gradfit.tables.text.next_table import find_next_table
from gradfit.tables.text.separators import find_separator
from gradfit.tables.text.text_file import TextFile, count_lines, not_decodable

BLOCK_BYTES = {"sample": 1 << 18, "stream": 1 << 20, "portable": 32 << 20}
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 200
_MOST_GAPS = 8
_BYTES_PER_COLUMN = 4_096  # Below this, a block's time goes on its columns and not on its cells.
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)


class TextSource:
    def __init__(self, text: TextFile, request: Request, sheet_width: int | None = None) -> None:
        """`sheet_width` is given for a workbook's rows, which may stop short of it."""
        reading, expect = request.reading, request.expect
        delimited, offset, head, is_whole = open_delimited(
            text, reading.separator, expect, sheet_width
        )
        rows = _head_rows(delimited, offset, head)
        if not any(row.filled for row in rows):
            raise no_table(text.file.title)
        missing = frozenset(text.strip().casefold() for text in reading.na_values)
        vocabulary = Vocabulary(missing, units_by_column(rows))
        delimited = replace(delimited, vocabulary=vocabulary)
        if any(vocabulary):
            rows = [replace(row, vocabulary=vocabulary) for row in rows]
        is_whole = is_whole and len(rows) < _HEAD_ROWS
        lay_out = partial(find_layout, delimited=delimited, header=reading.header, expect=expect)
        layout = _first_of_several(rows, lay_out, delimited, offset, head)
        layout = layout or lay_out(rows, offset + len(head), is_whole)
        keeps_gaps = expect is not None and layout.width == 1
        self._body = Body(delimited, layout, keeps_gaps, reading.skip_bad_rows)
        self.positions = layout.positions
        self.outline = Outline(
            text.file.title,
            list(layout.positions),
            layout.has_header,
            layout.first_is_unnamed,
            layout.notes,
            text.size(),
            separator=delimited.dialect.separator,
            is_sequential=not text.can_seek,
        )

    def parts(self, purpose: Purpose, names: Sequence[str]) -> Iterator[LazyBlock]:
        body = self._body
        width = body.layout.width
        # Larger blocks parse faster, but short rows may grow manyfold when they are encoded.
        size = BLOCK_BYTES[purpose] * (min(max(width // 3, 1), 5) if purpose == "stream" else 1)
        size = max(size, min(16 << 20, (width - 50) * _BYTES_PER_COLUMN))
        for byte_range, progress in byte_ranges(body, size):
            yield LazyBlock(
                (byte_range.without_rows() if purpose == "portable" else byte_range).load, progress
            )


def open_delimited(
    text: TextFile,
    separator: str | None,
    expect: Mapping[str, Column] | None,
    sheet_width: int | None,
) -> tuple[DelimitedFile, int, bytes, bool]:
    """A file with its dialect; the offset and bytes of its first records; whether that is all."""
    offset, head, is_whole = _read_head(text)
    if declared := _SEPARATOR_LINE.match(head):
        separator = separator or declared[1].decode()
        offset, head = offset + declared.end(), head[declared.end() :]
    delimited = DelimitedFile(text, Dialect(separator or find_separator(head, expect)), sheet_width)
    if len(head) > MAX_COLUMNS:
        delimited.check_widths(head)
    if not is_whole or len(delimited.dialect.quotes(head).edges) % 2:  # A cell may be cut off.
        head = bytes(next(records(delimited, offset, len(head) + 1))[1])
    return delimited, offset, head, is_whole


def _first_of_several(
    rows: Sequence[Row],
    lay_out: Callable[[Sequence[Row], int, bool], Layout],
    delimited: DelimitedFile,
    offset: int,
    head: bytes,
) -> Layout | None:
    """The layout of a short table that has another below it, whose rows must not be judged too."""
    for start in sorted(after_gaps(rows))[:_MOST_GAPS]:
        above = [row for row in rows if row.offset < start]
        if sum(len(row.filled) > 1 and "value" in row.types for row in above) < 3:
            continue
        try:
            layout = lay_out(above, start, True)
        except DataError:  # Such as a repeated name, if these rows are only details of the export.
            continue
        body = [row for row in above if row.offset >= layout.start and len(row.filled) > 1]
        n_clean = sum(not row.columns_of("text") & layout.numeric for row in body)
        below = [row for row in rows if row.offset >= start and row.filled]
        # Pairs of a name and a value, above a table that is wider and longer, are its details.
        are_pairs = layout.numeric == {1} and len(layout.positions) == 2
        are_details = are_pairs and sum(len(row.filled) > 2 for row in below) > len(body)
        if layout.has_header and not are_details and n_clean >= max(3, 0.8 * len(body)):
            found = find_next_table(delimited, layout, layout.start, head[layout.start - offset :])
            if found and below and found.offset == below[0].offset:
                return layout
    return None


def _read_head(text: TextFile) -> tuple[int, bytes, bool]:
    """The offset and the bytes of the first whole lines, and whether they are all that there is."""
    with text.open() as (stream, _):
        head = stream.read(_HEAD_BYTES)
        _check_is_text(head, text)
        while True:
            n_lines = count_lines(head.lstrip(b"\r\n"))
            if n_lines >= (_HEAD_ROWS if len(head) < 1 << 20 else 12 if len(head) < 8 << 20 else 1):
                more = stream.read(1)
                break
            if len(head) > MAX_LINE:
                raise too_long(text.where(len(head)))
            if not (more := stream.read(min(len(head), MAX_LINE + 1 - len(head)))):
                break
            head += more
    if more:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    content = head.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if not content.strip():
        raise no_table(text.file.title)
    return len(head) - len(content), content, not more


def _check_is_text(start: bytes, text: TextFile) -> None:
    controls = len(start) - len(start.translate(None, bytes([*range(1, 9), *range(14, 27)])))
    zeros = start.count(0)
    if controls > 2 + len(start) // 50 or zeros > 0.9 * len(start):
        raise DataError(
            "{source} is not text, a workbook or Parquet. Save the table as CSV or xlsx or, if it "
            "is text, name its encoding (--encoding).",
            source=text.file.title,
        )
    if zeros > len(start) // 4:  # UTF-16 may be valid UTF-8, and would be read as nonsense.
        raise not_decodable(text.where(0), text.encoding)


def _head_rows(delimited: DelimitedFile, offset: int, head: bytes) -> list[Row]:
    delimited.check_encoding(offset, head)
    rows, n_filled = [], 0
    for start, cells in delimited.dialect.rows(head):
        rows.append(delimited.row(offset + start, cells))
        n_filled += bool(rows[-1].filled)
        if n_filled == _HEAD_ROWS:
            break
    return rows
