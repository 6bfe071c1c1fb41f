"""Parsing one stretch of a text file, and saying on which line a row of it is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from gradfit.errors import DataError
from gradfit.tables import arrow
from gradfit.tables.cells import spelling
from gradfit.tables.source import Cells, Hint, RawBlock, option
from gradfit.tables.text.delimited_file import DelimitedFile
from gradfit.tables.text.dialect import Bytes
from gradfit.tables.text.edge_rows import Row
from gradfit.tables.text.layout import Layout
from gradfit.wording import counted, quoted

_NULLS = sorted(
    {form for text in spelling.MISSING for form in (text, text.lower(), text.upper())} | {" "}
)
_TYPES = {
    "text": pa.string(),
    "labels": pa.dictionary(pa.int32(), pa.string()),
    "whole": pa.int64(),
    ".": pa.float64(),
    ",": pa.float64(),
}
_RETRIES = 3


@dataclass(frozen=True)
class Body:
    """The data rows of a text file."""

    delimited: DelimitedFile
    layout: Layout
    keeps_gaps: bool
    """Whether an empty line is a row: a missing value, in a single column to predict from."""


@dataclass(frozen=True)
class ByteRange:
    """Whole records of a file. Without `data`, they are read when they are needed."""

    body: Body
    offset: int
    length: int
    data: Bytes | None
    notes: tuple[str, ...] = ()

    def without_rows(self) -> "ByteRange":
        return replace(self, data=None)

    def load(self, hints: Mapping[str, Hint]) -> RawBlock:
        """Parse the text as it stands, and go through its rows only if that shows a need."""
        data, notes = self._regular(), self.notes
        positions = self.body.layout.positions
        unnamed = sorted(set(range(self.body.layout.width)) - set(positions.values()))
        asked = {positions[name]: hint for name, hint in hints.items()}
        asked |= dict.fromkeys(unnamed if asked else [0, *unnamed], "labels")
        columns = self._parse(data, asked)
        if columns is None or (not self.body.keeps_gaps and _may_have_empty_row(columns)):
            tidied, _, remarks = self._tidy(data)
            notes = (*remarks, *notes)
            if columns is None or len(tidied) != len(data):
                columns = self._parse(tidied, asked)
        if columns is None:
            raise DataError(
                f"The rows from {self._where(data, 0)} on cannot be split into cells. Check the "
                f"quotes, or give the {option('separator')}."
            )
        for position in unnamed:
            self._check_is_empty(columns[position], position)
        n_rows = len(next(iter(columns.values())))
        named = {name: columns[positions[name]] for name in hints}
        return RawBlock(n_rows, named, self.without_rows().locate, notes)

    def locate(self, row: int) -> str:
        data = self._regular()
        _, starts, _ = self._tidy(data)
        return self._where(data, int(starts[row]))

    def _where(self, data: Bytes, position: int) -> str:
        return self.body.delimited.where(self.offset, data[:position])

    def _regular(self) -> Bytes:
        delimited, data = self.body.delimited, self.data
        if data is None:
            with delimited.text.open(self.offset) as (stream, _):
                data = stream.read(self.length)
        delimited.check_encoding(self.offset, data)
        return delimited.dialect.regular(data)

    def _parse(self, data: Bytes, asked: Mapping[int, Hint]) -> dict[int, Cells] | None:
        """The columns, as text where they are not as hinted. None if the rows differ in width."""
        if not data:
            return dict.fromkeys(asked, arrow.from_texts([]))
        marks: list[str] = [hint for hint in asked.values() if hint in ".,"]
        mark = max(".,", key=marks.count)
        unusable = {".", ","} - {mark}
        if (b"x" in data and b"0x" in data) or (b"X" in data and b"0X" in data):
            unusable.add("whole")  # Arrow would read hexadecimal.
        hints = {at: "text" if hint in unusable else hint for at, hint in asked.items()}
        for attempt in range(_RETRIES + 2):
            try:
                return self._read_csv(data, hints, mark)
            except pa.ArrowInvalid as error:
                failed = re.match(r"In CSV column #(\d+)", str(error))
                if failed is None:
                    break
                as_text = [int(failed[1])] if attempt < _RETRIES else list(hints)
                hints |= dict.fromkeys(as_text, "text")
        return None

    def _read_csv(self, data: Bytes, hints: Mapping[int, str], mark: str) -> dict[int, Cells]:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(
                column_names=list(map(str, range(self.body.layout.width))),
                block_size=len(data) + 1,
                use_threads=False,
            ),
            csv.ParseOptions(
                delimiter=self.body.delimited.dialect.delimiter,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=not self.body.keeps_gaps,
            ),
            csv.ConvertOptions(
                column_types={str(at): _TYPES[hint] for at, hint in hints.items()},
                include_columns=list(map(str, hints)),
                null_values=_NULLS,
                decimal_point=mark,
                check_utf8=False,
            ),
        )
        return dict(zip(hints, map(arrow.whole, table.columns), strict=True))

    def _tidy(self, data: Bytes) -> tuple[Bytes, NDArray[Any], list[str]]:
        """Text with only data rows, all of one width; where each row started; and notes."""
        delimited, width = self.body.delimited, self.body.layout.width
        dialect, array = delimited.dialect, np.frombuffer(data, np.uint8)
        bounds = dialect.boundaries(data)
        if not data:
            return data, bounds[:0], []
        gaps = dialect.quotes(data).outside(np.flatnonzero(array == ord(dialect.delimiter)))
        is_ragged = np.diff(np.searchsorted(gaps, bounds)) != width - 1
        is_content = np.frombuffer(data.translate(_content_table(delimited.filler)), bool)
        is_row = np.logical_or.reduceat(is_content, bounds[:-1]) | self.body.keeps_gaps
        pieces: list[Bytes] = []
        comments: list[tuple[int, Row]] = []
        done = 0
        for at in np.flatnonzero(is_ragged | ~is_row).tolist():
            start, stop = int(bounds[at]), int(bounds[at + 1])
            pieces.append(data[done:start])
            done = stop
            if not is_row[at]:
                continue
            row = delimited.row(start, dialect.cells(data[start:stop]))
            if row.is_comment and delimited.sheet_width is None and "value" not in row.natures[1:2]:
                comments.append((start, row))
                is_row[at] = False
            elif not row.filled and not self.body.keeps_gaps:
                is_row[at] = False
            else:
                pieces.append(self._mended(data, row))
        notes = [
            f"Skipped the comment in {self._where(data, start)}: {row.excerpt}."
            for start, row in comments[:1]
        ]
        if len(comments) > 1:
            notes.append(f"Skipped {counted(len(comments) - 1, 'more comment')} after it.")
        return b"".join([*pieces, data[done:]]) if done else data, bounds[:-1][is_row], notes

    def _mended(self, data: Bytes, row: Row) -> bytes:
        """A row whose only fault is in the separators after its last cell, at the right width."""
        layout = self.body.layout
        needed = max(layout.positions.values()) + 1
        if len(row.cells) < needed or any(map(spelling.trimmed, row.cells[layout.width :])):
            raise DataError(
                f"There {'is' if len(row.cells) == 1 else 'are'} {counted(len(row.cells), 'cell')} "
                f"in {self._where(data, row.offset)}, where the table has "
                f"{counted(needed, 'column')}: {row.excerpt}. Correct the row, quote any cell that "
                f"holds the separator, or give the {option('separator')}."
            )
        cells = (row.cells + [""] * layout.width)[: layout.width]
        in_quotes = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        return (self.body.delimited.dialect.delimiter.join(in_quotes) + "\n").encode()

    def _check_is_empty(self, cells: Cells, position: int) -> None:
        if len(rows := np.flatnonzero(~_is_empty(cells))):
            row = int(rows[0])
            raise DataError(
                f"Cell {position + 1:,} in {self.locate(row)} has {quoted(cells[row].as_py())}, "
                "outside the table's columns. Remove it, or give its column a name."
            )


def _content_table(filler: bytes) -> bytes:
    return bytes(byte not in filler for byte in range(256))


def _is_empty(cells: Cells) -> NDArray[np.bool_]:
    if pa.types.is_dictionary(cells.type):
        codes, texts = arrow.to_numpy(cells.indices, 0), cells.dictionary.to_pylist()
    else:
        codes, texts = arrow.distinct(cells)
    return np.array([not spelling.trimmed(text) for text in texts], bool).take(codes)


def _may_have_empty_row(columns: Mapping[int, Cells]) -> bool:
    """Whether some row has nothing in any of these columns. It errs towards yes."""
    is_numeric = {at: cells.type in (pa.float64(), pa.int64()) for at, cells in columns.items()}
    if any(is_numeric[at] and not cells.null_count for at, cells in columns.items()):
        return False
    suspects: Any = True
    for at in sorted(columns, key=lambda at: not is_numeric[at]):
        cells = columns[at]
        if is_numeric[at]:
            suspects &= np.isnan(arrow.to_numpy(cells))
        elif pa.types.is_dictionary(cells.type):
            suspects &= _starts_blank(cells.dictionary)[arrow.to_numpy(cells.indices, 0)]
        else:
            suspects &= _starts_blank(cells)
        if not suspects.any():
            return False
    return True


def _starts_blank(strings: Cells) -> NDArray[np.bool_]:
    """Which cells are empty, or have filler at both ends."""
    data, offsets = arrow.to_bytes(strings)
    is_blank: NDArray[np.bool_] = offsets[1:] == offsets[:-1]
    if len(data):
        first, last = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
        is_blank |= (first <= ord('"')) & (last <= ord('"'))
    return is_blank
