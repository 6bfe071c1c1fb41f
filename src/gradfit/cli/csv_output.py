"""Where a command's CSV goes: a file that Excel reads correctly, a pipe, or a terminal."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from gradfit.atomic import replacing
from gradfit.errors import DataError
from gradfit.grid import Grid
from gradfit.table import Table
from gradfit.tables.writing import BOM, csv_bytes

_BLOCK_BYTES = 1 << 20


class CsvOutput:
    """A regular file gets a byte-order mark, for Excel, at its first character outside ASCII."""

    def __init__(self, stream: BinaryIO, is_new_file: bool) -> None:
        self._stream, self._may_need_mark = stream, is_new_file
        self.terminal = stream.isatty()

    def write(self, rows: bytes) -> None:
        if self._may_need_mark and not rows.isascii():
            _prepend(self._stream, BOM)
            self._may_need_mark = False
        self._stream.write(rows)


@contextmanager
def csv_output(path: str | None) -> Iterator[CsvOutput]:
    """With no path, standard output."""
    if path is not None:
        with replacing(path) as stream:  # It is readable if it is a new file, and no pipe.
            yield CsvOutput(stream, stream.readable())
        return
    if sys.__stdout__ is None:
        raise DataError("Standard output is closed. Name a file with --output.")
    yield CsvOutput(sys.stdout.buffer, is_new_file=False)
    sys.stdout.flush()


def csv_file(table: Table | Grid) -> bytes:
    """The whole of a small table."""
    columns: Sequence[tuple[str, Any]]
    if isinstance(table, Table):
        columns = [(name, _cells(table[name])) for name in table]
    else:
        rows = [[*row, *[""] * len(table.header)] for row in (*table.rows, *table.footer)]
        columns = [(name, [row[at] for row in rows]) for at, name in enumerate(table.header)]
    content = csv_bytes(columns, header=True)
    return content if content.isascii() else BOM + content


def _cells(column: Any) -> Any:
    if column.dtype.kind in "iuf":
        return column
    return ["" if cell is None else str(cell) for cell in column]


def _prepend(stream: BinaryIO, start: bytes) -> None:
    """Move what is written so far along, from the end backwards, in bounded memory."""
    end = stream.tell()
    while end:
        stream.seek(at := max(end - _BLOCK_BYTES, 0))
        block = stream.read(end - at)
        stream.seek(at + len(start))
        stream.write(block)
        end = at
    stream.seek(0)
    stream.write(start)
    stream.seek(0, os.SEEK_END)
