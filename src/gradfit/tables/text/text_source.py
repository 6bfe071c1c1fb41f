"""Delimited and space-aligned text as a source, laid out by its first rows."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence

from gradfit.errors import DataError
from gradfit.tables.chunks import Column, Reading
from gradfit.tables.source import MAX_COLUMNS, Hint, LazyBlock, Outline, Pace, RawBlock, option
from gradfit.tables.streams import TextFile, count_lines, not_decodable
from gradfit.tables.text.byte_range import Body, ByteRange
from gradfit.tables.text.cutting import MAX_LINE, byte_ranges, check_widths, records, too_long
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Dialect
from gradfit.tables.text.edge_rows import Row
from gradfit.tables.text.layout import find_layout
from gradfit.tables.text.separators import find_separator

BLOCK_BYTES = {"sample": 1 << 18, "stream": 1 << 20, "portable": 32 << 20}
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 200
_BYTES_PER_COLUMN = 4_096  # Below this, a block's time goes on its columns and not on its cells.
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)


class TextSource:
    def __init__(
        self,
        text: TextFile,
        reading: Reading,
        expect: Mapping[str, Column] | None,
        sheet_width: int | None = None,
    ) -> None:
        """`sheet_width` is given for a workbook's rows, which may stop short of it."""
        title = text.file.title
        offset, head, is_whole = _read_head(text)
        separator = reading.separator
        if declared := _SEPARATOR_LINE.match(head):
            separator = separator or declared[1].decode()
            offset, head = offset + declared.end(), head[declared.end() :]
        dialect = Dialect(separator or find_separator(head, expect))
        delimited = DelimitedFile(text, dialect, sheet_width)
        if not is_whole or len(dialect.quotes(head).edges) % 2:  # A quoted cell may be cut off.
            head = bytes(next(records(delimited, offset, len(head) + 1))[1])
        rows = _head_rows(delimited, offset, head)
        if not any(row.filled for row in rows):
            raise _empty(title)
        end = offset + len(head)
        is_whole = is_whole and len(rows) < _HEAD_ROWS
        layout = find_layout(rows, end, is_whole, delimited, reading.header, expect)
        keeps_gaps = expect is not None and layout.width == 1
        self._body = Body(delimited, layout, keeps_gaps)
        self.positions = layout.positions
        self.outline = Outline(
            title,
            list(layout.positions),
            layout.has_header,
            layout.first_is_unnamed,
            layout.notes,
            text.size(),
            dialect.separator,
            is_sequential=not text.can_seek,
        )

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[LazyBlock]:
        body = self._body
        width = body.layout.width
        # Larger blocks parse faster, but short rows may grow manyfold when they are encoded.
        size = BLOCK_BYTES[pace] * (min(max(width // 3, 1), 5) if pace == "stream" else 1)
        size = max(size, min(16 << 20, (width - 50) * _BYTES_PER_COLUMN))
        for byte_range, progress in byte_ranges(body, size):
            yield LazyBlock(
                (byte_range.without_rows() if pace == "portable" else byte_range).load, progress
            )

    def load_whole(self, hints: Mapping[str, Hint]) -> RawBlock:
        """All the rows as one block."""
        body = self._body
        pieces = [each.without_rows() for each, _ in byte_ranges(body, BLOCK_BYTES["stream"])]
        length = sum(byte_range.length for byte_range in pieces)
        notes = tuple(note for byte_range in pieces for note in byte_range.notes)
        return ByteRange(body, body.layout.start, length, None, notes).load(hints)


def _read_head(text: TextFile) -> tuple[int, bytes, bool]:
    """The offset and the bytes of the first whole lines, and whether they are all that there is."""
    title = text.file.title
    with text.open() as (stream, _):
        head = stream.read(_HEAD_BYTES)
        _check_is_text(head, text)
        while True:
            n_lines = count_lines(head.lstrip(b"\r\n"))
            if n_lines >= (_HEAD_ROWS if len(head) < 1 << 20 else 12 if len(head) < 8 << 20 else 1):
                more = stream.read(1)
                break
            if len(head) > MAX_LINE:
                raise too_long(f"line {text.line_at(len(head)):,} of {title}")
            if not (more := stream.read(min(len(head), MAX_LINE + 1 - len(head)))):
                break
            head += more
    if more:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    if len(head) > MAX_COLUMNS:
        check_widths(text, 0, head)
    content = head.removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
    if not content.strip():
        raise _empty(title)
    return len(head) - len(content), content, not more


def _check_is_text(start: bytes, text: TextFile) -> None:
    controls = len(start) - len(start.translate(None, bytes([*range(1, 9), *range(14, 27)])))
    zeros = start.count(0)
    if controls > 2 + len(start) // 50 or zeros > 0.9 * len(start):
        raise DataError(
            f"{text.file.title} is not text, a workbook or Parquet. Save the table as CSV or "
            f"xlsx or, if it is text, name its {option('encoding')}."
        )
    if zeros > len(start) // 4:  # As in UTF-16, which has no other fault as UTF-8.
        raise not_decodable(f"line 1 of {text.file.title}", text.encoding)


def _head_rows(delimited: DelimitedFile, offset: int, head: bytes) -> list[Row]:
    delimited.check_encoding(offset, head)
    rows, n_filled = [], 0
    for start, cells in delimited.dialect.rows(head):
        rows.append(delimited.row(offset + start, cells))
        n_filled += bool(rows[-1].filled)
        if n_filled == _HEAD_ROWS:
            break
    return rows


def _empty(title: str) -> DataError:
    return DataError(f"There is no table in {title}: it is empty. Check the export.")
