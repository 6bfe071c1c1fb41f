"""Delimited and space-aligned text, cut into stretches of whole records."""

import codecs
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gradfit.errors import DataError
from gradfit.tables import footer
from gradfit.tables.dialect import Bytes, Dialect
from gradfit.tables.layout import find_layout
from gradfit.tables.rows import Row
from gradfit.tables.script import Script
from gradfit.tables.separators import find_separator
from gradfit.tables.source import MAX_COLUMNS, Block, Hint, Outline, Pace, Part, check_width, option
from gradfit.tables.streams import TextFile, count_lines, not_decodable
from gradfit.tables.stretch import Body, Stretch
from gradfit.tables.table import Column, Reading

MAX_LINE = 64 << 20
BLOCK_BYTES = {"sample": 1 << 18, "stream": 2 << 20, "portable": 32 << 20}
FOOTER_BYTES = 1 << 15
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
        script = Script(text, dialect, sheet_width)
        if not is_whole or len(dialect.quotes(head).edges) % 2:
            head = bytes(next(_records(script, offset, len(head) + 1))[1])
        rows = _head_rows(script, offset, head)
        if not any(row.filled for row in rows):
            raise DataError(f"There is no table in {title}: it is empty. Check the export.")
        end = offset + len(head)
        is_whole = is_whole and len(rows) < _HEAD_ROWS
        layout = find_layout(rows, end, is_whole, script, reading.header, expect)
        keeps_gaps = expect is not None and layout.width == 1
        self._body = Body(script, layout, keeps_gaps)
        self.positions = layout.positions
        self.outline = Outline(
            title,
            list(layout.positions),
            layout.has_header,
            layout.first_is_unnamed,
            layout.notes,
            text.size(),
            dialect.separator,
        )

    def parts(self, pace: Pace, names: Sequence[str]) -> Iterator[Part]:
        body = self._body
        size = max(BLOCK_BYTES[pace], min(16 << 20, (body.layout.width - 50) * _BYTES_PER_COLUMN))
        for stretch, progress in _stretches(body, size):
            yield Part((stretch.without_rows() if pace == "portable" else stretch).load, progress)

    def load_whole(self, hints: Mapping[str, Hint]) -> Block:
        """All the rows as one block."""
        body = self._body
        stretches = [each.without_rows() for each, _ in _stretches(body, BLOCK_BYTES["stream"])]
        length = sum(stretch.length for stretch in stretches)
        notes = tuple(note for stretch in stretches for note in stretch.notes)
        return Stretch(body, body.layout.start, length, None, notes).load(hints)


def _read_head(text: TextFile) -> tuple[int, bytes, bool]:
    """The offset and the bytes of the first whole lines, and whether they are all that there is."""
    title = text.file.title
    with text.open() as (stream, _):
        head = stream.read(_HEAD_BYTES)
        _check_is_text(head, text)
        while True:
            n_lines = count_lines(head.strip(b"\r\n"))
            if n_lines >= (_HEAD_ROWS if len(head) < 1 << 20 else 12 if len(head) < 8 << 20 else 1):
                more = stream.read(1)
                break
            if len(head) > MAX_LINE:
                raise _too_long(f"line {text.line_at(len(head)):,} of {title}")
            if not (more := stream.read(min(len(head), MAX_LINE + 1 - len(head)))):
                break
            head += more
    if more:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    if len(head) > MAX_COLUMNS:
        _check_widths(head, text)
    offset = 0
    while head.startswith(codecs.BOM_UTF8, offset):
        offset += len(codecs.BOM_UTF8)
    if not head[offset:].strip():
        raise DataError(f"There is no table in {title}: it is empty. Check the export.")
    return offset, head[offset:], not more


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


def _check_widths(head: bytes, text: TextFile) -> None:
    """Refuse too many columns by a count of separators, before any line is split into cells."""
    for match in re.finditer(rb"(?<![^\r\n])[^\r\n]{%d,}+" % MAX_COLUMNS, head):
        line = match[0]
        gaps = [b'"%c"' % gap if b'"' in line else bytes([gap]) for gap in b",;\t|"]
        n_cells = max(map(line.count, gaps)) + 1
        if n_cells == 1 and b'"' not in line:
            n_cells = len(line.split(maxsplit=MAX_COLUMNS))
        check_width(n_cells, f"line {text.line_at(match.end()):,} of {text.file.title}")


