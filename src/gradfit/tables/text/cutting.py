"""Cutting a text file into runs of whole records, in bounded memory."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from gradfit.errors import DataError
from gradfit.messages import Caution, Message, Private
from gradfit.tables.source import MAX_COLUMNS
from gradfit.tables.text import footer
from gradfit.tables.text.byte_range import Body, ByteRange
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Bytes
from gradfit.tables.text.edge_rows import Row
from gradfit.tables.text.next_table import find_next_table

MAX_LINE = 64 << 20
FOOTER_BYTES = 1 << 15


def too_long(where: Message) -> DataError:
    return DataError(
        "The record at {where} is longer than the limit of {most} MiB. "
        "Check that the file is a table, with a line for each row.",
        where=where,
        most=MAX_LINE >> 20,
    )


def _unclosed(where: Message) -> DataError:
    return DataError(
        "A quote in {where} is never closed. Close it or, if it is part of the text, "
        "put the whole cell in quotes and write that quote twice.",
        where=where,
    )


def records(delimited: DelimitedFile, offset: int, size: int) -> Iterator[tuple[int, Bytes, float]]:
    """Runs of whole records: the offset of each, its bytes, and the share of the file now read."""
    total = max(1, delimited.text.file.size())
    with delimited.text.open(offset) as (stream, stored):
        rest: Bytes = b""
        while True:
            room = max(size, min(len(rest), MAX_LINE + 1 - len(rest)))
            data, is_last = _extended(rest, stream, room)
            quotes = delimited.dialect.quotes(data)
            is_open = len(quotes.edges) % 2 == 1
            if quotes.unclosed is not None:
                raise _unclosed(delimited.where(offset + quotes.unclosed))
            cut = len(data) if is_last else delimited.dialect.last_boundary(data, quotes)
            is_too_long = len(rest) + room > MAX_LINE and len(data) > MAX_LINE and not cut
            if is_open and (is_last or is_too_long):
                raise _unclosed(delimited.where(offset + _opening(data, quotes.edges)))
            if is_too_long:
                raise too_long(delimited.where(offset))
            if cut and len(rest) > size:
                delimited.check_widths(data)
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


def byte_ranges(body: Body, size: int) -> Iterator[tuple[ByteRange, float]]:
    """The data rows. The last few are held back until it is known which are the footer."""
    held: deque[tuple[int, Bytes, float]] = deque()
    contents: deque[int] = deque()
    n_searched, next_table = 0, None
    for offset, data, progress in records(body.delimited, body.layout.start, size):
        held.append((offset, data, progress))
        contents.append(body.delimited.content_length(data))
        # A second table may start in one run and show in the next, so the search lags behind.
        while not next_table and sum(islice(contents, n_searched + 1, None)) >= FOOTER_BYTES:
            next_table = _search(body, [*held][n_searched:])
            n_searched += 1
        if next_table:
            break
        while (
            sum(islice(contents, 1, n_searched)) >= FOOTER_BYTES or offset - held[0][0] > MAX_LINE
        ):
            first_offset, first, first_progress = held.popleft()
            contents.popleft()
            n_searched = max(0, n_searched - 1)
            yield ByteRange(body, first_offset, len(first), first), first_progress
    if held:
        offset, data = held[0][0], b"".join(data for _, data, _ in held)
        next_table = next_table or find_next_table(body.delimited, body.layout, offset, data)
        last = _without_footer(
            body, offset, data[: next_table.offset - offset] if next_table else data
        )
        if next_table:
            note = Caution(
                "Read only the first table. Another starts at {where}: {row:q}.",
                where=body.delimited.where(next_table.offset),
                row=Private(next_table.excerpt),
            )
            last = replace(last, notes=(*last.notes, note))
        yield last, 1.0


def _search(body: Body, runs: Sequence[tuple[int, Bytes, float]]) -> Row | None:
    (offset, data, _), *later = runs
    following = b"".join(each[:FOOTER_BYTES] for _, each, _ in later)
    return find_next_table(body.delimited, body.layout, offset, data, following)


def _without_footer(body: Body, offset: int, data: bytes) -> ByteRange:
    length = body.delimited.content_length(data)
    bounds = body.delimited.dialect.boundaries(data[: length + 2 * MAX_COLUMNS])  # Room for a row.
    n_records = int(bounds.searchsorted(length))
    stop = int(bounds[n_records])
    # Footnotes are short, so of long rows only the last one need be split.
    first = max(
        n_records - footer.MOST_ROWS, int(bounds.searchsorted(stop - footer.MOST_BYTES)) - 1
    )
    start = int(bounds[max(0, first)])
    rows = [
        body.delimited.row(offset + start + at, cells)
        for at, cells in body.delimited.dialect.rows(data[start:stop])
    ]
    end, notes = footer.find_footer(rows, body.layout, body.delimited.where)
    if end is not None:
        data = data[: end - offset]
    if body.keeps_gaps:
        data = data.rstrip()
    return ByteRange(body, offset, len(data), data, tuple(notes))