def _head_rows(script: Script, offset: int, head: bytes) -> list[Row]:
    script.check_encoding(offset, head)
    rows, n_filled = [], 0
    for start, cells in script.dialect.rows(head):
        rows.append(script.row(offset + start, cells))
        n_filled += bool(rows[-1].filled)
        if n_filled == _HEAD_ROWS:
            break
    return rows


def _too_long(where: str) -> DataError:
    return DataError(
        f"The record at {where} is longer than the limit of {MAX_LINE >> 20} MiB. "
        "Check that the file is a table, with a line for each row."
    )


def _unclosed(where: str) -> DataError:
    return DataError(
        f"A quote in {where} is never closed. Close it or, if it is part of the text, "
        "put the whole cell in quotes and write that quote twice."
    )


def _records(script: Script, offset: int, size: int) -> Iterator[tuple[int, Bytes, float]]:
    """Runs of whole records: the offset of each, its bytes, and the share of the file now read."""
    total = max(1, script.text.file.size())
    with script.text.open(offset) as (stream, stored):
        rest: Bytes = b""
        while True:
            room = max(size, min(len(rest), MAX_LINE + 1 - len(rest)))
            data, is_last = _extended(rest, stream, room)
            quotes = script.dialect.quotes(data)
            is_open = len(quotes.edges) % 2 == 1
            if quotes.runaway is not None:
                raise _unclosed(script.where(offset + quotes.runaway))
            cut = len(data) if is_last else script.dialect.last_boundary(data, quotes)
            is_too_long = len(rest) + room > MAX_LINE and len(data) > MAX_LINE and not cut
            if is_open and (is_last or is_too_long):
                raise _unclosed(script.where(offset + _opening(data, quotes.edges)))
            if is_too_long:
                raise _too_long(script.where(offset))
            rest = data[cut:]
            del data[cut:]
            if data:
                yield offset, data, stored.tell() / total
            if is_last:
                return
            offset += cut


def _extended(start: Bytes, stream: Any, room: int) -> tuple[bytearray, bool]:
    """`start` and up to `room` more bytes, read in place, and whether the stream has ended."""
    data = bytearray(len(start) + room)
    data[: len(start)] = start
    with memoryview(data) as view, view[len(start) :] as free:
        count = stream.readinto(free)
    del data[len(start) + count :]
    return data, count < room


def _opening(data: Bytes, edges: Any) -> int:
    """Where the last quoted cell starts. A doubled quote in it counts as two edges."""
    at = len(edges) - 1
    while at >= 2 and edges[at - 1] == edges[at] - 1:
        at -= 2
    return int(edges[at])


def _stretches(body: Body, size: int) -> Iterator[tuple[Stretch, float]]:
    """The data rows. The last few are held back until it is known which are the footer."""
    held: deque[tuple[int, Bytes, float]] = deque()
    contents: deque[int] = deque()
    for offset, data, progress in _records(body.script, body.layout.start, size):
        held.append((offset, data, progress))
        contents.append(body.script.content_length(data))
        while sum(contents) - contents[0] >= FOOTER_BYTES or offset - held[0][0] > MAX_LINE:
            first_offset, first, first_progress = held.popleft()
            contents.popleft()
            yield Stretch(body, first_offset, len(first), first), first_progress
    if held:
        yield _without_footer(body, held[0][0], b"".join(data for _, data, _ in held)), 1.0


def _without_footer(body: Body, offset: int, data: bytes) -> Stretch:
    bounds = body.script.dialect.boundaries(data)
    n_records = int(bounds.searchsorted(body.script.content_length(data)))
    start, stop = int(bounds[max(0, n_records - footer.MOST_ROWS)]), int(bounds[n_records])
    rows = [
        body.script.row(offset + start + at, cells)
        for at, cells in body.script.dialect.rows(data[start:stop])
    ]
    end, notes = footer.find_footer(rows, body.layout, body.script.where)
    if end is not None:
        data = data[: end - offset]
    if body.keeps_gaps:
        data = data.rstrip()
    return Stretch(body, offset, len(data), data, tuple(notes))
